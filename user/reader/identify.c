/* What a process is: its name, its runtime, its pod, and what limits its CPU. */
#include "reader/reader_private.h"

#include <math.h>
#include <sched.h>
#include <string.h>

#include "process/container_ids.h"
#include "process/status.h"

/* A library that is unloaded and replaced at the same address is noticed within this many. */
#define SWEEPS_PER_REFRESH 5
/* And a narrowed affinity within this many. */
#define SWEEPS_PER_AFFINITY 30

/* About a second's worth, and as many as a deep stack takes. */
#define READS_PER_STAGE 1000000
#define READS_PER_STACK 1024

#define ASK_DOCTOR "See `waitwho doctor --pid PID`."
#define ASK_RUNTIME "Take a thread dump with its own tools."

void allow_reads(const struct reader *reader, uint64_t stacks)
{
	if (reader->context.process)
		process_allow_reads(reader->context.process,
				    READS_PER_STAGE + stacks * READS_PER_STACK);
}

static double throttled_seconds(const struct reader *reader)
{
	g_autofree char *membership = process_read_proc(reader->context.process, "cgroup");

	return membership ? node_throttled_seconds(reader->node, membership) : 0;
}

/* It needs no access to the process, so one that cannot be read still has its pod. */
static void look_for_container(struct reader *reader)
{
	g_autofree char *membership = read_proc(reader->pid, "cgroup");
	struct process_facts *facts = &reader->facts;

	if (!membership)
		return;
	facts->container = node_container(reader->node, membership);
	reader->is_in_pod = is_pod_membership(membership);
	if (facts->container)
		facts->container_pid = innermost_pid(reader->pid);
}

static void open_process(struct reader *reader, const struct batch *batch)
{
	struct runtime_context *context = &reader->context;
	g_autoptr(GError) error = NULL;

	reader->open_tried = true;
	g_ptr_array_set_size(reader->facts.limits, 0);
	g_ptr_array_set_size(reader->facts.blind_spots, 0);
	if (reader->skips) {
		process_facts_blind_spot(&reader->facts,
					 "Watch fewer processes, or give waitwho more memory.",
					 "Reading it took too much of waitwho's memory, so it has "
					 "totals but no stacks or locks.");
		return;
	}
	if (batch->has_ended)
		fail(&error, "process %d ended before it could be read", reader->pid);
	else
		context->process = process_open(reader->pid, reader->start_ns, &error);
	if (!context->process) {
		error->message[0] = g_ascii_toupper(error->message[0]);
		error->message[strcspn(error->message, "\n")] = '\0';
		process_facts_blind_spot(
			&reader->facts,
			batch->has_ended ? "Watch one that runs for longer." : ASK_DOCTOR,
			"%s, so it has totals but no stacks or locks.", error->message);
		return;
	}
	context->space = address_space_new(context->process, reader->binaries);
	reader->native.ops = &native_runtime;
	native_runtime.open(context, NULL, &reader->native.state);
	reader->facts.name = process_executable_name(context->process);
	reader->facts.analysis = ANALYSIS_FULL;
	reader->throttled_so_far = throttled_seconds(reader);
}

static char *describe_problem(const struct runtime_ops *ops, const char *problem)
{
	return problem ? g_strdup_printf("%s, so only native frames and locks are shown. Waits for "
					 "%s, count as idle.",
					 problem, ops->own_locks)
		       : NULL;
}

/* For when they were read without a runtime or a file that is now known. */
static void forget_stacks(struct reader *reader)
{
	g_hash_table_remove_all(reader->known_waits);
	g_hash_table_remove_all(reader->running_stacks);
}

/* The table's first row that any of its files matches. */
static const struct unread_runtime *find_unread_runtime(const struct address_space *space)
{
	const GArray *modules = address_space_modules(space);
	const struct unread_runtime *found = NULL;

	for_each_element(const struct module, module, modules) {
		const struct unread_runtime *its =
			module->binary ? binary_unread_runtime(module->binary) : NULL;

		if (its && (!found || its < found))
			found = its;
	}
	return found;
}

static void look_for_runtime(struct reader *reader)
{
	reader->unread_runtime = NULL;
	reader->searched_changes = address_space_changes(reader->context.space);
	for (const struct runtime_ops *const *ops = managed_runtimes(); *ops; ops++) {
		struct runtime_facts facts = {0};
		enum runtime_match match =
			(*ops)->open(&reader->context, &facts, &reader->managed.state);

		if (match == RUNTIME_ABSENT)
			continue;
		g_free(reader->facts.runtime_version);
		g_free(reader->runtime_problem);
		reader->facts.runtime = (*ops)->name;
		reader->facts.runtime_version = facts.version;
		reader->facts.analysis = match == RUNTIME_READY ? ANALYSIS_FULL : ANALYSIS_NATIVE;
		reader->runtime_problem = describe_problem(*ops, facts.problem);
		g_free(facts.problem);
		reader->config = facts.config;
		if (match == RUNTIME_READY) {
			reader->managed.ops = *ops;
			start_heap_watch(reader);
			if ((*ops)->lock_function)
				reader->facts.lock_function = address_space_function(
					reader->context.space, (*ops)->lock_function);
			forget_stacks(reader);
		}
		return;
	}
	reader->unread_runtime = find_unread_runtime(reader->context.space);
}

void reader_identify(struct reader *reader, const struct batch *batch)
{
	bool is_refresh = batch->has_sweep && (batch->doze_end == DOZE_STIRRED ||
					       reader->sweeps % SWEEPS_PER_REFRESH == 0);

	/* The kubelet names a container only once it runs, and a process may be moved into one. */
	if (!reader->facts.container && !batch->has_ended &&
	    (!reader->open_tried || is_refresh || (batch->has_sweep && reader->is_in_pod)))
		look_for_container(reader);
	/* The cause may pass, as a shortage of descriptors does. */
	if (!reader->open_tried || (!reader->context.process && is_refresh && !batch->has_ended))
		open_process(reader, batch);
	if (!reader->context.process || batch->has_ended)
		return;

	allow_reads(reader, batch->samples->len);

	bool is_due = batch->is_probe || is_refresh;

	if (is_due)
		address_space_refresh(reader->context.space);
	if (address_space_take_recovery(reader->context.space))
		forget_stacks(reader);
	address_space_allow_refresh(reader->context.space);
	/* A search goes through every symbol. One that found nothing would find nothing again. */
	if (is_due && !reader->managed.ops &&
	    (reader->runtime_problem ||
	     reader->searched_changes != address_space_changes(reader->context.space)))
		look_for_runtime(reader);
}

/* Threads may be pinned apart from their process, so ask those that want a CPU. */
static void note_busy_cpus(struct reader *reader, const struct batch *batch)
{
	if (reader->sweeps % SWEEPS_PER_AFFINITY == 0)
		CPU_ZERO(&reader->busy_cpus);
	for_each_element(const struct thread_row, row, batch->rows) {
		cpu_set_t allowed;

		if (row->phase != PHASE_BLOCKED &&
		    !sched_getaffinity((pid_t)row->who.tid, sizeof(allowed), &allowed))
			CPU_OR(&reader->busy_cpus, &reader->busy_cpus, &allowed);
	}
	reader->facts.cpus = (unsigned int)CPU_COUNT(&reader->busy_cpus) ?: reader->facts.cpus;
}

static void note_throttling(struct reader *reader, const struct batch *batch)
{
	/* It wanted no CPU, so whatever its cgroup lost meanwhile was lost by others. */
	if (batch->doze_end == DOZE_RAN_OUT) {
		reader->throttled_so_far = INFINITY;
		return;
	}

	double throttled = throttled_seconds(reader);

	reader->facts.throttled_seconds = MAX(throttled - reader->throttled_so_far, 0);
	/* A process that has just ended reads as 0. */
	if (throttled > 0 || isinf(reader->throttled_so_far))
		reader->throttled_so_far = throttled;
}

static void note_runtime_facts(const struct runtime *managed, struct process_facts *facts)
{
	g_autoptr(GPtrArray) limits = g_ptr_array_new_with_free_func(g_free);
	const char *blind_spot = managed->ops->blind_spot(managed->state);

	if (managed->ops->take_pauses)
		managed->ops->take_pauses(managed->state, &facts->collector, &facts->pauses);
	if (managed->ops->add_limits)
		managed->ops->add_limits(managed->state, limits);
	for_each_pointer(const char, limit, limits)
		process_facts_limit(facts, "%s", limit);
	if (blind_spot)
		process_facts_blind_spot(facts, ASK_RUNTIME, "%s", blind_spot);
}

static void note_unread_code(const struct reader *reader, struct process_facts *facts)
{
	const GArray *modules = address_space_modules(reader->context.space);

	if (process_maps_too_much_code(reader->context.process))
		process_facts_blind_spot(facts, "Look at the stacks of its waits.",
					 "It maps too many pieces of code. Frames in the later "
					 "ones have no names, and stacks may stop there.");
	for_each_element(const struct module, module, modules) {
		if (!module->was_needed)
			continue;
		if (!module->binary)
			process_facts_blind_spot(
				facts, ASK_DOCTOR,
				"%s could not be read, so its frames have no names and "
				"stacks may stop there.",
				module->mapping.path);
		else if (binary_lacks_lines(module->binary))
			process_facts_limit(
				facts,
				"Some frames in %s have no lines: its debug information "
				"is damaged, or took too much time or memory to read.",
				module->mapping.path);
	}
}

static void note_unread_runtime(const struct unread_runtime *runtime, struct process_facts *facts)
{
	facts->analysis = ANALYSIS_NATIVE;
	process_facts_blind_spot(facts, runtime->advice,
				 "It runs %s. waitwho does not read %s, so a hang can look idle.",
				 runtime->name, runtime->waits);
}

void reader_report_facts(struct reader *reader, const struct batch *batch)
{
	struct process_facts *facts = &reader->facts;

	facts->throttled_seconds = 0;
	facts->pauses = (struct pause_sums){0};

	if (reader->context.process && !batch->has_ended) {
		note_throttling(reader, batch);
		note_busy_cpus(reader, batch);
		if (process_has_run_out(reader->context.process))
			process_facts_blind_spot(facts, "Watch again.",
						 "Its structures took too long to read, so some "
						 "stacks, names and holders are missing.");
		if (reader->managed.ops)
			note_runtime_facts(&reader->managed, facts);
		note_unread_code(reader, facts);
	}
	process_facts_copy(&reader->reading->facts, facts);
	if (reader->runtime_problem)
		process_facts_blind_spot(&reader->reading->facts, ASK_RUNTIME, "%s",
					 reader->runtime_problem);
	if (reader->unread_runtime)
		note_unread_runtime(reader->unread_runtime, &reader->reading->facts);
	/* A pod's sandbox has no log, and does nothing but pause. */
	if (reader->is_in_pod && !facts->container && g_strcmp0(facts->name, "pause") != 0)
		process_facts_limit(&reader->reading->facts,
				    "It is in a pod, but no log in %s gives the pod's name.",
				    node_pod_logs(reader->node));
}
