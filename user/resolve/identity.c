#include "resolve/identity.h"

#include <string.h>

#include "process/container_ids.h"
#include "process/status.h"
#include "resolve/cpu_facts.h"

/* A library that is unloaded and replaced at the same address is noticed within this many. */
#define SWEEPS_PER_REFRESH 5

#define ASK_DOCTOR "See `waitwho doctor --pid PID`."

struct identity {
	struct process_image *image;
	struct binary_cache *binaries;
	struct node *node;
	bool skips;
	bool is_in_pod; /* whether or not its names are known */
	bool open_tried;
	const struct runtime_ops *runtime; /* the managed one, even if it cannot be read */
	struct runtime_config config;
	char *runtime_problem; /* a sentence for `limits` */
	const struct unread_runtime *unread_runtime;
	unsigned int searched_changes; /* of the address space, at the last search for a runtime */
	struct cpu_facts cpu;
};

struct identity *identity_new(struct process_image *image, struct binary_cache *binaries,
			      struct node *node, bool skips)
{
	struct identity *identity = g_new(struct identity, 1);

	*identity = (struct identity){
		.image = image,
		.binaries = binaries,
		.node = node,
		.skips = skips,
	};
	return identity;
}

void identity_free(struct identity *identity)
{
	g_free(identity->runtime_problem);
	g_free(identity);
}

/* It needs no access to the process, so one that cannot be read still has its pod. */
static void look_for_container(struct identity *identity)
{
	g_autofree char *membership = read_proc(identity->image->pid, "cgroup");
	struct process_facts *facts = &identity->image->facts;

	if (!membership)
		return;
	facts->container = node_container(identity->node, membership);
	identity->is_in_pod = is_pod_membership(membership);
	if (facts->container)
		facts->container_pid = innermost_pid(identity->image->pid);
}

static void open_process(struct identity *identity, const struct raw_events *raw)
{
	struct runtime_context *context = &identity->image->context;
	g_autoptr(GError) error = NULL;

	identity->open_tried = true;
	g_ptr_array_set_size(identity->image->facts.limits, 0);
	g_ptr_array_set_size(identity->image->facts.blind_spots, 0);
	if (identity->skips) {
		process_facts_blind_spot(&identity->image->facts,
					 "Watch fewer processes, or give waitwho more memory.",
					 "Reading it took too much of waitwho's memory, so it has "
					 "totals but no stacks or locks.");
		return;
	}
	if (raw->has_ended)
		fail(&error, "process %d ended before it could be read", identity->image->pid);
	else
		context->process =
			process_open(identity->image->pid, identity->image->start_ns, &error);
	if (!context->process) {
		error->message[0] = g_ascii_toupper(error->message[0]);
		error->message[strcspn(error->message, "\n")] = '\0';
		process_facts_blind_spot(
			&identity->image->facts,
			raw->has_ended ? "Watch one that runs for longer." : ASK_DOCTOR,
			"%s, so it has totals but no stacks or locks.", error->message);
		return;
	}
	context->space = address_space_new(context->process, identity->binaries);
	identity->image->native.ops = &native_runtime;
	native_runtime.open(context, NULL, &identity->image->native.state);
	identity->image->facts.name = process_executable_name(context->process);
	identity->image->facts.analysis = ANALYSIS_FULL;
	cpu_facts_start(&identity->cpu, identity->image, identity->node);
}

static char *describe_problem(const struct runtime_ops *ops, const char *problem)
{
	return problem ? g_strdup_printf("%s, so only native frames and locks are shown. Waits for "
					 "%s, count as idle.",
					 problem, ops->words->own_locks)
		       : NULL;
}

/* The table's first row that any of its files matches. A managed runtime may load any library. */
static const struct unread_runtime *find_unread_runtime(const struct address_space *space,
							const struct runtime_ops *managed)
{
	const GArray *modules = address_space_modules(space);
	const struct unread_runtime *found = NULL;

	for_each_element(const struct module, module, modules) {
		const struct unread_runtime *its =
			module->binary ? binary_unread_runtime(module->binary) : NULL;

		if (!its || (managed && (strstr(module->mapping.path, ".so") ||
					 !g_strcmp0(its->reader, managed->name))))
			continue;
		if (!found || its < found)
			found = its;
	}
	return found;
}

/* True if it found one that can be read. */
static bool look_for_managed(struct identity *identity)
{
	for (const struct runtime_ops *const *ops = managed_runtimes(); *ops; ops++) {
		struct runtime_facts facts = {0};
		enum runtime_match match = (*ops)->open(&identity->image->context, &facts,
							&identity->image->managed.state);

		if (match == RUNTIME_ABSENT)
			continue;
		g_free(identity->image->facts.runtime_version);
		g_free(identity->runtime_problem);
		identity->runtime = *ops;
		identity->image->facts.runtime = (*ops)->name;
		identity->image->facts.runtime_version = facts.version;
		identity->image->facts.analysis =
			match == RUNTIME_READY ? ANALYSIS_FULL : ANALYSIS_NATIVE;
		identity->runtime_problem = describe_problem(*ops, facts.problem);
		g_free(facts.problem);
		identity->config = facts.config;
		if (match == RUNTIME_READY) {
			identity->image->managed.ops = *ops;
			if ((*ops)->traits.lock_function)
				identity->image->facts.lock_function =
					address_space_function(identity->image->context.space,
							       (*ops)->traits.lock_function);
		}
		return match == RUNTIME_READY;
	}
	return false;
}

/* A database or a Go program may embed an interpreter, and its own waits are then still unread. */
static bool look_for_runtime(struct identity *identity)
{
	struct address_space *space = identity->image->context.space;

	identity->searched_changes = address_space_changes(space);

	bool is_found = look_for_managed(identity);

	identity->unread_runtime = find_unread_runtime(space, identity->runtime);
	identity->image->postgres = postgres_find(space);
	return is_found;
}

struct identity_changes identity_update(struct identity *identity, const struct raw_events *raw)
{
	bool is_refresh = raw->has_sweep && (raw->backoff_end == BACKOFF_ENDED_EARLY ||
					     identity->image->sweeps % SWEEPS_PER_REFRESH == 0);

	/* The kubelet names a container only once it runs, and a process may be moved into one. */
	if (!identity->image->facts.container && !raw->has_ended &&
	    (!identity->open_tried || is_refresh || (raw->has_sweep && identity->is_in_pod)))
		look_for_container(identity);
	/* The cause may pass, as a shortage of descriptors does. */
	if (!identity->open_tried ||
	    (!identity->image->context.process && is_refresh && !raw->has_ended))
		open_process(identity, raw);
	if (!identity->image->context.process || raw->has_ended)
		return (struct identity_changes){0};
	allow_reads(identity->image, raw->samples->len);

	bool is_due = raw->is_probe || is_refresh;

	if (is_due)
		address_space_refresh(identity->image->context.space);

	struct identity_changes changes = {
		.found_file = address_space_take_recovery(identity->image->context.space)};
	address_space_allow_refresh(identity->image->context.space);
	/* A search goes through every symbol. One that found nothing would find nothing again. */
	if (is_due && !identity->image->managed.ops &&
	    (identity->runtime_problem ||
	     identity->searched_changes != address_space_changes(identity->image->context.space)))
		changes.found_runtime = look_for_runtime(identity);
	return changes;
}

static void note_unread_code(const struct identity *identity, struct process_facts *facts)
{
	const GArray *modules = address_space_modules(identity->image->context.space);

	if (process_maps_too_much_code(identity->image->context.process))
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

void identity_report(struct identity *identity, const struct raw_events *raw)
{
	struct process_facts *facts = &identity->image->facts;

	facts->throttled_seconds = 0;
	facts->pauses = (struct pause_sums){0};
	if (identity->image->context.process && !raw->has_ended) {
		note_cpu_facts(&identity->cpu, identity->image, identity->node, raw);
		if (process_has_run_out(identity->image->context.process))
			process_facts_blind_spot(facts, "Watch again.",
						 "Its structures took too long to read, so some "
						 "stacks, names and holders are missing.");
		if (identity->image->managed.ops)
			identity->image->managed.ops->report(identity->image->managed.state, facts);
		if (identity->image->managed.ops && identity->image->managed.ops->configure)
			identity->image->managed.ops->configure(identity->image->managed.state,
								&identity->config);
		note_unread_code(identity, facts);
	}
	process_facts_copy(&identity->image->resolved->facts, facts);
	if (identity->runtime_problem)
		process_facts_blind_spot(&identity->image->resolved->facts,
					 identity->runtime->words->advice, "%s",
					 identity->runtime_problem);
	if (raw->was_skipped)
		process_facts_blind_spot(&identity->image->resolved->facts,
					 "Take a profile of it, or raise --cpu-budget.",
					 "It switches threads so often that, to stay within its "
					 "budget, the daemon counts some of its waits as unknown.");
	if (identity->unread_runtime)
		note_unread_runtime(identity->unread_runtime, &identity->image->resolved->facts);
	/* A pod's sandbox has no log, and does nothing but pause. */
	if (identity->is_in_pod && !facts->container && g_strcmp0(facts->name, "pause") != 0)
		process_facts_limit(&identity->image->resolved->facts,
				    "It is in a pod, but no log in %s gives the pod's name.",
				    node_pod_logs(identity->node));
}

bool identity_has_runtime(const struct identity *identity)
{
	return identity->runtime != NULL;
}

const struct runtime_config *identity_runtime_config(const struct identity *identity)
{
	return identity->image->managed.ops ? &identity->config : NULL;
}
