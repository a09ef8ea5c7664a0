/* A ledger's threads, its pages, and what it forgets. */
#include "aggregate/ledger_private.h"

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

struct ledger *ledger_new(const struct process_start *start)
{
	struct ledger *ledger = g_rc_box_new(struct ledger);

	*ledger = (struct ledger){
		.id = start->id,
		.pid = start->pid,
		.parent_pid = start->parent_pid,
		.born_at = start->born_at,
		.seen_at = start->seen_at,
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
	ledger_keep_events(ledger, false);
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

struct process_start ledger_start(const struct ledger *ledger, const struct account *page)
{
	return (struct process_start){ledger->id, ledger->pid, ledger->parent_pid, ledger->born_at,
				      page->started_at};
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
