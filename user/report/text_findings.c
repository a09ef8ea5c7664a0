#include "report/text_findings.h"

#include <string.h>

#include "analyze/advice.h"
#include "base/words.h"
#include "report/folding.h"
#include "report/run.h"

#define STACK_LINES 4
#define MAX_FOLDS 2
#define MAX_HANG_FOLDS 3
#define MAX_BLAME_LINES 3
#define MAX_CLASS_LINES 5
/* Past the first, a finding gets no stacks; past the second, it is only counted. */
#define LINES_FOR_DETAIL 22
#define LINES_FOR_SUMMARIES 38

void write_summary(struct printer *printer, const struct finding *finding, bool with_pid)
{
	bool is_critical = finding_severity(finding->kind) == SEVERITY_CRITICAL;
	g_autofree char *where =
		with_pid ? g_strdup_printf(" in pid %d", finding->process->pid) : g_strdup("");
	g_autofree char *pod =
		with_pid ? describe_container(&finding->process->facts) : g_strdup("");
	g_autofree char *text = g_strdup_printf(
		"%s%s%s: %s", finding_title(finding->kind, finding->process->facts.runtime), where,
		pod, finding->summary);

	print_labelled(printer, is_critical ? INK_RED : INK_YELLOW,
		       is_critical ? "CRITICAL" : "WARNING", text);
}

static bool is_hang(const struct finding *finding)
{
	return finding->kind <= FINDING_LONG_WAIT;
}

static bool is_worth_showing(const struct finding *finding, const GArray *folds, guint index)
{
	if (index >= MIN(folds->len, is_hang(finding) ? MAX_HANG_FOLDS : MAX_FOLDS))
		return false;
	return (!index && finding->kind != FINDING_CPU_STARVATION) ||
	       finding->kind == FINDING_DEADLOCK ||
	       g_array_index(folds, struct fold, index).seconds >=
		       MIN_SHOWN_SHARE * finding->lost_seconds;
}

static void write_blame(struct printer *printer, const struct finding *finding, guint from)
{
	for (guint i = from; i < MIN(finding->blame->len, from + MAX_BLAME_LINES); i++) {
		const struct blame *blame = &g_array_index(finding->blame, struct blame, i);
		double share = blame->seconds / finding->lost_seconds;
		g_autofree char *prefix = g_strdup_printf("%3.0f%%  ", percent(share));

		if (share < MIN_SHOWN_SHARE)
			return;
		if (i == from)
			print_text(printer, INDENT, INK_PLAIN, "Also to blame:");
		print_frame(printer, STACK_INDENT, prefix, blame->frame);
	}
}

/* Only where the holder's own stack does not show it. */
static void write_taken_at(struct printer *printer, const struct finding *finding)
{
	const struct participant *holder =
		(const struct participant *)(void *)finding->holders->data;

	if (!finding->taken_at || !finding->holders->len || finding->kind == FINDING_DEADLOCK ||
	    stack_shares_lock_site(finding->taken_at, holder->stack))
		return;
	print_text(printer, INDENT, INK_PLAIN, "It took the lock at");
	print_stack(printer, STACK_INDENT, finding->taken_at, STACK_LINES);
}

static const char *holding_verb(const struct finding *finding)
{
	if (finding_is_about_line(finding))
		return "Written by";
	return finding->subject.address ? "Held by" : "Caused by";
}

static void write_chain(struct printer *printer, const struct finding *finding)
{
	g_autofree char *chain = describe_chain(finding);

	if (!chain)
		return;
	print_blank(printer);
	print_text(printer, INDENT, INK_PLAIN, "Chain: %s", chain);
}

static void write_suspect(struct printer *printer, const struct participant *suspect,
			  const char *reason)
{
	g_autofree char *label = thread_label(suspect->actor.thread);

	print_text(printer, INDENT, INK_PLAIN, "%s is a suspect, since %s. It is at", label,
		   reason);
	print_stack(printer, STACK_INDENT, suspect->stack, STACK_LINES);
}

static void write_holders(struct printer *printer, const struct finding *finding)
{
	g_autoptr(GArray) folds = fold_participants(finding->holders, true);
	guint shown = 0;

	if (finding->holder_unknown && !finding->followed) {
		print_blank(printer);
		print_text(printer, INDENT, INK_PLAIN, "%s unknown: %s.",
			   finding_is_about_line(finding) ? "Writer" : "Holder",
			   finding->holder_unknown);
	}
	if (finding->suspect.actor.thread && !finding->followed) {
		write_suspect(printer, &finding->suspect, finding->suspect_reason);
		for_each_element(const struct participant, other, finding->other_suspects)
			write_suspect(printer, other, finding->suspect_reason);
	}
	/* In a deadlock each holder is a waiter too, at the same stack. */
	for (; finding->kind != FINDING_DEADLOCK && is_worth_showing(finding, folds, shown);
	     shown++) {
		const struct fold *fold = &g_array_index(folds, struct fold, shown);
		g_autofree char *names = fold_names(fold);
		g_autofree char *caused = words_duration(fold->seconds);

		print_blank(printer);
		print_text(printer, INDENT, INK_PLAIN, "%s %s%s%s, costing %s%s%s",
			   holding_verb(finding), names, fold->frame_activity ? ", " : "",
			   fold->frame_activity ? frame_activity_phrase(fold->frame_activity) : "",
			   finding->kind == FINDING_GC_PRESSURE ? "" : "others ", caused,
			   fold->stack ? ", at" : "");
		if (fold->stack)
			print_stack(printer, STACK_INDENT, fold->stack, STACK_LINES);
		if (!shown)
			write_taken_at(printer, finding);
	}
	if (shown)
		write_blame(printer, finding, shown);
}

/* The summary has named the holders, and most have no stack to show. */
static void write_culprit(struct printer *printer, const struct finding *finding)
{
	const struct participant *culprit = &finding->culprit;

	if (!stack_culprit(culprit->stack) || stack_culprit(culprit->stack)->unnamed)
		return;

	g_autofree char *thread = thread_label(culprit->actor.thread);

	print_blank(printer);
	print_text(printer, INDENT, INK_PLAIN, "%s %s of pid %d, at",
		   finding->suspect.actor.thread ? "Suspect:" : "It leads to", thread,
		   culprit->actor.process->pid);
	print_stack(printer, STACK_INDENT, culprit->stack, STACK_LINES);
}

static void write_others(struct printer *printer, const struct finding *finding)
{
	g_autoptr(GArray) folds = fold_participants(finding->others, true);

	for (guint i = 0; i < MIN(folds->len, MAX_FOLDS); i++) {
		const struct fold *fold = &g_array_index(folds, struct fold, i);
		g_autofree char *names = fold_names(fold);

		print_blank(printer);
		print_text(printer, INDENT, INK_PLAIN, "Also at work: %s, %s, at", names,
			   frame_activity_phrase(fold->frame_activity));
		print_stack(printer, STACK_INDENT, fold->stack, STACK_LINES - 1);
	}
}

static bool has_holder(const struct fold *fold, const GArray *holders)
{
	for_each_element(const struct participant, holder, holders)
		if (g_ptr_array_find(fold->threads, holder->actor.thread, NULL))
			return true;
	return false;
}

/* The threads of a cycle matter more than the many that pile up behind it. */
static int holders_first(const void *a, const void *b, void *holders)
{
	return has_holder(b, holders) - has_holder(a, holders);
}

static const char *waiting_label(const struct finding *finding, const struct fold *fold)
{
	if (finding->kind == FINDING_SATURATED_WORKERS ||
	    fold->frame_activity == FRAME_ACTIVITY_RUNNING)
		return "Busy";
	return finding_is_about_line(finding) ? "Stalled" : "Waiting";
}

static void write_waiters(struct printer *printer, const struct finding *finding)
{
	g_autoptr(GArray) folds = fold_participants(finding->waiters, false);
	double rest = finding->lost_seconds;
	guint shown = 0;

	if (finding->kind == FINDING_DEADLOCK)
		g_array_sort_with_data(folds, holders_first, finding->holders);

	for (; is_worth_showing(finding, folds, shown); shown++) {
		const struct fold *fold = &g_array_index(folds, struct fold, shown);
		g_autofree char *names = fold_names(fold);
		g_autofree char *waited = words_duration(fold->seconds);

		print_blank(printer);
		print_text(printer, INDENT, INK_PLAIN, "%s: %s, %s%s%s",
			   waiting_label(finding, fold), names, waited,
			   fold_count(fold) > 1 ? " in all" : "", fold->stack ? ", at" : "");
		if (fold->stack)
			print_stack(printer, STACK_INDENT, fold->stack,
				    STACK_LINES - !is_hang(finding));
		rest -= fold->seconds;
	}
	if (shown < folds->len && rest >= MIN_SHOWN_SHARE * finding->lost_seconds) {
		g_autofree char *waited = words_duration(rest);
		g_autofree char *places = words_count(folds->len - shown, "other place");

		print_text(printer, INDENT, INK_DIM, "and %s at %s", waited, places);
	}
}

static void write_grown_classes(struct printer *printer, const struct finding *finding)
{
	const struct heap_survey *survey = finding->process->facts.heap.survey;

	if (g_strcmp0(json_string_value(json_object_get(finding->evidence, "cause")),
		      "retained_objects") != 0 ||
	    !survey || !survey->grown->len)
		return;

	g_autofree char *span = words_duration(survey->seconds);

	print_blank(printer);
	print_text(printer, INDENT, INK_PLAIN, "Grown in %s:", span);
	for (guint i = 0; i < MIN(survey->grown->len, MAX_CLASS_LINES); i++) {
		const struct class_row *row = &g_array_index(survey->grown, struct class_row, i);
		g_autofree char *bytes = words_bytes((double)row->more_bytes);
		g_autofree char *more = words_amount((double)MAX(row->more_objects, 0));
		g_autofree char *all = words_amount((double)row->objects);

		print_text(printer, STACK_INDENT, INK_PLAIN, "%-9s %s: %s more, now %s", bytes,
			   row->name, more, all);
	}
}

static size_t count_lines(const GString *text)
{
	size_t lines = 0;

	for (const char *at = text->str; (at = strchr(at, '\n')); at++)
		lines++;
	return lines;
}

/* The workers of one server have the same trouble, and its stacks need showing only once. */
static bool repeats_earlier(const GPtrArray *findings, guint index)
{
	const struct finding *finding = findings->pdata[index];

	for (guint i = 0; i < index; i++) {
		const struct finding *earlier = findings->pdata[i];

		if (earlier->kind == finding->kind && !strcmp(earlier->advice, finding->advice) &&
		    !strcmp(earlier->subject.name, finding->subject.name))
			return true;
	}
	return false;
}

void write_findings(struct printer *printer, const struct report *report)
{
	const GPtrArray *findings = report->findings;
	guint left_out = findings->len;
	bool is_cut = false;

	for (guint i = 0; i < findings->len && count_lines(printer->out) < LINES_FOR_SUMMARIES;
	     i++, left_out--) {
		const struct finding *finding = findings->pdata[i];
		bool has_room = count_lines(printer->out) < LINES_FOR_DETAIL;

		print_blank(printer);
		write_summary(printer, finding, report->snapshot->processes->len > 1);
		if (repeats_earlier(findings, i))
			continue;
		if (has_room) {
			write_chain(printer, finding);
			write_culprit(printer, finding);
			if (!finding->followed || finding->subject.address)
				write_holders(printer, finding);
			write_others(printer, finding);
			/* A loop holds up its clients, who are no threads. */
			if (finding->kind != FINDING_BLOCKED_EVENT_LOOP)
				write_waiters(printer, finding);
			write_grown_classes(printer, finding);
			print_blank(printer);
		}
		print_text(printer, INDENT, INK_PLAIN, "%s", finding->advice);
		is_cut |= !has_room;
	}
	if (!is_cut && !left_out)
		return;

	g_autofree char *count = words_count(left_out, "more finding");

	print_blank(printer);
	print_text(printer, 0, INK_DIM, "--format json has %s%severy stack.", left_out ? count : "",
		   left_out ? ", and " : "");
}
