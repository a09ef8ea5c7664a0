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
	return g_strv_contains((const char *[]){"pid", "cgroup", "pod", NULL}, entry->long_name);
}

/*
 * The variable holds the values of an option that may be repeated, between commas or on lines.
 * With none it gives NULL, as an option that is not given does.
 */
static char **split_list(const GOptionEntry *entry, const char *text)
{
	g_auto(GStrv) parts =
		g_strsplit_set(text, !strcmp(entry->long_name, "cgroup") ? "\n" : ",\n", 0);
	g_autoptr(GStrvBuilder) values = g_strv_builder_new();

	for (char **part = parts; *part; part++)
		if (*g_strstrip(*part))
			g_strv_builder_add(values, *part);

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

char **parse_arguments(char **arguments, const GOptionEntry *entries, char ***command,
		       GError **error)
{
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autoptr(GError) problem = NULL;
	GPtrArray *own = g_ptr_array_new();
	char **next = arguments;

	for (; *next && strcmp(*next, "--") != 0; next++)
		add_argument(own, *next, entries);
	*command = *next && next[1] ? next + 1 : NULL;
	g_ptr_array_add(own, NULL);

	g_auto(GStrv) words = (char **)g_ptr_array_free(own, false);

	g_option_context_set_help_enabled(context, false);
	g_option_context_add_main_entries(context, entries, NULL);
	if (g_option_context_parse_strv(context, &words, &problem)) {
		read_environment(entries, *command != NULL);
		return g_strdupv(words + 1);
	}
	problem->message[0] = g_ascii_tolower(problem->message[0]);
	fail(error, "%s\nSee `waitwho %s --help`.", problem->message, arguments[0]);
	return NULL;
}
