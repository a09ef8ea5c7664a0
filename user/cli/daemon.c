/* `waitwho daemon`. */
#include <malloc.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/words.h"
#include "capture/requirements.h"
#include "cli/cli.h"
#include "cli/daemon_options.h"
#include "cli/log.h"
#include "cli/output.h"
#include "options/targets.h"
#include "options/token.h"
#include "serve/listener.h"
#include "serve/server.h"

/* For the last lines and answers. The kernel needs some of the second too, to detach. */
#define STOP_MICROSECONDS 500000
#define LARGE_BLOCK_BYTES (128 << 10)
#define KEPT_FREE_BYTES (1 << 20)

struct daemon {
	int event_fd; /* wakes the engine's thread */
	gint is_stopping;
	struct daemon_options options;
	char *token;
	struct log *log;
	struct log *notices; /* NULL until the targets are gone */
	struct history *history;
	struct monitor *monitor;
	struct server *server;
	struct engine *engine;
	struct own_metrics own;
};

static void daemon_clear(struct daemon *daemon)
{
	server_stop(daemon->server);
	history_close(daemon->history);
	log_close(daemon->log);
	log_close(daemon->notices);
	engine_free(daemon->engine);
	monitor_free(daemon->monitor);
	daemon_options_clear(&daemon->options);
	g_free(daemon->token);
}

/* It ends the daemon in time whatever the other threads are stuck in, such as a full pipe. */
static void *await_stop(void *context)
{
	struct daemon *daemon = context;
	const sigset_t signals = ending_signals();
	int received;

	sigwait(&signals, &received);
	g_atomic_int_set(&daemon->is_stopping, true);
	eventfd_write(daemon->event_fd, 1);
	g_usleep(STOP_MICROSECONDS);
	_exit(EXIT_DONE);
}

/* Call before any thread starts. */
static void catch_signals(struct daemon *daemon)
{
	const sigset_t signals = ending_signals();

	daemon->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	g_thread_unref(g_thread_new("signals", await_stop, daemon));
}

static double wall_seconds(void)
{
	return (double)g_get_real_time() / G_USEC_PER_SEC;
}

static void on_line(void *log, char *line)
{
	log_write(log, line);
}

static void count_processes(struct daemon *daemon, const struct snapshot *snapshot)
{
	unsigned int count = 0;

	for_each_pointer(const struct process_snapshot, process, snapshot->processes)
		count += !process->exited;
	/* A cgroup may fill again, but a pid never comes back. */
	if (!count && !daemon->notices && daemon->options.shared.pids->len &&
	    !daemon->options.shared.cgroup) {
		g_autoptr(GRefString) line =
			g_ref_string_new("waitwho: every process of --pid has exited, so nothing "
					 "is watched any more\n"
					 "Restart the daemon with the new pids, or use --name, "
					 "--unit, --container or --cgroup, which follow restarts.");

		daemon->notices = log_open(STDERR_FILENO);
		log_write(daemon->notices, line);
	}
	daemon->own.watched_processes = count;
}

static void on_interval(void *context, const struct interval *interval)
{
	struct daemon *daemon = context;
	const struct engine_health health = engine_health(daemon->engine);
	struct own_metrics *own = &daemon->own;

	monitor_add(daemon->monitor, interval);
	count_processes(daemon, interval->snapshot);
	own->has_tick = health.has_tick;
	own->has_futex = health.has_futex;
	own->has_pmu = health.has_pmu;
	own->probing_seconds = health.futex_armed_seconds;
	own->cpu_cost = health.governor.cost;
	own->is_shedding = health.governor.is_shedding;
	own->lost_events += interval->snapshot->lost_events;
	own->lost_log_lines = log_lost_lines(daemon->log);
	own->swept_at = wall_seconds();
	server_publish(daemon->server, monitor_status(daemon->monitor, *own));
	request_queue_add_interval(server_request_queue(daemon->server), interval);
}

/* At boot the daemon may come first, but it may also be a typing error. */
static void note_absence(struct node *node, struct selector *selector, GPtrArray *notes)
{
	g_autoptr(GError) absence = NULL;

	if (!check_selector(node, selector, &absence))
		g_ptr_array_add(notes, g_strdup_printf("%.*s yet; the daemon waits for one",
						       (int)strcspn(absence->message, "\n"),
						       absence->message));
}

/* A log's last line is often all that is shown of a pod or a unit, so it has the fix too. */
static bool check_machine(GError **error)
{
	g_autoptr(GError) problem = NULL;

	if (check_requirements(&problem))
		return true;

	g_auto(GStrv) lines = g_strsplit(problem->message, "\n", 0);
	g_autofree char *line = g_strjoinv(". ", lines);

	return fail(error, "%s", line);
}

static bool check_call(struct daemon *daemon, GError **error)
{
	struct shared_options *shared = &daemon->options.shared;
	const char *token_file = daemon->options.token_file;

	if (!output_check(NULL, error) ||
	    (token_file && !(daemon->token = read_token_file(token_file, error))) ||
	    !resolve_targets(shared->pids, &shared->cgroup, shared->notes, error))
		return false;
	note_absence(shared->node, shared->selector, shared->notes);
	print_notes(shared->notes);
	return check_machine(error) && check_readable(shared->pids, error);
}

/* The port is taken first, so that a second daemon never attaches. */
static bool start(struct daemon *daemon, GError **error)
{
	const struct shared_options *shared = &daemon->options.shared;
	int listener = listener_open(daemon->options.listen, error);

	if (listener < 0)
		return false;

	g_autofree char *address = listener_name(listener);

	raise_descriptor_limit();
	/* Fixed, or glibc raises it, and then keeps the memory of every large answer. */
	mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
	/* Or each sweep gives its memory back, and the next one faults it in again. */
	mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);
	/* Each arena keeps free memory of its own, and the workers seldom meet. */
	mallopt(M_ARENA_MAX, 1);
	/* Merging fast bins later, when they have left the cache, costs more than they save. */
	mallopt(M_MXFAST, 0);
	daemon->own.started_at = wall_seconds();
	daemon->own.cpu_budget = daemon->options.cpu_budget;
	daemon->own.names_findings = daemon->options.finding_names == PROBE_ALWAYS;
	daemon->history = history_open(daemon->options.history, &shared->detect, error);
	if (!daemon->history)
		return false;
	daemon->log = log_open(STDOUT_FILENO);
	daemon->monitor = monitor_new(&shared->detect, daemon->history, on_line, daemon->log);
	daemon->server = server_start(
		(struct server_options){listener, daemon->event_fd, daemon->token, &shared->detect,
					shared->node, history_store(daemon->history)},
		monitor_status(daemon->monitor, daemon->own), error);
	if (daemon->server)
		daemon->engine = engine_start(
			continuous_options(shared, daemon->options.cpu_budget, on_interval, daemon),
			error);
	if (!daemon->engine)
		return false;

	g_autofree char *processes = words_count(engine_live_processes(daemon->engine), "process");

	fprintf(stderr, "waitwho: watching %s, and listening on http://%s\n", processes, address);
	if (!engine_health(daemon->engine).has_tick)
		fprintf(stderr,
			"waitwho: the tick could not start, so a running holder has no stack. %s\n",
			tick_fix());
	return true;
}

/* It goes on when its --pid has exited, so that the alerts can resolve and the findings be read. */
static bool run(struct daemon *daemon, GError **error)
{
	double until = INFINITY;

	for (eventfd_t rings; !g_atomic_int_get(&daemon->is_stopping);) {
		if (!engine_step(daemon->engine, daemon->event_fd, until, error))
			return false;
		eventfd_read(daemon->event_fd, &rings);
		if (daemon->own.swept_at > 0)
			until = request_queue_work(server_request_queue(daemon->server),
						   daemon->engine, daemon->monitor);
	}
	return true;
}

int run_daemon(char **arguments)
{
	__attribute__((cleanup(daemon_clear))) struct daemon daemon = {0};
	g_autoptr(GError) error = NULL;

	if (!parse_daemon_options(arguments, &daemon.options, &error))
		return complain(EXIT_WRONG_CALL, error);
	if (daemon.options.wants_help)
		return fputs(DAEMON_HELP, stdout) == EOF;
	if (!check_call(&daemon, &error))
		return complain(EXIT_CANNOT_PROFILE, error);

	catch_signals(&daemon);
	return start(&daemon, &error) && run(&daemon, &error)
		       ? EXIT_DONE
		       : complain(EXIT_CANNOT_PROFILE, error);
}
