/* `waitwho diff`. */
#include "report/diff.h"

#include "cli/cli.h"
#include "cli/delivery.h"
#include "cli/diff_options.h"
#include "cli/recorded_run.h"

struct diff {
	struct diff_options options;
	struct delivery delivery;
	struct detect_options detect; /* borrowed, from the options and the later recording */
	struct recorded_run recorded[SIDE_COUNT];
	char *names[SIDE_COUNT];
	struct verdicts *verdicts[SIDE_COUNT];
	struct compared_run runs[SIDE_COUNT];
	struct comparison *comparison;
};

static void diff_clear(struct diff *diff)
{
	comparison_free(diff->comparison);
	for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
		g_clear_pointer(&diff->verdicts[side], verdicts_free);
		g_free(diff->names[side]);
		recorded_run_clear(&diff->recorded[side]);
	}
	delivery_clear(&diff->delivery);
	diff_options_clear(&diff->options);
}

static bool open_recordings(struct diff *diff, GError **error)
{
	const struct diff_options *options = &diff->options;

	for (enum side side = BEFORE; side < SIDE_COUNT; side++)
		if (!recorded_run_open(&diff->recorded[side], options->paths[side],
				       &options->output, error) ||
		    !recorded_run_start(&diff->recorded[side], false, error))
			return false;
	/* One standard for both, or a changed option would pass for a changed program. */
	diff->detect = recorded_run_options(&diff->recorded[AFTER], &options->detect);
	return delivery_init(&diff->delivery, &options->output, error);
}

static bool replay(struct diff *diff, enum side side, GError **error)
{
	struct recorded_run *run = &diff->recorded[side];

	if (!recorded_run_replay(run, (struct profile_scope){.detect = &diff->detect}, error))
		return false;

	const struct snapshot *snapshot = profile_snapshot(run->profile);

	if (!snapshot->processes->len || snapshot->duration_seconds <= 0)
		return fail(error,
			    "%s watched no process, so it has nothing to compare\nMake another "
			    "while the program runs.",
			    run->name);
	diff->names[side] = g_utf8_make_valid(run->name, -1);
	diff->verdicts[side] = profile_judge(run->profile);
	diff->runs[side] =
		(struct compared_run){diff->names[side], snapshot, profile_findings(run->profile),
				      diff->verdicts[side], replay_shortfall(run->replay)};
	return true;
}

static void make_reports(struct delivery *delivery, const struct comparison *comparison)
{
	for_each_pointer(const struct report_format, format, delivery->options->formats) {
		GString *out = g_string_new("");

		if (format->write == write_json_report)
			write_json_diff(comparison, out);
		else if (format->write == write_html_report)
			write_html_diff(comparison, out);
		else
			write_text_diff(comparison,
					!delivery->reports->len && delivery_has_colour(delivery),
					out);
		g_ptr_array_add(delivery->reports, out);
	}
	delivery->outcome =
		(struct outcome){comparison->worst, .is_unsure = comparison->doubts->len > 0};
}

int run_diff(char **arguments)
{
	__attribute__((cleanup(diff_clear))) struct diff diff = {0};
	g_autoptr(GError) error = NULL;

	if (!parse_diff_options(arguments, &diff.options, &error))
		return complain(EXIT_WRONG_CALL, error);
	if (diff.options.wants_help)
		return fputs(DIFF_HELP, stdout) == EOF;
	signal(SIGPIPE, SIG_IGN);
	if (!open_recordings(&diff, &error) || !replay(&diff, BEFORE, &error) ||
	    !replay(&diff, AFTER, &error))
		return complain(EXIT_CANNOT_PROFILE, error);
	print_notes(diff.options.notes);
	diff.comparison = compare_runs(diff.runs);
	make_reports(&diff.delivery, diff.comparison);
	if (!deliver(&diff.delivery, -1))
		return EXIT_CANNOT_PROFILE;

	int status = delivery_exit_status(&diff.delivery);

	/* A job that passes may show nothing but its standard error. */
	if (status == EXIT_DONE && diff.options.output.fail_on && diff.delivery.outcome.is_unsure)
		fputs("waitwho: cannot tell whether it got worse; the comparison says why, and "
		      "--fail-on unsure would fail\n",
		      stderr);
	return status;
}
