#include "cli/daemon_options.h"

#include "options/address.h"
#include "options/values.h"
#include "serve/listener.h"

#define DEFAULT_KEEP "24h"
#define DEFAULT_KEEP_SIZE "256M"
/* With less, the files that are being written would not fit. */
#define MIN_KEEP_KIB 64

const char DAEMON_HELP[] =
	"Usage: waitwho daemon [OPTION...]\n"
	"\n"
	"Watches every process on this machine until it is stopped. Writes a JSON line to "
	"standard\n"
	"output as each finding opens and closes, and serves metrics and profiles over HTTP.\n"
	"\n"
	"Options:\n"
	"  -p, --pid PID[,PID...]     Watch only these processes and their "
	"descendants\n" SELECTOR_HELP
	"      --cgroup PATH          Watch only this cgroup and those below it\n"
	"      --listen ADDRESS       Default: " DEFAULT_ADDRESS ". :PORT is every interface.\n"
	"      --token-file FILE      A bearer token that lets other machines see "
	"stacks\n"
	"      --state-dir DIR        Keep the history there (default: a little, in memory)\n"
	"      --keep TIME            How far back the history goes (default: " DEFAULT_KEEP ")\n"
	"      --keep-size SIZE       How large it may get (default: " DEFAULT_KEEP_SIZE ")\n"
	"      --cpu-budget PERCENT   Of one CPU, with its BPF programs. Above it, detail is "
	"shed.\n"
	"                             Default: 2% for each CPU, and at least 10%\n"
	"      --finding-names MODE   Name locks and holders in /metrics too: on or off "
	"(default)\n" TUNING_HELP
	"Routes: /metrics, /healthz and /readyz for all; the live page at /, /findings, /profile,\n"
	"        /debug/pprof/block and /debug/pprof/mutex for localhost or the token's bearer\n"
	"\n"
	"Examples:\n"
	"  sudo waitwho daemon --state-dir /var/lib/waitwho\n"
	"  sudo waitwho daemon --cgroup system.slice/app.service --listen :19788 >> findings.log\n"
	"  sudo curl 'localhost:19788/profile?pid=4242&seconds=5'\n";

void daemon_options_clear(struct daemon_options *options)
{
	shared_options_clear(&options->shared);
	g_clear_pointer(&options->listen, g_uri_unref);
	g_free(options->token_file);
	g_free((char *)options->history.directory);
}

static bool check_target(const struct daemon_options *options, char **command, GError **error)
{
	if (command)
		return fail(error, "the daemon starts no command\nStart it yourself and give its "
				   "--pid, or use `waitwho profile -- COMMAND`.");
	return count_targets(&options->shared) <= 1 ||
	       fail(error, "more than one kind of target\nGive one of " TARGET_NAMES
			   " or --cgroup PATH, or none for the whole machine.");
}

static bool read_history(struct daemon_options *options, const char *keep, const char *size,
			 GError **error)
{
	struct store_options *history = &options->history;

	if (history->directory && !*history->directory)
		return fail(error, "--state-dir is empty\nGive a directory, or leave it out.");
	if (!parse_duration("--keep", keep ?: DEFAULT_KEEP, &history->keep_seconds, error) ||
	    !parse_size("--keep-size", size ?: DEFAULT_KEEP_SIZE, &history->keep_bytes, error))
		return false;
	if (size && !history->directory && history->keep_bytes > MAX_MEMORY_MIB << 20)
		g_ptr_array_add(
			options->shared.notes,
			g_strdup_printf("without --state-dir the history has at most %d MiB",
					MAX_MEMORY_MIB));
	return history->keep_bytes >= MIN_KEEP_KIB << 10 ||
	       fail(error, "--keep-size: \"%s\" is too small\nGive at least %dK.", size,
		    MIN_KEEP_KIB);
}

bool parse_daemon_options(char **arguments, struct daemon_options *options, GError **error)
{
	g_autofree char *listen = NULL;
	g_autofree char *finding_names = NULL;
	g_autofree char *cpu_budget = NULL;
	g_autofree char *keep = NULL;
	g_autofree char *keep_size = NULL;
	gboolean wants_help = false;
	auto_call struct call call = {0};
	const GOptionEntry entries[] = {
		SHARED_OPTIONS(&options->shared),
		TEXT_OPTION("cpu-budget", 0, &cpu_budget),
		TEXT_OPTION("finding-names", 0, &finding_names),
		TEXT_OPTION("state-dir", 0, (void *)&options->history.directory),
		TEXT_OPTION("keep", 0, &keep),
		TEXT_OPTION("keep-size", 0, &keep_size),
		TEXT_OPTION("listen", 0, &listen),
		TEXT_OPTION("token-file", 0, &options->token_file),
		FLAG_OPTION("help", 'h', &wants_help),
		G_OPTION_ENTRY_NULL,
	};

	*options = (struct daemon_options){0};
	shared_options_init(&options->shared);
	if (!parse_arguments(arguments, entries, &call, options->shared.notes, error))
		return false;
	options->wants_help = wants_help;
	if (wants_help)
		return true;
	options->cpu_budget = default_cpu_budget();
	if (shared_options_read(&options->shared, call.extra, arguments[0], error) &&
	    check_target(options, call.command, error) &&
	    read_history(options, keep, keep_size, error) &&
	    read_probe_mode("--finding-names", finding_names, &options->finding_names, error) &&
	    (!cpu_budget ||
	     parse_percentage("--cpu-budget", cpu_budget, &options->cpu_budget, error)) &&
	    (options->listen = parse_address("--listen", listen ?: DEFAULT_ADDRESS, error)) &&
	    listener_check(options->listen, error))
		return true;
	mention_environment(entries, error);
	return false;
}
