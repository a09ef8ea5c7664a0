#include "cli/profile_options.h"

#include <math.h>

#include "options/address.h"
#include "options/times.h"
#include "options/values.h"

const char PROFILE_HELP[] =
	"Usage: waitwho profile TARGET [OPTION...]\n"
	"\n"
	"Watches processes and their descendants, and reports who made their threads wait.\n"
	"Ctrl-C, or the target's exit, ends the run early with a full report.\n"
	"\n"
	"Target (one of):\n"
	"  -p, --pid PID[,PID...]     Running processes. A thread's id means its "
	"process.\n" SELECTOR_HELP
	"      --cgroup PATH          The processes in a cgroup and in those below it\n"
	"      --pod NAMESPACE/NAME   The containers of a Kubernetes pod on this node\n"
	"      -- COMMAND [ARG...]    A command to start. Under sudo it runs as you, not as root.\n"
	"\n"
	"Options:\n"
	"  -d, --duration TIME        30s, 500ms, 2m, 1h or 1d (default: 10s, or the command's "
	"life)\n" OUTPUT_HELP
	"      --daemon ADDRESS       Ask a running daemon. With no target: all that it watches.\n"
	"      --since TIME           Ask it about the past: 10m, 03:12, or a date and a time.\n"
	"                             The stretch lasts for --duration, or until now.\n"
	"      --token-file FILE      The daemon's token, for one that asks for it\n" TUNING_HELP
	"Exit status: 0 done, 1 could not profile, 2 wrong call, 3 --fail-on, or a failed "
	"command's own\n"
	"\n"
	"Examples:\n"
	"  sudo waitwho profile --pid $(pgrep -of puma)\n"
	"  sudo waitwho profile --cgroup system.slice/app.service -d 1m -o report.html -o "
	"run.waitwho\n"
	"  sudo waitwho profile --fail-on warning --ignore 'long_wait:Cache.@lock' -- ruby "
	"load.rb\n"
	"  waitwho profile --daemon localhost --pid 4242 --view holders -o holders.pprof\n"
	"  waitwho profile --daemon localhost --unit app --since 03:12 -d 2m\n";

struct raw_options {
	struct call call;
	char *duration;
	char *daemon;
	char *since;
};

static void raw_options_clear(struct raw_options *raw)
{
	call_clear(&raw->call);
	g_free(raw->duration);
	g_free(raw->daemon);
	g_free(raw->since);
}

void profile_options_clear(struct profile_options *options)
{
	shared_options_clear(&options->shared);
	g_clear_pointer(&options->daemon, g_uri_unref);
	g_free(options->since);
	g_free(options->token_file);
	output_options_clear(&options->output);
}

static bool check_target(const struct raw_options *raw, const struct profile_options *options,
			 GError **error)
{
	unsigned int targets = count_targets(&options->shared) + (options->command != NULL);

	if (raw->daemon && options->command)
		return fail(error, "a daemon cannot start a command\nLeave out --daemon, or start "
				   "the command yourself and give its --pid.");
	if (targets > 1 || (!targets && !raw->daemon))
		return fail(error,
			    "%s\nGive one of " TARGET_NAMES
			    ", --cgroup PATH, --pod NAMESPACE/NAME or -- COMMAND.",
			    targets ? "more than one kind of target" : "nothing to profile");
	return true;
}

static bool read_values(const struct raw_options *raw, struct profile_options *options,
			GError **error)
{
	options->duration_seconds =
		options->command || raw->since ? INFINITY : DEFAULT_DURATION_SECONDS;
	return (!raw->since || (options->since = time_for_query("--since", raw->since, error))) &&
	       (!raw->duration ||
		parse_duration("--duration", raw->duration, &options->duration_seconds, error)) &&
	       (!raw->daemon ||
		(options->daemon = parse_address("--daemon", raw->daemon, error))) &&
	       output_options_read(&options->output, &raw->call, options->shared.notes, error);
}

bool parse_profile_options(char **arguments, struct profile_options *options, GError **error)
{
	__attribute__((cleanup(raw_options_clear))) struct raw_options raw = {0};
	gboolean wants_help = false;
	const GOptionEntry entries[] = {
		SHARED_OPTIONS(&options->shared),
		POD_OPTION(&options->shared),
		TEXT_OPTION("duration", 'd', &raw.duration),
		OUTPUT_OPTIONS(&options->output),
		TEXT_OPTION("daemon", 0, &raw.daemon),
		TEXT_OPTION("since", 0, &raw.since),
		TEXT_OPTION("token-file", 0, &options->token_file),
		FLAG_OPTION("help", 'h', &wants_help),
		G_OPTION_ENTRY_NULL,
	};

	*options = (struct profile_options){0};
	output_options_init(&options->output);
	shared_options_init(&options->shared);
	if (!parse_arguments(arguments, entries, &raw.call, options->shared.notes, error))
		return false;
	options->command = raw.call.command;
	options->wants_help = wants_help;
	if (wants_help)
		return true;
	/* Only a daemon has a past. */
	if (raw.since && !raw.daemon)
		raw.daemon = g_strdup(DEFAULT_ADDRESS);
	if (shared_options_read(&options->shared, raw.call.extra, arguments[0], error) &&
	    check_target(&raw, options, error) && read_values(&raw, options, error) &&
	    check_daemon_use(&options->shared, &raw.call, raw.daemon, options->token_file, error))
		return true;
	mention_environment(entries, error);
	return false;
}
