#include "top/view.h"

#include <string.h>

#include "base/words.h"
#include "report/json.h"
#include "report/logged_text.h"
#include "top/screen.h"

/* The title and the state; and the keys. */
#define LINES_ABOVE 2
#define LINES_BELOW 1

int view_page_steps(void)
{
	return MAX(screen_rows() - LINES_ABOVE - LINES_BELOW, 1);
}

static const struct row *row_at(const struct top_view *view, int index)
{
	return view->rows && index >= 0 && index < (int)view->rows->len
		       ? &g_array_index(view->rows, struct row, index)
		       : NULL;
}

const struct row *view_selection(const struct top_view *view)
{
	const struct row *row = row_at(view, view->selected);

	return row && row->pid ? row : NULL;
}

/* The next that can be selected, or `from`. */
static int next_row(const struct top_view *view, int from, int direction)
{
	for (int index = from + direction; row_at(view, index); index += direction)
		if (row_at(view, index)->pid)
			return index;
	return from;
}

void view_update_rows(struct top_view *view)
{
	const struct row *before = view->has_moved ? view_selection(view) : NULL;
	G_GNUC_UNUSED g_autoptr(GArray) old_rows = view->rows;

	view->rows = rows_of(view->overview, view->sort_key, view->filter->str, screen_columns());
	view->selected = next_row(view, -1, 1);
	for (int i = 0; before && row_at(view, i); i++)
		if (row_at(view, i)->pid == before->pid &&
		    !g_strcmp0(row_at(view, i)->finding, before->finding))
			view->selected = i;
}

void view_move(struct top_view *view, int steps)
{
	if (view->details) {
		view->first_detail = MAX(view->first_detail + steps, 0);
		return;
	}

	int target = view->selected + steps, direction = steps < 0 ? -1 : 1;

	view->has_moved = true;
	for (int next; (target - view->selected) * direction > 0 &&
		       (next = next_row(view, view->selected, direction)) != view->selected;)
		view->selected = next;
}

static void draw_text(int row, const char *raw, enum ink ink, bool is_reversed)
{
	g_autofree char *text = words_printable(raw);

	screen_line(row, text, ink, is_reversed);
}

static void draw_title(const struct top_view *view)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(
		timestamp_from_json(json_object_get(view->overview, "time")) / G_USEC_PER_SEC);
	g_autofree char *clock =
		view->overview && time ? g_date_time_format(time, "%T") : g_strdup("");
	g_autofree char *title = g_strdup_printf(
		"waitwho top  %s%s  by %s%s%s  %s", clock, view->is_paused ? "  PAUSED" : "",
		sort_key_name(view->sort_key), view->filter->len ? "  filter: " : "",
		view->filter->str, view->title);

	draw_text(0, title, INK_PLAIN, true);
}

static void draw_state(const struct top_view *view)
{
	const json_t *reasons = json_object_get(view->overview, "unsure_because"), *finding;
	size_t index, open = 0;

	json_array_foreach(json_object_get(view->overview, "findings"), index, finding)
		open += logged_is_open(finding);

	g_autofree char *processes = words_count(
		json_array_size(json_object_get(view->overview, "processes")), "process");
	g_autofree char *findings = words_count(open, "open finding");
	bool is_healthy = !strcmp(text_in(view->overview, "verdict"), "healthy");
	g_autofree char *state =
		view->outage	  ? g_strconcat("OUT OF DATE: ", view->outage, NULL)
		: !view->overview ? g_strdup("Starting...")
		: open		  ? g_strdup_printf("%s, %s.", processes, findings)
		: is_healthy	  ? g_strdup_printf("%s. No contention found.", processes)
				  : g_strdup_printf("%s. Cannot tell: %s", processes,
						    json_string_value(json_array_get(reasons, 0)) ?: "");

	draw_text(1, state,
		  view->outage ? INK_RED
		  : open       ? INK_BOLD
		  : is_healthy ? INK_GREEN
			       : INK_YELLOW,
		  false);
}

static void draw_rows(struct top_view *view)
{
	int room = view_page_steps(), end = view->selected;

	/* With its resources, and with the heading above the first. */
	while (row_at(view, end + 1) && !row_at(view, end + 1)->pid)
		end++;
	view->first_row = MIN(MAX(view->first_row, end + 1 - room), view->selected - (room > 1));
	view->first_row = MAX(MIN(view->first_row, (int)view->rows->len - room), 0);
	for (int i = 0; i < room && row_at(view, view->first_row + i); i++) {
		const struct row *row = row_at(view, view->first_row + i);

		screen_line(LINES_ABOVE + i, row->text, row->ink, row == view_selection(view));
	}
}

static GPtrArray *wrapped_lines(const char *raw)
{
	GPtrArray *wrapped = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *text = words_printable_lines(raw);
	g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", 0);

	for (char **line = lines; *line; line++) {
		const char *start = *line;

		do {
			const char *end = words_fit(start, MAX(screen_columns(), 2));

			g_ptr_array_add(wrapped, g_strndup(start, (size_t)(end - start)));
			start = end;
		} while (*start);
	}
	return wrapped;
}

/* Returns true if there is more below. */
static bool draw_details(struct top_view *view)
{
	g_autoptr(GPtrArray) lines = wrapped_lines(view->details);
	int room = view_page_steps();

	view->first_detail = MAX(MIN(view->first_detail, (int)lines->len - room), 0);
	for (int i = 0; i < room && view->first_detail + i < (int)lines->len; i++) {
		const char *line = lines->pdata[view->first_detail + i];

		screen_line(LINES_ABOVE + i, line,
			    g_str_has_prefix(line, "CRITICAL")	? INK_RED
			    : g_str_has_prefix(line, "WARNING") ? INK_YELLOW
								: INK_PLAIN,
			    false);
	}
	return view->first_detail + room < (int)lines->len;
}

void view_draw(struct top_view *view)
{
	g_autofree char *prompt = g_strconcat(
		"Filter (Enter keeps it, Esc clears it): ", view->filter->str, "_", NULL);
	const char *keys =
		"Enter stacks   s sort   / filter   p pause   w save a recording   q quit";

	screen_erase();
	draw_title(view);
	draw_state(view);
	if (view->details)
		keys = draw_details(view) ? "Esc back   w save a recording   q quit   Down for more"
					  : "Esc back   w save a recording   q quit";
	else if (view->overview)
		draw_rows(view);
	draw_text(screen_rows() - 1, view->is_filtering ? prompt : view->message ?: keys, INK_PLAIN, true);
	screen_show();
}
