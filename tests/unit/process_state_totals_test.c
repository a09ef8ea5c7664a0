/* A moment of a thread's life has one kind. */
#include "state_builder.h"

#define THREADS 6
#define SWEEPS 40

static const char *const STACKS[] = {"", "~pthread_mutex_lock < serve < main", "~accept < serve",
				     "~read < fetch < main", "~pthread_mutex_lock < log"};

static int below(GRand *random, int limit)
{
	return g_rand_int_range(random, 0, limit);
}

/* Records anything at all, consistent or not, and returns the blocked time among it. */
static uint64_t add_random_record(struct state_builder *builder, GRand *random, thread_id thread)
{
	const enum wait_kind plain_kinds[] = {WAIT_IO, WAIT_IDLE, WAIT_UNKNOWN};
	const char *stack = STACKS[below(random, G_N_ELEMENTS(STACKS))];
	remote_addr lock = THE_LOCK + 64 * (remote_addr)below(random, 2);
	uint64_t ns = 1 + below(random, 400 * MS);
	struct timed_wait *wait;

	switch (below(random, 5)) {
	case 0:
		builder_blame(builder, thread, lock, stack, ns)->activity =
			below(random, 2) ? ACTIVITY_WAITING_FOR_WORK : ACTIVITY_RUNNING;
		return 0;
	case 1:
		builder_see(builder, thread, below(random, ACTIVITY_STOPPED + 1), stack);
		return 0;
	case 2:
		builder_see_waiter(builder, thread, below(random, THREADS + 1), stack, ns);
		return ns;
	case 3:
		wait = builder_lock_wait(builder, thread, lock, stack, ns);
		wait->time.abandoned_ns = below(random, 2) * ns;
		break;
	default:
		wait = builder_wait(builder, thread, plain_kinds[below(random, 3)], ns);
	}
	wait->time.runnable_ns = below(random, (int)ns);
	wait->time.stalled_ns = wait->time.runnable_ns / 2;
	return ns;
}

static void assert_threads_add_up(const struct process_snapshot *now,
				  const struct process_snapshot *before, const uint64_t *lived_ns)
{
	double all = 0;

	for_each_element(const struct thread_snapshot, thread, now->threads) {
		const struct thread_snapshot *earlier = find_thread(before, thread->id);
		double seconds = thread->running_seconds;

		for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
			seconds += thread->wait_seconds[kind];
			/* A longer window may find that a lock has a leader, or had none. */
			assert_true(!earlier || kind == WAIT_LOCK || kind == WAIT_IDLE ||
				    kind == WAIT_CPU ||
				    thread->wait_seconds[kind] >=
					    earlier->wait_seconds[kind] - 1e-9);
		}
		assert_near(seconds, seconds_from_ns(lived_ns[thread->id]));
		all += seconds;
	}
	assert_int_equal(now->threads->len, THREADS);
	assert_near(working_seconds(now) + now->wait_seconds[WAIT_IDLE], all);
	assert_near(costs_total(now->costs[COSTS_RUNNING]), now->running_seconds);
	assert_near(costs_total(now->costs[COSTS_IO]) + costs_total(now->costs[COSTS_UNKNOWN]),
		    now->wait_seconds[WAIT_IO] + now->wait_seconds[WAIT_UNKNOWN]);
}

static void assert_locks_add_up(const struct process_snapshot *process)
{
	double seconds = 0, previous = INFINITY;

	for_each_element(const struct lock_snapshot, lock, process->locks) {
		assert_near(costs_total(lock->waiters), lock->wait_seconds);
		assert_true(costs_total(lock->holders) <= lock->wait_seconds + 1e-9);
		assert_true(lock->starved_seconds <= lock->wait_seconds);
		assert_true(lock->wait_seconds <= previous);
		previous = lock->wait_seconds;
		seconds += lock->wait_seconds;
	}
	assert_near(seconds, process->wait_seconds[WAIT_LOCK]);
	for_each_element(const struct open_wait, wait, process->open_waits)
		assert_non_null(find_lock(process, wait->lock));
}

static void check_random_run(guint32 seed)
{
	struct state_builder *builder = builder_new();
	GRand *random = seeded_random(seed);
	const struct process_snapshot *before = builder_snapshot(builder);
	uint64_t lived_ns[THREADS + 1] = {0}, running_ns[THREADS + 1] = {0};

	for (int sweep = 0; sweep < SWEEPS; sweep++) {
		for (thread_id thread = 1; thread <= THREADS; thread++) {
			uint64_t ran = below(random, 100 * MS);

			running_ns[thread] += ran;
			lived_ns[thread] += ran + add_random_record(builder, random, thread);

			struct raw_thread_state raw_state =
				raw_state_of(thread, builder->now + 500 * MS, running_ns[thread]);

			process_state_apply_raw(builder->process_state, THREAD_SEEN, &raw_state);
		}
		builder_sweep(builder, 500 * MS);

		const struct process_snapshot *now = builder_snapshot(builder);

		assert_threads_add_up(now, before, lived_ns);
		assert_locks_add_up(now);
		before = now;
	}
}

TEST(time_is_conserved_and_only_a_followers_changes_its_kind)
{
	for (guint32 seed = 1; seed <= 25; seed++)
		check_random_run(seed);
}

TEST(a_lock_wait_lasts_until_its_thread_runs_and_others_until_it_wakes)
{
	struct state_builder *builder = builder_new();

	builder_lock_wait(builder, 1, THE_LOCK, "log", 3 * SECOND)->time.runnable_ns = SECOND;
	builder_wait(builder, 1, WAIT_IO, 5 * SECOND)->time.runnable_ns = SECOND;
	builder_sweep(builder, 8 * SECOND);
	assert_near(builder_snapshot(builder)->wait_seconds[WAIT_LOCK], 3);
	assert_near(builder_snapshot(builder)->wait_seconds[WAIT_IO], 4);
	assert_near(builder_snapshot(builder)->wait_seconds[WAIT_CPU], 1);
}

TEST(preempted_time_is_cpu_and_untallied_time_is_unknown)
{
	struct state_builder *builder = builder_new();
	struct raw_thread_state raw_state = raw_state_of(1, START + 9 * SECOND, 0);

	raw_state.times = (struct thread_times){
		.preempted_ns = 3 * SECOND, .stalled_ns = SECOND, .overflow_ns = 2 * SECOND};
	process_state_apply_raw(builder->process_state, THREAD_SEEN, &raw_state);
	process_state_apply_raw(builder->process_state, THREAD_SEEN, &raw_state);
	assert_near(builder_snapshot(builder)->wait_seconds[WAIT_CPU], 3);
	assert_near(builder_snapshot(builder)->wait_seconds[WAIT_UNKNOWN], 2);
	assert_near(find_thread(builder_snapshot(builder), 1)->stalled_seconds, 1);
}

TEST(a_stale_process_shows_unread_time_as_unknown_until_it_is_read)
{
	struct state_builder *builder = builder_new();

	builder_wait(builder, 1, WAIT_IO, 2 * SECOND);
	assert_near(builder_snapshot(builder)->wait_seconds[WAIT_UNKNOWN], 0);
	assert_near(builder_stale_snapshot(builder)->wait_seconds[WAIT_UNKNOWN], 2);
	assert_contains(limits_of(builder_stale_snapshot(builder)), "unknown");
	builder_sweep(builder, 2 * SECOND);
	assert_near(builder_stale_snapshot(builder)->wait_seconds[WAIT_UNKNOWN], 0);
	assert_near(builder_snapshot(builder)->wait_seconds[WAIT_IO], 2);
	assert_text(limits_of(builder_snapshot(builder)), "");
}
