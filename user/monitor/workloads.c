#include "monitor/workloads.h"

#define MAX_WORKLOADS 512
/* Of those, the ones whose processes were all short-lived. A test runner makes up endless names. */
#define MAX_FLEETING 32
static const double LASTING_AGE_SECONDS = 10;
/* Longer than a restart takes, or the gap between two scrapes. */
static const double EXPIRY_SECONDS = 900;
#define OVERFLOW_NAME "(other)"

struct series {
	struct workload workload;
	bool is_lasting;
	double alive_at;
};

struct workloads {
	GHashTable *all; /* struct series, by its labels */
	unsigned int fleeting;
	double now;
};

static guint hash_key(const void *labels)
{
	return hash_labels(labels);
}

static gboolean equal_labels(const void *a, const void *b)
{
	return !compare_labels(a, b);
}

static void names_release(const struct finding_names *names)
{
	if (!names->subject)
		return;
	g_ref_string_release(names->subject);
	g_ref_string_release(names->holder);
	g_ref_string_release(names->holder_pod);
	g_ref_string_release(names->function);
}

static void workload_retain(const struct workload *workload)
{
	labels_retain(&workload->labels);
	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
		const struct finding_names *names = &workload->names[kind];

		if (!names->subject)
			continue;
		g_ref_string_acquire(names->subject);
		g_ref_string_acquire(names->holder);
		g_ref_string_acquire(names->holder_pod);
		g_ref_string_acquire(names->function);
	}
}

static void workload_clear(void *data)
{
	const struct workload *workload = data;

	labels_release(&workload->labels);
	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++)
		names_release(&workload->names[kind]);
}

static void series_free(void *series)
{
	workload_clear(&((struct series *)series)->workload);
	g_free(series);
}

struct workloads *workloads_new(void)
{
	struct workloads *workloads = g_new0(struct workloads, 1);

	workloads->all = g_hash_table_new_full(hash_key, equal_labels, NULL, series_free);
	return workloads;
}

void workloads_free(struct workloads *workloads)
{
	g_hash_table_unref(workloads->all);
	g_free(workloads);
}

static void remove_series(struct workloads *workloads, struct series *series)
{
	workloads->fleeting -= !series->is_lasting;
	g_hash_table_remove(workloads->all, &series->workload.labels);
}

/* The one that has had no process for longest, if that is over `seconds`. */
static struct series *stalest(const struct workloads *workloads, double seconds)
{
	struct series *found = NULL;

	for_each_value(struct series, series, workloads->all)
		if (series->alive_at < (found ? found->alive_at : workloads->now - seconds))
			found = series;
	return found;
}

static bool make_room(struct workloads *workloads, bool is_lasting)
{
	if (!is_lasting && workloads->fleeting >= MAX_FLEETING)
		return false;
	if (g_hash_table_size(workloads->all) < MAX_WORKLOADS)
		return true;

	struct series *dead = is_lasting ? stalest(workloads, LASTING_AGE_SECONDS) : NULL;

	if (dead)
		remove_series(workloads, dead);
	return dead != NULL;
}

static struct series *find_or_add(struct workloads *workloads, struct workload_labels labels)
{
	struct series *series = g_hash_table_lookup(workloads->all, &labels);

	if (series)
		return series;
	series = g_new0(struct series, 1);
	series->workload.labels = labels;
	labels_retain(&labels);
	workloads->fleeting++;
	g_hash_table_insert(workloads->all, &series->workload.labels, series);
	return series;
}

static struct workload *workload_of(struct workloads *workloads,
				    const struct process_snapshot *process, bool has_finding)
{
	struct workload_labels labels = workload_labels_of(process);
	bool is_lasting = has_finding || process->age_seconds >= LASTING_AGE_SECONDS;

	if (!g_hash_table_contains(workloads->all, &labels) && !make_room(workloads, is_lasting)) {
		labels_release(&labels);
		labels = (struct workload_labels){g_ref_string_new(OVERFLOW_NAME), labels.runtime,
						  NULL};
		is_lasting = true;
	}

	struct series *series = find_or_add(workloads, labels);

	labels_release(&labels);
	workloads->fleeting -= is_lasting && !series->is_lasting;
	series->is_lasting |= is_lasting;
	series->alive_at = workloads->now;
	return &series->workload;
}

static void add_memory(struct workload *workload, const struct process_snapshot *process)
{
	const struct heap_facts *heap = &process->facts.heap;
	const uint64_t gauges[MEMORY_GAUGE_COUNT] = {
		[GAUGE_RESIDENT_BYTES] = process->facts.resident_bytes,
		[GAUGE_LIVE_SLOTS] = heap->counters.live_slots,
		[GAUGE_OLD_OBJECTS] = heap->counters.old_objects,
		[GAUGE_HEAP_PAGES] = heap->counters.pages,
		[GAUGE_MALLOC_INCREASE] = heap->counters.malloc_increase,
		[GAUGE_OLD_MALLOC_INCREASE] = heap->counters.old_malloc_increase,
	};

	workload->gc_seconds += heap->sums.seconds;
	for (enum generation generation = 0; generation < GENERATION_COUNT; generation++)
		workload->gc_runs[generation] += heap->sums.runs[generation];
	for (enum memory_gauge gauge = 0; gauge < MEMORY_GAUGE_COUNT && !process->exited; gauge++)
		workload->now.memory[gauge] = MAX(workload->now.memory[gauge], gauges[gauge]);
}

static void add_process(struct workload *workload, const struct process_snapshot *process)
{
	add_memory(workload, process);
	workload->running_seconds += process->running_seconds;
	for (enum sharing sharing = 0; sharing < SHARING_COUNT; sharing++)
		workload->line_seconds[sharing] += process->line_seconds[sharing];
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
		struct waiting *waiting = &workload->now.waiting[kind];

		workload->wait_seconds[kind] += process->wait_seconds[kind];
		durations_add(&workload->durations[kind], &process->durations[kind]);
		waiting->threads += process->waiting[kind].threads;
		waiting->longest_seconds =
			MAX(waiting->longest_seconds, process->waiting[kind].longest_seconds);
	}
	for_each_element(const struct thread_snapshot, thread, process->threads)
		workload->now.threads += !thread->exited && thread->tid;
	workload->now.threads += process->unlisted_threads;
	workload->now.processes[process->facts.analysis] += !process->exited;
}

void workloads_add(struct workloads *workloads, const struct snapshot *recent, double now)
{
	workloads->now = now;
	for_each_value(struct series, series, workloads->all)
		series->workload.now = (struct workload_gauges){0};
	for_each_pointer(const struct process_snapshot, process, recent->processes)
		add_process(workload_of(workloads, process, false), process);
	for (struct series *expired; (expired = stalest(workloads, EXPIRY_SECONDS));)
		remove_series(workloads, expired);
}

static struct actor culprit_of(const struct finding *finding)
{
	return finding->culprit.actor.thread || !finding->holders->len
		       ? finding->culprit.actor
		       : g_array_index(finding->holders, struct participant, 0).actor;
}

static char *other_pod(const struct finding *finding, struct actor culprit)
{
	const struct container *its = culprit.process ? culprit.process->facts.container : NULL;
	char *pod = its ? g_strconcat(its->namespace, "/", its->pod, NULL) : g_strdup("");

	if (its && container_is_in(finding->process->facts.container, pod))
		*pod = '\0';
	return pod;
}

/* Once for a finding, or each change of holder would make a series. */
static void name_finding(struct workload *workload, const struct finding *finding)
{
	struct finding_names *names = &workload->names[finding->kind];
	const GArray *blame = finding->blame;

	if (names->subject && names->id == finding->id)
		return;

	const struct actor culprit = culprit_of(finding);
	g_autofree char *pod = other_pod(finding, culprit);

	names_release(names);
	*names = (struct finding_names){
		finding->id, label_text(finding->subject.name),
		label_text(culprit.thread ? culprit.thread->name : ""), label_text(pod),
		label_text(blame->len ? g_array_index(blame, struct blame, 0).frame->function
				      : "")};
}

/* Each once: a finding counts for every workload that it hits, so that each one's alert fires. */
static GPtrArray *workloads_hit(struct workloads *workloads, const struct finding *finding)
{
	GPtrArray *hit = g_ptr_array_new();

	for_each_pointer(const struct process_snapshot, process, finding->processes) {
		struct workload *workload = workload_of(workloads, process, true);

		if (!g_ptr_array_find(hit, workload, NULL))
			g_ptr_array_add(hit, workload);
	}
	return hit;
}

void workloads_count_opening(struct workloads *workloads, const struct finding *finding)
{
	g_autoptr(GPtrArray) hit = workloads_hit(workloads, finding);

	for_each_pointer(struct workload, workload, hit) {
		workload->findings[finding->kind]++;
		name_finding(workload, finding);
	}
}

void workloads_count_open(struct workloads *workloads, const struct finding *finding)
{
	g_autoptr(GPtrArray) hit = workloads_hit(workloads, finding);

	for_each_pointer(struct workload, workload, hit)
		if (!workload->now.open_findings[finding->kind]++)
			name_finding(workload, finding);
}

struct workload_labels workloads_labels(struct workloads *workloads,
					const struct process_snapshot *process)
{
	return workload_of(workloads, process, false)->labels;
}

static int by_name(const void *left, const void *right)
{
	return compare_labels(&((const struct workload *)left)->labels,
			      &((const struct workload *)right)->labels);
}

GArray *workloads_copy(const struct workloads *workloads)
{
	GArray *copy = array_new(sizeof(struct workload), workload_clear);

	for_each_value(const struct series, series, workloads->all) {
		g_array_append_vals(copy, &series->workload, 1);
		workload_retain(&series->workload);
	}
	g_array_sort(copy, by_name);
	return copy;
}
