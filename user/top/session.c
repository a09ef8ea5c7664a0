#include "top/session.h"

#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/words.h"
#include "report/json.h"
#include "report/logged_text.h"
#include "top/screen.h"
#include "top/view.h"

static const double REFRESH_SECONDS = 1;
/* After which an answer that has not come makes the screen out of date. */
static const double PATIENCE_SECONDS = 5;
/* As far as the list looks back. */
#define REPORT_SECONDS 20
#define RECORDING_SECONDS 300
#define DETAIL_FRAMES 12
#define MAX_FILTER_BYTES 200
#define FAR 1000000

enum purpose {
	FOR_OVERVIEW,
	FOR_FINDING,
	FOR_PROCESS,
	FOR_RECORDING,
	PURPOSE_COUNT,
};

/* It is asked in a thread of its own, so that the keys work while a daemon hangs. */
struct lookup {
	struct session *session;
	enum purpose purpose;
	char *query;
	char *finding; /* its id */
	GString *answer;
	GError *error;
};

struct session {
	const struct session_options *options;
	struct top_view view;
	GAsyncQueue *finished; /* struct lookup */
	int event_fd;
	/* Those whose answers are wanted. */
	const struct lookup *for_overview, *for_details, *for_recording;
	double asked_at;
};

static void *run_lookup(void *data)
{
	static const char *const paths[PURPOSE_COUNT] = {"/overview", "/findings", "/profile",
							 "/profile"};
	struct lookup *lookup = data;
	const struct session *session = lookup->session;

	lookup->answer = source_ask(session->options->source, paths[lookup->purpose], lookup->query,
				    &lookup->error);
	g_async_queue_push(session->finished, lookup);
	eventfd_write(session->event_fd, 1);
	return NULL;
}

/* Consumes `query`. */
static const struct lookup *start_lookup(struct session *session, enum purpose purpose, char *query,
					 const char *finding)
{
	struct lookup *lookup = g_new(struct lookup, 1);

	*lookup = (struct lookup){session, purpose, query, .finding = g_strdup(finding)};
	g_thread_unref(g_thread_new("lookup", run_lookup, lookup));
	return lookup;
}

/* Consumes `text`. */
static void replace(char **slot, char *text)
{
	g_free(*slot);
	*slot = text;
}

static char *first_line(const GError *error)
{
	return g_strndup(error->message, strcspn(error->message, "\n"));
}

static int detail_columns(void)
{
	return CLAMP(screen_columns(), MIN_PRINTER_WIDTH, MAX_PRINTER_WIDTH);
}

/* The stretch that ends with what is on the screen, which may be paused. */
static char *past_query(const struct top_view *view, int64_t seconds, const char *rest)
{
	int64_t until =
		timestamp_from_json(json_object_get(view->overview, "time")) / G_USEC_PER_SEC + 1;
	int64_t from = MAX(until - seconds,
			   timestamp_from_json(json_object_get(view->overview, "history_since")) /
				   G_USEC_PER_SEC);

	return g_strdup_printf("since=%" G_GINT64_FORMAT "&seconds=%" G_GINT64_FORMAT "&%s", from,
			       MAX(until - from, 1), rest);
}

static void open_selection(struct session *session)
{
	struct top_view *view = &session->view;
	const struct row *row = view_selection(view);

	if (!row)
		return;

	g_autofree char *report = g_strdup_printf("pid=%d&columns=%d", row->pid, detail_columns());

	replace(&view->details, g_strdup("Reading..."));
	session->for_details =
		row->finding ? start_lookup(session, FOR_FINDING, NULL, row->finding)
			     : start_lookup(session, FOR_PROCESS,
					    past_query(view, REPORT_SECONDS, report), NULL);
	view->first_detail = 0;
}

static void take_overview(struct session *session, const struct lookup *lookup)
{
	struct top_view *view = &session->view;
	json_auto_t *overview = lookup->answer ? json_loads(lookup->answer->str, 0, NULL) : NULL;

	session->for_overview = NULL;
	replace(&view->outage, overview	       ? NULL
			       : lookup->error ? first_line(lookup->error)
					       : g_strdup("the answer is not a daemon's"));
	if (!overview || (view->is_paused && view->overview))
		return;
	json_decref(view->overview);
	view->overview = json_incref(overview);
	view_update_rows(view);
}

static char *finding_details(const struct lookup *lookup)
{
	json_auto_t *answer = json_loads(lookup->answer->str, 0, NULL);
	struct printer printer = {g_string_new(""), .width = detail_columns()};
	const json_t *finding;
	size_t index;

	json_array_foreach(json_object_get(answer, "findings"), index, finding)
		if (!printer.out->len && !strcmp(text_in(finding, "id"), lookup->finding))
			write_logged_finding(&printer, finding, DETAIL_FRAMES);
	if (!printer.out->len)
		g_string_assign(printer.out, "The finding is gone.");
	return g_string_free(printer.out, false);
}

static char *details_of(const struct lookup *lookup)
{
	if (lookup->error)
		return g_strdup(lookup->error->message);
	return lookup->purpose == FOR_FINDING ? finding_details(lookup)
					      : g_strdup(lookup->answer->str);
}

/* Returns what to tell the user. */
static char *save_recording(const struct session *session, struct lookup *lookup)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *stem = g_date_time_format(now, "waitwho-%Y%m%d-%H%M%S");
	g_autofree char *name = g_strconcat(stem, ".waitwho", NULL);

	for (int number = 2; !access(name, F_OK); number++)
		replace(&name, g_strdup_printf("%s-%d.waitwho", stem, number));
	if (!lookup->error && session->options->write_file(name, lookup->answer, &lookup->error))
		return g_strdup_printf("Saved %s, for `waitwho report`.", name);

	g_autofree char *cause = first_line(lookup->error);

	return g_strconcat("Not saved: ", cause, NULL);
}

static void finish_lookup(struct session *session, struct lookup *lookup)
{
	if (lookup == session->for_overview) {
		take_overview(session, lookup);
	} else if (lookup == session->for_details) {
		session->for_details = NULL;
		replace(&session->view.details, details_of(lookup));
	} else if (lookup == session->for_recording) {
		session->for_recording = NULL;
		replace(&session->view.message, save_recording(session, lookup));
	}
	g_free(lookup->query);
	g_free(lookup->finding);
	if (lookup->answer)
		g_string_free(lookup->answer, true);
	g_clear_error(&lookup->error);
	g_free(lookup);
}

static void edit_filter(struct top_view *view, int key)
{
	GString *filter = view->filter;

	view->is_filtering = key != PRESSED_ENTER && key != PRESSED_ESCAPE;
	if (key == PRESSED_ESCAPE)
		g_string_truncate(filter, 0);
	else if (key == PRESSED_BACKSPACE && filter->len)
		g_string_truncate(
			filter, (gsize)(g_utf8_prev_char(filter->str + filter->len) - filter->str));
	else if (key > 0 && g_unichar_isprint((gunichar)key) && filter->len < MAX_FILTER_BYTES)
		g_string_append_unichar(filter, (gunichar)key);
}

static int steps_for(int key)
{
	const int keys[][2] = {{PRESSED_UP, -1},
			       {'k', -1},
			       {PRESSED_DOWN, 1},
			       {'j', 1},
			       {PRESSED_PAGE_UP, -view_page_steps()},
			       {PRESSED_PAGE_DOWN, view_page_steps()},
			       {PRESSED_HOME, -FAR},
			       {PRESSED_END, FAR}};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if (key == keys[i][0])
			return keys[i][1];
	return 0;
}

/* Returns false to quit. */
static bool press(struct session *session, int key)
{
	struct top_view *view = &session->view;

	if (key != PRESSED_OTHER)
		replace(&view->message, NULL);
	if (view->is_filtering) {
		edit_filter(view, key);
	} else if (key == 'q' || key == 'Q') {
		return false;
	} else if (steps_for(key)) {
		view_move(view, steps_for(key));
	} else if (key == 'w' && view->overview) {
		session->for_recording = session->for_recording
						 ?: start_lookup(session, FOR_RECORDING,
								 past_query(view, RECORDING_SECONDS,
									    "format=recording"),
								 NULL);
		replace(&view->message, g_strdup("Saving..."));
	} else if (key == 'p' || key == ' ') {
		view->is_paused = !view->is_paused;
	} else if (view->details) {
		if (key == PRESSED_ESCAPE || key == PRESSED_ENTER || key == PRESSED_BACKSPACE) {
			replace(&view->details, NULL);
			session->for_details = NULL;
		}
	} else if (key == PRESSED_ENTER) {
		open_selection(session);
	} else if (key == 's') {
		view->sort_key = (view->sort_key + 1) % SORT_KEY_COUNT;
	} else if (key == '/' || key == PRESSED_ESCAPE) {
		g_string_truncate(view->filter, 0);
		view->is_filtering = key == '/';
	}
	view_update_rows(view);
	return true;
}

/* Returns true if the view has changed. */
static bool keep_fresh(struct session *session)
{
	double waited = monotonic_seconds() - session->asked_at;
	bool has_changed = false;
	eventfd_t count;

	eventfd_read(session->event_fd, &count);
	for (struct lookup *lookup; (lookup = g_async_queue_try_pop(session->finished));
	     has_changed = true)
		finish_lookup(session, lookup);
	if (!session->for_overview && waited >= REFRESH_SECONDS &&
	    (!session->view.is_paused || !session->view.overview)) {
		session->asked_at = monotonic_seconds();
		session->for_overview = start_lookup(session, FOR_OVERVIEW, NULL, NULL);
	} else if (session->for_overview && waited > PATIENCE_SECONDS && !session->view.outage) {
		session->view.outage = g_strdup("no answer for several seconds");
		has_changed = true;
	}
	return has_changed;
}

void run_session(const struct session_options *options)
{
	struct session *session = g_new(struct session, 1);
	bool has_changed = true;

	*session = (struct session){options,
				    {options->title, .filter = g_string_new("")},
				    g_async_queue_new(),
				    .event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
	screen_open(options->has_colour);
	for (int key; (key = screen_key(session->event_fd)) != PRESSED_QUIT; has_changed = false) {
		if (key != PRESSED_NOTHING && !press(session, key))
			break;
		if (keep_fresh(session) || has_changed || key != PRESSED_NOTHING)
			view_draw(&session->view);
	}
	screen_close();
}
