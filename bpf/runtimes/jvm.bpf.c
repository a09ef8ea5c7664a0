/* HotSpot, read while one of its threads is current: what it waits for, and where its frames are.
 */
#include "runtimes/jvm.h"
#include "core/syscall_cause.h"
#include "runtimes/jvm_memory.h"

/* A waiter's entry in a monitor's queue is in one of its innermost frames. */
#define QUEUE_ENTRY_REACH 4096
#define QUEUE_NODE_BYTES 64
/* glibc's condition variables take turns between two words. */
#define CONDITION_FUTEXES_BYTES 8

/*
 * A release only offers the lock: the waiter that it wakes may lose it to a newcomer, and park
 * again. It then still has its old place in the queue. For a monitor that is the heir's, and for a
 * synchronizer a node on the heap, which a new wait would have had to allocate.
 */
static __always_inline bool is_new_wait(struct jvm_walk walk, struct runtime_thread *thread,
					const struct wait_cause *cause)
{
	struct jvm_thread_state *notes = &thread->own.jvm;
	const struct jvm_offsets *offsets = &walk.jvm->offsets;

	if (cause->shape != JVM_WAIT_SYNCHRONIZER)
		return thread->was_offered_lock &&
		       jvm_word(walk, cause->address, offsets->monitor_heir) -
				       saved_regs(bpf_get_current_task_btf())->sp >
			       QUEUE_ENTRY_REACH;
	if (!offsets->thread_tlab_top)
		return thread->was_offered_lock;

	__u64 before = notes->allocated_up_to;
	__u64 top = jvm_word(walk, notes->thread, offsets->thread_tlab_top);

	notes->allocated_up_to = top;
	/* Without room in its buffer, an old interpreter allocates elsewhere. Two waits alarm
	 * nobody. */
	return thread->was_offered_lock &&
	       (top != before ||
		jvm_word(walk, notes->thread, offsets->thread_tlab_end) < top + QUEUE_NODE_BYTES);
}

/*
 * A pool's thread parks again and again, for work or as a spare. Only a park waits on that futex,
 * so the blocker's class is all that is left to read.
 */
static __always_inline bool parks_as_before(struct jvm_walk walk,
					    const struct jvm_thread_state *notes,
					    struct runtime_view *view)
{
	if (view->futex_address / CONDITION_FUTEXES_BYTES != notes->park_futex)
		return false;

	__u64 klass = jvm_klass_of(walk, jvm_blocker_of(walk, notes->thread));

	if (!klass || (klass != notes->plain_blocker && klass != notes->earlier_plain_blocker))
		return false;
	jvm_set_cause(&view->cause, JVM_WAIT_PARK, 0, klass);
	return true;
}

static __always_inline bool classify(struct jvm_walk walk, struct jvm_thread_state *notes,
				     struct runtime_view *view)
{
	__u64 plain_blocker = notes->plain_blocker;

	notes->thread = current_thread(walk);
	if (!notes->thread ||
	    !jvm_classify(walk, notes->thread, &notes->plain_blocker, &view->cause))
		return false;
	if (notes->plain_blocker != plain_blocker)
		notes->earlier_plain_blocker = plain_blocker;
	if (view->cause.shape == JVM_WAIT_PARK)
		notes->park_futex = view->futex_address / CONDITION_FUTEXES_BYTES;
	return true;
}

__noinline int jvm_view_thread(struct runtime_config *config, struct runtime_thread *thread,
			       struct runtime_view *view)
{
	if (!config || !thread || !view)
		return 0;

	struct jvm_walk walk = walk_of(config);
	struct jvm_thread_state *notes = &thread->own.jvm;
	struct wait_cause *cause = &view->cause;

	view->needs_each_switch = notes->notified_monitor != 0;
	if (!view->is_blocking)
		return 0;
	notes->timed_lock = 0;
	notes->awaited_monitor = 0;
	if (cause->class != CAUSE_FUTEX)
		return 0;
	if (!parks_as_before(walk, notes, view) && !classify(walk, notes, view))
		return 0;
	view->is_dull = cause->shape == JVM_WAIT_OWN_THREAD;
	if (cause->shape == JVM_WAIT_OBJECT)
		notes->awaited_monitor = jvm_waiting_monitor(walk, notes->thread);
	if (cause->address) {
		view->is_new_wait = is_new_wait(walk, thread, cause);
		/* Up to JDK 21 at least, one of a monitor's waiters keeps waking to look at it. */
		view->keeps_place = !(cause->flags & CAUSE_TIMED);
		notes->timed_lock = cause->flags & CAUSE_TIMED ? cause->address : 0;
	}
	view->needs_each_switch |= notes->awaited_monitor || notes->timed_lock;
	thread->was_offered_lock = 0;
	return 0;
}

/* A waiter that times out wakes the next one, and the JVM wakes them all after a safepoint. */
__noinline int jvm_is_hand_over(struct runtime_config *config, struct runtime_thread *waker,
				__u64 lock)
{
	if (!config || !waker)
		return NO_HAND_OVER;

	struct jvm_walk walk = walk_of(config);
	const struct pt_regs *regs = saved_regs(bpf_get_current_task_btf());
	__u32 command = futex_command(regs);

	if (current_syscall(regs) != __NR_futex || command == FUTEX_WAIT ||
	    command == FUTEX_WAIT_BITSET || !jvm_runs_java(walk, current_thread(walk)))
		return NO_HAND_OVER;
	if (waker->own.jvm.timed_lock == lock && !waker->was_offered_lock &&
	    jvm_field(walk, lock, walk.jvm->offsets.synchronizer_owner))
		return NO_HAND_OVER;
	waker->has_offered = 1;
	return LOCK_OFFERED;
}

/* Up to JDK 11, a socket's read has a buffer of 64 KiB on the stack. Returns the bytes copied. */
static __always_inline __u32 copy_far_frames(struct jvm_raw_stack *raw)
{
	__u64 depth = raw->anchor_sp - saved_regs(bpf_get_current_task_btf())->sp;
	__u64 base = jvm_far_base(raw);
	__u32 size = 0;

	if (!raw->anchor_sp || depth < SAMPLE_STACK_BYTES - SAMPLE_RUNTIME_BYTES)
		return 0;
	/* In pieces: one read past the end of the stack would fail as a whole. */
	while (sizeof(*raw) + size + JVM_FAR_PIECE_BYTES <= SAMPLE_RUNTIME_BYTES &&
	       !bpf_probe_read_user(raw->far_frames + size, JVM_FAR_PIECE_BYTES,
				    (void *)(base + size)))
		size += JVM_FAR_PIECE_BYTES;
	return size;
}

/* Returns the number of bytes written. */
__noinline int jvm_copy_frames(struct runtime_config *config, struct runtime_thread *thread,
			       struct runtime_copy *out)
{
	(void)thread;
	if (!config || !out)
		return 0;

	struct jvm_walk walk = walk_of(config);
	__u64 self = current_thread(walk);

	if (!jvm_runs_java(walk, self))
		return 0;
	jvm_start_stack(walk, self, (struct jvm_raw_stack *)out);
	return (int)(sizeof(struct jvm_raw_stack) + copy_far_frames((struct jvm_raw_stack *)out));
}
