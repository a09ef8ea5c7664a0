/* `waitwho report`. */
#include <stdio.h>

#include "base/words.h"
#include "cli/cli.h"
#include "cli/delivery.h"
#include "cli/recorded_run.h"
#include "cli/report_options.h"
#include "options/targets.h"

struct run {
	struct report_options options;
	struct recorded_run recorded;
	struct detect_options detect; /* borrowed, from the options and the recording */
	struct delivery delivery;
};

static void run_clear(struct run *run)
{
	delivery_clear(&run->delivery);
	recorded_run_clear(&run->recorded);
	report_options_clear(&run->options);
}

static bool open_recording(struct run *run, GError **error)
{
	const struct report_options *options = &run->options;

	if (!recorded_run_open(&run->recorded, options->path, &options->output, error) ||
	    !delivery_init(&run->delivery, &options->output, error))
		return false;
	delivery_prepare_profile(&run->delivery);
	if (!recorded_run_start(&run->recorded, run->delivery.recorder, error))
		return false;
	run->detect = recorded_run_options(&run->recorded, &options->detect);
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
	struct recorded_run *recorded = &run->recorded;

	if (!recorded_run_replay(recorded,
				 (struct profile_scope){options->pids, .detect = &run->detect,
							run->delivery.timeline,
							run->delivery.recorder},
				 error))
		return false;

	const char *shortfall = replay_shortfall(recorded->replay);

	if (shortfall) {
		g_autofree char *length =
			words_duration(profile_snapshot(recorded->profile)->duration_seconds);

		g_ptr_array_add(
			options->notes,
			g_strdup_printf("%s %s after %s; the report has the part before that",
					recorded->name, shortfall, length));
	}
	return narrow_pids(options->pids, find_recorded, profile_snapshot(recorded->profile),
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
	delivery_make_reports(&run.delivery, run.recorded.profile);
	return deliver(&run.delivery, -1) ? delivery_exit_status(&run.delivery)
					  : EXIT_CANNOT_PROFILE;
}
