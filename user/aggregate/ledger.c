/* A ledger's threads, its pages, and what it forgets. */
#include "aggregate/ledger_private.h"

#include <string.h>

/* A lock's dead holder keeps its name until this many more threads have exited. */
#define MAX_EXITED_THREADS 512
/* A thread's last tallies come within two sweeps of its exit. */
#define PAGES_AFTER_EXIT 3
/* By then its address may be another lock's. */
#define UNUSED_LOCK_NS 300000000000ULL

struct thread_record *thread_record_new(thread_id id)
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

static void lock_free(void *data)
{
	struct lock_record *lock = data;

	g_free(lock->identity.name);
	stack_unref(lock->waiter_stack);
	stack_unref(lock->leader);
	stack_unref(lock->seen_holder.stack);
	g_clear_pointer(&lock->takes, g_array_unref);
	g_free(lock);
}

static void start_page(struct ledger *ledger)
{
	ledger->page = account_new(MAX_STACKS);
	ledger->page->started_at = ledger->seen_at;
	ledger->page_number++;
}

struct ledger *ledger_new(uint32_t id, const struct thread_row *first, double age_seconds)
{
	struct ledger *ledger = g_rc_box_new(struct ledger);

	*ledger = (struct ledger){
		.id = id,
		.pid = (pid_t)first->who.pid,
		.parent_pid = (pid_t)first->parent_pid,
		.born_at = seconds_from_ns(first->time) - age_seconds,
		.seen_at = first->time,
		.threads = g_hash_table_new_full(NULL, NULL, NULL, thread_record_unref),
		.locks = g_hash_table_new_full(NULL, NULL, NULL, lock_free),
		.open_waits = tracked_waits_new(),
	};
	process_facts_init(&ledger->facts);
	start_page(ledger);
	return ledger;
}

struct ledger *ledger_ref(struct ledger *ledger)
{
	return g_rc_box_acquire(ledger);
}

static void ledger_clear(void *data)
{
	struct ledger *ledger = data;

	process_facts_clear(&ledger->facts);
	g_hash_table_unref(ledger->threads);
	g_hash_table_unref(ledger->locks);
	g_hash_table_unref(ledger->open_waits);
	account_free(ledger->page);
}

void ledger_unref(void *ledger)
{
	g_rc_box_release_full(ledger, ledger_clear);
}

struct thread_record *ledger_thread(struct ledger *ledger, thread_id id)
{
	struct thread_record *thread = g_hash_table_lookup(ledger->threads, NUMBER_KEY(id));

	if (!thread && g_hash_table_size(ledger->threads) >= MAX_THREADS) {
		id = OVERFLOW_THREAD;
		thread = g_hash_table_lookup(ledger->threads, NUMBER_KEY(id));
	}
	if (!thread) {
		thread = thread_record_new(id);
		g_hash_table_insert(ledger->threads, NUMBER_KEY(id), thread);
	}
	thread->used_on_page = ledger->page_number;
	return thread;
}

/* Moves a cumulative count up to `now`, and returns by how much. */
static uint64_t advance(__u64 *count, uint64_t now)
{
	uint64_t gain = now - MIN(*count, now);

	*count += gain;
	return gain;
}

static void add_times(struct ledger *ledger, struct thread_record *thread,
		      struct thread_times *before, const struct thread_times *now)
{
	struct thread_sums *sums = account_thread(ledger->page, thread);
	uint64_t running_ns = advance(&before->running_ns, now->running_ns);

	sums->running_ns += running_ns;
	sums->stalled_ns += advance(&before->stalled_ns, now->stalled_ns);
	sums->wait_ns[WAIT_CPU] += advance(&before->preempted_ns, now->preempted_ns);
	sums->wait_ns[WAIT_UNKNOWN] += advance(&before->overflow_ns, now->overflow_ns);
	ledger->page->burst_ns += advance(&before->burst_ns, now->burst_ns);
	if (running_ns)
		cost_table_add(ledger->page->running,
			       &(struct attribution){.thread = sums->thread->id},
			       (double)running_ns);
}

void ledger_add_row(struct ledger *ledger, const struct thread_row *row)
{
	struct thread_record *thread = ledger_thread(ledger, row->who.serial);

	if (!ledger->exited)
		ledger->seen_at = MAX(ledger->seen_at, row->time);
	/* A sweep's row can arrive after the exit that followed it. */
	if (thread->id == OVERFLOW_THREAD || row->time < thread->seen_at)
		return;

	thread->met_at = thread->met_at ?: row->time;
	thread->seen_at = row->time;
	thread->tid = (pid_t)row->who.tid;
	thread->inner_tid = (pid_t)row->who.inner_tid;
	memcpy(thread->kernel_name, row->name, THREAD_NAME_BYTES);
	add_times(ledger, thread, &thread->times, &row->times);
}

void ledger_end_thread(struct ledger *ledger, const struct thread_row *row)
{
	struct thread_record *thread = ledger_thread(ledger, row->who.serial);

	ledger_add_row(ledger, row);
	thread->exited = true;
	if (thread->id == OVERFLOW_THREAD)
		add_times(ledger, thread, &(struct thread_times){0}, &row->times);
}

void ledger_end_process(struct ledger *ledger, uint64_t time)
{
	if (!ledger->exited)
		ledger->seen_at = MAX(ledger->seen_at, time);
	ledger->exited = true;
}

void ledger_set_parent(struct ledger *ledger, pid_t pid)
{
	ledger->parent_pid = pid;
}

pid_t ledger_parent(const struct ledger *ledger)
{
	return ledger->parent_pid;
}

uint64_t ledger_busy_ns(const struct ledger *ledger, thread_id id)
{
	const struct thread_record *thread = g_hash_table_lookup(ledger->threads, NUMBER_KEY(id));

	return thread ? thread->times.running_ns + thread->times.preempted_ns : 0;
}

void ledger_end_missing_threads(struct ledger *ledger, uint64_t time)
{
	for_each_value(struct thread_record, thread, ledger->threads)
		thread->exited |= !thread->is_guest && thread->seen_at && thread->seen_at < time;
}

void ledger_expect_wait(struct ledger *ledger, thread_id thread, uint64_t ns)
{
	ledger_thread(ledger, thread)->expected_ns += ns;
}

void ledger_add_unread_wait(struct ledger *ledger, thread_id thread, uint64_t ns)
{
	page_thread(ledger, thread)->wait_ns[WAIT_UNKNOWN] += ns;
	ledger->page->lacks_readings = true;
}

/* One that no row has described is known only from tallies that came after it was forgotten. */
static bool is_long_gone(const struct ledger *ledger, const struct thread_record *thread)
{
	return (thread->exited || !thread->seen_at) &&
	       ledger->page_number - thread->used_on_page > PAGES_AFTER_EXIT;
}

static int latest_used_first(const void *left, const void *right)
{
	return descending((*(struct thread_record *const *)left)->used_on_page,
			  (*(struct thread_record *const *)right)->used_on_page);
}

static void forget_old_threads(struct ledger *ledger)
{
	g_autoptr(GPtrArray) gone = g_ptr_array_new();

	if (g_hash_table_size(ledger->threads) <= MAX_EXITED_THREADS)
		return;
	for_each_value(struct thread_record, thread, ledger->threads)
		if (is_long_gone(ledger, thread))
			g_ptr_array_add(gone, thread);
	g_ptr_array_sort(gone, latest_used_first);
	for (guint i = MAX_EXITED_THREADS; i < gone->len; i++)
		g_hash_table_remove(ledger->threads,
				    NUMBER_KEY(((struct thread_record *)gone->pdata[i])->id));
}

/* The latest sweep mentioned every lock that has an open wait or a follower, so those stay. */
static gboolean is_unused(void *address, void *lock, void *data)
{
	const struct ledger *ledger = data;
	uint64_t grace_ns = g_hash_table_size(ledger->locks) > MAX_LOCKS ? 0 : UNUSED_LOCK_NS;

	(void)address;
	return ((struct lock_record *)lock)->used_at + grace_ns < ledger->swept_at;
}

struct account *ledger_turn_page(struct ledger *ledger)
{
	struct account *page = ledger->page;

	page->ended_at = ledger->seen_at;
	for_each_value(const struct tracked_wait, tracked, ledger->open_waits)
		account_lock(page, &ledger_lock(ledger, tracked->wait.lock)->identity)->awaited_at =
			page->ended_at;
	forget_old_threads(ledger);
	g_hash_table_foreach_remove(ledger->locks, is_unused, ledger);
	start_page(ledger);
	return page;
}
