/* A process state's threads, its intervals, and what it forgets. */
#include "aggregate/process_state.h"

#include "aggregate/open_waits.h"
#include "aggregate/records.h"

/* A lock's dead holder keeps its name until this many more threads have exited. */
#define MAX_EXITED_THREADS 512
/* A thread's last kernel counters come within two sweeps of its exit. */
#define INTERVALS_AFTER_EXIT 3
/* By then its address may be another lock's. */
#define UNUSED_LOCK_NS 300000000000ULL

static void lock_free(void *data)
{
	struct lock_record *lock = data;

	g_free(lock->identity.name);
	stack_unref(lock->waiter_stack);
	stack_unref(lock->idle_holder);
	stack_unref(lock->seen_holder.stack);
	g_clear_pointer(&lock->acquisitions, g_array_unref);
	g_free(lock);
}

static void start_interval(struct process_state *process_state)
{
	process_state->totals = totals_new(MAX_STACKS);
	process_state->totals->started_at = process_state->seen_at;
	process_state->interval_number++;
}

struct process_state *process_state_new(const struct process_start *start)
{
	struct process_state *process_state = g_rc_box_new(struct process_state);

	*process_state = (struct process_state){
		.id = start->id,
		.pid = start->pid,
		.parent_pid = start->parent_pid,
		.born_at = start->born_at,
		.first_seen_at = start->seen_at,
		.seen_at = start->seen_at,
		.threads = g_hash_table_new_full(NULL, NULL, NULL, thread_record_unref),
		.locks = g_hash_table_new_full(NULL, NULL, NULL, lock_free),
		.open_waits = tracked_waits_new(),
	};
	process_facts_init(&process_state->facts);
	start_interval(process_state);
	return process_state;
}

struct process_state *process_state_ref(struct process_state *process_state)
{
	return g_rc_box_acquire(process_state);
}

static void process_state_clear(void *data)
{
	struct process_state *process_state = data;

	process_facts_clear(&process_state->facts);
	g_hash_table_unref(process_state->threads);
	g_hash_table_unref(process_state->locks);
	g_hash_table_unref(process_state->open_waits);
	g_clear_pointer(&process_state->holds, g_hash_table_unref);
	g_clear_pointer(&process_state->latest_waits, g_hash_table_unref);
	totals_free(process_state->totals);
	process_state_keep_events(process_state, false);
}

void process_state_unref(void *process_state)
{
	g_rc_box_release_full(process_state, process_state_clear);
}

struct process_start process_state_start(const struct process_state *process_state,
					 const struct totals *totals)
{
	return (struct process_start){process_state->id, process_state->pid,
				      process_state->parent_pid, process_state->born_at,
				      totals->started_at};
}

struct process_start process_state_origin(const struct process_state *process_state)
{
	return process_state_start(process_state, process_state->totals);
}

void process_state_skip_to(struct process_state *process_state, uint64_t time)
{
	process_state->totals->started_at = process_state->seen_at =
		MAX(process_state->seen_at, time);
}

GHashTable *process_state_thread_ids(const struct process_state *process_state)
{
	GHashTable *ids = g_hash_table_new(NULL, NULL);

	for_each_value(const struct thread_record, thread, process_state->threads)
		if (thread->tid && !thread->exited)
			g_hash_table_insert(ids, NUMBER_KEY(thread->tid), NUMBER_KEY(thread->id));
	return ids;
}

uint32_t process_state_image(const struct process_state *process_state)
{
	return process_state->image;
}

void process_state_set_parent(struct process_state *process_state, pid_t pid)
{
	process_state->parent_pid = pid;
}

void process_state_count_timelines(struct process_state *process_state, int change)
{
	process_state->timelines += change;
}

bool process_state_has_timeline(const struct process_state *process_state)
{
	return process_state->timelines > 0;
}

pid_t process_state_parent(const struct process_state *process_state)
{
	return process_state->parent_pid;
}

/* One that no raw thread state has described is known only from kernel counters that came after it
 * was forgotten. */
static bool is_long_gone(const struct process_state *process_state,
			 const struct thread_record *thread)
{
	return (thread->exited || !thread->seen_at) &&
	       process_state->interval_number - thread->used_in_interval > INTERVALS_AFTER_EXIT;
}

static int latest_used_first(const void *left, const void *right)
{
	return descending((*(struct thread_record *const *)left)->used_in_interval,
			  (*(struct thread_record *const *)right)->used_in_interval);
}

static void forget_old_threads(struct process_state *process_state)
{
	g_autoptr(GPtrArray) gone = g_ptr_array_new();

	if (g_hash_table_size(process_state->threads) <= MAX_EXITED_THREADS)
		return;
	for_each_value(struct thread_record, thread, process_state->threads)
		if (is_long_gone(process_state, thread))
			g_ptr_array_add(gone, thread);
	g_ptr_array_sort(gone, latest_used_first);
	for (guint i = MAX_EXITED_THREADS; i < gone->len; i++)
		g_hash_table_remove(process_state->threads,
				    NUMBER_KEY(((struct thread_record *)gone->pdata[i])->id));
}

/* The latest sweep mentioned every lock that has an open wait, so those stay. */
static gboolean is_unused(void *address, void *lock, void *data)
{
	const struct process_state *process_state = data;
	uint64_t grace_ns =
		g_hash_table_size(process_state->locks) > MAX_LOCKS ? 0 : UNUSED_LOCK_NS;

	(void)address;
	return ((struct lock_record *)lock)->used_at + grace_ns < process_state->swept_at;
}

struct totals *process_state_end_interval(struct process_state *process_state)
{
	struct totals *totals = process_state->totals;

	totals->ended_at = process_state->seen_at;
	for_each_value(const struct tracked_wait, tracked, process_state->open_waits)
		totals_lock(totals,
			    &process_state_lock(process_state, tracked->wait.lock)->identity)
			->awaited_at = totals->ended_at;
	forget_old_threads(process_state);
	g_hash_table_foreach_remove(process_state->locks, is_unused, process_state);
	start_interval(process_state);
	return totals;
}
