#include "analyze/join_cycles.h"

#include "analyze/detector.h"

/* In the summary. The evidence has them all. */
#define MAX_THREADS_TOLD 8

static struct subject end_of(const struct process_snapshot *process, thread_id thread)
{
	return (struct subject){"thread", .name = find_thread(process, thread)->name};
}

static void add_thread(struct finding *finding, const struct thread_activity *wait)
{
	const struct process_snapshot *process = finding->process;
	double seconds = MIN(wait->age_seconds, process->watched_seconds);
	struct participant *waiter =
		participants_add(finding->waiters, process, wait->thread, wait->stack, seconds);

	waiter->ongoing = !process->exited;
	waiter->age_seconds = wait->age_seconds;
	waiter->frame_activity = wait->frame_activity;
	participants_add(finding->holders, process, wait->thread, wait->stack, seconds)->activity =
		ACTIVITY_JOINING;
	json_array_append_new(json_object_get(finding->evidence, "cycle"),
			      json_pack("{so ss so}", "tid",
					tid_json(find_thread(process, wait->thread)), "waits_for",
					end_of(process, wait->joined).name, "held_by",
					tid_json(find_thread(process, wait->joined))));
}

static char *describe_cycle(const struct finding *finding, const GArray *waits)
{
	const struct thread_activity *first = &g_array_index(waits, struct thread_activity, 0);
	g_autofree char *hang = describe_hang(finding);
	GString *story = g_string_new(hang);

	g_string_append_printf(story, ": \"%s\"", end_of(finding->process, first->thread).name);
	for (guint i = 0; i < MIN(waits->len, MAX_THREADS_TOLD); i++)
		g_string_append_printf(story, "%s waits for the end of \"%s\"", i ? ", which" : "",
				       end_of(finding->process, first[i].joined).name);
	if (waits->len > MAX_THREADS_TOLD)
		g_string_append_printf(story, ", and so on round a cycle of %u", waits->len);
	return g_string_free(g_string_append_c(story, '.'), false);
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const struct process_snapshot *process = root->process;
	struct finding *finding = finding_of(
		root,
		end_of(process, g_array_index(root->waits, struct thread_activity, 0).thread));

	(void)graph;
	json_object_set_new(finding->evidence, "cycle", json_array());
	for_each_element(const struct thread_activity, wait, root->waits)
		add_thread(finding, wait);
	sum_up(finding, root);
	g_array_set_size(finding->chain, 0);
	for_each_element(const struct thread_activity, wait, root->waits)
		if (finding->chain->len < MAX_HOPS)
			*(struct hop *)array_add(finding->chain) =
				(struct hop){find_actor(process, wait->thread), wait->stack,
					     .waits_for = end_of(process, wait->joined)};
	finding->summary = describe_cycle(finding, root->waits);
	finding->advice = g_strdup("It will not recover: restart the process. Then have each "
				   "thread joined only by the one that started it.");
	return finding;
}

static const struct detector DETECTOR = {FINDING_DEADLOCK, .report = report};

/* Takes the waits that follow from `start` out of `left`. NULL unless they lead back to it. */
static GArray *take_cycle(GHashTable *left, thread_id start)
{
	g_autoptr(GArray) waits = array_new(sizeof(struct thread_activity), NULL);
	thread_id next = start;
	void *wait;

	while (g_hash_table_steal_extended(left, NUMBER_KEY(next), NULL, &wait)) {
		g_array_append_vals(waits, wait, 1);
		next = ((const struct thread_activity *)wait)->joined;
	}
	return waits->len && next == start ? g_steal_pointer(&waits) : NULL;
}

static void add_cycle(struct graph *graph, const struct process_snapshot *process, GArray *waits)
{
	struct resource *root = graph_add_root(
		graph, process,
		(struct resource_id){RESOURCE_WAIT_OBJECT, process->id,
				     g_array_index(waits, struct thread_activity, 0).thread},
		&DETECTOR);

	root->waits = waits;
	root->trouble = FINDING_DEADLOCK;
	for_each_element(const struct lock_snapshot, lock, process->locks)
		if (lock->oldest_wait && lock->oldest_wait->confirmed &&
		    find_activity(waits, lock->oldest_wait->holder.thread))
			graph_lock(graph, process, lock->identity.address)->edges[VIEW_NOW] =
				(struct edge){root, .kind = EDGE_HOLDER};
}

static void add_cycles_of(struct graph *graph, const struct process_snapshot *process)
{
	g_autoptr(GHashTable) left = g_hash_table_new(NULL, NULL);

	for_each_element(struct thread_activity, wait, process->facts.lasting_waits)
		if (wait->joined && find_thread(process, wait->thread))
			g_hash_table_insert(left, NUMBER_KEY(wait->thread), wait);
	/* In the order of their ids, so that a cycle starts at the same thread each time. */
	for_each_element(const struct thread_snapshot, thread, process->threads) {
		if (!g_hash_table_size(left))
			return;

		GArray *waits = take_cycle(left, thread->id);

		if (waits)
			add_cycle(graph, process, waits);
	}
}

void add_join_cycles(struct graph *graph)
{
	for_each_pointer(const struct process_snapshot, process, graph->processes)
		if (!process->is_hidden && process->facts.lasting_waits &&
		    process->facts.lasting_waits->len)
			add_cycles_of(graph, process);
}
