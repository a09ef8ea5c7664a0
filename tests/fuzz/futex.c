/* The words of a native lock, and the frames of its waiter. */
#include "runtime/native/futex.h"

#include "events.h"
#include "fuzz.h"

HARNESS(futex)
{
	g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) frames = frame_list_new();
	struct wait_cause cause = {.class = CAUSE_FUTEX};
	uint8_t bytes[LOCK_BYTES];
	struct futex_evidence evidence = {&cause, .threads = threads};
	const char *reason;

	/* The kernel refuses a futex that is not aligned. */
	cause.address = take_number(input, 1) * 4;
	cause.shape = take_number(input, 1) % (SHAPE_ONCE + 1);
	cause.flags = take_number(input, 1);
	evidence.origin = take_number(input, 1) % (ORIGIN_STRIPPED_STATIC + 1);
	evidence.libc = take_number(input, 1) % (LIBC_MUSL + 1);
	evidence.bytes = take_number(input, 1) ? bytes : NULL;
	evidence.is_static = cause.address & 0x100;
	evidence.is_in_once = cause.address & 0x200;
	take(input, bytes, sizeof(bytes));
	g_hash_table_insert(threads, NUMBER_KEY(1), threads);
	while (input->size) {
		enum frame_role role = take_number(input, 1) % (FRAME_RUNTIME + 1);
		g_autofree char *function = take_text(input);

		g_ptr_array_add(frames, frame_new(&(struct frame){function, .role = role}));
	}

	struct stack *stack = stack_new(frames);

	evidence.stack = stack;

	enum futex_use use = identify_futex(&evidence);

	if (futex_is_lock(use)) {
		futex_lock_address(use, &cause);
		futex_owner(use, &cause, bytes, &reason);
		futex_internal_owner(&cause, bytes);
	}
	stack_unref(stack);
}
