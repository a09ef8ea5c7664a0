#include "options/values.h"

#include <math.h>
#include <string.h>

#define MAX_DURATION_DAYS 7
static const double MIN_DURATION_SECONDS = 0.001;

static double unit_seconds(const char *unit, size_t length)
{
	static const struct {
		const char *names;
		double seconds;
	} units[] = {
		{" ms msec msecs millisecond milliseconds ", 0.001},
		{" s sec secs second seconds ", 1},
		{" m min mins minute minutes ", 60},
		{" h hr hrs hour hours ", 3600},
		{" d day days ", 86400},
		{" w week weeks ", 7 * 86400},
	};
	g_autofree char *lower = g_ascii_strdown(unit, (gssize)length);
	g_autofree char *word = g_strconcat(" ", lower, " ", NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (strstr(units[i].names, word))
			return units[i].seconds;
	return 0;
}

/* Returns a negative number for text that is not a sum of numbers with units. */
static double sum_durations(const char *text)
{
	double total = 0;

	for (const char *at = text; *at;) {
		g_autofree char *digits = g_strndup(at, strspn(at, "0123456789."));
		char *digits_end;
		double number = g_ascii_strtod(digits, &digits_end);
		const char *unit = at + strlen(digits) + strspn(at + strlen(digits), " ");
		size_t length = strspn(unit, G_CSET_a_2_z G_CSET_A_2_Z);
		bool is_bare_number = at == text && !*unit;
		double scale = is_bare_number ? 1 : unit_seconds(unit, length);

		if (!*digits || *digits_end || scale == 0)
			return -1;
		total += number * scale;
		at = unit + length + strspn(unit + length, " ");
	}
	return total;
}

bool parse_duration(const char *option, const char *text, double *seconds, GError **error)
{
	g_autofree char *trimmed = g_strstrip(g_strdup(text));
	double total = *trimmed ? sum_durations(trimmed) : -1;

	if (total < 0)
		return fail(error,
			    "%s: \"%s\" is not a duration\nWrite it as 30, 30s, 500ms or 2m.",
			    option, text);
	if (total < MIN_DURATION_SECONDS || total > MAX_DURATION_DAYS * 86400.0)
		return fail(error,
			    "%s: \"%s\" is out of range\nGive a duration from 1ms to %d days.",
			    option, text, MAX_DURATION_DAYS);
	*seconds = total;
	return true;
}

bool parse_size(const char *option, const char *text, double *bytes, GError **error)
{
	static const char units[] = "kmgt";
	char *rest;

	if (!g_regex_match_simple("^\\s*\\d{1,15}(\\.\\d+)?\\s*([kmgt]i?)?b?\\s*$", text,
				  G_REGEX_RAW | G_REGEX_CASELESS, 0))
		return fail(error, "%s: \"%s\" is not a size\nWrite it as 256M or 2G.", option,
			    text);
	*bytes = g_ascii_strtod(text, &rest);

	char letter = g_ascii_tolower(rest[strspn(rest, " \t")]);
	const char *unit = letter ? strchr(units, letter) : NULL;

	*bytes = ldexp(*bytes, unit ? 10 * (int)(unit - units + 1) : 0);
	return true;
}

bool parse_percentage(const char *option, const char *text, double *share, GError **error)
{
	if (g_regex_match_simple("^\\s*(\\d{1,5}(\\.\\d*)?|\\.\\d+)\\s*%?\\s*$", text, G_REGEX_RAW,
				 0) &&
	    (*share = g_ascii_strtod(text, NULL) / 100) > 0)
		return true;
	return fail(error, "%s: \"%s\" is not a percentage above 0\nWrite it as 10%% or 0.5%%.",
		    option, text);
}

bool parse_pids(const char *option, const char *text, GArray *pids, GError **error)
{
	g_auto(GStrv) words = g_strsplit_set(text, ", \t\r\n", 0);
	guint before = pids->len;

	for (char **word = words; *word; word++) {
		guint64 number;

		if (!**word)
			continue;
		if (!g_ascii_string_to_unsigned(*word, 10, 1, G_MAXINT, &number, NULL))
			return fail(error,
				    "%s: \"%s\" is not a pid\nGive positive numbers, as in 4242 or "
				    "4242,4243. `pgrep -o NAME` finds one by name.",
				    option, *word);
		*(pid_t *)array_add(pids) = (pid_t)number;
	}
	return pids->len > before ||
	       fail(error, "%s is empty\nIf it came from pgrep or pidof, no process matched.",
		    option);
}

/* Lower case, with underscores. */
static char *normal_form(const char *text, gssize length)
{
	return g_strdelimit(g_strstrip(g_ascii_strdown(text, length)), "- ", '_');
}

char *parse_pod(const char *option, const char *text, GError **error)
{
	g_autofree char *pod = g_strstrip(g_ascii_strdown(text, -1));
	g_auto(GStrv) names = g_strsplit(pod, "/", 2);

	if (g_strv_length(names) == 2 && is_kubernetes_name(names[0]) &&
	    is_kubernetes_name(names[1]))
		return g_steal_pointer(&pod);
	fail(error, "%s: \"%s\" is not NAMESPACE/NAME\nGive both, as in default/web-0.", option,
	     text);
	return NULL;
}

bool parse_severity(const char *text, enum severity *out, GError **error)
{
	g_autofree char *name = normal_form(text, -1);

	for (*out = SEVERITY_WARNING; *out <= SEVERITY_CRITICAL; (*out)++)
		if (!strcmp(name, severity_name(*out)))
			return true;
	return fail(error, "--fail-on: \"%s\" is not a level\nUse unsure, warning or critical.",
		    text);
}

bool parse_view(const char *option, const char *text, enum view *out, GError **error)
{
	g_autofree char *name = normal_form(text, -1);

	for (*out = 0; *out < VIEW_COUNT; (*out)++)
		if (!strcmp(name, view_name(*out)))
			return true;
	return fail(error,
		    "%s: \"%s\" is not a view\nUse waiters (where did we wait) or holders (who "
		    "made us).",
		    option, text);
}

static bool parse_ignore_rule(const char *option, const char *text, GArray *rules, GError **error)
{
	const char *colon = strchrnul(text, ':');
	g_autofree char *name = normal_form(text, colon - text);
	g_autofree char *subject = g_strstrip(g_strdup(*colon ? colon + 1 : ""));
	g_autoptr(GString) names = g_string_new("");

	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
		if (!strcmp(name, finding_kind_name(kind))) {
			*(struct ignore_rule *)array_add(rules) = (struct ignore_rule){
				kind, *subject ? g_steal_pointer(&subject) : NULL};
			return true;
		}
		g_string_append_printf(names, "%s%s", kind ? ", " : "", finding_kind_name(kind));
	}
	return fail(error,
		    "%s: \"%s\" names no finding\nThe findings are %s.\nEach rule begins with one, "
		    "as in deadlock:big_lock,deadlock:log_lock. For a comma in a subject, write ?.",
		    option, text, names->str);
}

/* A comma between brackets, as in `Table<int, long>::lock`, is part of the subject. */
static size_t rule_length(const char *text)
{
	size_t length = 0;

	for (size_t depth = 0; text[length]; length++) {
		if (text[length] == ',' && !depth)
			return length;
		if (strchr("([{", text[length]) ||
		    (text[length] == '<' && length && g_ascii_isalnum(text[length - 1])))
			depth++;
		else if (strchr(">)]}", text[length]) && depth)
			depth--;
		/* A bracket that never closes, as in `operator<`, holds no comma. */
		if (!text[length + 1] && depth)
			return strcspn(text, ",");
	}
	return length;
}

bool parse_ignore_rules(const char *option, const char *text, GArray *rules, GError **error)
{
	guint before = rules->len;

	for (const char *at = text; *(at += strspn(at, ", \t\r\n"));) {
		g_autofree char *rule = g_strndup(at, rule_length(at));

		if (!parse_ignore_rule(option, rule, rules, error))
			return false;
		at += strlen(rule);
	}
	return rules->len > before || parse_ignore_rule(option, "", rules, error);
}

static bool has_extension(const char *path, const char *const *extensions)
{
	for (; *extensions; extensions++)
		if (g_str_has_suffix(path, *extensions))
			return true;
	return false;
}

static char *format_names(void)
{
	GString *names = g_string_new("");

	for (const struct report_format *format = report_formats(); format->name; format++)
		g_string_append_printf(names, "%s%s", names->len ? ", " : "", format->name);
	return g_string_free(names, false);
}

const struct report_format *parse_format(const char *option, const char *text, GError **error)
{
	g_autofree char *name = normal_form(text, -1);
	g_autofree char *names = format_names();

	for (const struct report_format *format = report_formats(); format->name; format++)
		if (!strcmp(name, format->name))
			return format;
	fail(error, "%s: \"%s\" is not a format\nThe formats are %s.", option, text, names);
	return NULL;
}

static const struct report_format *format_by_extension(const char *path)
{
	g_autofree char *file = g_ascii_strdown(path, -1);
	const struct report_format *found = NULL;

	/* The last wins, as .trace.json does over .json. */
	for (const struct report_format *format = report_formats(); format->name; format++)
		if (has_extension(file, format->extensions))
			found = format;
	return found;
}

/* Any name can follow a dot, as in report.web-1 or mktemp's, so only known types are refused. */
static bool check_text_suits(const char *path, GPtrArray *notes, GError **error)
{
	static const char *const other_types[] = {
		".pdf", ".ps",	 ".svg",  ".png",   ".jpg",    ".jpeg", ".gif", ".webp", ".csv",
		".tsv", ".xls",	 ".xlsx", ".doc",   ".docx",   ".odt",	".rtf", ".xml",	 ".yaml",
		".yml", ".toml", ".dot",  ".jsonl", ".ndjson", ".jfr",	".pb",	".prof", ".pftrace",
		".zip", ".tar",	 ".tgz",  ".gz",    ".bz2",    ".xz",	".zst", NULL};
	static const char *const plain_types[] = {".log", ".out", ".text", NULL};
	g_autofree char *file = g_ascii_strdown(strrchr(path, '/') ?: path, -1);
	g_autofree char *names = format_names();

	if (has_extension(file, other_types))
		return fail(error,
			    "-o: waitwho cannot write the format that \"%s\" suggests\nThe formats "
			    "are %s. Choose one with --format, or change the extension.",
			    path, names);
	if (strchr(file, '.') && !has_extension(file, plain_types))
		g_ptr_array_add(notes, g_strdup_printf("%s gets text, since its extension names no "
						       "format; --format chooses one of %s",
						       path, names));
	return true;
}

bool choose_formats(const GPtrArray *paths, const struct report_format *given, bool overrides,
		    GPtrArray *formats, GPtrArray *notes, GError **error)
{
	for_each_pointer(const char, path, paths) {
		const struct report_format *named = format_by_extension(path);
		const struct report_format *format = overrides ? given ?: named : named ?: given;

		if (!format && !check_text_suits(path, notes, error))
			return false;
		g_ptr_array_add(formats, (void *)(format ?: report_formats()));
	}
	if (given && !g_ptr_array_find(formats, given, NULL))
		g_ptr_array_add(notes,
				g_strdup_printf("nothing is written as %s, since the name of "
						"each file chooses another format",
						given->name));
	return true;
}

bool needs_timeline(const GPtrArray *formats)
{
	for_each_pointer(const struct report_format, format, formats)
		if (format->has_timeline)
			return true;
	return false;
}

bool needs_recording(const GPtrArray *formats)
{
	for_each_pointer(const struct report_format, format, formats)
		if (format->write == write_recording)
			return true;
	return false;
}

bool shows_one_view(const GPtrArray *formats)
{
	for_each_pointer(const struct report_format, format, formats)
		if (format->write == write_folded_report || format->write == write_pprof_report)
			return true;
	return false;
}
