/* What a process is: its name, its runtime, its pod, and what limits its CPU. */
#include "resolve/resolver_private.h"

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

void allow_reads(const struct resolver *resolver, uint64_t stacks)
{
	if (resolver->context.process)
		process_allow_reads(resolver->context.process,
				    READS_PER_STAGE + stacks * READS_PER_STACK);
}

static double throttled_seconds(struct resolver *resolver)
{
	g_autofree char *membership = process_read_proc(resolver->context.process, "cgroup");

	if (membership)
		resolver->facts.cgroup = g_str_hash(membership);
	return membership ? node_throttled_seconds(resolver->node, membership) : 0;
}

/* It needs no access to the process, so one that cannot be read still has its pod. */
static void look_for_container(struct resolver *resolver)
{
	g_autofree char *membership = read_proc(resolver->pid, "cgroup");
	struct process_facts *facts = &resolver->facts;

	if (!membership)
		return;
	facts->container = node_container(resolver->node, membership);
	resolver->is_in_pod = is_pod_membership(membership);
	if (facts->container)
		facts->container_pid = innermost_pid(resolver->pid);
}

static void open_process(struct resolver *resolver, const struct raw_events *raw)
{
	struct runtime_context *context = &resolver->context;
	g_autoptr(GError) error = NULL;

	resolver->open_tried = true;
	g_ptr_array_set_size(resolver->facts.limits, 0);
	g_ptr_array_set_size(resolver->facts.blind_spots, 0);
	if (resolver->skips) {
		process_facts_blind_spot(&resolver->facts,
					 "Watch fewer processes, or give waitwho more memory.",
					 "Reading it took too much of waitwho's memory, so it has "
					 "totals but no stacks or locks.");
		return;
	}
	if (raw->has_ended)
		fail(&error, "process %d ended before it could be read", resolver->pid);
	else
		context->process = process_open(resolver->pid, resolver->start_ns, &error);
	if (!context->process) {
		error->message[0] = g_ascii_toupper(error->message[0]);
		error->message[strcspn(error->message, "\n")] = '\0';
		process_facts_blind_spot(
			&resolver->facts,
			raw->has_ended ? "Watch one that runs for longer." : ASK_DOCTOR,
			"%s, so it has totals but no stacks or locks.", error->message);
		return;
	}
	context->space = address_space_new(context->process, resolver->binaries);
	resolver->native.ops = &native_runtime;
	native_runtime.open(context, NULL, &resolver->native.state);
	resolver->facts.name = process_executable_name(context->process);
	resolver->facts.analysis = ANALYSIS_FULL;
	resolver->throttled_so_far = throttled_seconds(resolver);
}

static char *describe_problem(const struct runtime_ops *ops, const char *problem)
{
	return problem ? g_strdup_printf("%s, so only native frames and locks are shown. Waits for "
					 "%s, count as idle.",
					 problem, ops->own_locks)
		       : NULL;
}

/* For when they were read without a runtime or a file that is now known. */
static void forget_stacks(struct resolver *resolver)
{
	g_hash_table_remove_all(resolver->known_waits);
	g_hash_table_remove_all(resolver->running_stacks);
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

static void look_for_runtime(struct resolver *resolver)
{
	resolver->unread_runtime = NULL;
	resolver->searched_changes = address_space_changes(resolver->context.space);
	for (const struct runtime_ops *const *ops = managed_runtimes(); *ops; ops++) {
		struct runtime_facts facts = {0};
		enum runtime_match match =
			(*ops)->open(&resolver->context, &facts, &resolver->managed.state);

		if (match == RUNTIME_ABSENT)
			continue;
		g_free(resolver->facts.runtime_version);
		g_free(resolver->runtime_problem);
		resolver->facts.runtime = (*ops)->name;
		resolver->facts.runtime_version = facts.version;
		resolver->facts.analysis = match == RUNTIME_READY ? ANALYSIS_FULL : ANALYSIS_NATIVE;
		resolver->runtime_problem = describe_problem(*ops, facts.problem);
		g_free(facts.problem);
		resolver->config = facts.config;
		if (match == RUNTIME_READY) {
			resolver->managed.ops = *ops;
			start_heap_watch(resolver);
			if ((*ops)->lock_function)
				resolver->facts.lock_function = address_space_function(
					resolver->context.space, (*ops)->lock_function);
			forget_stacks(resolver);
		}
		return;
	}
	resolver->unread_runtime = find_unread_runtime(resolver->context.space);
}

void resolver_identify(struct resolver *resolver, const struct raw_events *raw)
{
	bool is_refresh = raw->has_sweep && (raw->backoff_end == BACKOFF_ENDED_EARLY ||
					     resolver->sweeps % SWEEPS_PER_REFRESH == 0);

	/* The kubelet names a container only once it runs, and a process may be moved into one. */
	if (!resolver->facts.container && !raw->has_ended &&
	    (!resolver->open_tried || is_refresh || (raw->has_sweep && resolver->is_in_pod)))
		look_for_container(resolver);
	/* The cause may pass, as a shortage of descriptors does. */
	if (!resolver->open_tried || (!resolver->context.process && is_refresh && !raw->has_ended))
		open_process(resolver, raw);
	if (!resolver->context.process || raw->has_ended)
		return;

	allow_reads(resolver, raw->samples->len);

	bool is_due = raw->is_probe || is_refresh;

	if (is_due)
		address_space_refresh(resolver->context.space);
	if (address_space_take_recovery(resolver->context.space))
		forget_stacks(resolver);
	address_space_allow_refresh(resolver->context.space);
	/* A search goes through every symbol. One that found nothing would find nothing again. */
	if (is_due && !resolver->managed.ops &&
	    (resolver->runtime_problem ||
	     resolver->searched_changes != address_space_changes(resolver->context.space)))
		look_for_runtime(resolver);
}

/* Threads may be pinned apart from their process, so ask those that want a CPU. */
static void note_busy_cpus(struct resolver *resolver, const struct raw_events *raw)
{
	if (resolver->sweeps % SWEEPS_PER_AFFINITY == 0)
		CPU_ZERO(&resolver->busy_cpus);
	for_each_element(const struct raw_thread_state, raw_state, raw->raw_states) {
		cpu_set_t allowed;

		if (raw_state->phase != PHASE_BLOCKED &&
		    !sched_getaffinity((pid_t)raw_state->who.tid, sizeof(allowed), &allowed))
			CPU_OR(&resolver->busy_cpus, &resolver->busy_cpus, &allowed);
	}
	resolver->facts.cpus =
		(unsigned int)CPU_COUNT(&resolver->busy_cpus) ?: resolver->facts.cpus;
	if (CPU_COUNT(&resolver->busy_cpus)) {
		g_autoptr(GBytes) set = g_bytes_new_static(&resolver->busy_cpus, sizeof(cpu_set_t));

		resolver->facts.cpu_set = g_bytes_hash(set);
	}
}

static void note_throttling(struct resolver *resolver, const struct raw_events *raw)
{
	/* It wanted no CPU, so whatever its cgroup lost meanwhile was lost by others. */
	if (raw->backoff_end == BACKOFF_RAN_OUT) {
		resolver->throttled_so_far = INFINITY;
		return;
	}

	double throttled = throttled_seconds(resolver);

	resolver->facts.throttled_seconds = MAX(throttled - resolver->throttled_so_far, 0);
	/* A process that has just ended reads as 0. */
	if (throttled > 0 || isinf(resolver->throttled_so_far))
		resolver->throttled_so_far = throttled;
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

static void note_unread_code(const struct resolver *resolver, struct process_facts *facts)
{
	const GArray *modules = address_space_modules(resolver->context.space);

	if (process_maps_too_much_code(resolver->context.process))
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

void resolver_report_facts(struct resolver *resolver, const struct raw_events *raw)
{
	struct process_facts *facts = &resolver->facts;

	facts->throttled_seconds = 0;
	facts->pauses = (struct pause_sums){0};

	if (resolver->context.process && !raw->has_ended) {
		note_throttling(resolver, raw);
		note_busy_cpus(resolver, raw);
		if (process_has_run_out(resolver->context.process))
			process_facts_blind_spot(facts, "Watch again.",
						 "Its structures took too long to read, so some "
						 "stacks, names and holders are missing.");
		if (resolver->managed.ops)
			note_runtime_facts(&resolver->managed, facts);
		note_unread_code(resolver, facts);
	}
	process_facts_copy(&resolver->resolved->facts, facts);
	if (resolver->runtime_problem)
		process_facts_blind_spot(&resolver->resolved->facts, ASK_RUNTIME, "%s",
					 resolver->runtime_problem);
	if (resolver->unread_runtime)
		note_unread_runtime(resolver->unread_runtime, &resolver->resolved->facts);
	/* A pod's sandbox has no log, and does nothing but pause. */
	if (resolver->is_in_pod && !facts->container && g_strcmp0(facts->name, "pause") != 0)
		process_facts_limit(&resolver->resolved->facts,
				    "It is in a pod, but no log in %s gives the pod's name.",
				    node_pod_logs(resolver->node));
}
