#include "futexes.h"

static enum futex_shape shape_of(int command, uint32_t value)
{
	if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
		return SHAPE_PI;
	if (value & FUTEX_WAITERS)
		return SHAPE_FLAGGED;
	if (value == 2 || value == 3)
		return value == 2 ? SHAPE_TWO : SHAPE_THREE;
	if (command == FUTEX_WAIT && (value == 1 || value == 0x10100))
		return value == 1 ? SHAPE_ONCE : SHAPE_GUARD;
	return value ? SHAPE_OTHER : SHAPE_ZERO;
}

struct futex_wait *futex_wait_on(enum libc_family libc, const void *word, int operation,
				 uint32_t value)
{
	struct futex_wait *wait = scoped(g_malloc0(sizeof(*wait)), g_free);
	int command = operation & FUTEX_CMD_MASK;
	enum futex_shape shape = shape_of(command, value);

	wait->cause = (struct wait_cause){
		.class = CAUSE_FUTEX,
		.shape = shape,
		.address = shape >= SHAPE_TWO ? (uintptr_t)word : 0,
		.flags = (command == FUTEX_WAIT_BITSET ? CAUSE_BITSET : 0) |
			 (operation & FUTEX_PRIVATE_FLAG ? 0 : CAUSE_SHARED),
	};
	/* Through /proc, since the window reaches past the object. */
	assert_true(
		process_read(own_process(), lock_slot((uintptr_t)word), wait->bytes, LOCK_BYTES));
	wait->evidence = (struct futex_evidence){
		.cause = &wait->cause,
		.origin = ORIGIN_LIBC,
		.libc = libc,
		.bytes = wait->bytes,
		.threads = scoped(g_hash_table_new(NULL, NULL), g_hash_table_unref),
	};
	return wait;
}

enum futex_use futex_use_at(struct futex_wait *wait, const char *stack)
{
	wait->evidence.stack = stack_of(stack);
	return identify_futex(&wait->evidence);
}

pid_t futex_wait_owner(const struct futex_wait *wait, enum futex_use use)
{
	const char *reason = NULL;
	pid_t owner = futex_owner(use, &wait->cause, wait->bytes, &reason);

	assert_true(owner || reason);
	return owner;
}
