#include "resolve/client_workers.h"

#include <math.h>
#include <sys/syscall.h>

#include "runtime/native/syscalls.h"

#define MAX_LISTED 256
/* A sweep's times are a little apart. */
static const double THROUGHOUT = 0.9;
/* Finding a peer is dear, so it waits until the queue has stood still for this long. */
static const double MIN_STILL_SECONDS = 0.8;
/* While clients are served, a much longer wait than theirs is for something else. */
static const double MAX_EXTRA_SECONDS = 1;

/* How well a thread explains why the clients wait. Only the best that there are get listed. */
enum fit {
	FIT_NONE,
	FIT_BLOCKED, /* throughout, in what looks like a wait for work */
	FIT_PASSING, /* in a short wait that is not for work, as between retries */
	FIT_RESTING, /* throughout, asleep or in the program's own wait, as a timer is too */
	FIT_BUSY,
	FIT_KNOWN, /* an event loop that is away from its poll, or a known server's worker */
};

struct look {
	const struct survey *survey;
	double still_seconds;
	double waited_seconds;
	bool awaits_loop; /* the clients wait for whoever accepts or polls */
};

static bool is_away(const struct look *look, const struct thread_state *state)
{
	const struct thread_activity *loop =
		find_activity(look->survey->image->facts.event_loops, state->of.thread);

	return loop &&
	       loop->age_seconds >= MAX(THROUGHOUT * look->still_seconds, MIN_STILL_SECONDS);
}

static bool is_in_full_server(const struct look *look, const struct thread_state *state)
{
	const struct server_facts *servers = look->survey->image->facts.servers;

	if (!servers)
		return false;
	for_each_element(const struct thread_pool_facts, pool, servers->thread_pools)
		if (pool->serves_clients && find_activity(pool->workers, state->of.thread))
			return true;
	return false;
}

static enum fit fit_of(const struct look *look, const struct swept_thread *thread)
{
	const struct thread_state *state = thread->state;
	bool is_managed = has_managed_frames(look->survey->image);
	bool is_stalled = look->still_seconds >= MIN_STILL_SECONDS;
	bool has_lasted = !is_stalled || state->age_seconds >= THROUGHOUT * look->still_seconds;

	if (is_away(look, state) || is_in_full_server(look, state))
		return FIT_KNOWN;
	if (look->survey->threads->len == 1)
		return FIT_BUSY;
	if (!is_stalled && state->age_seconds > look->waited_seconds + MAX_EXTRA_SECONDS)
		return FIT_NONE;
	if (is_managed)
		find_stack(look->survey, thread);

	enum work_kind work = stack_request_state(state->of.stack).state;
	bool is_idle = state->kind == WAIT_IDLE && state->activity == ACTIVITY_WAITING_FOR_WORK;
	bool is_polling = thread->raw_state && polls_or_accepts(&thread->raw_state->cause);
	int call = thread->raw_state ? common_syscall(thread->raw_state->cause.syscall) : -1;
	bool joins_thread =
		state->activity == ACTIVITY_JOINING && call != SYS_wait4 && call != SYS_waitid;

	if (is_client_request(state->of.stack))
		return FIT_KNOWN;
	if (is_managed && !has_program_frames(state->of.stack))
		return FIT_NONE;
	if (!state->is_waiting || state->kind == WAIT_CPU || state->kind == WAIT_GVL)
		return FIT_BUSY;
	if (work == WORK_IDLE || work == WORK_SERVICE)
		return FIT_NONE;
	if (work == WORK_REQUEST)
		return has_lasted ? FIT_BUSY : FIT_PASSING;
	if (!is_idle && !joins_thread)
		return !has_lasted					    ? FIT_PASSING
		       : is_stalled && state->activity == ACTIVITY_SLEEPING ? FIT_RESTING
									    : FIT_BUSY;
	if (!has_lasted || (is_polling && !look->awaits_loop))
		return FIT_NONE;
	if (!is_stalled)
		return FIT_BLOCKED;
	if (is_managed)
		return is_polling ? FIT_BLOCKED : FIT_RESTING;
	/* Its own loop would have woken, so this is another, or no loop at all. */
	return look->awaits_loop && is_first_thread(look->survey, thread) && !joins_thread
		       ? FIT_BUSY
		       : FIT_BLOCKED;
}

/* Housekeeping threads blocked as the program started, and its workers later. */
static void keep_latest_group(const struct survey *survey, GPtrArray *threads)
{
	const struct thread_state *latest = NULL;

	for_each_pointer(const struct swept_thread, thread, threads)
		if (!latest || thread->state->age_seconds < latest->age_seconds)
			latest = thread->state;
	for_each_pointer(const struct swept_thread, thread, threads)
		find_stack(survey, thread);
	for (guint i = threads->len; latest && i-- > 0;)
		if (!stack_equal(((struct swept_thread *)threads->pdata[i])->state->of.stack,
				 latest->of.stack))
			g_ptr_array_remove_index(threads, i);
}

static double youngest_seconds(const GPtrArray *threads)
{
	double seconds = INFINITY;

	for_each_pointer(const struct swept_thread, thread, threads)
		seconds = MIN(seconds, thread->state->age_seconds);
	return seconds;
}

static GPtrArray *best_threads(const struct look *look)
{
	GPtrArray *threads = g_ptr_array_new();
	g_autoptr(GPtrArray) resting = g_ptr_array_new();
	enum fit best = FIT_BLOCKED;

	for_each_element(struct swept_thread, thread, look->survey->threads) {
		enum fit fit = fit_of(look, thread);

		if (fit > best)
			g_ptr_array_set_size(threads, 0);
		best = MAX(best, fit);
		if (fit == best && threads->len < MAX_LISTED)
			g_ptr_array_add(threads, thread);
		if (fit == FIT_RESTING && resting->len < MAX_LISTED)
			g_ptr_array_add(resting, thread);
	}
	if (best == FIT_BLOCKED || best == FIT_RESTING)
		keep_latest_group(look->survey, threads);
	/* The busy ones may be housekeeping too, such as a reader of a child's output. */
	if (best == FIT_BUSY && youngest_seconds(resting) < youngest_seconds(threads)) {
		keep_latest_group(look->survey, resting);
		g_ptr_array_extend(threads, resting, NULL, NULL);
	}
	/* The clients wait all the same. */
	for_each_element(struct swept_thread, thread, look->survey->threads)
		if (!threads->len && is_first_thread(look->survey, thread))
			g_ptr_array_add(threads, thread);
	return threads;
}

static void add_worker(const struct look *look, const struct swept_thread *thread, GArray *list)
{
	find_stack(look->survey, thread);

	struct thread_activity worker = thread_activity_of(thread->state);

	if (MIN(look->still_seconds, worker.age_seconds) >= MIN_STILL_SECONDS)
		find_peer(look->survey, thread, &worker);
	activities_add(list, &worker);
	g_free(worker.peer);
}

void list_client_workers(const struct survey *survey, struct client_facts *clients)
{
	struct look look = {.survey = survey};

	for_each_element(const struct client_queue, queue, clients->queues) {
		look.still_seconds = MAX(look.still_seconds, queue->still_seconds);
		look.waited_seconds = MAX(look.waited_seconds, queue->waited_seconds);
		look.awaits_loop |= queue->kind == QUEUE_UNACCEPTED || queue->is_polled;
	}

	g_autoptr(GPtrArray) threads = best_threads(&look);

	for_each_pointer(const struct swept_thread, thread, threads)
		add_worker(&look, thread, clients->workers);
}
