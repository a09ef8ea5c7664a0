#include "report/diff.h"
#include "report/diff_words.h"
#include "report/text_findings.h"

#define MAX_FINDINGS 10
#define MAX_EXPLAINED 3
#define MAX_ROWS 8
#define MAX_DOUBTS 5
#define LABEL_WIDTH 6

static enum ink ink_of(enum change change)
{
	return is_regression(change) ? INK_RED : change == CHANGE_SAME ? INK_DIM : INK_GREEN;
}

static void write_rest(struct printer *printer, guint count, guint most)
{
	if (count > most)
		print_text(printer, INDENT, INK_DIM, "And %u more, which --format json lists.",
			   count - most);
}

static void write_finding(struct printer *printer, const struct difference *difference,
			  bool is_explained)
{
	const struct finding *finding = latest_measure(difference)->finding;
	g_autofree char *change = g_ascii_strup(change_name(difference->change), -1);
	g_autofree char *label = g_strdup_printf("%-*s", LABEL_WIDTH, change);
	g_autofree char *title = describe_difference(difference, TOPIC_FINDINGS);
	g_autofree char *cost = describe_finding_change(difference);

	print_blank(printer);
	print_labelled(printer, ink_of(difference->change), label, title);
	print_text(printer, LABEL_WIDTH + INDENT, INK_PLAIN, "%s", cost);
	if (!is_explained)
		return;
	print_text(printer, LABEL_WIDTH + INDENT, INK_PLAIN, "%s", finding->summary);
	if (finding->advice)
		print_text(printer, LABEL_WIDTH + INDENT, INK_PLAIN, "What to do: %s",
			   finding->advice);
}

static void write_rows(struct printer *printer, const GPtrArray *differences, enum topic topic)
{
	guint count = 0;

	for_each_pointer(const struct difference, row, differences) {
		if (row->change == CHANGE_SAME || count++ >= MAX_ROWS)
			continue;

		g_autofree char *name = describe_difference(row, topic);
		g_autofree char *label = g_strdup_printf("  %-*s %7.2f -> %7.2f", LABEL_WIDTH,
							 change_name(row->change),
							 row->in[BEFORE].rate, row->in[AFTER].rate);

		if (count == 1) {
			print_blank(printer);
			print_text(printer, 0, INK_BOLD, "%s (threads waiting, on average)",
				   topic_title(topic));
		}
		print_labelled(printer, ink_of(row->change), label, name);
	}
	write_rest(printer, count, MAX_ROWS);
}

static void write_answer(struct printer *printer, const struct comparison *comparison)
{
	static const enum ink inks[] = {[TREND_SAME] = INK_BOLD,
					[TREND_BETTER] = INK_GREEN,
					[TREND_UNSURE] = INK_YELLOW,
					[TREND_WORSE] = INK_RED};
	g_autofree char *headline = describe_trend(comparison);
	const GPtrArray *doubts = comparison->doubts;

	print_text(printer, 0, inks[comparison->trend], "%s.", headline);
	for (guint i = 0; i < doubts->len && i < MAX_DOUBTS; i++)
		print_text(printer, INDENT, INK_PLAIN, "%s", (const char *)doubts->pdata[i]);
	write_rest(printer, doubts->len, MAX_DOUBTS);
}

void write_text_diff(const struct comparison *comparison, bool colour, GString *out)
{
	struct printer printer = {out, .colour = colour};
	const GPtrArray *findings = comparison->topics[TOPIC_FINDINGS];

	for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
		g_autofree char *run = describe_compared_run(&comparison->runs[side]);

		print_labelled(&printer, INK_DIM, side == BEFORE ? "Before" : "After ", run);
	}
	print_blank(&printer);
	write_answer(&printer, comparison);
	for (guint i = 0; i < findings->len && i < MAX_FINDINGS; i++) {
		const struct difference *finding = findings->pdata[i];

		write_finding(&printer, finding,
			      is_regression(finding->change) && i < MAX_EXPLAINED);
	}
	write_rest(&printer, findings->len, MAX_FINDINGS);
	write_rows(&printer, comparison->topics[TOPIC_RESOURCES], TOPIC_RESOURCES);
	write_rows(&printer, comparison->topics[TOPIC_METHODS], TOPIC_METHODS);
	if (comparison->notes->len || comparison->worst)
		print_blank(&printer);
	if (comparison->worst)
		print_text(&printer, 0, INK_DIM, "For the stacks, run `waitwho report` on %s.",
			   comparison->runs[AFTER].name);
	for_each_pointer(const char, note, comparison->notes)
		print_text(&printer, 0, INK_DIM, "Note: %s", note);
}
