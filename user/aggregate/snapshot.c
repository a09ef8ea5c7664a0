#include "aggregate/snapshot.h"

#include <stdlib.h>

#include "model/lock_site.h"

struct snapshot *snapshot_new(void)
{
	struct snapshot *snapshot = g_atomic_rc_box_new0(struct snapshot);

	snapshot->processes = g_ptr_array_new_with_free_func(process_snapshot_free);
	snapshot->limits = g_ptr_array_new_with_free_func(g_free);
	snapshot->blind_spots = g_ptr_array_new_with_free_func(g_free);
	return snapshot;
}

struct snapshot *snapshot_ref(struct snapshot *snapshot)
{
	return g_atomic_rc_box_acquire(snapshot);
}

static void snapshot_clear(void *data)
{
	struct snapshot *snapshot = data;

	g_free(snapshot->host);
	g_ptr_array_unref(snapshot->processes);
	g_ptr_array_unref(snapshot->limits);
	g_ptr_array_unref(snapshot->blind_spots);
}

void snapshot_free(struct snapshot *snapshot)
{
	if (snapshot)
		g_atomic_rc_box_release_full(snapshot, snapshot_clear);
}

void snapshot_set_host(struct snapshot *snapshot, const char *host)
{
	g_free(snapshot->host);
	snapshot->host = host ? g_utf8_make_valid(host, -1) : NULL;
}

void snapshot_blind_spot(struct snapshot *snapshot, const char *limit)
{
	add_sentence(snapshot->limits, limit);
	add_sentence(snapshot->blind_spots, limit);
}

void snapshot_add_limits(struct snapshot *snapshot, const struct snapshot *from)
{
	for_each_pointer(const char, limit, from->limits)
		add_sentence(snapshot->limits, limit);
	for_each_pointer(const char, limit, from->blind_spots)
		add_sentence(snapshot->blind_spots, limit);
}

static void thread_clear(void *thread)
{
	g_free(((struct thread_snapshot *)thread)->name);
}

static void lock_clear(void *data)
{
	struct lock_snapshot *lock = data;

	g_free(lock->identity.name);
	g_array_unref(lock->waiters);
	g_array_unref(lock->holders);
	stack_unref(lock->taken_at);
	stack_unref(lock->idle_holder);
	stack_unref(lock->latest_waiter);
}

void open_wait_clear(void *data)
{
	struct open_wait *wait = data;

	stack_unref(wait->stack);
	stack_unref(wait->holder_stack);
	for (int i = 0; i < MAX_NAMED_SUSPECTS; i++)
		stack_unref(wait->suspect_stacks[i]);
}

static void idle_pool_clear(void *pool)
{
	stack_unref(((struct idle_pool *)pool)->leader);
	g_array_unref(((struct idle_pool *)pool)->costs);
}

static void line_clear(void *data)
{
	struct line_snapshot *line = data;

	line_facts_clear(&line->facts);
	g_array_unref(line->stalled);
	g_array_unref(line->writers);
}

struct process_snapshot *process_snapshot_new(void)
{
	struct process_snapshot *process = g_atomic_rc_box_new(struct process_snapshot);

	*process = (struct process_snapshot){
		.threads = array_new(sizeof(struct thread_snapshot), thread_clear),
		.locks = array_new(sizeof(struct lock_snapshot), lock_clear),
		.open_waits = array_new(sizeof(struct open_wait), open_wait_clear),
		.idle_pools = array_new(sizeof(struct idle_pool), idle_pool_clear),
		.lines = array_new(sizeof(struct line_snapshot), line_clear),
	};
	for (enum cost_kind kind = 0; kind < COST_KIND_COUNT; kind++)
		process->costs[kind] = costs_new();
	process_facts_init(&process->facts);
	return process;
}

const struct process_snapshot *process_snapshot_ref(const struct process_snapshot *process)
{
	return g_atomic_rc_box_acquire((struct process_snapshot *)process);
}

static void process_snapshot_clear(void *data)
{
	struct process_snapshot *process = data;

	process_facts_clear(&process->facts);
	g_array_unref(process->threads);
	g_array_unref(process->locks);
	g_clear_pointer(&process->locks_by_address, g_hash_table_unref);
	g_array_unref(process->open_waits);
	g_clear_pointer(&process->blocked_times, g_array_unref);
	g_clear_pointer(&process->cpu_users, g_array_unref);
	g_array_unref(process->idle_pools);
	for (enum cost_kind kind = 0; kind < COST_KIND_COUNT; kind++)
		g_array_unref(process->costs[kind]);
	g_array_unref(process->lines);
}

void process_snapshot_free(void *process)
{
	g_atomic_rc_box_release_full(process, process_snapshot_clear);
}

void durations_add(struct durations *to, const struct durations *more)
{
	for (int bucket = 0; bucket < DURATION_BUCKETS; bucket++)
		to->counts[bucket] += more->counts[bucket];
	to->seconds += more->seconds;
}

void hold_split_add(struct hold_split *to, struct hold_split more, double weight)
{
	to->idle_seconds += weight * more.idle_seconds;
	to->io_seconds += weight * more.io_seconds;
	to->busy_seconds += weight * more.busy_seconds;
	to->input_looks += weight * more.input_looks;
	to->other_io_looks += weight * more.other_io_looks;
}

static const void *search(const GArray *array, const void *key, GCompareFunc compare)
{
	size_t size = g_array_get_element_size((GArray *)array);

	return array->len ? bsearch(key, array->data, array->len, size, compare) : NULL;
}

int compare_threads(const void *a, const void *b)
{
	return descending(((const struct thread_snapshot *)b)->id,
			  ((const struct thread_snapshot *)a)->id);
}

int compare_locks(const void *a, const void *b)
{
	return descending(((const struct lock_snapshot *)a)->wait_seconds,
			  ((const struct lock_snapshot *)b)->wait_seconds);
}

int compare_open_waits(const void *a, const void *b)
{
	return descending(((const struct open_wait *)b)->thread,
			  ((const struct open_wait *)a)->thread);
}

const struct thread_snapshot *find_thread(const struct process_snapshot *process, thread_id id)
{
	return search(process->threads, &(struct thread_snapshot){.id = id}, compare_threads);
}

const struct open_wait *find_open_wait(const struct process_snapshot *process, thread_id thread)
{
	return search(process->open_waits, &(struct open_wait){.thread = thread},
		      compare_open_waits);
}

const struct lock_snapshot *find_lock(const struct process_snapshot *process, remote_addr address)
{
	return process->locks_by_address
		       ? g_hash_table_lookup(process->locks_by_address, NUMBER_KEY(address))
		       : NULL;
}

static void link_wait(const struct process_snapshot *process, struct open_wait *wait)
{
	struct lock_snapshot *lock = (struct lock_snapshot *)find_lock(process, wait->lock);

	wait->next_for_lock = lock->first_wait;
	lock->first_wait = wait;
	if (!lock->oldest_wait || wait->age_seconds >= lock->oldest_wait->age_seconds)
		lock->oldest_wait = wait;
}

void process_snapshot_link(struct process_snapshot *process)
{
	if (process->locks_by_address)
		g_hash_table_remove_all(process->locks_by_address);
	if (!process->locks->len)
		return;
	process->locks_by_address = process->locks_by_address ?: g_hash_table_new(NULL, NULL);
	for_each_element(struct lock_snapshot, lock, process->locks) {
		lock->first_wait = lock->oldest_wait = NULL;
		g_hash_table_insert(process->locks_by_address, NUMBER_KEY(lock->identity.address),
				    lock);
	}
	/* Backwards, so that each list is in the order of the threads. */
	for (guint i = process->open_waits->len; i-- > 0;)
		link_wait(process, &g_array_index(process->open_waits, struct open_wait, i));
}

const struct process_snapshot *find_live_process(const struct snapshot *snapshot, pid_t pid)
{
	for_each_pointer(const struct process_snapshot, process, snapshot->processes)
		if (process->pid == pid && !process->exited)
			return process;
	return NULL;
}

GHashTable *family_of(const struct snapshot *snapshot, const GArray *pids)
{
	GHashTable *family = g_hash_table_new(NULL, NULL);

	for_each_element(const pid_t, pid, pids)
		g_hash_table_add(family, NUMBER_KEY(*pid));
	for (bool grew = true; grew;) {
		grew = false;
		for_each_pointer(const struct process_snapshot, process, snapshot->processes)
			if (g_hash_table_contains(family, NUMBER_KEY(process->parent_pid)))
				grew |= g_hash_table_add(family, NUMBER_KEY(process->pid));
	}
	return family;
}

char *thread_label(const struct thread_snapshot *thread)
{
	return thread->tid ? g_strdup_printf("\"%s\" (tid %d)", thread->name, thread->tid)
			   : g_strdup_printf("\"%s\"", thread->name);
}

enum sharing line_main_sharing(const struct line_snapshot *line)
{
	return line->facts.stalled_ns[SHARING_TRUE] >= line->facts.stalled_ns[SHARING_FALSE]
		       ? SHARING_TRUE
		       : SHARING_FALSE;
}

const struct frame *line_main_user(const struct line_snapshot *line)
{
	for_each_element(const struct cost, cost, line->stalled)
		if (stack_culprit(cost->stack))
			return stack_culprit(cost->stack);
	return NULL;
}

const struct open_wait *holders_wait(const struct process_snapshot *process,
				     const struct open_wait *wait)
{
	const struct open_wait *next =
		wait->holder.status == HOLDER_ALIVE
			? find_open_wait(process, wait->holder.joined ?: wait->holder.thread)
			: NULL;

	return next && next->confirmed ? next : NULL;
}

const struct frame *common_lock_site(const struct lock_snapshot *lock)
{
	if (!lock->identity.has_common_name)
		return NULL;
	for_each_element(const struct cost, waiter, lock->waiters)
		if (stack_lock_site(waiter->stack))
			return stack_lock_site(waiter->stack);
	return NULL;
}

bool is_held_by_readers(const struct lock_snapshot *lock)
{
	return lock->oldest_wait && lock->oldest_wait->holder.readers && lock->holders->len;
}

double starved_seconds(const struct process_snapshot *process)
{
	double seconds = 0;

	for_each_element(const struct thread_snapshot, thread, process->threads)
		seconds += thread->stalled_seconds;
	for_each_element(const struct lock_snapshot, lock, process->locks)
		seconds += lock->starved_seconds;
	return seconds;
}

bool is_behind_gvl(const struct lock_snapshot *lock)
{
	/* The part without a CPU says nothing either way. */
	return 2 * lock->behind_gvl_seconds > lock->wait_seconds - lock->starved_seconds;
}

static double not_idle(const double *wait_seconds)
{
	double seconds = 0;

	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		seconds += kind == WAIT_IDLE ? 0 : wait_seconds[kind];
	return seconds;
}

double working_seconds(const struct process_snapshot *process)
{
	return process->running_seconds + not_idle(process->wait_seconds);
}

double thread_working_seconds(const struct thread_snapshot *thread)
{
	return thread->running_seconds + not_idle(thread->wait_seconds);
}

double seconds_of_all(const struct process_snapshot *process, thread_id id, double seconds)
{
	const struct thread_snapshot *thread = find_thread(process, id);

	if (!thread || thread->count <= 1)
		return seconds;
	return CLAMP(not_idle(thread->wait_seconds) + thread->wait_seconds[WAIT_IDLE], seconds,
		     seconds * thread->count);
}

double share_of_work(const struct process_snapshot *process, double seconds)
{
	double working = working_seconds(process);

	return working > 0 ? MIN(seconds / working, 1) : 0;
}
