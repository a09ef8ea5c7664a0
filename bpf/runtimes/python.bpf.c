/* CPython, read while one of its threads is current: what it waits for, and its frames. */
#include "runtimes/python.h"
#include "core/syscall_cause.h"
#include "runtimes/python_walk.h"

/*
 * A thread that Python does not know would otherwise search the whole list at every block. The
 * pause starts short and doubles, since a new thread may leave its CPU before it has its state.
 */
#define FIRST_SEARCH_PAUSE_NS 100000ULL
#define MAX_SEARCH_DOUBLINGS 13
/* Loops are nested, so that the verifier walks each only this far. */
#define STEPS 32

static __always_inline long python_read(const void *source, void *out, __u32 size, __u64 address)
{
	(void)source;
	return bpf_probe_read_user(out, size, (void *)address);
}

static __always_inline const struct python_config *python_of(const struct runtime_config *config)
{
	return (const struct python_config *)config->layout;
}

static __always_inline bool is_current(const struct python_config *python, __u64 state)
{
	return state &&
	       read_user_word(state + python->offsets.thread_pthread) ==
		       thread_pointer(bpf_get_current_task_btf()) - python->pthread_distance;
}

/* Returns the state at which to go on, or 0. */
__noinline __u64 python_search_threads(struct runtime_config *config, struct runtime_thread *thread,
				       __u64 state)
{
	if (!config || !thread)
		return 0;
	for (int i = 0; i < STEPS && state; i++) {
		if (is_current(python_of(config), state)) {
			thread->handle = state;
			return 0;
		}
		state = read_user_word(state + python_of(config)->offsets.thread_next);
	}
	return state;
}

/* Sets the thread's handle. One that has just run Python is the GIL's last holder. */
__noinline int python_find_thread(struct runtime_config *config, struct runtime_thread *thread,
				  __u64 last_holder)
{
	if (!config || !thread || (last_holder && last_holder == thread->handle))
		return 0;

	const struct python_config *python = python_of(config);

	if (is_current(python, last_holder))
		thread->handle = last_holder;
	else if (!is_current(python, thread->handle))
		thread->handle = 0;
	if (thread->handle)
		return 0;

	__u64 now = bpf_ktime_get_ns(), state = read_user_word(python->threads);

	if (now < thread->own.python.search_after) {
		thread->handle = is_current(python, state) ? state : 0;
		return 0;
	}
	for (int i = 0; i < PYTHON_SEARCHED_THREADS / STEPS && state; i++)
		state = python_search_threads(config, thread, state);
	if (thread->handle)
		return 0;

	__u64 failures = thread->own.python.failed_searches;

	thread->own.python.search_after = now + (FIRST_SEARCH_PAUSE_NS << failures);
	thread->own.python.failed_searches += failures < MAX_SEARCH_DOUBLINGS;
	return 0;
}

/* Not inlined, to keep its reads off the stack under a search. */
__noinline int python_refine(struct runtime_config *config, struct runtime_view *view, __u64 state)
{
	return config && view &&
	       python_classify(NULL, python_of(config), state, view->futex_address, &view->cause);
}

/* A worker waits for its queue again and again, and finding that object takes dozens of reads. */
static __always_inline bool waits_as_before(const struct python_config *python,
					    const struct runtime_thread *thread,
					    struct runtime_view *view)
{
	const struct python_thread_state *notes = &thread->own.python;

	if (!notes->queue_futex || view->futex_address != notes->queue_futex)
		return false;

	__u64 frame = python_top_frame(NULL, &python->offsets, thread->handle);

	if (PYTHON_UNTAGGED(read_user_word(frame + python->offsets.frame_code)) !=
	    notes->queue_code)
		return false;
	view->cause = (struct wait_cause){.site = notes->queue_code,
					  .syscall = view->cause.syscall,
					  .class = CAUSE_RUNTIME_CALL,
					  .shape = PYTHON_SIMPLE_QUEUE,
					  .flags = view->cause.flags & ~CAUSE_BITSET};
	return true;
}

__noinline int python_view_thread(struct runtime_config *config, struct runtime_thread *thread,
				  struct runtime_view *view)
{
	if (!config || !thread || !view)
		return 0;

	const struct python_config *python = python_of(config);

	/* Most switches of a busy process are these. */
	if (view->futex_address - python->gil < python->offsets.gil_size)
		return python_refine(config, view, 0);
	if (waits_as_before(python, thread, view))
		return 0;

	const struct python_gil_state gil = python_gil(NULL, python);

	python_find_thread(config, thread, gil.last_holder);

	bool is_refined = view->is_blocking && python_refine(config, view, thread->handle);

	if (view->cause.class == CAUSE_GVL)
		return 0;
	if (gil.is_locked && gil.last_holder == thread->handle &&
	    is_current(python, thread->handle))
		view->held_gvl = python->gil;
	/* Its registers are those of any other condition. */
	view->needs_each_switch = is_refined && view->cause.shape == PYTHON_CONDITION;
	if (is_refined && view->cause.shape == PYTHON_SIMPLE_QUEUE && !view->held_gvl) {
		thread->own.python.queue_futex = view->futex_address;
		thread->own.python.queue_code = view->cause.site;
	}
	return 0;
}

__noinline int python_sign_gvl_wait(struct runtime_config *config, struct runtime_thread *thread,
				    __u64 futex, struct wait_signature *out)
{
	(void)futex;
	if (!config || !thread || !out)
		return 0;

	const struct python_config *python = python_of(config);
	__u64 holder = python->gil + python->offsets.gil_holder;
	__u64 is_locked = holder + __builtin_offsetof(struct python_gil_state, is_locked);

	out->gvl = (struct gvl_signature){.futexes = python->gil,
					  .futexes_size = python->offsets.gil_size,
					  .word = thread->handle ? holder : is_locked,
					  .held_value = thread->handle ?: 1,
					  .has_flag = thread->handle != 0};
	return 0;
}

/* A release posts the lock's semaphore, or that of a waiter which is parked on it. */
__noinline int python_is_hand_over(struct runtime_config *config, struct runtime_thread *waker,
				   __u64 lock)
{
	const struct pt_regs *regs = saved_regs(bpf_get_current_task_btf());

	if (!config || !waker || current_syscall(regs) != __NR_futex ||
	    !is_futex_wake(futex_command(regs)))
		return NO_HAND_OVER;

	const struct python_offsets *offsets = &python_of(config)->offsets;

	return read_user_word(lock + offsets->header) == SYSCALL_ARG0(regs) ||
	       python_parked_on(NULL, offsets, SYSCALL_ARG0(regs)) - lock <= offsets->header;
}

__noinline __u64 python_copy_frame(struct runtime_config *config, struct python_raw_stack *stack,
				   __u64 frame)
{
	return config && stack
		       ? python_append_frame(NULL, &python_of(config)->offsets, frame, stack)
		       : 0;
}

/* Returns the frame at which to go on, or 0. */
__noinline __u64 python_copy_some_frames(struct runtime_config *config,
					 struct python_raw_stack *stack, __u64 frame)
{
	for (int i = 0; i < STEPS && frame; i++)
		frame = python_copy_frame(config, stack, frame);
	return frame;
}

/* A C extension's frames matter where it has the GIL: blocked, or in its own code. */
static __always_inline bool wants_native_stack(const struct python_config *python, __u64 state)
{
	const struct pt_regs *regs = saved_regs(bpf_get_current_task_btf());
	const struct python_gil_state gil = python_gil(NULL, python);

	return gil.is_locked && gil.last_holder == state &&
	       PROGRAM_COUNTER(regs) - python->code_start >= python->code_size;
}

/* Returns the number of bytes written. */
__noinline int python_copy_frames(struct runtime_config *config, struct runtime_thread *thread,
				  struct runtime_copy *out)
{
	if (!config || !thread || !out)
		return 0;

	const struct python_config *python = python_of(config);
	struct python_raw_stack *stack = (struct python_raw_stack *)out;

	python_find_thread(config, thread, python_gil(NULL, python).last_holder);

	__u64 frame = is_current(python, thread->handle)
			      ? python_top_frame(NULL, &python->offsets, thread->handle)
			      : 0;

	if (!frame)
		return 0;
	python_start_stack(NULL, python, thread->handle, stack);
	for (int i = 0; i < PYTHON_WALKED_FRAMES / STEPS && frame; i++)
		frame = python_copy_some_frames(config, stack, frame);
	stack->is_cut |= frame != 0;
	stack->is_in_extension = wants_native_stack(python, thread->handle);
	return stack->depth ? (int)python_stack_size(stack) : 0;
}
