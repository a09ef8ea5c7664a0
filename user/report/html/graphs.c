/* The wait-for graphs: threads point at the lock that they wait for, and it at its holders. */
#include "analyze/advice.h"
#include "report/folding.h"
#include "report/html/graph_parts.h"
#include "report/html/parts.h"

#define MAX_GRAPHS 8
#define MAX_HANG_LOCKS 24
#define MAX_BUSY_LOCKS 2
/* Locks that are in no finding fill up to this many graphs, if they cost this part of the work. */
#define MIN_GRAPHS 3
static const double MIN_SHARE = 0.01;

struct drawing {
	const struct process_snapshot *process;
	json_t *json;
	GPtrArray *locks;    /* struct lock_snapshot; each is the node with its index */
	GHashTable *holders; /* the node of each thread that holds a stuck lock, plus 1 */
};

static void add_participant(const struct drawing *drawing, GArray *participants, thread_id id,
			    const struct stack *stack, double seconds)
{
	const struct thread_snapshot *thread = find_thread(drawing->process, id);

	if (thread)
		*(struct participant *)array_add(participants) =
			(struct participant){{drawing->process, thread}, stack, .seconds = seconds};
}

static void add_costs(const struct drawing *drawing, const GArray *costs, int lock,
		      bool are_holders)
{
	g_autoptr(GArray) participants = array_new(sizeof(struct participant), NULL);

	for_each_element(const struct cost, cost, costs)
		add_participant(drawing, participants, cost->thread, cost->stack, cost->seconds);
	add_folds(drawing->json, participants, lock, are_holders);
}

static const struct lock_snapshot *lock_at(const struct drawing *drawing, int node)
{
	return drawing->locks->pdata[node];
}

static void add_busy_lock(const struct drawing *drawing, int node)
{
	const struct lock_snapshot *lock = lock_at(drawing, node);

	add_costs(drawing, lock->waiters, node, false);
	add_costs(drawing, lock->holders, node, true);
	if (!lock->holders->len)
		add_edge(drawing->json, node,
			 add_node(drawing->json, "absent", "An unknown thread", json_null(), NULL),
			 0);
}

static const struct open_wait *stuck_wait(const struct lock_snapshot *lock)
{
	for_each_wait_for(wait, lock)
		if (wait->confirmed)
			return wait;
	return NULL;
}

static int add_absent_holder(const struct drawing *drawing, const struct holder *holder)
{
	const char *name = holder->status == HOLDER_EXITED	? "A thread that has exited"
			   : holder->status == HOLDER_ELSEWHERE ? "A thread of another process"
								: "An unknown thread";

	return add_node(drawing->json, "absent", name, json_null(), holder->unknown_reason);
}

static int holder_node(const struct drawing *drawing, const struct open_wait *wait)
{
	const struct thread_snapshot *thread = find_thread(drawing->process, wait->holder.thread);

	if (wait->holder.status != HOLDER_ALIVE || !thread)
		return add_absent_holder(drawing, &wait->holder);
	if (!g_hash_table_contains(drawing->holders, NUMBER_KEY(thread->id))) {
		g_autofree char *label = thread_label(thread);
		int node = add_node(drawing->json, "holder", label, place_json(wait->holder_stack),
				    wait->holder_activity == ACTIVITY_LOCKING
					    ? NULL
					    : activity_phrase(wait->holder_activity));

		g_hash_table_insert(drawing->holders, NUMBER_KEY(thread->id),
				    GINT_TO_POINTER(node + 1));
	}
	return GPOINTER_TO_INT(g_hash_table_lookup(drawing->holders, NUMBER_KEY(thread->id))) - 1;
}

/* A waiter that holds another of the locks is never folded, so that chains and cycles show. */
static void add_stuck_waiters(const struct drawing *drawing, int node)
{
	g_autoptr(GArray) others = array_new(sizeof(struct participant), NULL);

	for_each_wait_for(wait, lock_at(drawing, node)) {
		int holder = GPOINTER_TO_INT(
			g_hash_table_lookup(drawing->holders, NUMBER_KEY(wait->thread)));

		if (!wait->confirmed)
			continue;
		if (holder)
			add_edge(drawing->json, holder - 1, node, wait->seconds);
		else
			add_participant(drawing, others, wait->thread, wait->stack, wait->seconds);
	}
	add_folds(drawing->json, others, node, false);
}

static void add_locks(const struct drawing *drawing, bool is_hang)
{
	int count = (int)drawing->locks->len;

	for_each_pointer(const struct lock_snapshot, lock, drawing->locks)
		add_node(drawing->json, "lock", lock->identity.name, json_null(),
			 lock->identity.type);
	for (int node = 0; node < count; node++) {
		const struct open_wait *wait = is_hang ? stuck_wait(lock_at(drawing, node)) : NULL;

		if (wait)
			add_edge(drawing->json, node, holder_node(drawing, wait), 0);
	}
	for (int node = 0; node < count; node++)
		if (is_hang && stuck_wait(lock_at(drawing, node)))
			add_stuck_waiters(drawing, node);
		else
			add_busy_lock(drawing, node);
}

/* `locks` is a GPtrArray of struct lock_snapshot. */
static json_t *graph_json(const struct process_snapshot *process, const char *title,
			  const GPtrArray *locks, bool is_hang)
{
	g_autoptr(GPtrArray) shown = g_ptr_array_new();
	g_autoptr(GHashTable) holders = g_hash_table_new(NULL, NULL);
	const struct drawing drawing = {process, empty_graph(title, process->pid), shown, holders};

	for (guint i = 0; i < MIN(locks->len, is_hang ? MAX_HANG_LOCKS : MAX_BUSY_LOCKS); i++)
		g_ptr_array_add(shown, locks->pdata[i]);
	add_locks(&drawing, is_hang);
	json_object_set_new(drawing.json, "locksLeftOut", json_integer(locks->len - shown->len));
	return drawing.json;
}

static bool is_in_finding(const GPtrArray *findings, const struct process_snapshot *process,
			  const struct lock_snapshot *lock)
{
	for_each_pointer(const struct finding, finding, findings)
		for_each_pointer(const struct lock_snapshot, covered, finding->locks)
			if (finding->process->id == process->id &&
			    covered->identity.address == lock->identity.address)
				return true;
	return false;
}

/* A shortage of CPUs accounts for any lock that it touches, however little. */
static bool is_about_locks(const struct finding *finding)
{
	double seconds = 0;

	for_each_pointer(const struct lock_snapshot, lock, finding->locks)
		seconds += lock->wait_seconds;
	return finding->locks->len && seconds >= MIN_FOLD_SHARE * finding->lost_seconds;
}

json_t *graphs_json(const struct report *report, json_t *notes)
{
	json_t *graphs = json_array();
	guint count = 0;

	for_each_pointer(const struct finding, finding, report->findings)
		if ((finding->followed || is_about_locks(finding)) && count++ < MAX_GRAPHS)
			json_array_append_new(
				graphs,
				finding->followed
					? chain_graph_json(finding)
					: graph_json(finding->process,
						     finding_title(finding->kind,
								   finding->process->facts.runtime),
						     finding->locks,
						     finding->kind <= FINDING_LONG_WAIT));
	if (count > MAX_GRAPHS)
		json_array_append_new(
			notes,
			json_sprintf("Of %u findings about locks, the worst %d have a graph.",
				     count, MAX_GRAPHS));
	for_each_pointer(const struct process_snapshot, process, report->snapshot->processes) {
		for_each_element(struct lock_snapshot, lock, process->locks) {
			void *only = lock;

			if (json_array_size(graphs) < MIN_GRAPHS &&
			    share_of_work(process, lock->wait_seconds) >= MIN_SHARE &&
			    !is_in_finding(report->findings, process, lock))
				json_array_append_new(
					graphs, graph_json(process, "Waits that raise no finding",
							   &(GPtrArray){&only, 1}, false));
		}
	}
	return graphs;
}
