/* The walks through CPython's structures that BPF and user space both make. */
#pragma once

#include <stdbool.h>

#include "runtimes/python_abi.h"

#define PYTHON_WALK static inline __attribute__((always_inline))

/* Each side defines it. `source` is the process, or NULL in BPF. Returns 0 on success. */
static long python_read(const void *source, void *out, __u32 size, __u64 address);

/* A value stack is seldom deeper where it takes a lock. */
#define PYTHON_SEARCHED_VALUES 24
/* In musl's waiter on a condition variable, and in that variable. */
#define MUSL_WAITER_FUTEX 20
#define MUSL_NEWEST_WAITER 8
#define MUSL_LATER_WAITERS 4

/* The first bytes of a text, as a little-endian word. */
#define TEXT_4(a, b, c, d) ((__u64)(a) | (__u64)(b) << 8 | (__u64)(c) << 16 | (__u64)(d) << 24)
#define TEXT_8(a, b, c, d, e, f, g, h) (TEXT_4(a, b, c, d) | TEXT_4(e, f, g, h) << 32)
#define FIVE_BYTES 0xffffffffffULL

PYTHON_WALK __u64 python_read_word(const void *source, __u64 address)
{
	__u64 word;

	return python_read(source, &word, sizeof(word), address) ? 0 : word;
}

struct python_gil_state {
	__u64 last_holder;
	__u32 is_locked;
};

PYTHON_WALK struct python_gil_state python_gil(const void *source,
					       const struct python_config *python)
{
	struct python_gil_state gil;

	return python_read(source, &gil, sizeof(gil), python->gil + python->offsets.gil_holder)
		       ? (struct python_gil_state){0}
		       : gil;
}

PYTHON_WALK __u64 python_top_frame(const void *source, const struct python_offsets *offsets,
				   __u64 thread)
{
	__u64 frame = thread ? python_read_word(source, thread + offsets->thread_frame) : 0;

	return frame && offsets->has_cframe
		       ? python_read_word(source, frame + offsets->cframe_frame)
		       : frame;
}

PYTHON_WALK __u64 python_value_stack(const void *source, const struct python_offsets *offsets,
				     __u64 frame, __u64 code)
{
	if (offsets->frame_values)
		return python_read_word(source, frame + offsets->frame_values);
	return frame + offsets->frame_locals +
	       8ULL * (__u32)python_read_word(source, code + offsets->code_local_count);
}

/* musl's waiters each sleep on a word in their own stack. */
PYTHON_WALK bool python_is_gil_futex(const void *source, const struct python_config *python,
				     const struct wait_cause *cause, __u64 futex)
{
	if (futex - python->gil < python->offsets.gil_size)
		return true;
	if (!python->is_musl || cause->shape != SHAPE_TWO)
		return false;

	__u64 newest = python->gil + MUSL_NEWEST_WAITER, waiter = futex - MUSL_WAITER_FUTEX;
	__u64 taker = python_read_word(source, newest + python->offsets.gil_condition);
	__u64 giver = python_read_word(source, newest + python->offsets.gil_switch_condition);

	for (int i = 0; i < MUSL_LATER_WAITERS && waiter; i++) {
		if (waiter == taker || waiter == giver)
			return true;
		waiter = python_read_word(source, waiter);
	}
	return false;
}

/* A sem_t with waiters: its value, which musl flags, and then their number. */
PYTHON_WALK bool python_is_semaphore(const void *source, const struct python_config *python,
				     __u64 futex)
{
	__u64 word = futex % 8 ? 0 : python_read_word(source, futex);
	__u32 value = word, waiters = word >> 32;

	return waiters && waiters <= 0xffff &&
	       (python->is_musl ? value == 0xffffffff || value == 0x80000000 : !value);
}

/* threading.py also uses locks as signals. PYTHON_SYSTEM_CALL in any other function. */
PYTHON_WALK enum python_wait python_threading_wait(const void *source,
						   const struct python_offsets *offsets, __u64 code)
{
	__u64 name = python_read_word(source, python_read_word(source, code + offsets->code_name) +
						      offsets->ascii_text);
	bool is_condition = (name & FIVE_BYTES) == TEXT_4('w', 'a', 'i', 't');

	if (!is_condition && (name & FIVE_BYTES) != TEXT_4('j', 'o', 'i', 'n') &&
	    name != TEXT_8('_', 'w', 'a', 'i', 't', '_', 'f', 'o') &&
	    name != TEXT_8('_', 's', 'h', 'u', 't', 'd', 'o', 'w'))
		return PYTHON_SYSTEM_CALL;

	__u64 file = python_read_word(source, code + offsets->code_file);
	__u64 end = file + offsets->ascii_text + python_read_word(source, file + offsets->header);

	if (python_read_word(source, end - 8) != TEXT_8('a', 'd', 'i', 'n', 'g', '.', 'p', 'y'))
		return PYTHON_SYSTEM_CALL;
	return is_condition ? PYTHON_CONDITION : PYTHON_JOIN;
}

/*
 * The object that begins with a pointer to the semaphore: `value`, the self of that method, or the
 * self of the method that it wraps, as `iter(jobs.get, None)` and `partial` do.
 */
PYTHON_WALK __u64 python_semaphore_user(const void *source, const struct python_offsets *offsets,
					__u64 value, __u64 semaphore)
{
	__u64 body[2];

	if (python_read(source, body, sizeof(body), value + offsets->header))
		return 0;
	if (body[0] == semaphore)
		return value;
	if (python_read_word(source, body[1] + offsets->header) == semaphore)
		return body[1];

	__u64 self = python_read_word(source, body[0] + offsets->header + 8);

	return python_read_word(source, self + offsets->header) == semaphore ? self : 0;
}

PYTHON_WALK __u64 python_awaited_value(const void *source, const struct python_offsets *offsets,
				       __u64 frame, __u64 code, __u64 semaphore)
{
	__u64 values = python_value_stack(source, offsets, frame, code), found = 0;
	__u32 count = python_read_word(source, code + offsets->code_stack_size);

	for (__u32 i = 0; i < PYTHON_SEARCHED_VALUES && i < count && !found; i++)
		found = python_semaphore_user(
			source, offsets,
			PYTHON_UNTAGGED(python_read_word(source, values + 8ULL * i)), semaphore);
	return found;
}

PYTHON_WALK enum python_wait python_wait_on(const void *source,
					    const struct python_offsets *offsets, __u64 object)
{
	__u64 type = python_read_word(source, object + offsets->header - 8), name[2];

	if (!type || python_read(source, name, sizeof(name),
				 python_read_word(source, type + offsets->type_name)))
		return PYTHON_OTHER_SEMAPHORE;
	if (name[0] == TEXT_8('_', 'q', 'u', 'e', 'u', 'e', '.', 'S'))
		return PYTHON_SIMPLE_QUEUE;
	if (name[0] != TEXT_8('_', 't', 'h', 'r', 'e', 'a', 'd', '.'))
		return PYTHON_OTHER_SEMAPHORE;
	return (__u8)name[1] == 'R' ? PYTHON_RLOCK : PYTHON_LOCK;
}

/* A parked waiter has the address that it waits on just before its semaphore. */
PYTHON_WALK __u64 python_parked_on(const void *source, const struct python_offsets *offsets,
				   __u64 futex)
{
	return offsets->parks ? python_read_word(source, futex - 8) : 0;
}

/* Sets the shape, and for a lock the address. */
PYTHON_WALK void python_find_awaited(const void *source, const struct python_offsets *offsets,
				     __u64 frame, __u64 futex, struct wait_cause *cause)
{
	__u64 parked_on = python_parked_on(source, offsets, futex);
	__u64 object = parked_on - offsets->header;

	if (offsets->object_mutex && parked_on % 8 == offsets->object_mutex % 8) {
		cause->shape = PYTHON_OBJECT_MUTEX;
		cause->address = parked_on - offsets->object_mutex;
		return;
	}
	cause->shape = parked_on ? python_wait_on(source, offsets, object) : PYTHON_OTHER_SEMAPHORE;
	if (cause->shape == PYTHON_OTHER_SEMAPHORE) {
		object = python_awaited_value(source, offsets, frame, cause->site, futex);
		cause->shape = python_wait_on(source, offsets, object);
	}
	cause->address = cause->shape >= PYTHON_LOCK ? object : 0;
}

/* Queues and pools all wait in one function of threading.py, so its two callers tell them apart. */
PYTHON_WALK __u64 python_condition_site(const void *source, const struct python_offsets *offsets,
					__u64 frame)
{
	__u64 caller = python_read_word(source, frame + offsets->frame_previous);
	__u64 next = python_read_word(source, caller + offsets->frame_previous);

	return python_read_word(source, caller + offsets->frame_code) ^
	       python_read_word(source, next + offsets->frame_code) << 16;
}

/* Replaces the kernel's cause. False for a wait that is left to the native runtime. */
PYTHON_WALK bool python_classify(const void *source, const struct python_config *python,
				 __u64 thread, __u64 futex, struct wait_cause *cause)
{
	const struct python_offsets *offsets = &python->offsets;
	bool is_futex = cause->class == CAUSE_FUTEX;

	if (is_futex && python_is_gil_futex(source, python, cause, futex)) {
		*cause = (struct wait_cause){.address = python->gil, .class = CAUSE_GVL};
		return true;
	}
	if (is_futex ? cause->flags & CAUSE_SHARED || !python_is_semaphore(source, python, futex)
		     : cause->class != CAUSE_SYSCALL)
		return false;

	__u64 frame = python_top_frame(source, offsets, thread);

	if (!frame)
		return false;
	cause->site = PYTHON_UNTAGGED(python_read_word(source, frame + offsets->frame_code));
	cause->address = 0;
	cause->flags &= ~CAUSE_BITSET;
	cause->shape = is_futex ? python_threading_wait(source, offsets, cause->site) : 0;
	if (cause->shape == PYTHON_CONDITION)
		cause->site = python_condition_site(source, offsets, frame);
	if (is_futex && !cause->shape)
		python_find_awaited(source, offsets, frame, futex, cause);
	cause->class = cause->address ? CAUSE_RUNTIME_LOCK : CAUSE_RUNTIME_CALL;
	return true;
}

PYTHON_WALK void python_start_stack(const void *source, const struct python_config *python,
				    __u64 thread, struct python_raw_stack *stack)
{
	struct python_gil_state gil = python_gil(source, python);

	stack->thread = thread;
	stack->depth = stack->is_cut = stack->is_in_extension = stack->has_no_frames = 0;
	stack->during_gc = gil.is_locked && gil.last_holder == thread &&
			   (__u32)python_read_word(source, python->collecting);
}

PYTHON_WALK __u64 python_frame_field(const struct python_raw_stack *stack, __u16 offset)
{
	return *(const __u64 *)(stack->scratch + (offset & (PYTHON_FRAME_BYTES - 8)));
}

/* Returns the frame that called it, or 0. */
PYTHON_WALK __u64 python_append_frame(const void *source, const struct python_offsets *offsets,
				      __u64 address, struct python_raw_stack *stack)
{
	__u64 depth = stack->depth;

	if (python_read(source, stack->scratch, offsets->frame_size % PYTHON_FRAME_BYTES,
			address)) {
		stack->is_cut = true;
		return 0;
	}
	if (offsets->frame_owner &&
	    stack->scratch[offsets->frame_owner % PYTHON_FRAME_BYTES] >= PYTHON_OWNED_BY_C)
		return python_frame_field(stack, offsets->frame_previous);
	if (depth >= PYTHON_MAX_FRAMES)
		depth = PYTHON_INNER_FRAMES + (depth - PYTHON_INNER_FRAMES) % PYTHON_OUTER_FRAMES;
	stack->frames[depth] = (struct python_raw_frame){
		address, PYTHON_UNTAGGED(python_frame_field(stack, offsets->frame_code)),
		python_frame_field(stack, offsets->frame_instruction)};
	if (depth < PYTHON_SCOPES)
		stack->scopes[depth] = (struct python_scope){
			python_frame_field(stack, offsets->frame_globals),
			PYTHON_UNTAGGED(python_read_word(source, address + offsets->frame_locals))};
	stack->depth++;
	return python_frame_field(stack, offsets->frame_previous);
}

PYTHON_WALK __u32 python_kept_frames(const struct python_raw_stack *stack)
{
	return stack->depth < PYTHON_MAX_FRAMES ? stack->depth : PYTHON_MAX_FRAMES;
}

PYTHON_WALK __u32 python_stack_size(const struct python_raw_stack *stack)
{
	return __builtin_offsetof(struct python_raw_stack, frames) +
	       python_kept_frames(stack) * sizeof(struct python_raw_frame);
}
