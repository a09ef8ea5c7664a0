#include "options/values.h"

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
	return fail(error, "--fail-on: \"%s\" is not a severity\nUse warning or critical.", text);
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

bool parse_ignore_rule(const char *option, const char *text, struct ignore_rule *out,
		       GError **error)
{
	const char *colon = strchrnul(text, ':');
	g_autofree char *name = normal_form(text, colon - text);
	g_autofree char *subject = g_strstrip(g_strdup(*colon ? colon + 1 : ""));
	g_autoptr(GString) names = g_string_new("");

	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
		if (!strcmp(name, finding_kind_name(kind))) {
			*out = (struct ignore_rule){kind,
						    *subject ? g_steal_pointer(&subject) : NULL};
			return true;
		}
		g_string_append_printf(names, "%s%s", kind ? ", " : "", finding_kind_name(kind));
	}
	return fail(error, "%s: \"%s\" names no finding\nThe findings are %s.", option, text,
		    names->str);
}

static bool has_extension(const char *path, const char *const *extensions)
{
	for (; *extensions; extensions++)
		if (g_str_has_suffix(path, *extensions))
			return true;
	return false;
}

const struct report_format *choose_format(const char *option, const char *name, const char *path,
					  GError **error)
{
	/* Text in a file with one of these names would only mislead whoever opens it. */
	static const char *const unwritten[] = {".svg", ".pb", ".gz", ".csv", ".yaml", NULL};
	g_autofree char *wanted = name ? normal_form(name, -1) : NULL;
	g_autofree char *file = g_ascii_strdown(path ?: "", -1);
	g_autoptr(GString) names = g_string_new("");
	const struct report_format *found = NULL;

	/* The last wins, as .trace.json does over .json. */
	for (const struct report_format *format = report_formats(); format->name; format++) {
		if (name ? !strcmp(wanted, format->name) : has_extension(file, format->extensions))
			found = format;
		g_string_append_printf(names, "%s%s", names->len ? ", " : "", format->name);
	}
	if (found)
		return found;
	if (name)
		fail(error, "%s: \"%s\" is not a format\nThe formats are %s.", option, name,
		     names->str);
	else if (has_extension(file, unwritten))
		fail(error,
		     "-o: waitwho cannot write the format that \"%s\" suggests\nThe formats are "
		     "%s. Choose one with --format, or change the extension.",
		     path, names->str);
	else
		return report_formats();
	return NULL;
}
