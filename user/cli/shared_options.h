/* The options of the commands that watch processes: the targets and the tuning. */
#pragma once

#include "analyze/detect.h"
#include "cli/arguments.h"
#include "engine/engine.h"
#include "process/node.h"
#include "process/selector.h"

struct shared_options {
	GArray *pids; /* pid_t, as given */
	char *cgroup;
	char *pod;		   /* NAMESPACE/NAME */
	struct selector *selector; /* from --name, --unit or --container; else NULL */
	struct node *node;
	struct detect_options detect;
	enum probe_mode mutex_probe;
	enum probe_mode cache_lines;
	enum probe_mode heap_walk;
	GPtrArray *notes; /* sentences for standard error, on what does not hold as it was given */

	struct {
		char **pids;
		char **cgroups;
		char **pods;
		char **selectors[SELECT_CGROUP];
		char **ignored;
		char *long_wait;
		char *mutex_probe;
		char *cache_lines;
		char *heap_walk;
		char *node;
		char *pod_logs;
	} given;
};

#define TARGET_OPTIONS(options)                                                                  \
	TEXT_LIST_OPTION("pid", 'p', &(options)->given.pids),                                    \
		TEXT_LIST_OPTION("cgroup", 0, &(options)->given.cgroups),                        \
		TEXT_LIST_OPTION("name", 0, &(options)->given.selectors[SELECT_NAME]),           \
		TEXT_LIST_OPTION("unit", 0, &(options)->given.selectors[SELECT_UNIT]),           \
		TEXT_LIST_OPTION("container", 0, &(options)->given.selectors[SELECT_CONTAINER]), \
		TEXT_OPTION("node", 0, &(options)->given.node),                                  \
		TEXT_OPTION("pod-logs", 0, &(options)->given.pod_logs)

#define POD_OPTION(options) TEXT_LIST_OPTION("pod", 0, &(options)->given.pods)

#define SHARED_OPTIONS(options)                                                            \
	TARGET_OPTIONS(options), TEXT_LIST_OPTION("ignore", 0, &(options)->given.ignored), \
		TEXT_OPTION("mutex-probe", 0, &(options)->given.mutex_probe),              \
		TEXT_OPTION("cache-lines", 0, &(options)->given.cache_lines),              \
		TEXT_OPTION("heap-walk", 0, &(options)->given.heap_walk),                  \
		TEXT_OPTION("long-wait", 0, &(options)->given.long_wait)

#define SELECTOR_HELP                                                                      \
	"      --name PATTERN         Processes by program, title, script or main class\n" \
	"      --unit UNIT            The processes of a systemd unit\n"                   \
	"      --container ID         Those of a container, by its id or by its name in a pod\n"

#define TARGET_NAMES "--pid PID, --name PATTERN, --unit UNIT, --container ID"

#define TUNING_HELP                                                                                \
	"      --long-wait TIME       How long one wait for a lock may last (default: 1s)\n"       \
	"      --ignore FINDING[:SUBJECT],...\n"                                                   \
	"                             Leave out findings, for all subjects or one; repeatable\n"   \
	"      --mutex-probe MODE     Find where Ruby locks are taken: auto (default), on or "     \
	"off\n"                                                                                    \
	"      --cache-lines MODE     Look for contended cache lines: on (default) or off\n"       \
	"      --heap-walk MODE       Count a growing Ruby heap's objects: auto (default), on or " \
	"off\n"                                                                                    \
	"      --node NAME            The node's name, on findings in pods (default: the "         \
	"host's)\n"                                                                                \
	"      --pod-logs DIR         What names the pods (default: " DEFAULT_POD_LOGS ")\n"       \
	"  -h, --help                 Show this help\n"                                            \
	"\n"                                                                                       \
	"Each option can also come from the environment: --long-wait from WAITWHO_LONG_WAIT.\n"    \
	"Findings: deadlock, orphaned_lock, stalled_workers, stuck_threads, long_wait,\n"          \
	"          blocked_event_loop, lock_contention, gvl_contention, pool_exhaustion,\n"        \
	"          cpu_starvation, gc_pressure, memory_growth, cache_line_contention,\n"           \
	"          secondary_super_cache, saturated_workers\n"

void shared_options_init(struct shared_options *options);
void shared_options_clear(struct shared_options *options);

/* Reads what was given. `extra` is the words that were no options, and `command` names the caller.
 */
bool shared_options_read(struct shared_options *options, char **extra, const char *command,
			 GError **error);

/* Reads auto, on or off. NULL is auto. */
bool read_probe_mode(const char *option, const char *text, enum probe_mode *out, GError **error);

/* How many kinds of target were given. */
unsigned int count_targets(const struct shared_options *options);

/* They must have a process. `omissions` gets a sentence on the pids that are left out. */
bool find_targets(struct shared_options *options, GPtrArray *omissions, GError **error);

/* For an engine that feeds a monitor. */
struct engine_options continuous_options(const struct shared_options *options, double cpu_budget,
					 void (*on_interval)(void *context,
							     const struct interval *interval),
					 void *context);

/* Refuses the options that are only for a call to a daemon, or only for a run without one. */
bool check_daemon_use(const struct shared_options *shared, const struct call *call,
		      bool asks_daemon, bool has_token, GError **error);
