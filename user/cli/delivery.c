#include "cli/delivery.h"

#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/output.h"
#include "options/values.h"

/* A recording for a pipe waits in memory, since a reader that stalls would stall the run. */
#define MAX_UNSAVED_MIB 1024

static void report_free(void *report)
{
	g_string_free(report, true);
}

static bool is_recording(const struct delivery *delivery, guint index)
{
	const struct report_format *format = delivery->options->formats->pdata[index];

	return format->write == write_recording;
}

bool delivery_init(struct delivery *delivery, const struct output_options *options, GError **error)
{
	*delivery = (struct delivery){
		options,
		g_ptr_array_new_with_free_func(report_free),
		.recording = g_string_new(""),
		.files = g_ptr_array_new_with_free_func(growing_file_free),
	};
	g_ptr_array_set_size(delivery->files, (gint)options->paths->len);
	for (guint i = 0; i < options->paths->len; i++)
		if (!output_check(output_path(options, i), error))
			return false;
	return true;
}

void delivery_prepare_profile(struct delivery *delivery)
{
	const struct output_options *options = delivery->options;

	if (needs_timeline(options->formats))
		delivery->timeline = timeline_new();
	if (needs_recording(options->formats))
		delivery->recorder = recorder_new(delivery->recording, MAX_UNSAVED_MIB << 20);
	for (guint i = 0; i < options->paths->len; i++)
		if (is_recording(delivery, i))
			delivery->files->pdata[i] = growing_file_new(output_path(options, i));
}

void delivery_clear(struct delivery *delivery)
{
	if (!delivery->options)
		return;
	g_ptr_array_unref(delivery->reports);
	timeline_free(delivery->timeline);
	recorder_free(delivery->recorder);
	g_string_free(delivery->recording, true);
	g_ptr_array_unref(delivery->files);
}

bool delivery_has_standard_output(const struct delivery *delivery)
{
	return !output_path(delivery->options, 0);
}

bool delivery_has_colour(const struct delivery *delivery)
{
	return delivery_has_standard_output(delivery) && wants_colour(STDOUT_FILENO);
}

void delivery_save_progress(struct delivery *delivery)
{
	GString *recording = delivery->recording;
	bool is_still_needed = false;

	for (guint i = 0; i < delivery->files->len; i++)
		if (delivery->files->pdata[i])
			growing_file_append(delivery->files->pdata[i],
					    recording->str + delivery->saved_bytes,
					    recording->len - delivery->saved_bytes);
		else
			is_still_needed |= is_recording(delivery, i);
	if (!is_still_needed)
		g_string_truncate(recording, 0);
	delivery->saved_bytes = recording->len;
}

void delivery_make_reports(struct delivery *delivery, const struct profile *profile)
{
	const struct snapshot *snapshot = profile_snapshot(profile);
	const GPtrArray *findings = profile_findings(profile);
	auto_verdicts struct verdicts *verdicts = profile_judge(profile);
	struct report report = {snapshot,
				findings,
				verdicts,
				.view = delivery->options->view,
				.timeline = delivery->timeline,
				.recording = delivery->recording};

	if (delivery->timeline)
		timeline_finish(delivery->timeline);
	if (delivery->recorder) {
		if (!recorder_finish(delivery->recorder))
			fprintf(stderr,
				"waitwho: the recording ends early, at its limit of %d MiB\n",
				MAX_UNSAVED_MIB);
		delivery_save_progress(delivery);
	}
	delivery->outcome = (struct outcome){worst_severity(findings),
					     verdicts->whole.verdict == VERDICT_UNSURE,
					     !snapshot->processes->len};
	report.colour = delivery_has_colour(delivery);
	for_each_pointer(const struct report_format, format, delivery->options->formats) {
		GString *out = g_string_new("");

		/* That file has its recording already. Should it fail, this is shown instead. */
		if (delivery->files->pdata[delivery->reports->len])
			write_text_report(&report, out);
		else
			format->write(&report, out);
		g_ptr_array_add(delivery->reports, out);
		report.colour = false;
	}
}

/* From here on Ctrl-C ends waitwho at once, as when nothing reads the report. */
static void release_signals(int signals)
{
	struct signalfd_siginfo received;
	sigset_t none;

	while (read(signals, &received, sizeof(received)) > 0)
		continue;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Folded stacks have no room for a verdict, and an empty flame graph looks like good news. */
static void mention_doubt(const struct delivery *delivery)
{
	bool has_verdict = false;

	for_each_pointer(const struct report_format, format, delivery->options->formats)
		has_verdict |= format->write != write_folded_report;
	if (delivery->outcome.had_no_process)
		fputs("waitwho: there was no process to watch\n", stderr);
	else if (delivery->outcome.is_unsure && !has_verdict)
		fputs("waitwho: cannot tell whether all is well; the text report says why\n",
		      stderr);
}

bool deliver(struct delivery *delivery, int signals)
{
	const GString *shown = NULL;
	bool wrote_all = true;
	guint index = 0;

	for_each_pointer(const GString, report, delivery->reports) {
		struct growing_file *file = delivery->files->pdata[index];
		const char *path = output_path(delivery->options, index++);
		g_autoptr(GError) error = NULL;

		if (!path)
			shown = report;
		if (!path ||
		    (file ? growing_file_finish(file, &error) : output_write(path, report, &error)))
			continue;
		complain(EXIT_CANNOT_PROFILE, error);
		wrote_all = false;
		/* The hang may be gone by the next run, so the report must not be lost. */
		if (!shown && !(isatty(STDOUT_FILENO) && strlen(report->str) < report->len))
			shown = report;
	}

	g_autoptr(GError) error = NULL;

	if (shown)
		release_signals(signals);
	if (shown && !output_write(NULL, shown, &error))
		complain(EXIT_CANNOT_PROFILE, error);
	mention_doubt(delivery);
	return wrote_all && !error;
}

int delivery_exit_status(const struct delivery *delivery)
{
	const struct output_options *options = delivery->options;
	const struct outcome *outcome = &delivery->outcome;

	if (outcome->had_no_process)
		return EXIT_CANNOT_PROFILE;
	if (options->fails_if_unsure && outcome->is_unsure)
		return EXIT_FINDING;
	return options->fail_on && outcome->worst >= options->fail_on ? EXIT_FINDING : EXIT_DONE;
}
