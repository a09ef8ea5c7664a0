#include "compare/measures.h"

#include <string.h>

#include "compare/names.h"

struct measurer {
	const struct programs *programs;
	GPtrArray **topics;
	GHashTable *by_key; /* struct difference */
	enum side side;
	double seconds; /* of that side's run */
};

/* What makes it the same thing in another run. */
struct identity {
	enum topic topic;
	const struct process_snapshot *process;
	const char *type;
	const char *name;
	bool is_label;		  /* its name is no symbol */
	uint64_t kind;		  /* of a finding */
	const struct frame *site; /* of a lock whose name is a common class */
};

static struct difference *find_or_add(const struct measurer *measurer, struct identity is)
{
	const char *program = program_name(measurer->programs, measurer->side, is.process);
	g_autofree char *name = is.is_label ? stable_label(is.name) : stable_symbol(is.name);
	g_autofree char *site = stable_symbol(is.site ? is.site->function : "");
	uint64_t group = hash_mix(hash_mix(hash_mix(is.topic, is.kind), g_str_hash(program)),
				  g_str_hash(is.type));
	void *key = NUMBER_KEY(hash_mix(hash_mix(group, g_str_hash(name)), g_str_hash(site)));
	struct difference *difference = g_hash_table_lookup(measurer->by_key, key);

	if (!difference) {
		difference = g_new(struct difference, 1);
		*difference = (struct difference){program, is.type, .group = group};
		g_hash_table_insert(measurer->by_key, key, difference);
		g_ptr_array_add(measurer->topics[is.topic], difference);
	}
	if (!difference->in[measurer->side].name)
		difference->in[measurer->side] = (struct measure){
			is.name, .span_seconds = program_seconds(measurer->programs, measurer->side,
								 is.process, measurer->seconds)};
	return difference;
}

/* Callers add the costliest first, so the first `finding` and the first `code` stay. */
static struct measure *add_time(const struct measurer *measurer, struct difference *difference,
				double seconds, const struct finding *finding,
				const struct frame *code)
{
	struct measure *measure = &difference->in[measurer->side];

	measure->rate += MAX(seconds, 0.0) / measure->span_seconds;
	measure->finding = measure->finding ?: finding;
	measure->code = measure->code ?: code;
	return measure;
}

static struct difference *lock_resource(const struct measurer *measurer,
					const struct process_snapshot *process,
					const struct lock_snapshot *lock)
{
	return find_or_add(measurer,
			   (struct identity){TOPIC_RESOURCES, process, lock->identity.type,
					     lock->identity.name, .site = common_lock_site(lock)});
}

/* All of a program's waiting of one kind, where the resources are not told apart. */
static struct difference *kind_resource(const struct measurer *measurer,
					const struct process_snapshot *process, enum wait_kind kind)
{
	static const char *const names[WAIT_KIND_COUNT] = {
		[WAIT_LOCK] = "file and database locks",
		[WAIT_AWAIT] = "other threads' results",
		[WAIT_GC] = "garbage collection",
		[WAIT_CPU] = "a CPU",
		[WAIT_IO] = "I/O and sleep",
	};
	struct difference *resource =
		find_or_add(measurer, (struct identity){TOPIC_RESOURCES, process,
							wait_kind_name(kind), .name = names[kind]});

	resource->follows_machine = kind == WAIT_CPU;
	return resource;
}

static void add_blame(const struct measurer *measurer, const struct process_snapshot *process,
		      struct blame blame, const struct finding *finding)
{
	if (blame.frame)
		add_time(measurer,
			 find_or_add(measurer, (struct identity){TOPIC_METHODS, process, "method",
								 .name = blame.frame->function}),
			 blame.seconds, finding, blame.frame);
}

static const struct frame *main_code(const struct finding *finding)
{
	if (finding->blame->len)
		return g_array_index(finding->blame, struct blame, 0).frame;
	if (finding->waiters->len)
		return stack_culprit(g_array_index(finding->waiters, struct participant, 0).stack);
	return NULL;
}

static struct difference *resource_of(const struct measurer *measurer,
				      const struct finding *finding,
				      const struct lock_snapshot *lock)
{
	if (lock)
		return lock_resource(measurer, finding->process, lock);
	if (finding->kind == FINDING_CPU_STARVATION)
		return kind_resource(measurer, finding->process, WAIT_CPU);
	if (finding->kind == FINDING_GC_PRESSURE)
		return kind_resource(measurer, finding->process, WAIT_GC);
	return NULL;
}

static const struct lock_snapshot *subject_lock(const struct finding *finding)
{
	const struct lock_snapshot *lock = find_lock(finding->process, finding->subject.address);

	return lock && !strcmp(lock->identity.type, finding->subject.kind) ? lock : NULL;
}

static void add_finding(const struct measurer *measurer, const struct finding *finding)
{
	const struct process_snapshot *process = finding->process;
	const struct lock_snapshot *lock = subject_lock(finding);
	struct difference *resource = resource_of(measurer, finding, lock);
	struct difference *difference = find_or_add(
		measurer,
		(struct identity){TOPIC_FINDINGS, process, finding->subject.kind,
				  finding->subject.name, !lock && !finding_is_about_line(finding),
				  finding->kind, lock ? common_lock_site(lock) : NULL});

	add_time(measurer, difference, finding->lost_seconds, finding, main_code(finding))
		->bytes_per_second +=
		json_number_value(json_object_get(finding->evidence, "bytes_per_second"));
	difference->resource = resource;
	if (resource)
		add_time(measurer, resource, 0, finding, NULL);
	else if (g_str_has_suffix(finding->subject.kind, "_lock"))
		add_time(measurer, kind_resource(measurer, process, WAIT_LOCK), 0, finding, NULL);
	for_each_pointer(const struct lock_snapshot, other, finding->locks)
		add_time(measurer, lock_resource(measurer, process, other), 0, finding, NULL);
	/* Its blame is whatever ran, which held nothing. */
	if (finding->kind == FINDING_CPU_STARVATION)
		return;
	for_each_element(const struct blame, blame, finding->blame)
		add_blame(measurer, process, *blame, finding);
}

static void add_lock(const struct measurer *measurer, const struct process_snapshot *process,
		     const struct lock_snapshot *lock)
{
	const struct cost *holder = lock->holders->len ? (void *)lock->holders->data : NULL;
	struct measure *measure =
		add_time(measurer, lock_resource(measurer, process, lock), lock->wait_seconds, NULL,
			 holder ? stack_culprit(holder->stack) : NULL);
	double open_seconds = lock->oldest_wait ? lock->oldest_wait->age_seconds : 0;

	measure->longest_seconds =
		MAX(measure->longest_seconds, MAX(lock->longest_ended_seconds, open_seconds));
	/* A finding has its own blame, which follows the chain to the root. */
	if (measure->finding)
		return;
	for_each_element(const struct cost, cost, lock->holders)
		add_blame(measurer, process,
			  (struct blame){stack_culprit(cost->stack), cost->seconds}, NULL);
}

static void add_process(const struct measurer *measurer, const struct process_snapshot *process)
{
	static const enum wait_kind kinds[] = {WAIT_LOCK, WAIT_AWAIT, WAIT_GC, WAIT_CPU, WAIT_IO};

	for_each_element(const struct lock_snapshot, lock, process->locks)
		add_lock(measurer, process, lock);
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		double seconds = kinds[i] == WAIT_LOCK
					 ? costs_total(process->costs[COSTS_OUTSIDE_LOCK])
					 : process->wait_seconds[kinds[i]];

		if (seconds > 0)
			add_time(measurer, kind_resource(measurer, process, kinds[i]), seconds,
				 NULL, NULL);
	}
}

/* NULL unless only `side` has it. */
static void *code_key(const struct difference *difference, enum side side)
{
	const struct frame *code = difference->in[side].code;

	if (!code || difference->in[!side].name)
		return NULL;

	g_autofree char *function = stable_symbol(code->function);

	return NUMBER_KEY(hash_mix(difference->group, g_str_hash(function)));
}

/* A temporary file, a renamed lock or one that is named after a waiter is known by its culprit. */
static void pair_by_code(const GPtrArray *differences)
{
	g_autoptr(GHashTable) gone = g_hash_table_new(NULL, NULL);

	for_each_pointer(struct difference, earlier, differences) {
		void *key = code_key(earlier, BEFORE);

		if (key && !g_hash_table_contains(gone, key))
			g_hash_table_insert(gone, key, earlier);
	}
	for_each_pointer(struct difference, later, differences) {
		void *key = code_key(later, AFTER);
		struct difference *earlier = g_hash_table_lookup(gone, key);

		if (!earlier)
			continue;
		g_hash_table_remove(gone, key);
		later->in[BEFORE] = earlier->in[BEFORE];
		earlier->in[AFTER] = later->in[AFTER];
		earlier->is_duplicate = true;
	}
}

void measure_runs(const struct compared_run runs[SIDE_COUNT], const struct programs *programs,
		  GPtrArray *topics[TOPIC_COUNT])
{
	g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);

	for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
		const struct snapshot *snapshot = runs[side].snapshot;
		const struct measurer measurer = {programs, topics, by_key, side,
						  snapshot->duration_seconds};

		for_each_pointer(const struct finding, finding, runs[side].findings)
			add_finding(&measurer, finding);
		for_each_pointer(const struct process_snapshot, process, snapshot->processes)
			add_process(&measurer, process);
	}
	pair_by_code(topics[TOPIC_FINDINGS]);
	pair_by_code(topics[TOPIC_RESOURCES]);
}
