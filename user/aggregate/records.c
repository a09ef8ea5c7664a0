#include "aggregate/records.h"

static struct thread_record *thread_record_new(thread_id id)
{
	struct thread_record *thread = g_rc_box_new0(struct thread_record);

	thread->id = id;
	return thread;
}

static void thread_record_clear(void *thread)
{
	g_free(((struct thread_record *)thread)->own_name);
}

void thread_record_unref(void *thread)
{
	g_rc_box_release_full(thread, thread_record_clear);
}

struct thread_record *process_state_thread(struct process_state *process_state, thread_id id)
{
	struct thread_record *thread = g_hash_table_lookup(process_state->threads, NUMBER_KEY(id));

	if (!thread && g_hash_table_size(process_state->threads) >= MAX_THREADS) {
		id = OVERFLOW_THREAD;
		thread = g_hash_table_lookup(process_state->threads, NUMBER_KEY(id));
	}
	if (!thread) {
		thread = thread_record_new(id);
		g_hash_table_insert(process_state->threads, NUMBER_KEY(id), thread);
	}
	thread->used_in_interval = process_state->interval_number;
	return thread;
}

struct thread_sums *totals_thread(struct totals *totals, struct thread_record *thread)
{
	struct thread_sums *sums = g_hash_table_lookup(totals->threads, NUMBER_KEY(thread->id));
	thread_id id = thread->id;

	if (!sums && g_hash_table_size(totals->threads) >= MAX_THREADS) {
		id = OVERFLOW_THREAD;
		sums = g_hash_table_lookup(totals->threads, NUMBER_KEY(id));
	}
	if (sums)
		return sums;
	sums = g_new0(struct thread_sums, 1);
	sums->thread = id == thread->id ? g_rc_box_acquire(thread) : thread_record_new(id);
	g_hash_table_insert(totals->threads, NUMBER_KEY(id), sums);
	return sums;
}

struct lock_sums *totals_lock(struct totals *totals, const struct lock_identity *identity)
{
	struct lock_sums *sums = g_hash_table_lookup(totals->locks, NUMBER_KEY(identity->address));

	if (!sums) {
		sums = g_new0(struct lock_sums, 1);
		sums->waiters = cost_table_new(&totals->stack_budget);
		sums->holders = cost_table_new(&totals->stack_budget);
		g_hash_table_insert(totals->locks, NUMBER_KEY(identity->address), sums);
	}
	lock_identity_update(&sums->identity, identity);
	return sums;
}
