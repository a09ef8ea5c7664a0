#include "cli/cli.h"

#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/words.h"

int complain(enum exit_status status, const GError *error)
{
	g_autofree char *text = words_printable_lines(error->message);

	fprintf(stderr, "waitwho: %s\n", text);
	return status;
}

void print_notes(GPtrArray *notes)
{
	for_each_pointer(const char, note, notes) {
		g_autofree char *text = words_printable(note);

		fprintf(stderr, "waitwho: %s\n", text);
	}
	g_ptr_array_set_size(notes, 0);
}

bool wants_colour(int descriptor)
{
	const char *no_colour = g_getenv("NO_COLOR");

	return isatty(descriptor) && !(no_colour && *no_colour) &&
	       g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

sigset_t ending_signals(void)
{
	struct sigaction hang_up;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	/* Once blocked it would arrive even though nohup has it ignored. */
	if (sigaction(SIGHUP, NULL, &hang_up) || hang_up.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	return signals;
}

bool read_text_or_json(const char *text, const char *what, bool *is_json, GError **error)
{
	g_autofree char *name = g_strstrip(g_ascii_strdown(text ?: "text", -1));

	*is_json = g_str_equal(name, "json");
	return *is_json || g_str_equal(name, "text") ||
	       fail(error, "--format: \"%s\" is not a format of %s\nUse text or json.", text, what);
}
