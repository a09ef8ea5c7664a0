/* `waitwho doctor`: tries each thing that a profile needs, and says how to fix what fails. */
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "capture/breakpoint.h"
#include "capture/capture.h"
#include "capture/pmu.h"
#include "capture/requirements.h"
#include "capture/seccomp.h"
#include "cli/arguments.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "options/values.h"
#include "process/status.h"
#include "report/printer.h"
#include "report/run.h"
#include "resolve/resolver.h"

#define DETAIL_INDENT 8

static const char DOCTOR_HELP[] =
	"Usage: waitwho doctor [--pid PID[,PID...]]\n"
	"\n"
	"Says what works on this kernel with these privileges, what does not, and the fix.\n"
	"Exits with 1 if a profile cannot run.\n"
	"\n"
	"Examples:\n"
	"  sudo waitwho doctor\n"
	"  sudo waitwho doctor --pid 4242\n";

enum result {
	WORKS,
	LIMITED,
	FAILS,
};

struct checkup {
	struct printer printer;
	enum result worst;
};

static void note(struct checkup *checkup, enum result result, const char *title, const char *detail)
{
	static const char *const labels[] = {"ok    ", "partly", "FAILED"};
	static const enum ink inks[] = {INK_GREEN, INK_YELLOW, INK_RED};
	g_auto(GStrv) lines = g_strsplit(detail ?: "", "\n", 0);

	checkup->worst = MAX(checkup->worst, result);
	print_labelled(&checkup->printer, inks[result], labels[result], title);
	for (char **line = lines; *line; line++)
		print_text(&checkup->printer, DETAIL_INDENT, INK_PLAIN, "%s", *line);
}

static void note_result(struct checkup *checkup, const char *title, const GError *error)
{
	note(checkup, error ? FAILS : WORKS, title, error ? error->message : NULL);
}

/* Most cloud machines have none, and that limits next to nothing. */
static void check_counters(struct checkup *checkup)
{
	const struct pmu_events events = pmu_events_for(NULL, PMU_DEVICES);
	struct pmu *pmu = pmu_open(&events);
	g_autofree char *refusal = g_strdup_printf("%s. Cache lines are found without them.",
						   g_strerror(pmu_problem(pmu)));

	if (pmu_problem(pmu))
		note(checkup, LIMITED, "Hardware counters", refusal);
	else
		note(checkup, WORKS,
		     pmu_is_on(pmu)
			     ? "Cache lines, by the tick and hardware counters"
			     : "Cache lines, by the tick alone: no precise hardware counters here",
		     NULL);
	pmu_close(pmu);
}

/* With no target named, the programs watch nothing. */
static void check_probes(struct checkup *checkup)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) no_roots = array_new(sizeof(pid_t), NULL);
	struct capture *capture =
		capture_open(&(struct capture_sink){0}, (struct capture_scope){0}, &error);

	if (capture)
		capture_sweep(capture, no_roots, NULL, false, &error);
	note_result(checkup, "Scheduler tracepoints and the sweep", error);
	if (!capture)
		return;

	const char *problem = capture_tick_problem(capture);
	g_autofree char *fix = g_strdup_printf("%s. Without it, a running holder has no stack and "
					       "a GVL's or GIL's is not named.\n%s",
					       problem ?: "", tick_fix());
	bool has_tick = !problem;
	bool has_futex = capture_arm_futex(capture, (uint32_t[MAX_FUTEX_PROBES]){0}, 1) == ARMED;

	note(checkup, problem ? LIMITED : WORKS, "The cpu-clock tick", problem ? fix : NULL);
	note(checkup, has_futex ? WORKS : LIMITED, "The futex probe",
	     has_futex ? NULL
		       : "Waits too short to sleep are not counted.\n"
			 "It needs a kernel with the raw system call tracepoints.");
	capture_close(capture);
	if (has_tick)
		check_counters(checkup);
}

static void check_processor(struct checkup *checkup)
{
	if (!WATCHES_LINES)
		note(checkup, LIMITED, "Cache lines, on " PROCESSOR_NAME,
		     "A watchpoint on one could hang a thread, so none is set, "
		     "and some writers may be missing.");
}

static void check_lock_probe(struct checkup *checkup)
{
	int problem = breakpoint_problem();
	g_autofree char *fix = g_strdup_printf("%s. Nothing shows where a Ruby lock was taken.\n%s",
					       breakpoint_problem_text(problem),
					       seccomp_on_perf_events() == SECCOMP_REFUSES
						       ? tick_fix()
						       : "It needs hardware breakpoints and, if "
							 "kernel.perf_event_paranoid is above 2, "
							 "CAP_SYS_ADMIN.");

	note(checkup, problem ? LIMITED : WORKS, "The rb_mutex_lock probe", problem ? fix : NULL);
}

static void check_file_access(struct checkup *checkup)
{
	bool any_user = has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE);
	bool deleted = has_capability(CAP_CHECKPOINT_RESTORE) || has_capability(CAP_SYS_ADMIN);

	note(checkup, any_user ? WORKS : LIMITED, "Processes of other users",
	     any_user ? NULL
		      : "They get totals but no stacks.\nAdd CAP_DAC_READ_SEARCH, or use sudo.");
	note(checkup, deleted ? WORKS : LIMITED, "Deleted and replaced binaries",
	     deleted ? NULL
		     : "Their frames get no names.\nAdd CAP_CHECKPOINT_RESTORE, or use sudo.");
}

static void check_runtime(struct checkup *checkup, pid_t pid)
{
	struct binary_cache *binaries = binary_cache_new(is_runtime_file);
	struct node *node = node_new(NULL, NULL);
	struct resolver *resolver = resolver_new(pid, 0, binaries, node, NULL);
	struct raw_events *raw = raw_events_new();

	raw->has_sweep = true;

	struct resolved_events *resolved = resolver_resolve(resolver, raw);
	struct process_facts *facts = &resolved->facts;
	g_autofree char *pod = describe_container(facts);
	g_autofree char *title = g_strdup_printf(
		"Process %d (%s)%s: %s%s%s, %s", pid, facts->name ?: "?", pod, facts->runtime,
		facts->runtime_version ? " " : "", facts->runtime_version ?: "",
		facts->analysis == ANALYSIS_FULL ? "full analysis" : "native analysis only");
	g_autoptr(GString) limits = g_string_new("");

	for_each_pointer(const char, limit, facts->limits)
		g_string_append_printf(limits, "%s%s", limits->len ? "\n" : "", limit);
	note(checkup, limits->len ? LIMITED : WORKS, title, limits->str);
	resolved_events_unref(resolved);
	raw_events_free(raw);
	resolver_free(resolver);
	node_unref(node);
	binary_cache_free(binaries);
}

/* A profile goes on without a pid that is no process, if it `has_others`. */
static void check_process(struct checkup *checkup, pid_t id, bool has_others)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *title = g_strdup_printf("Reading process %d", id);
	pid_t pid = resolve_pid(id, &error);

	if (pid)
		process_is_readable(pid, &error);
	if (!pid && has_others)
		note(checkup, LIMITED, title, error->message);
	else
		note_result(checkup, title, error);
	if (!error)
		check_runtime(checkup, pid);
}

static void check_processes(struct checkup *checkup, const GArray *pids)
{
	bool has_any = false;

	for_each_element(const pid_t, pid, pids)
		has_any |= resolve_pid(*pid, NULL) != 0;
	for_each_element(const pid_t, pid, pids)
		check_process(checkup, *pid, has_any);
}

static void check_all(struct checkup *checkup, const GArray *pids)
{
	for (const struct requirement *next = capture_requirements(); next->title; next++) {
		g_autoptr(GError) error = NULL;

		next->check(&error);
		note_result(checkup, next->title, error);
		if (error && next->ends_checks)
			return;
	}
	if (checkup->worst != FAILS)
		check_probes(checkup);
	check_processor(checkup);
	check_lock_probe(checkup);
	check_file_access(checkup);
	check_processes(checkup, pids);
}

static bool parse_options(char **arguments, GArray *pids, gboolean *wants_help, GError **error)
{
	g_auto(GStrv) texts = NULL;
	auto_call struct call call = {0};
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	const GOptionEntry entries[] = {
		TEXT_LIST_OPTION("pid", 'p', &texts),
		FLAG_OPTION("help", 'h', wants_help),
		G_OPTION_ENTRY_NULL,
	};

	if (!parse_arguments(arguments, entries, &call, notes, error))
		return false;

	char **extra = call.extra;

	for (char **text = texts; text && *text; text++)
		if (!parse_pids("--pid", *text, pids, error))
			return false;
	/* An unquoted $(pidof name) arrives as one value and further bare numbers. */
	while (*extra && texts && parse_pids("--pid", *extra, pids, NULL))
		extra++;
	return (!*extra && !call.command) ||
	       fail(error, "unexpected argument: %s\nPut a pid after --pid.",
		    *extra ?: *call.command);
}

int run_doctor(char **arguments)
{
	static const char *const conclusions[] = {
		"Everything works.", "waitwho can run, with the limits above.",
		"waitwho cannot run until the failures above are fixed."};
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) pids = array_new(sizeof(pid_t), NULL);
	g_autoptr(GString) text = g_string_new("");
	struct checkup checkup = {.printer = {text, .colour = wants_colour(STDOUT_FILENO)}};
	gboolean wants_help = false;

	if (!parse_options(arguments, pids, &wants_help, &error))
		return complain(EXIT_WRONG_CALL, error);
	if (wants_help)
		return fputs(DOCTOR_HELP, stdout) == EOF;
	/* The counters and the tick take descriptors for each CPU. */
	raise_descriptor_limit();
	check_all(&checkup, pids);
	print_blank(&checkup.printer);
	print_text(&checkup.printer, 0, INK_PLAIN, "%s", conclusions[checkup.worst]);
	if (!output_write(NULL, text, &error))
		return complain(EXIT_CANNOT_PROFILE, error);
	return checkup.worst == FAILS ? EXIT_CANNOT_PROFILE : EXIT_DONE;
}
