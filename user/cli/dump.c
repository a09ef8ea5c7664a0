/* `waitwho dump`. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "capture/requirements.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "engine/engine.h"
#include "engine/profile.h"
#include "options/targets.h"
#include "report/dump.h"

/* Long enough for two sweeps to agree on a deadlock, and for a tick to find what runs. */
static const double WATCH_SECONDS = 0.22;

static const char HELP[] =
	"Usage: waitwho dump TARGET [OPTION...]\n"
	"\n"
	"Shows every thread now: its stack, what it waits for, since when, and who has that.\n"
	"It takes under a second, and does not stop the target.\n"
	"\n"
	"Target (one of), with its descendants:\n"
	"  -p, --pid PID[,PID...]     Running processes. The pids alone will do.\n" SELECTOR_HELP
	"      --cgroup PATH          The processes in a cgroup and in those below it\n"
	"      --pod NAMESPACE/NAME   The containers of a Kubernetes pod on this node\n"
	"\n"
	"Options:\n"
	"      --format FORMAT        text (default) or json\n"
	"      --node NAME            The node's name (default: the host's)\n"
	"      --pod-logs DIR         What names the pods (default: " DEFAULT_POD_LOGS ")\n"
	"  -h, --help                 Show this help\n"
	"\n"
	"Exit status: 0 done, 1 could not dump, 2 wrong call\n"
	"\n"
	"Examples:\n"
	"  sudo waitwho dump 4242\n"
	"  sudo waitwho dump --pod shop/web-0 --format json\n";

struct dump {
	struct shared_options shared;
	bool is_json;
	gboolean wants_help;
	struct engine *engine;
	struct profile *profile;
	unsigned int intervals;
};

static void dump_clear(struct dump *dump)
{
	profile_free(dump->profile);
	engine_free(dump->engine);
	shared_options_clear(&dump->shared);
}

static bool check_target(const struct dump *dump, const struct call *call, GError **error)
{
	unsigned int targets = count_targets(&dump->shared);

	if (call->command)
		return fail(error,
			    "a dump starts no command\nStart it yourself, and give its pid.");
	return targets == 1 ||
	       fail(error,
		    "%s\nGive one of " TARGET_NAMES ", --cgroup PATH or --pod NAMESPACE/NAME.",
		    targets ? "more than one kind of target" : "nothing to dump");
}

static bool parse_options(char **arguments, struct dump *dump, GError **error)
{
	struct shared_options *shared = &dump->shared;
	auto_call struct call call = {0};
	g_autofree char *format = NULL;
	const GOptionEntry entries[] = {
		TARGET_OPTIONS(shared),
		POD_OPTION(shared),
		TEXT_OPTION("format", 0, &format),
		FLAG_OPTION("help", 'h', &dump->wants_help),
		G_OPTION_ENTRY_NULL,
	};

	if (!parse_arguments(arguments, entries, &call, shared->notes, error))
		return false;
	if (!shared->given.pids && *call.extra)
		shared->given.pids = g_new0(char *, 1);
	if (dump->wants_help || (shared_options_read(shared, call.extra, arguments[0], error) &&
				 check_target(dump, &call, error) &&
				 read_text_or_json(format, "a dump", &dump->is_json, error)))
		return true;
	mention_environment(entries, error);
	return false;
}

static void add_interval(void *context, const struct interval *interval)
{
	struct dump *dump = context;

	profile_add(dump->profile, interval);
	dump->intervals++;
}

static bool watch(struct dump *dump, GError **error)
{
	struct shared_options *shared = &dump->shared;

	if (!find_targets(shared, shared->notes, error) || !check_requirements(error) ||
	    !check_readable(shared->pids, error))
		return false;
	print_notes(shared->notes);
	raise_descriptor_limit();
	dump->profile = profile_new((struct profile_scope){.detect = &shared->detect}, NULL);
	dump->engine = engine_start(
		(struct engine_options){shared->pids, shared->cgroup, shared->pod, shared->selector,
					shared->node, .mutex_probe = PROBE_NEVER,
					.heap_walk = PROBE_NEVER, .is_dump = true,
					.on_interval = add_interval, .context = dump},
		error);
	if (!dump->engine)
		return false;
	/* The first sweep finds the runtimes, without which the last would have no names. */
	while (!dump->intervals || engine_elapsed(dump->engine) < WATCH_SECONDS)
		if (!engine_step(dump->engine, -1, dump->intervals ? WATCH_SECONDS : G_MAXDOUBLE,
				 error))
			return false;
	return engine_finish(dump->engine, false, error) &&
	       (profile_live_processes(dump->profile) ||
		fail(error, "there is no process to dump\nCheck that the target is running."));
}

int run_dump(char **arguments)
{
	__attribute__((cleanup(dump_clear))) struct dump dump = {0};
	g_autoptr(GError) error = NULL;
	g_autoptr(GString) text = g_string_new("");

	shared_options_init(&dump.shared);
	if (!parse_options(arguments, &dump, &error))
		return complain(EXIT_WRONG_CALL, error);
	if (dump.wants_help)
		return fputs(HELP, stdout) == EOF;
	if (!watch(&dump, &error))
		return complain(EXIT_CANNOT_PROFILE, error);
	(dump.is_json ? write_json_dump : write_text_dump)(
		&(struct report){profile_snapshot(dump.profile), profile_findings(dump.profile),
				 .colour = wants_colour(STDOUT_FILENO)},
		text);
	return output_write(NULL, text, &error) ? EXIT_DONE : complain(EXIT_CANNOT_PROFILE, error);
}
