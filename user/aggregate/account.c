#include "aggregate/ledger_private.h"

static void thread_sums_free(void *sums)
{
	thread_record_unref(((struct thread_sums *)sums)->thread);
	g_free(sums);
}

static void lock_sums_free(void *data)
{
	struct lock_sums *sums = data;

	g_free(sums->identity.name);
	cost_table_free(sums->waiters);
	cost_table_free(sums->holders);
	g_free(sums);
}

struct account *account_new(size_t max_stacks)
{
	struct account *account = g_new(struct account, 1);

	*account = (struct account){
		.stack_budget = max_stacks,
		.threads = g_hash_table_new_full(NULL, NULL, NULL, thread_sums_free),
		.locks = g_hash_table_new_full(NULL, NULL, NULL, lock_sums_free),
		.lines = line_sums_new(),
		.running = cost_table_new(&account->stack_budget),
		.in_io = cost_table_new(&account->stack_budget),
		.in_await = cost_table_new(&account->stack_budget),
		.in_unknown = cost_table_new(&account->stack_budget),
		.in_gc = cost_table_new(&account->stack_budget),
		.asking_gc = cost_table_new(&account->stack_budget),
		.collecting = cost_table_new(&account->stack_budget),
		.probes = PROBE_SCHED,
	};
	return account;
}

void account_free(void *data)
{
	struct account *account = data;

	if (!account)
		return;
	g_hash_table_unref(account->threads);
	g_hash_table_unref(account->locks);
	g_hash_table_unref(account->lines);
	cost_table_free(account->running);
	cost_table_free(account->in_io);
	cost_table_free(account->in_await);
	cost_table_free(account->in_unknown);
	cost_table_free(account->in_gc);
	cost_table_free(account->asking_gc);
	cost_table_free(account->collecting);
	g_clear_pointer(&account->trail, trail_free);
	g_free(account);
}

bool account_is_empty(const struct account *account)
{
	return !g_hash_table_size(account->threads);
}

bool account_has_locks(const struct account *account)
{
	return g_hash_table_size(account->locks) > 0;
}

struct thread_sums *account_thread(struct account *account, struct thread_record *thread)
{
	struct thread_sums *sums = g_hash_table_lookup(account->threads, NUMBER_KEY(thread->id));
	thread_id id = thread->id;

	if (!sums && g_hash_table_size(account->threads) >= MAX_THREADS) {
		id = OVERFLOW_THREAD;
		sums = g_hash_table_lookup(account->threads, NUMBER_KEY(id));
	}
	if (sums)
		return sums;
	sums = g_new0(struct thread_sums, 1);
	sums->thread = id == thread->id ? g_rc_box_acquire(thread) : thread_record_new(id);
	g_hash_table_insert(account->threads, NUMBER_KEY(id), sums);
	return sums;
}

struct lock_sums *account_lock(struct account *account, const struct lock_identity *identity)
{
	struct lock_sums *sums = g_hash_table_lookup(account->locks, NUMBER_KEY(identity->address));

	if (!sums) {
		sums = g_new0(struct lock_sums, 1);
		sums->waiters = cost_table_new(&account->stack_budget);
		sums->holders = cost_table_new(&account->stack_budget);
		g_hash_table_insert(account->locks, NUMBER_KEY(identity->address), sums);
	}
	lock_identity_update(&sums->identity, identity);
	return sums;
}

static void add_thread(struct account *account, const struct thread_sums *more)
{
	struct thread_sums *sums = account_thread(account, more->thread);

	sums->running_ns += more->running_ns;
	sums->stalled_ns += more->stalled_ns;
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		sums->wait_ns[kind] += more->wait_ns[kind];
}

static void add_lock(struct account *account, const struct lock_sums *more)
{
	struct lock_sums *sums = account_lock(account, &more->identity);

	sums->waited.ns += more->waited.ns;
	sums->waited.stalled_ns += more->waited.stalled_ns;
	sums->brief_ns += more->brief_ns;
	sums->brief_waits += more->brief_waits;
	sums->waited.ended += more->waited.ended;
	sums->waited.finished += more->waited.finished;
	if (more->waited.longest_ns > sums->waited.longest_ns) {
		sums->waited.longest_ns = more->waited.longest_ns;
		sums->longest_thread = more->longest_thread;
	}
	sums->blamed.stalled_ns += more->blamed.stalled_ns;
	sums->blamed.gvl_ns += more->blamed.gvl_ns;
	sums->blamed.blocked_ns += more->blamed.blocked_ns;
	sums->blamed.hand_overs += more->blamed.hand_overs;
	for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
		sums->hold_weights[activity] += more->hold_weights[activity];
	sums->inner_lock = more->inner_lock ?: sums->inner_lock;
	sums->futex.calls += more->futex.calls;
	sums->futex.too_short += more->futex.too_short;
	sums->futex.timed_out += more->futex.timed_out;
	sums->takes.sum += more->takes.sum;
	sums->takes.counted += more->takes.counted;
	sums->takes.uncounted += more->takes.uncounted;
	sums->is_runtime_lock |= more->is_runtime_lock;
	sums->awaited_at = MAX(sums->awaited_at, more->awaited_at);
	cost_table_merge(sums->waiters, more->waiters, account->threads);
	cost_table_merge(sums->holders, more->holders, account->threads);
}

static int cheapest_first(const void *left, const void *right)
{
	const struct lock_sums *a = *(struct lock_sums *const *)left;
	const struct lock_sums *b = *(struct lock_sums *const *)right;

	return descending((double)b->waited.ns, (double)a->waited.ns);
}

/* The threads' totals keep their time. A lock with open waits stays, however cheap so far. */
static void forget_cheap_locks(struct account *account)
{
	g_autoptr(GPtrArray) candidates = g_ptr_array_new();

	for_each_value(struct lock_sums, lock, account->locks)
		if (!lock->awaited_at || lock->awaited_at < account->ended_at)
			g_ptr_array_add(candidates, lock);
	g_ptr_array_sort(candidates, cheapest_first);
	for_each_pointer(const struct lock_sums, lock, candidates)
		if (g_hash_table_size(account->locks) > MAX_LOCKS)
			g_hash_table_remove(account->locks, NUMBER_KEY(lock->identity.address));
	account->lacks_locks = true;
}

void account_add(struct account *account, const struct account *more)
{
	account->started_at = account->started_at ?: more->started_at;
	account->ended_at = MAX(account->ended_at, more->ended_at);
	account->throttled_seconds += more->throttled_seconds;
	account->burst_ns += more->burst_ns;
	account->probes |= more->probes;
	account->lacks_locks |= more->lacks_locks;
	account->lacks_stacks |= more->lacks_stacks || !more->stack_budget;
	account->lacks_readings |= more->lacks_readings;
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		durations_add(&account->durations[kind], &more->durations[kind]);
	for_each_value(const struct thread_sums, thread, more->threads)
		add_thread(account, thread);
	for_each_value(const struct lock_sums, lock, more->locks)
		add_lock(account, lock);
	account_add_lines(account, more);
	cost_table_merge(account->running, more->running, account->threads);
	cost_table_merge(account->in_io, more->in_io, account->threads);
	cost_table_merge(account->in_await, more->in_await, account->threads);
	cost_table_merge(account->in_unknown, more->in_unknown, account->threads);
	cost_table_merge(account->in_gc, more->in_gc, account->threads);
	cost_table_merge(account->asking_gc, more->asking_gc, account->threads);
	cost_table_merge(account->collecting, more->collecting, account->threads);
	gc_sums_add(&account->collections, &more->collections);
	pause_sums_add(&account->pauses, &more->pauses);
	account->longest_pause_ns = MAX(account->longest_pause_ns, more->longest_pause_ns);
	if (g_hash_table_size(account->locks) > MAX_LOCKS)
		forget_cheap_locks(account);
}
