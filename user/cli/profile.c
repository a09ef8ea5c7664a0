/* `waitwho profile`. */
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "capture/requirements.h"
#include "cli/cli.h"
#include "cli/command.h"
#include "cli/delivery.h"
#include "cli/profile_options.h"
#include "cli/progress.h"
#include "cli/remote.h"
#include "options/targets.h"

struct run {
	struct profile_options options;
	struct engine *engine;
	struct profile *profile;
	struct delivery delivery;
	struct command command;
	GPtrArray *omissions; /* sentences on the pids that are not watched */
	int signals;	      /* a signalfd */
	bool interrupted;
};

static void run_clear(struct run *run)
{
	profile_free(run->profile);
	delivery_clear(&run->delivery);
	engine_free(run->engine);
	command_abandon(&run->command);
	g_ptr_array_unref(run->omissions);
	close_descriptor(&run->signals);
	profile_options_clear(&run->options);
}

static int catch_signals(void)
{
	const sigset_t signals = ending_signals();

	signal(SIGPIPE, SIG_IGN);
	/* Were it ignored, as a parent may leave it, the command's status would be lost. */
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool is_target_gone(struct run *run)
{
	if (run->options.command)
		return command_has_ended(&run->command);
	if (engine_live_processes(run->engine) || run->options.shared.selector)
		return false;
	/* An empty cgroup may fill again. */
	return !run->options.shared.cgroup || access(run->options.shared.cgroup, F_OK) != 0;
}

static bool watch(struct run *run, GError **error)
{
	double duration = run->options.duration_seconds;
	struct progress progress = progress_start(run->options.command != NULL);
	struct signalfd_siginfo received;
	bool working = true;

	while (working && !run->interrupted && engine_elapsed(run->engine) < duration &&
	       !is_target_gone(run)) {
		working = engine_step(run->engine, run->signals, duration, error);
		progress_update(&progress, run->engine, profile_findings(run->profile)->len,
				duration);
		run->interrupted = read(run->signals, &received, sizeof(received)) > 0;
	}
	progress_clear(&progress);
	return working && engine_finish(run->engine, run->interrupted, error);
}

static void add_interval(void *context, const struct interval *interval)
{
	struct run *run = context;

	profile_add(run->profile, interval);
	delivery_save_progress(&run->delivery);
}

/* The command is forked first, so that it inherits none of waitwho's threads, signals or limits. */
static bool watch_from_here(struct run *run, GError **error)
{
	struct profile_options *options = &run->options;
	struct delivery *delivery = &run->delivery;

	if (!find_targets(&options->shared, run->omissions, error) ||
	    !delivery_init(delivery, &options->output, error) || !check_requirements(error) ||
	    !check_readable(options->shared.pids, error))
		return false;
	for_each_pointer(const char, omission, run->omissions)
		g_ptr_array_add(options->shared.notes, g_strdup(omission));
	print_notes(options->shared.notes);
	if (options->command) {
		if (!command_prepare(&run->command, options->command,
				     delivery_has_standard_output(delivery), error))
			return false;
		g_array_append_val(options->shared.pids, run->command.pid);
	}
	run->signals = catch_signals();
	raise_descriptor_limit();
	delivery_prepare_profile(delivery);
	run->profile = profile_new((struct profile_scope){.detect = &options->shared.detect,
							  delivery->timeline,
							  delivery->recorder},
				   NULL);
	profile_add_limits(run->profile, run->omissions, false);
	run->engine = engine_start(
		(struct engine_options){
			options->shared.pids, options->shared.cgroup, options->shared.pod,
			options->shared.selector, options->shared.node,
			.mutex_probe = options->shared.mutex_probe,
			.heap_walk = options->shared.heap_walk,
			.searches_lines = options->shared.cache_lines != PROBE_NEVER,
			.has_timeline = delivery->timeline != NULL,
			.keeps_events = delivery->recorder != NULL, .on_interval = add_interval,
			.context = run},
		error);
	if (!run->engine)
		return false;
	if (!options->shared.cgroup && !options->shared.selector &&
	    !engine_live_processes(run->engine))
		return fail(error,
			    "the target exited before it could be watched\n"
			    "To profile a short-lived program, start it with `waitwho profile "
			    "-- COMMAND`.");
	return (!options->command || command_release(&run->command, error)) && watch(run, error);
}

static bool report_from_here(struct run *run, GError **error)
{
	if (!watch_from_here(run, error))
		return false;
	delivery_make_reports(&run->delivery, run->profile);
	return true;
}

static bool report_from_daemon(struct run *run, GError **error)
{
	struct delivery *delivery = &run->delivery;

	if (!delivery_init(delivery, &run->options.output, error))
		return false;
	print_notes(run->options.shared.notes);
	run->signals = catch_signals();
	return ask_daemon(&run->options, delivery_has_colour(delivery), run->signals,
			  delivery->reports, &delivery->outcome, error);
}

static int exit_status(struct run *run)
{
	int own = run->options.command ? command_status(&run->command) : 0;

	/* Ctrl-C reaches the command too, and is how the user asked for the report. */
	if (own && !(run->interrupted && own == 128 + SIGINT))
		return own;
	return delivery_exit_status(&run->delivery);
}

int run_profile(char **arguments)
{
	__attribute__((cleanup(run_clear))) struct run run = {
		.command.gate = -1,
		.omissions = g_ptr_array_new_with_free_func(g_free),
		.signals = -1};
	g_autoptr(GError) error = NULL;

	if (!parse_profile_options(arguments, &run.options, &error))
		return complain(EXIT_WRONG_CALL, error);
	if (run.options.wants_help)
		return fputs(PROFILE_HELP, stdout) == EOF;
	if (!(run.options.daemon ? report_from_daemon : report_from_here)(&run, &error))
		return complain(EXIT_CANNOT_PROFILE, error);
	if (!deliver(&run.delivery, run.signals))
		return EXIT_CANNOT_PROFILE;
	if (run.options.command && !command_has_ended(&run.command) && !run.interrupted)
		fprintf(stderr, "waitwho: the command is still running, as pid %d\n",
			run.command.pid);
	else if (run.options.command && !run.interrupted && engine_live_processes(run.engine))
		fputs("waitwho: the command has ended, but left processes running; watch them with "
		      "--pid\n",
		      stderr);
	return exit_status(&run);
}
