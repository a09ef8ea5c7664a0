/* `waitwho top`. */
#include <stdio.h>
#include <unistd.h>

#include "capture/requirements.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "options/address.h"
#include "options/targets.h"
#include "options/token.h"
#include "top/screen.h"
#include "top/session.h"

static const char HELP[] =
	"Usage: waitwho top [TARGET | --daemon ADDRESS] [OPTION...]\n"
	"\n"
	"Shows the open findings, and the processes by time lost, with their locks and holders.\n"
	"With no target it watches every process on this machine.\n"
	"\n"
	"Target (one of), with its descendants:\n"
	"  -p, --pid PID[,PID...]     Running processes. The pids alone will do.\n" SELECTOR_HELP
	"      --cgroup PATH          The processes in a cgroup and in those below it\n"
	"      --pod NAMESPACE/NAME   The containers of a Kubernetes pod on this node\n"
	"\n"
	"Options:\n"
	"      --daemon ADDRESS       Show what a running daemon watches\n"
	"      --token-file FILE      The daemon's token, for one that asks for it\n" TUNING_HELP
	"Keys: arrows select, Enter shows stacks, Esc goes back, s sorts, / filters, p pauses,\n"
	"      w saves the last 5 minutes as a recording in this directory, q quits\n"
	"\n"
	"Examples:\n"
	"  sudo waitwho top --unit app\n"
	"  sudo waitwho top --daemon localhost\n";

struct top {
	struct shared_options shared;
	GUri *daemon;
	char *token_file;
	char *token;
	gboolean wants_help;
};

static void top_clear(struct top *top)
{
	shared_options_clear(&top->shared);
	g_clear_pointer(&top->daemon, g_uri_unref);
	g_free(top->token_file);
	g_free(top->token);
}

static bool check_call(const struct top *top, const struct call *call, GError **error)
{
	const struct shared_options *shared = &top->shared;
	const char *const because = "with --daemon: the daemon's own setting holds";
	const char *const fix = "Give it to `waitwho daemon`, or leave out --daemon.";

	if (call->command)
		return fail(error, "top starts no command\nStart it yourself, and give its pid.");
	if (count_targets(shared) && top->daemon)
		return fail(error, "top shows all that a daemon watches\nLeave out the target and "
				   "press / to filter, or leave out --daemon.");
	if (count_targets(shared) > 1)
		return fail(error, "more than one kind of target\nGive one of " TARGET_NAMES
				   ", --cgroup PATH or --pod NAMESPACE/NAME.");
	return check_daemon_use(shared, call, top->daemon, top->token_file, error) &&
	       (!top->daemon || !shared->given.long_wait ||
		refuse_unused(call, "long-wait", because, fix, shared->notes, error)) &&
	       (!top->daemon || !shared->given.ignored ||
		refuse_unused(call, "ignore", because, fix, shared->notes, error));
}

static bool parse_options(char **arguments, struct top *top, GError **error)
{
	struct shared_options *shared = &top->shared;
	auto_call struct call call = {0};
	g_autofree char *daemon = NULL;
	const GOptionEntry entries[] = {
		SHARED_OPTIONS(shared),
		POD_OPTION(shared),
		TEXT_OPTION("daemon", 0, &daemon),
		TEXT_OPTION("token-file", 0, &top->token_file),
		FLAG_OPTION("help", 'h', &top->wants_help),
		G_OPTION_ENTRY_NULL,
	};

	if (!parse_arguments(arguments, entries, &call, shared->notes, error))
		return false;
	if (!shared->given.pids && *call.extra)
		shared->given.pids = g_new0(char *, 1);
	if (top->wants_help ||
	    (shared_options_read(shared, call.extra, arguments[0], error) &&
	     (!daemon || (top->daemon = parse_address("--daemon", daemon, error))) &&
	     check_call(top, &call, error)))
		return true;
	mention_environment(entries, error);
	return false;
}

/* The first question is asked here, so that a refusal gets its whole explanation. */
static struct source *reach_daemon(struct top *top, GError **error)
{
	if (top->token_file && !(top->token = read_token_file(top->token_file, error)))
		return NULL;

	g_autofree struct source *source = source_for_daemon(top->daemon, top->token);
	g_autoptr(GString) answer = source_ask(source, "/overview", NULL, error);

	return answer ? g_steal_pointer(&source) : NULL;
}

static struct source *attach(struct shared_options *shared, GError **error)
{
	if (!find_targets(shared, shared->notes, error) || !check_requirements(error) ||
	    !check_readable(shared->pids, error))
		return NULL;
	raise_descriptor_limit();
	return source_for_engine(continuous_options(shared, default_cpu_budget(), NULL, NULL),
				 &shared->detect, error);
}

int run_top(char **arguments)
{
	__attribute__((cleanup(top_clear))) struct top top = {0};
	g_autoptr(GError) error = NULL;

	shared_options_init(&top.shared);
	if (!parse_options(arguments, &top, &error))
		return complain(EXIT_WRONG_CALL, error);
	if (top.wants_help)
		return fputs(HELP, stdout) == EOF;
	signal(SIGPIPE, SIG_IGN);

	struct source *source = !screen_check(&error) ? NULL
				: top.daemon	      ? reach_daemon(&top, &error)
						      : attach(&top.shared, &error);

	if (!source)
		return complain(EXIT_CANNOT_PROFILE, error);
	print_notes(top.shared.notes);

	g_autofree char *title =
		top.daemon ? g_uri_to_string(top.daemon) : g_strdup(node_name(top.shared.node));

	run_session(&(struct session_options){source, title, wants_colour(STDOUT_FILENO),
					      output_write});
	/* The kernel detaches, and no blocked read holds up the prompt. */
	_exit(EXIT_DONE);
}
