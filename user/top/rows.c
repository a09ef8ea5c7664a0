#include "top/rows.h"

#include <string.h>

#include "base/words.h"
#include "report/logged_text.h"

/* Beside the name. */
#define OTHER_COLUMNS 46
#define MIN_NAME_COLUMNS 12
#define MAX_NAME_COLUMNS 60
/* A figure that would print as 0.00. */
static const double LEAST_LOST = 0.005;

struct process {
	const json_t *entry;
	char *name;
	double lost; /* seconds in each second */
	const char *main_kind;
};

const char *sort_key_name(enum sort_key key)
{
	static const char *const names[] = {[SORT_LOST] = "time lost",
					    [SORT_PID] = "pid",
					    [SORT_NAME] = "name",
					    [SORT_THREADS] = "threads"};

	return names[key];
}

static void row_clear(void *row)
{
	g_free(((struct row *)row)->text);
	g_free(((struct row *)row)->finding);
}

G_GNUC_PRINTF(3, 4)
static struct row *add_row(GArray *rows, enum ink ink, const char *format, ...)
{
	struct row *row = array_add(rows);
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	*row = (struct row){words_printable(text), .ink = ink};
	return row;
}

static bool has_part(const char *text, const char *filter)
{
	g_autofree char *whole = g_utf8_casefold(text, -1);
	g_autofree char *part = g_utf8_casefold(filter, -1);

	return strstr(whole, part);
}

/* Removes the rows from `first` on, unless one of them or `more` has the filter's text. */
static void keep_if_matching(GArray *rows, guint first, const char *filter, const char *more)
{
	for (guint i = first; i < rows->len; i++)
		if (has_part(g_array_index(rows, struct row, i).text, filter))
			return;
	if (!has_part(more, filter))
		g_array_set_size(rows, first);
}

static char *name_of(const json_t *entry)
{
	const char *program = text_in(entry, "program"), *pod = text_in(entry, "pod");

	return g_strconcat(*program ? program : text_in(entry, "process"), *pod ? " in " : "",
			   text_in(entry, "namespace"), *pod ? "/" : "", pod, NULL);
}

static void add_findings(GArray *rows, const json_t *overview, const char *filter)
{
	const json_t *finding;
	size_t index;

	json_array_foreach(json_object_get(overview, "findings"), index, finding) {
		if (!logged_is_open(finding))
			continue;

		g_autofree char *name = name_of(finding);
		g_autofree char *threads = json_dumps(json_object_get(finding, "thread_names"), 0);
		g_autofree char *more = g_strconcat(text_in(finding, "kind"), " ", threads, NULL);
		struct row *row =
			add_row(rows, logged_ink(finding), "%-8s %s in %.0f (%s): %s",
				logged_label(finding), logged_title(finding),
				number_in(finding, "pid"), name, text_in(finding, "summary"));

		row->finding = g_strdup(text_in(finding, "id"));
		row->pid = (pid_t)number_in(finding, "pid");
		keep_if_matching(rows, rows->len - 1, filter, more);
	}
}

static const char *kind_label(const char *kind, const json_t *entry)
{
	return !strcmp(kind, "gvl") && !strcmp(text_in(entry, "runtime"), "python") ? "gil" : kind;
}

static double per_second(const json_t *entry, double seconds)
{
	return seconds / MAX(number_in(entry, "watched_seconds"), 1);
}

static struct process process_of(const json_t *entry)
{
	struct process process = {entry, name_of(entry), .main_kind = ""};
	double most = LEAST_LOST;
	const char *kind;
	json_t *seconds;

	json_object_foreach(json_object_get(entry, "lost_seconds"), kind, seconds) {
		double lost = per_second(entry, json_number_value(seconds));

		process.lost += lost;
		process.main_kind = lost > most ? kind_label(kind, entry) : process.main_kind;
		most = MAX(most, lost);
	}
	return process;
}

static void process_clear(void *process)
{
	g_free(((struct process *)process)->name);
}

/* Losses too small to show do not count, or the idle processes would change places all the time. */
static double shown_loss(const struct process *process)
{
	return process->lost < LEAST_LOST ? 0 : process->lost;
}

static bool is_in_trouble(const struct process *process)
{
	return !strcmp(text_in(process->entry, "verdict"), "trouble");
}

static int compare_processes(const void *left, const void *right, void *key)
{
	const struct process *a = left, *b = right;
	const int orders[] = {
		/* A stalled server loses its clients' time, and none of its threads'. */
		[SORT_LOST] = descending(is_in_trouble(a), is_in_trouble(b))
				      ?: descending(shown_loss(a), shown_loss(b)),
		[SORT_PID] = descending(number_in(b->entry, "pid"), number_in(a->entry, "pid")),
		[SORT_NAME] = g_ascii_strcasecmp(a->name, b->name),
		[SORT_THREADS] =
			descending(number_in(a->entry, "threads"), number_in(b->entry, "threads"))};

	return orders[*(enum sort_key *)key] ?: orders[SORT_PID];
}

static void add_resource(GArray *rows, const json_t *entry, const json_t *resource)
{
	g_autoptr(GString) text = g_string_new(text_in(resource, "name"));

	if (*text_in(resource, "holder"))
		g_string_append_printf(text, ", held by \"%s\"", text_in(resource, "holder"));
	if (*text_in(resource, "function"))
		g_string_append_printf(text, " in %s", text_in(resource, "function"));
	if (number_in(resource, "waiting") > 0)
		g_string_append_printf(text, "; %.0f waiting", number_in(resource, "waiting"));
	add_row(rows, INK_PLAIN, "%14.2f %-4s %s",
		per_second(entry, number_in(resource, "seconds")),
		kind_label(text_in(resource, "kind"), entry), text->str);
}

static void add_process(GArray *rows, const struct process *process, int name_columns)
{
	const json_t *entry = process->entry, *resource;
	const char *verdict = text_in(entry, "verdict");
	g_autofree char *name = words_printable(process->name);
	size_t index;

	name[words_fit(name, name_columns) - name] = '\0';

	add_row(rows,
		!strcmp(verdict, "trouble")  ? INK_RED
		: !strcmp(verdict, "unsure") ? INK_YELLOW
					     : INK_BOLD,
		"%7.0f %6.2f %-10s %s%*s %7.0f  %s", number_in(entry, "pid"), process->lost,
		process->main_kind, name, (int)(name_columns - words_columns(name)), "",
		number_in(entry, "threads"), verdict)
		->pid = (pid_t)number_in(entry, "pid");
	json_array_foreach(json_object_get(entry, "resources"), index, resource)
		add_resource(rows, entry, resource);
}

GArray *rows_of(const json_t *overview, enum sort_key key, const char *filter, int columns)
{
	GArray *rows = array_new(sizeof(struct row), row_clear);
	g_autoptr(GArray) processes = array_new(sizeof(struct process), process_clear);
	int name_columns = CLAMP(columns - OTHER_COLUMNS, MIN_NAME_COLUMNS, MAX_NAME_COLUMNS);
	const json_t *entry;
	size_t index;

	add_findings(rows, overview, filter);
	if (rows->len)
		add_row(rows, INK_PLAIN, "%s", "");
	add_row(rows, INK_DIM, "%7s %6s %-10s %-*s %7s  %s", "PID", "LOST/s", "MOSTLY",
		name_columns, "PROGRAM", "THREADS", "VERDICT");
	json_array_foreach(json_object_get(overview, "processes"), index, entry)
		*(struct process *)array_add(processes) = process_of(entry);
	g_array_sort_with_data(processes, compare_processes, &key);
	for_each_element(const struct process, process, processes) {
		g_autofree char *more =
			g_strconcat(process->name, " ", text_in(process->entry, "process"), NULL);
		guint first = rows->len;

		add_process(rows, process, name_columns);
		keep_if_matching(rows, first, filter, more);
	}
	return rows;
}
