/* Rust, read while one of its threads is current: the lock behind a futex, and Tokio's progress. */
#include "runtimes/rust.h"
#include "core/event_loop.h"
#include "runtimes/rust_layout.h"

#define CHUNK_WORDS 8
#define CHUNK_BYTES (CHUNK_WORDS * 8ULL)
/* Enough for the frames of `syscall` and `futex_wait`, which lie between a lock and the kernel. */
#define CALLER_CHUNKS 4
#define STD_WAIT (FUTEX_WAIT_BITSET | FUTEX_PRIVATE_FLAG)
#define PARKING_WAIT (FUTEX_WAIT | FUTEX_PRIVATE_FLAG)

static __always_inline const struct rust_config *rust_of(const struct runtime_config *config)
{
	return (const struct rust_config *)config->layout;
}

static __always_inline bool is_in(const struct runtime_config *config, enum rust_function function,
				  __u64 address)
{
	const struct rust_code *code = &rust_of(config)->functions[function];

	return address - code->start < code->size;
}

static __always_inline bool note_if_lock(const struct runtime_config *config,
					 struct runtime_view *view, __u64 address, __u64 place)
{
	bool writes = is_in(config, RUST_WRITE_LOCK, address);

	if (!writes && !is_in(config, RUST_MUTEX_LOCK, address) &&
	    !is_in(config, RUST_READ_LOCK, address))
		return false;
	view->cause.site = mix(mix(view->cause.site, address), place);
	view->cause.shape = writes ? RUST_ON_WRITER : RUST_ON_LOCK;
	view->cause.address = view->futex_address - (writes ? RUST_WRITERS_WORD : 0);
	return true;
}

/*
 * Looks in one piece of the stack for a return to one of std's locks. That may be left over from an
 * earlier call, so its place goes into the site, and a worker judges each site by a sample.
 */
__noinline int rust_find_lock(struct runtime_config *config, struct runtime_view *view, __u64 chunk,
			      __u64 number)
{
	__u64 words[CHUNK_WORDS];

	if (!config || !view || bpf_probe_read_user(words, sizeof(words), (void *)chunk))
		return 0;
#pragma unroll
	for (int i = 0; i < CHUNK_WORDS; i++)
		if (note_if_lock(config, view, RETURN_ADDRESS(words[i]), number * CHUNK_WORDS + i))
			return 1;
	return 0;
}

static __always_inline void refine_futex(struct runtime_config *config, struct runtime_view *view)
{
	const struct pt_regs *regs = saved_regs(bpf_get_current_task_btf());
	__u32 operation = SYSCALL_ARG1(regs), value = SYSCALL_ARG2(regs);
	struct wait_cause *cause = &view->cause;

	if (!is_in(config, RUST_SYSCALL, cause->site) ||
	    (operation != STD_WAIT && (operation != PARKING_WAIT || value != 1)))
		return;
	cause->site = LEAFS_CALLER(regs);
	cause->address = 0;
	cause->shape = value == RUST_PARKED ? RUST_IN_PARK : RUST_IN_CONDVAR;
	if (operation == STD_WAIT) {
		/* A lock that calls `syscall` itself is then not on the stack. */
		bool is_found = HAS_LINK_REGISTER && note_if_lock(config, view, cause->site, 0);

		for (__u64 i = 0; i < CALLER_CHUNKS && !is_found; i++)
			is_found = rust_find_lock(config, view, regs->sp + i * CHUNK_BYTES, i);
	} else if (!is_in(config, RUST_PARKING_CONDVAR, cause->site)) {
		cause->address = read_user_word(view->futex_address - RUST_KEY_BEFORE_FUTEX);
		cause->shape = cause->address ? RUST_ON_KEY : RUST_IN_UNKNOWN;
	}
	cause->class = cause->address ? CAUSE_RUNTIME_LOCK : CAUSE_RUNTIME_CALL;
}

/* It changes whenever the scheduler takes another task. 0 if the core cannot be read. */
__noinline __u64 rust_core_mark(__u64 core, __u64 size)
{
	__u64 words[CHUNK_WORDS], mark = core;

	for (__u64 offset = 0; offset < TOKIO_CORE_BYTES; offset += CHUNK_BYTES) {
		__u64 part = size - offset;

		if (offset >= size)
			break;
		barrier_var(part);
		if (part > CHUNK_BYTES)
			part = CHUNK_BYTES;
		__builtin_memset(words, 0, sizeof(words));
		if (bpf_probe_read_user(words, part, (void *)(core + offset)))
			return 0;
#pragma unroll
		for (int i = 0; i < CHUNK_WORDS; i++)
			mark = mix(mark, words[i]);
	}
	return mark | 1;
}

/* An idle worker waits in its poll or on a condition variable, which may look like any futex. */
static __always_inline bool may_be_idle(const struct runtime_view *view)
{
	const struct wait_cause *cause = &view->cause;

	if (!view->is_blocking)
		return false;
	if (cause->syscall == __NR_futex)
		return cause->class != CAUSE_RUNTIME_CALL || cause->shape != RUST_IN_PARK;
	return cause->class == CAUSE_STOPPED || is_epoll(cause->syscall);
}

/* Returns 1 if the thread is a worker of that kind of scheduler. */
__noinline int rust_follow_worker(struct runtime_config *config, struct runtime_thread *thread,
				  struct runtime_view *view, __u64 number)
{
	barrier_var(number);
	if (!config || !thread || !view || number >= TOKIO_KINDS)
		return 0;

	const struct tokio_kind *kind = &rust_of(config)->schedulers[number];
	__u64 context =
		kind->context
			? read_user_word(thread_pointer(bpf_get_current_task_btf()) + kind->context)
			: 0;

	if (!context || tokio_tag(read_user_word(context)) != kind->tag)
		return 0;
	thread->runs_tasks = 1;
	if (may_be_idle(view)) {
		view->is_dull = !view->cause.address;
		return 1;
	}

	/* In block_in_place, the thread has given its core to another. */
	__u64 core = read_user_word(context + kind->core);

	if (core)
		thread->task_mark = rust_core_mark(core, kind->core_size);
	return 1;
}

__noinline int rust_view_thread(struct runtime_config *config, struct runtime_thread *thread,
				struct runtime_view *view)
{
	if (!config || !thread || !view)
		return 0;
	if (view->futex_address)
		refine_futex(config, view);
	thread->task_mark = 0;
	for (__u64 i = 0; i < TOKIO_KINDS && rust_of(config)->schedulers[i].context; i++)
		if (rust_follow_worker(config, thread, view, i))
			break;
	return 0;
}

/* A release wakes one of the lock's own words or, in parking_lot, a thread that has its key. */
__noinline int rust_is_hand_over(struct runtime_config *config, struct runtime_thread *waker,
				 __u64 lock)
{
	const struct pt_regs *regs = saved_regs(bpf_get_current_task_btf());
	__u64 futex = SYSCALL_ARG0(regs);

	(void)config, (void)waker;
	if (current_syscall(regs) != __NR_futex || !is_futex_wake(futex_command(regs)))
		return NO_HAND_OVER;
	return futex == lock || futex == lock + RUST_WRITERS_WORD ||
			       read_user_word(futex - RUST_KEY_BEFORE_FUTEX) == lock
		       ? LOCK_HANDED_OVER
		       : NO_HAND_OVER;
}
