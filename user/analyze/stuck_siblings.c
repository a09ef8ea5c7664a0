/* The workers that one process has forked are judged together, as the threads of one would be. */
#include "analyze/detector.h"

#include "analyze/stuck_threads.h"
#include "analyze/stuck_waits.h"
#include "analyze/unexplained.h"

struct member {
	const struct process_snapshot *process;
	const struct thread_activity *wait;
};

/* The waits of one parent's workers for one peer. */
struct siblings {
	pid_t parent;
	GArray *members;
};

static void siblings_free(void *siblings)
{
	g_array_unref(((struct siblings *)siblings)->members);
	g_free(siblings);
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	struct finding *finding = finding_of(
		root, stuck_subject(&g_array_index(root->waits, struct thread_activity, 0)));
	g_autoptr(GArray) waits = array_new(sizeof(struct thread_activity), NULL);

	(void)graph;
	for_each_pointer(const struct resource, member, root->members) {
		if (member->id.kind != RESOURCE_WAIT_OBJECT)
			continue;
		if (member != root)
			g_ptr_array_add(finding->processes,
					(void *)process_snapshot_ref(member->process));
		g_array_append_vals(waits, member->waits->data, member->waits->len);
		for_each_element(const struct thread_activity, wait, member->waits)
			add_stuck_thread(finding->waiters, member->process, wait);
	}
	sum_up(finding, root);
	tell_stuck_threads(finding, waits);

	g_autofree char *sentence =
		g_strdup_printf("They are in %u child processes of pid %d.",
				finding->processes->len, root->process->parent_pid);

	finding_add_sentences(finding, sentence, NULL);
	return finding;
}

static const struct detector DETECTOR = {FINDING_STUCK_THREADS, .report = report};

static bool is_worker(GHashTable *by_pid, const struct process_snapshot *process)
{
	const struct process_snapshot *parent =
		g_hash_table_lookup(by_pid, NUMBER_KEY(process->parent_pid));

	return parent && !process->exited && !g_strcmp0(parent->facts.name, process->facts.name);
}

static void add_members(GHashTable *groups, const struct process_snapshot *process,
			const struct explained *explained)
{
	for_each_element(const struct thread_activity, wait, process->facts.lasting_waits) {
		const struct thread_snapshot *thread = find_thread(process, wait->thread);

		if (!thread || !keeps_work_for_peer(wait) || is_explained(explained, thread))
			continue;

		void *key = NUMBER_KEY(hash_mix(stuck_key(wait), process->parent_pid));
		struct siblings *siblings = g_hash_table_lookup(groups, key);

		if (!siblings) {
			siblings = g_new(struct siblings, 1);
			*siblings = (struct siblings){process->parent_pid,
						      array_new(sizeof(struct member), NULL)};
			g_hash_table_insert(groups, key, siblings);
		}
		*(struct member *)array_add(siblings->members) = (struct member){process, wait};
	}
}

/* A worker that has threads of its own for the jobs is not used up by one of them. */
static bool is_whole_worker(const struct member *member)
{
	return find_thread(member->process, member->wait->thread)->tid == member->process->pid;
}

/* Keeps the members that are stuck. Their parent has `workers` in all. */
static GArray *find_stuck(const struct detect_options *options, const GArray *members,
			  unsigned int workers)
{
	GArray *stuck = array_new(sizeof(struct member), NULL);
	unsigned int company = 0, stalled = 0;

	for_each_element(const struct member, one, members) {
		company += has_outlasted(one->process, one->wait, options,
					 stuck_ages_of(one->process, one->wait, true).together);
		stalled += is_whole_worker(one) &&
			   has_outlasted_slow_jobs(one->process, one->wait, options);
	}
	for_each_element(const struct member, one, members)
		if (is_stuck_wait(one->process, one->wait, options, company) ||
		    (stalled == workers && is_whole_worker(one)))
			g_array_append_vals(stuck, one, 1);
	return stuck;
}

/* Those of one process come together. */
static void add_root(struct graph *graph, const GArray *stuck)
{
	struct resource *root = NULL, *latest = NULL;

	for_each_element(const struct member, one, stuck) {
		const struct resource_id id = {RESOURCE_WAIT_OBJECT, one->process->id,
					       hash_mix(stuck_key(one->wait), 1)};

		if (!latest || latest->process != one->process) {
			latest = root ? graph_add_peer(graph, one->process, root)
				      : graph_add_root(graph, one->process, id, &DETECTOR);
			latest->waits = array_new(sizeof(*one->wait), NULL);
			root = root ?: latest;
		}
		g_array_append_vals(latest->waits, one->wait, 1);
	}
}

void add_stuck_siblings(struct graph *graph, const struct explained *explained)
{
	g_autoptr(GHashTable) by_pid = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) workers = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) groups = g_hash_table_new_full(NULL, NULL, NULL, siblings_free);

	for_each_pointer(struct process_snapshot, process, graph->processes)
		if (!process->exited)
			g_hash_table_insert(by_pid, NUMBER_KEY(process->pid), process);
	for_each_pointer(const struct process_snapshot, process, graph->processes) {
		if (!is_worker(by_pid, process))
			continue;
		count_up(workers, process->parent_pid, 1);
		if (!process->is_hidden && process->facts.lasting_waits)
			add_members(groups, process, explained);
	}
	for_each_value(const struct siblings, siblings, groups) {
		g_autoptr(GArray) stuck = find_stuck(graph->options, siblings->members,
						     count_up(workers, siblings->parent, 0));
		const struct member *all = (const struct member *)(void *)stuck->data;

		/* One process by itself is left to add_stuck_threads. */
		if (stuck->len && all[0].process != all[stuck->len - 1].process)
			add_root(graph, stuck);
	}
}
