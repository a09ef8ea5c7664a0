/* `waitwho report`. */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/words.h"
#include "cli/cli.h"
#include "cli/delivery.h"
#include "cli/report_options.h"
#include "options/targets.h"
#include "recording/replay.h"

struct run {
	struct report_options options;
	const char *name;
	FILE *file;
	struct replay *replay;
	struct detect_options detect; /* borrowed, from the options and the recording */
	struct delivery delivery;
	struct profile *profile;
};

static void run_clear(struct run *run)
{
	profile_free(run->profile);
	delivery_clear(&run->delivery);
	replay_free(run->replay);
	if (run->file)
		fclose(run->file);
	report_options_clear(&run->options);
}

static bool check_not_an_output(const struct run *run, GError **error)
{
	struct stat own, other;

	for (guint i = 0; i < run->options.output.paths->len; i++) {
		const char *path = output_path(&run->options.output, i);

		if (path && !fstat(fileno(run->file), &own) && !stat(path, &other) &&
		    S_ISREG(own.st_mode) && own.st_dev == other.st_dev &&
		    own.st_ino == other.st_ino)
			return fail(error, "-o: %s is the recording itself\nGive another name.",
				    path);
	}
	return true;
}

static bool open_recording(struct run *run, GError **error)
{
	const struct report_options *options = &run->options;

	run->name = options->path ?: "standard input";
	if (!options->path && isatty(STDIN_FILENO))
		return fail(error, "standard input is a terminal\nGive a recording's name.");
	run->file = options->path ? fopen(options->path, "re") : stdin;
	if (!run->file)
		return fail(error, "cannot read %s: %s", run->name, g_strerror(errno));
	if (!check_not_an_output(run, error) ||
	    !delivery_init(&run->delivery, &options->output, error))
		return false;
	delivery_prepare_profile(&run->delivery);
	run->replay = replay_open(run->file, run->name, run->delivery.recorder, error);
	if (!run->replay)
		return false;
	run->detect = replay_start(run->replay)->detect;
	if (options->detect.long_wait_seconds > 0)
		run->detect.long_wait_seconds = options->detect.long_wait_seconds;
	run->detect.ignored = options->detect.ignored ?: run->detect.ignored;
	return true;
}

static pid_t find_recorded(const void *snapshot, pid_t pid, GError **error)
{
	for_each_pointer(const struct process_snapshot, process,
			 ((const struct snapshot *)snapshot)->processes) {
		if (process->pid == pid)
			return pid;
	}
	return fail(error,
		    "the recording has no process %d\nLeave out --pid to see those that it has.",
		    pid);
}

static bool replay(struct run *run, GError **error)
{
	struct report_options *options = &run->options;

	run->profile = profile_from_replay(
		(struct profile_scope){options->pids, .detect = &run->detect,
				       run->delivery.timeline, run->delivery.recorder},
		run->replay);

	const char *shortfall = replay_shortfall(run->replay);

	if (!run->profile)
		return fail(error,
			    "%s %s before the end of its first second, so it has nothing to "
			    "report\nCopy it again, or make another.",
			    run->name, shortfall ?: "ends");
	if (shortfall) {
		g_autofree char *length =
			words_duration(profile_snapshot(run->profile)->duration_seconds);

		g_ptr_array_add(
			options->notes,
			g_strdup_printf("%s %s after %s; the report has the part before that",
					run->name, shortfall, length));
	}
	return narrow_pids(options->pids, find_recorded, profile_snapshot(run->profile),
			   options->notes, error);
}

int run_report(char **arguments)
{
	__attribute__((cleanup(run_clear))) struct run run = {0};
	g_autoptr(GError) error = NULL;

	if (!parse_report_options(arguments, &run.options, &error))
		return complain(EXIT_WRONG_CALL, error);
	if (run.options.wants_help)
		return fputs(REPORT_HELP, stdout) == EOF;
	signal(SIGPIPE, SIG_IGN);
	if (!open_recording(&run, &error) || !replay(&run, &error))
		return complain(EXIT_CANNOT_PROFILE, error);
	print_notes(run.options.notes);
	delivery_make_reports(&run.delivery, run.profile);
	return deliver(&run.delivery, -1) ? delivery_exit_status(&run.delivery)
					  : EXIT_CANNOT_PROFILE;
}
