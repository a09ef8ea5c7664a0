#include "cli/arguments.h"

#include <string.h>

/* GLib does not take -d5s or -p42, as getopt does. */
static void add_argument(GPtrArray *words, const char *word, const GOptionEntry *entries)
{
	for (; word[0] == '-' && word[1] && entries->long_name; entries++) {
		if (word[1] == entries->short_name && word[2] &&
		    entries->arg != G_OPTION_ARG_NONE) {
			g_ptr_array_add(words, g_strndup(word, 2));
			word += word[2] == '=' ? 3 : 2;
			break;
		}
	}
	g_ptr_array_add(words, g_strdup(word));
}

static char *variable_for(const char *option)
{
	g_autofree char *name = g_strconcat("WAITWHO_", option, NULL);

	return g_strdelimit(g_ascii_strup(name, -1), "-", '_');
}

static bool is_given(const GOptionEntry *entry)
{
	return entry->arg != G_OPTION_ARG_NONE && *(void **)entry->arg_data;
}

static bool is_target(const GOptionEntry *entry)
{
	static const char *const targets[] = {"pid",  "cgroup",	   "pod", "name",
					      "unit", "container", NULL};

	return g_strv_contains(targets, entry->long_name);
}

/*
 * The variable holds the values of an option that may be repeated, on lines. One with nothing but
 * separators gives NULL, as an option that is not given does.
 */
static char **split_list(const GOptionEntry *entry, const char *text)
{
	g_auto(GStrv) parts =
		g_strsplit_set(text, !strcmp(entry->long_name, "pod") ? ",\n" : "\n", 0);
	g_autoptr(GStrvBuilder) values = g_strv_builder_new();

	for (char **part = parts; *part; part++)
		if (strspn(*part, ", \t\r") < strlen(*part))
			g_strv_builder_add(values, g_strstrip(*part));

	g_auto(GStrv) list = g_strv_builder_end(values);

	return *list ? g_steal_pointer(&list) : NULL;
}

/* A target on the command line replaces any kind of target in the environment. */
static void read_environment(const GOptionEntry *entries, bool has_target)
{
	for (const GOptionEntry *entry = entries; entry->long_name; entry++)
		has_target |= is_target(entry) && is_given(entry);
	for (const GOptionEntry *entry = entries; entry->long_name; entry++) {
		g_autofree char *variable = variable_for(entry->long_name);
		g_autofree char *value = g_strstrip(g_strdup(g_getenv(variable) ?: ""));

		if (!*value || entry->arg == G_OPTION_ARG_NONE || is_given(entry) ||
		    (has_target && is_target(entry)))
			continue;
		if (entry->arg == G_OPTION_ARG_FILENAME_ARRAY)
			*(char ***)entry->arg_data = split_list(entry, value);
		else
			*(char **)entry->arg_data = g_steal_pointer(&value);
	}
}

void mention_environment(const GOptionEntry *entries, GError **error)
{
	g_autoptr(GString) names = g_string_new("");

	for (; entries->long_name; entries++) {
		g_autofree char *variable = variable_for(entries->long_name);

		if (entries->arg != G_OPTION_ARG_NONE && *(g_getenv(variable) ?: ""))
			g_string_append_printf(names, " %s", variable);
	}
	if (!names->len || !error || !*error)
		return;

	g_autofree char *message = (*error)->message;

	(*error)->message = g_strdup_printf("%s\nOptions also came from the environment:%s.",
					    message, names->str);
}

void call_clear(struct call *call)
{
	g_strfreev(call->extra);
	g_clear_pointer(&call->typed, g_ptr_array_unref);
}

bool was_typed(const struct call *call, const char *option)
{
	return g_ptr_array_find_with_equal_func(call->typed, option, g_str_equal, NULL);
}

bool refuse_unused(const struct call *call, const char *option, const char *because,
		   const char *fix, GPtrArray *notes, GError **error)
{
	g_autofree char *variable = variable_for(option);

	if (was_typed(call, option))
		return fail(error, "--%s has no effect %s\n%s", option, because, fix);
	g_ptr_array_add(notes, g_strdup_printf("%s has no effect %s", variable, because));
	return true;
}

/* Consumes `values`. */
static char *last_value(const char *option, char **values, GPtrArray *notes)
{
	char *last = g_strdup(values[g_strv_length(values) - 1]);
	char **value = values;

	while (*value && !strcmp(*value, last))
		value++;
	if (*value)
		g_ptr_array_add(notes,
				g_strdup_printf("--%s takes one value: \"%s\" replaces \"%s\"",
						option, last, *value));
	g_strfreev(values);
	return last;
}

/* GLib would keep only the last of several values, so it is given a list for every option. */
static bool parse_words(char ***words, const GOptionEntry *entries, struct call *call,
			GPtrArray *notes, GError **error)
{
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	size_t count = 0;

	while (entries[count].long_name)
		count++;

	g_autofree GOptionEntry *lists = g_memdup2(entries, (count + 1) * sizeof(*entries));
	g_autofree char ***values = g_new0(char **, count + 1);

	for (size_t i = 0; i < count; i++)
		if (entries[i].arg == G_OPTION_ARG_FILENAME) {
			lists[i].arg = G_OPTION_ARG_FILENAME_ARRAY;
			lists[i].arg_data = &values[i];
		}
	g_option_context_set_help_enabled(context, false);
	g_option_context_add_main_entries(context, lists, NULL);
	if (!g_option_context_parse_strv(context, words, error))
		return false;
	for (size_t i = 0; i < count; i++) {
		if (values[i])
			*(char **)entries[i].arg_data =
				last_value(entries[i].long_name, values[i], notes);
		if (is_given(&entries[i]))
			g_ptr_array_add(call->typed, (char *)entries[i].long_name);
	}
	return true;
}

bool parse_arguments(char **arguments, const GOptionEntry *entries, struct call *call,
		     GPtrArray *notes, GError **error)
{
	g_autoptr(GError) problem = NULL;
	GPtrArray *own = g_ptr_array_new();
	char **next = arguments;

	for (; *next && strcmp(*next, "--") != 0; next++)
		add_argument(own, *next, entries);
	call->command = *next && next[1] ? next + 1 : NULL;
	call->typed = g_ptr_array_new();
	g_ptr_array_add(own, NULL);

	g_auto(GStrv) words = (char **)g_ptr_array_free(own, false);

	if (parse_words(&words, entries, call, notes, &problem)) {
		read_environment(entries, call->command != NULL);
		call->extra = g_strdupv(words + 1);
		return true;
	}
	problem->message[0] = g_ascii_tolower(problem->message[0]);
	return fail(error, "%s\nSee `waitwho %s --help`.", problem->message, arguments[0]);
}
