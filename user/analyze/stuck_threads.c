/* Threads stay in, or keep timing out of, a wait that is not for work, a lock or a pool. */
#include "analyze/stuck_threads.h"

#include <math.h>

#include "analyze/advice.h"
#include "analyze/detector.h"
#include "analyze/stuck_waits.h"
#include "analyze/unexplained.h"
#include "analyze/wait_groups.h"
#include "model/frame_rules.h"

/* Of one thread's time. A consumer of slow jobs is at work all the time, and a timer hardly ever.
 */
static const double MIN_CONSUMER_SHARE = 0.2;
#define MAX_GROUPS 8

struct search {
	struct graph *graph;
	const struct process_snapshot *process;
	const struct explained *explained;
	GHashTable *found; /* the threads */
};

static const char *subject_kind(const struct thread_activity *wait)
{
	if (wait->object && wait->object->kind != OBJECT_EVENTS)
		return wait_object_kind_name(wait->object);
	return frame_activity_name(wait->frame_activity);
}

/* What has no name of its own goes by the method that waits for it. */
static const char *subject_name(const struct thread_activity *wait)
{
	const struct wait_object *object = wait->object;
	const struct frame *place = stack_place(wait->stack);

	if (object && (object->device || object->name))
		return object->device ?: object->name;
	return place ? place->function : subject_kind(wait);
}

struct subject stuck_subject(const struct thread_activity *wait)
{
	return (struct subject){subject_kind(wait), .name = subject_name(wait)};
}

uint64_t stuck_key(const struct thread_activity *wait)
{
	return hash_mix(g_str_hash(subject_kind(wait)), g_str_hash(subject_name(wait)));
}

/* Those of `waits` that are stuck, as a GArray that borrows from them, by key. */
static GHashTable *find_stuck(const struct search *search, const GPtrArray *waits,
			      bool may_have_consumer)
{
	GHashTable *stuck = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) ages = array_new(sizeof(struct stuck_ages), NULL);

	for_each_pointer(const struct thread_activity, wait, waits) {
		struct stuck_ages *its = array_add(ages);

		*its = stuck_ages_of(search->process, wait, may_have_consumer);
		count_up(counts, stuck_key(wait),
			 has_outlasted(search->process, wait, search->graph->options,
				       its->together) *
				 threads_in(wait));
	}
	for (guint i = 0; i < waits->len; i++) {
		const struct thread_activity *wait = waits->pdata[i];
		const struct stuck_ages *its = &g_array_index(ages, struct stuck_ages, i);
		void *key = NUMBER_KEY(stuck_key(wait));

		if (!has_outlasted(search->process, wait, search->graph->options,
				   count_up(counts, stuck_key(wait), 0) >= its->company
					   ? its->together
					   : its->alone))
			continue;
		if (!g_hash_table_contains(stuck, key))
			g_hash_table_insert(stuck, key, array_new(sizeof(*wait), NULL));
		g_array_append_vals(g_hash_table_lookup(stuck, key), wait, 1);
		g_hash_table_add(search->found, NUMBER_KEY(wait->thread));
	}
	return stuck;
}

static bool has_consumer(const struct search *search, const GPtrArray *producers)
{
	double seconds = 0;

	for_each_element(const struct thread_snapshot, thread, search->process->threads)
		if (!thread->exited &&
		    !g_hash_table_contains(search->found, NUMBER_KEY(thread->id)))
			seconds += thread_working_seconds(thread) - thread->wait_seconds[WAIT_CPU];
	for_each_pointer(const struct thread_activity, producer, producers) {
		const struct thread_snapshot *thread =
			find_thread(search->process, producer->thread);

		if (producer->has_busy_consumer)
			return true;
		seconds -= thread_working_seconds(thread) - thread->wait_seconds[WAIT_CPU];
	}
	return seconds >= MIN_CONSUMER_SHARE * search->process->watched_seconds;
}

static double oldest_seconds(const GArray *waits)
{
	double seconds = 0;

	for_each_element(const struct thread_activity, wait, waits)
		seconds = MAX(seconds, wait->age_seconds);
	return seconds;
}

/* A consumer stops before its queue fills. With several candidates, none is named. */
static GArray *stuck_consumers(GHashTable *others, const GArray *producers)
{
	if (g_hash_table_size(others) != 1)
		return NULL;
	for_each_value(GArray, waits, others)
		if (oldest_seconds(waits) >= oldest_seconds(producers) - 1)
			return waits;
	return NULL;
}

static const char *advise(const struct thread_activity *wait)
{
	const char *advice = wait->object ? advise_on_object(wait->object) : NULL;

	if (advice)
		return advice;
	if (wait->timeouts)
		return "The other end does not answer: check it first. Then stop calling it for a "
		       "while after a few timeouts.";
	if (wait->peer || wait->frame_activity == FRAME_ACTIVITY_SOCKET ||
	    is_remote_call(wait->frame_activity))
		return "The other end does not answer: check it first. Then give the call a "
		       "timeout.";
	return "Find what should end the wait, and why it has not. Give the wait a timeout.";
}

static char *describe_stuck(const struct process_snapshot *process, const GArray *waits,
			    json_t *stuck_on)
{
	const struct thread_activity *first = &g_array_index(waits, struct thread_activity, 0);
	g_autoptr(GArray) groups = group_waits(waits, MAX_GROUPS);
	g_autofree char *what = describe_wait_groups(groups, stuck_on);
	double youngest = INFINITY;
	unsigned int count = 0;

	for_each_element(const struct thread_activity, wait, waits) {
		youngest = MIN(youngest, wait->age_seconds);
		count += threads_in(wait);
	}

	g_autofree char *who = describe_waiting(process, first->thread, count);
	g_autofree char *age = words_duration(youngest);
	const char *where = is_client_request(first->stack) ? " in a request" : "";

	if (first->timeouts)
		return g_strdup_printf(
			"%s kept timing out%s for at least %s, %u times in a row: %s.", who, where,
			age, first->timeouts, what);
	if (count > waits->len)
		return g_strdup_printf("%s piled up%s, the first for at least %s: %s.", who, where,
				       age, what);
	return g_strdup_printf("%s been stuck%s for at least %s: %s.", who, where, age, what);
}

void add_stuck_thread(GArray *participants, const struct process_snapshot *process,
		      const struct thread_activity *wait)
{
	struct participant *one =
		participants_add(participants, process, wait->thread, wait->stack,
				 seconds_of_all(process, wait->thread,
						MIN(wait->age_seconds, process->watched_seconds)));

	one->ongoing = !process->exited;
	one->age_seconds = wait->age_seconds;
	one->frame_activity = wait->frame_activity;
}

void tell_stuck_threads(struct finding *finding, const GArray *waits)
{
	const struct thread_activity *first = &g_array_index(waits, struct thread_activity, 0);
	g_autoptr(GArray) culprits = costs_new();
	json_t *stuck_on = json_array();

	for_each_element(const struct thread_activity, wait, waits)
		costs_add(culprits, wait->thread, wait->stack,
			  MIN(wait->age_seconds, finding->process->watched_seconds));
	g_array_set_size(finding->blame, 0);
	if (costs_total(culprits) > 0)
		finding_blame(finding, culprits, finding->lost_seconds / costs_total(culprits));
	finding->summary = describe_stuck(finding->process, waits, stuck_on);
	finding->advice = g_strdup(advise(first));
	json_object_update_new(finding->evidence,
			       json_pack("{si si so}", "threads", count_threads(finding->waiters),
					 "timeouts", first->timeouts, "stuck_on", stuck_on));
}

static void add_queue_chain(struct finding *finding, const struct thread_activity *producer,
			    const struct thread_activity *consumer)
{
	const struct hop hops[] = {
		{find_actor(finding->process, producer->thread), producer->stack,
		 .waits_for = stuck_subject(producer)},
		{find_actor(finding->process, consumer->thread), consumer->stack,
		 .waits_for = finding->subject},
	};

	g_array_append_vals(g_array_set_size(finding->chain, 0), hops, G_N_ELEMENTS(hops));
}

/* The root's own waits come first, and any producers that are stuck behind them last. */
static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const struct thread_activity *first =
		&g_array_index(root->waits, struct thread_activity, 0);
	struct finding *finding = finding_of(root, stuck_subject(first));
	g_autoptr(GArray) own = array_new(sizeof(*first), NULL);
	g_autoptr(GArray) behind = array_new(sizeof(*first), NULL);

	(void)graph;
	for_each_element(const struct thread_activity, wait, root->waits) {
		g_array_append_vals(awaits_room(wait) == awaits_room(first) ? own : behind, wait,
				    1);
		add_stuck_thread(finding->waiters, root->process, wait);
	}
	for_each_element(const struct thread_activity, wait, own)
		if (behind->len)
			add_stuck_thread(finding->holders, root->process, wait);
	sum_up(finding, root);
	tell_stuck_threads(finding, own);
	g_free(finding->advice);
	finding->advice = g_strdup(fix_for(finding, root, advise(first)));
	if (behind->len) {
		add_queue_chain(finding, &g_array_index(behind, struct thread_activity, 0), first);

		g_autofree char *rest = describe_stuck(
			root->process, behind, json_object_get(finding->evidence, "stuck_on"));
		g_autofree char *sentence =
			g_strconcat("It is probably a queue's consumer. ", rest, NULL);

		finding_add_sentences(finding, sentence, NULL);
	}
	return finding;
}

static const struct detector DETECTOR = {FINDING_STUCK_THREADS, .report = report};

static void add_root(const struct search *search, GArray *waits)
{
	graph_add_root(
		search->graph, search->process,
		(struct resource_id){RESOURCE_WAIT_OBJECT, search->process->id,
				     stuck_key(&g_array_index(waits, struct thread_activity, 0))},
		&DETECTOR)
		->waits = g_array_ref(waits);
}

static void add_roots_of(struct graph *graph, const struct process_snapshot *process,
			 const struct explained *explained)
{
	if (process->is_hidden || !process->facts.lasting_waits ||
	    !process->facts.lasting_waits->len)
		return;

	g_autoptr(GHashTable) found = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) producers = g_ptr_array_new();
	g_autoptr(GPtrArray) rest = g_ptr_array_new();
	const struct search search = {graph, process, explained, found};

	for_each_element(struct thread_activity, wait, process->facts.lasting_waits) {
		const struct thread_snapshot *thread = find_thread(process, wait->thread);

		if (thread && is_explained(explained, thread))
			g_hash_table_add(found, NUMBER_KEY(wait->thread));
		else if (thread)
			g_ptr_array_add(awaits_room(wait) ? producers : rest, wait);
	}

	/* Producers that wait show that a lone writer does hold others up. */
	g_autoptr(GHashTable) others = find_stuck(&search, rest, !producers->len);
	g_autoptr(GHashTable) queues =
		find_stuck(&search, producers, has_consumer(&search, producers));

	for_each_value(GArray, waits, queues) {
		GArray *consumers = stuck_consumers(others, waits);

		if (consumers)
			g_array_append_vals(consumers, waits->data, waits->len);
		else
			add_root(&search, waits);
	}
	for_each_value(GArray, waits, others)
		add_root(&search, waits);
}

void add_stuck_threads(struct graph *graph, const struct explained *explained)
{
	for_each_pointer(const struct process_snapshot, process, graph->processes)
		add_roots_of(graph, process, explained);
}
