/* Waits made by hand: musl 1.2.3's, and those of glibc 2.36 that only look like locks. */
#include "futexes.h"

#define TID 4321
#define MUSL_BUSY 0x80000010
#define WORDS(...) words((const uint32_t[8]){__VA_ARGS__})

/* An aligned object, with zeroes before it. */
static const uint32_t *words(const uint32_t *eight)
{
	uint32_t *memory = scoped(g_malloc0(64), g_free);

	return memcpy(memory + 2, eight, 8 * sizeof(*eight));
}

static struct futex_wait *private_wait(enum libc_family libc, const uint32_t *word)
{
	return futex_wait_on(libc, word, FUTEX_WAIT_PRIVATE, *word);
}

static enum futex_use musl_use(const uint32_t *word)
{
	return futex_use_at(private_wait(LIBC_MUSL, word), "~ld-musl-x86_64.so.1+0x5c < work");
}

/* musl's mutex is its type, the futex word, and a count of waiters. */
TEST(musls_default_mutex_has_no_owner)
{
	const uint32_t *mutex = WORDS(0, MUSL_BUSY, 1);
	struct futex_wait *wait = private_wait(LIBC_MUSL, mutex + 1);

	assert_int_equal(musl_use(mutex + 1), FUTEX_MUSL_MUTEX);
	assert_int_equal(futex_lock_address(FUTEX_MUSL_MUTEX, &wait->cause), (uintptr_t)mutex);
	assert_int_equal(futex_wait_owner(wait, FUTEX_MUSL_MUTEX), 0);
}

TEST(musls_checked_mutexes_have_the_owner_in_the_word)
{
	for (uint32_t type = 1; type <= 2; type++) {
		const uint32_t *word = WORDS(type, FUTEX_WAITERS | TID, 1) + 1;

		assert_int_equal(musl_use(word), FUTEX_OWNED_MUTEX);
		assert_int_equal(futex_wait_owner(private_wait(LIBC_MUSL, word), FUTEX_OWNED_MUTEX),
				 TID);
	}
}

TEST(musl_marks_a_mutex_whose_owner_exited)
{
	const uint32_t *word = WORDS(1, FUTEX_WAITERS | FUTEX_OWNER_DIED, 1) + 1;

	assert_int_equal(futex_wait_owner(private_wait(LIBC_MUSL, word), FUTEX_OWNED_MUTEX),
			 OWNER_DIED);
}

TEST(musls_rwlock_differs_from_its_semaphore_in_the_third_word)
{
	assert_int_equal(musl_use(WORDS(UINT32_MAX, 1, 0)), FUTEX_MUSL_RWLOCK);
	assert_int_equal(musl_use(WORDS(FUTEX_WAITERS | 3, 1, 0)), FUTEX_MUSL_RWLOCK);
	assert_false(futex_is_lock(musl_use(WORDS(UINT32_MAX, 1, FUTEX_PRIVATE_FLAG))));
	assert_false(futex_is_lock(musl_use(WORDS(0, UINT32_MAX, 1, FUTEX_PRIVATE_FLAG) + 1)));
}

TEST(musls_idle_waits_are_no_locks_even_if_they_look_like_glibcs_mutex)
{
	assert_int_equal(musl_use(WORDS(0, 2, 0, TID, 1) + 1), FUTEX_CONDITION);
	assert_int_equal(musl_use(WORDS(2, 0, TID, 1)), FUTEX_JOIN);
}

TEST(a_futex_outside_the_c_library_is_bare_whatever_it_looks_like)
{
	struct futex_wait *wait = private_wait(LIBC_GLIBC, WORDS(2, 0, TID, 1));

	assert_int_equal(futex_use_at(wait, ""), FUTEX_GLIBC_MUTEX);
	wait->evidence.origin = ORIGIN_ELSEWHERE;
	assert_int_equal(futex_use_at(wait, "runtime.futex"), FUTEX_BARE);
}

TEST(glibcs_condition_variables_joins_and_barriers_are_no_locks)
{
	const uint32_t *two = WORDS(2, 0, TID, 1);

	assert_int_equal(
		futex_use_at(futex_wait_on(LIBC_GLIBC, two, FUTEX_WAIT_BITSET_PRIVATE, 0), ""),
		FUTEX_CONDITION);
	/* Later versions of glibc wait on a counter, which passes through 2. */
	assert_int_equal(futex_use_at(futex_wait_on(LIBC_GLIBC, two, FUTEX_WAIT_BITSET_PRIVATE, 2),
				      "~pthread_cond_wait"),
			 FUTEX_CONDITION);
	assert_int_equal(futex_use_at(futex_wait_on(LIBC_GLIBC, two, FUTEX_WAIT_BITSET, TID), ""),
			 FUTEX_JOIN);
	for (uint32_t round = 0; round < 6; round++) {
		struct futex_wait *wait = futex_wait_on(LIBC_GLIBC, two, FUTEX_WAIT_PRIVATE, round);

		wait->evidence.function = "pthread_barrier_wait";
		assert_int_equal(futex_use_at(wait, "~pthread_barrier_wait"), FUTEX_JOIN);
	}
}

TEST(a_join_in_a_container_may_wait_on_tid_two)
{
	assert_int_equal(futex_use_at(futex_wait_on(LIBC_GLIBC, WORDS(2), FUTEX_WAIT_BITSET, 2),
				      "~libc.so.6+0x85 < main"),
			 FUTEX_JOIN);
}

TEST(the_pointer_in_a_stdio_lock_is_not_taken_for_a_tid)
{
	struct futex_wait *wait = private_wait(LIBC_GLIBC, WORDS(2, 1, 0x1016c0, 0x7f31));

	assert_int_equal(futex_use_at(wait, "~__lll_lock_wait_private < ~fputs"),
			 FUTEX_GLIBC_INTERNAL);
	assert_int_equal(futex_wait_owner(wait, FUTEX_GLIBC_INTERNAL), 0);
}

TEST(a_name_in_the_programs_own_frames_proves_nothing)
{
	assert_false(futex_is_lock(futex_use_at(private_wait(LIBC_GLIBC, WORDS(2)),
						"~libc.so.6+0x85 < my_pthread_mutex_test")));
}

TEST(a_released_or_overwritten_mutex_has_no_owner)
{
	assert_int_equal(futex_wait_owner(futex_wait_on(LIBC_GLIBC, WORDS(0, 0, TID, 1),
							FUTEX_WAIT_PRIVATE, 2),
					  FUTEX_GLIBC_MUTEX),
			 0);
	assert_int_equal(futex_wait_owner(private_wait(LIBC_GLIBC, WORDS(2, 0, 0xdeadbeef, 1)),
					  FUTEX_GLIBC_MUTEX),
			 0);
}

/* ASan does the checking here. */
TEST(no_shape_or_alignment_reads_outside_the_copied_bytes)
{
	GRand *random = seeded_random(1);
	uint8_t *bytes = scoped(g_malloc(LOCK_BYTES), g_free);
	struct futex_wait *wait = private_wait(LIBC_GLIBC, WORDS(2));
	const char *reason;

	wait->evidence.bytes = bytes;
	for (int i = 0; i < 20000; i++) {
		for (size_t at = 0; at < LOCK_BYTES; at++)
			bytes[at] = g_rand_int_range(random, 0, 4) ? 0 : g_rand_int(random);
		wait->cause.address = 0x1000 + 4 * (remote_addr)g_rand_int_range(random, 0, 2);
		wait->cause.shape = g_rand_int_range(random, SHAPE_TWO, SHAPE_PI + 1);
		wait->cause.flags = g_rand_int_range(random, 0, 4);
		wait->evidence.libc = g_rand_int_range(random, 0, LIBC_MUSL + 1);
		identify_futex(&wait->evidence);
		assert_true(futex_owner(g_rand_int_range(random, FUTEX_GLIBC_MUTEX,
							 FUTEX_MUSL_RWLOCK + 1),
					&wait->cause, bytes, &reason) >= OWNER_DIED);
	}
}

static enum futex_use use_in(const char *function, int operation, uint32_t value)
{
	struct futex_wait *wait =
		futex_wait_on(LIBC_GLIBC, WORDS(value, 0, TID, 1), operation, value);

	wait->evidence.function = function;
	return futex_use_at(wait, "");
}

TEST(old_glibcs_condition_variables_have_no_bitset)
{
	for (uint32_t value = 0; value < 6; value++)
		assert_int_equal(use_in("pthread_cond_wait", FUTEX_WAIT_PRIVATE, value),
				 FUTEX_CONDITION);
	assert_int_equal(use_in(NULL, FUTEX_WAIT_PRIVATE, 0), FUTEX_CONDITION);
	assert_int_equal(use_in("pthread_barrier_wait", FUTEX_WAIT_PRIVATE, 0), FUTEX_JOIN);
	assert_int_equal(use_in("pthread_join", FUTEX_WAIT, TID), FUTEX_JOIN);
	assert_int_equal(use_in("pthread_rwlock_wrlock", FUTEX_WAIT_PRIVATE, 0), FUTEX_UNDECIDED);
}

TEST(a_counter_that_passes_a_guards_value_is_no_guard)
{
	struct futex_wait *wait = futex_wait_on(LIBC_GLIBC, WORDS(0x10100), FUTEX_WAIT, 0x10100);

	assert_int_equal(futex_use_at(wait, ""), FUTEX_JOIN);
	wait->evidence.origin = ORIGIN_ELSEWHERE;
	assert_int_equal(futex_use_at(wait, ""), FUTEX_BARE);
	wait->evidence.is_static = true;
	assert_int_equal(futex_use_at(wait, ""), FUTEX_STATIC_GUARD);
}

TEST(a_join_on_a_tid_that_looks_like_waiting_readers_is_a_join)
{
	struct futex_wait *wait = futex_wait_on(LIBC_GLIBC, WORDS(4006), FUTEX_WAIT_BITSET, 4006);

	wait->cause.shape = SHAPE_READERS;
	wait->cause.address = 0x1000;
	assert_int_equal(futex_use_at(wait, "~libc.so.6+0x85 < main"), FUTEX_JOIN);
	assert_int_equal(futex_use_at(wait, "~pthread_cond_wait < main"), FUTEX_CONDITION);
}
