#include "cli/output_options.h"

#include <string.h>
#include <unistd.h>

#include "options/values.h"

void output_options_init(struct output_options *options)
{
	*options = (struct output_options){.paths = g_ptr_array_new_with_free_func(g_free),
					   .formats = g_ptr_array_new()};
}

void output_options_clear(struct output_options *options)
{
	g_ptr_array_unref(options->paths);
	g_ptr_array_unref(options->formats);
	g_strfreev(options->given.paths);
	g_free(options->given.format);
	g_free(options->given.view);
	g_free(options->given.fail_on);
}

const char *output_path(const struct output_options *options, guint index)
{
	const char *path = options->paths->pdata[index];

	return strcmp(path, STANDARD_OUTPUT) != 0 ? path : NULL;
}

static bool read_paths(struct output_options *options, GError **error)
{
	for (char **path = options->given.paths ?: (char *[]){STANDARD_OUTPUT, NULL}; *path;
	     path++) {
		if (!**path)
			return fail(error,
				    "-o is empty\nGive a file's name, or - for standard output.");
		if (!g_ptr_array_find_with_equal_func(options->paths, *path, g_str_equal, NULL))
			g_ptr_array_insert(options->paths, !strcmp(*path, STANDARD_OUTPUT) ? 0 : -1,
					   g_strdup(*path));
	}
	return true;
}

static bool read_formats(struct output_options *options, const struct call *call, GPtrArray *notes,
			 GError **error)
{
	const char *format = options->given.format, *view = options->given.view;
	const struct report_format *given = format ? parse_format("--format", format, error) : NULL;
	/* A variable does not override a name on the command line. */
	bool overrides = options->paths->len == 1 &&
			 (was_typed(call, "format") || !was_typed(call, "output"));

	if ((format && !given) ||
	    !choose_formats(options->paths, given, overrides, options->formats, notes, error))
		return false;

	const struct report_format *first = options->formats->pdata[0];

	if (first->is_binary && !output_path(options, 0) && isatty(STDOUT_FILENO))
		return fail(error,
			    "--format: %s is binary, and standard output is a terminal\nGive -o a "
			    "file, or pipe it to a program.",
			    first->name);
	if (view && !shows_one_view(options->formats))
		g_ptr_array_add(notes, g_strdup(UNUSED_VIEW));
	return !view || parse_view("--view", view, &options->view, error);
}

static bool read_fail_on(struct output_options *options, GError **error)
{
	const char *text = options->given.fail_on;
	g_autofree char *level = g_strstrip(g_strdup(text));

	options->fails_if_unsure = !g_ascii_strcasecmp(level, verdict_name(VERDICT_UNSURE));
	options->fail_on = SEVERITY_WARNING;
	return options->fails_if_unsure || parse_severity(text, &options->fail_on, error);
}

bool output_options_read(struct output_options *options, const struct call *call, GPtrArray *notes,
			 GError **error)
{
	return (!options->given.fail_on || read_fail_on(options, error)) &&
	       read_paths(options, error) && read_formats(options, call, notes, error);
}
