/*
 * The walks through HotSpot's structures that both sides of the kernel boundary make: BPF for the
 * current thread, and user space for one that is blocked. One copy keeps them equal.
 */
#pragma once

#include "runtimes/jvm_abi.h"
#include "runtimes/jvm_safepoint.h"

/* BPF cannot call through a pointer, so these must be inlined. */
#define JVM_WALK static inline __attribute__((always_inline))

struct jvm_walk {
	/* Gives the 8 bytes at an address, or 0. */
	__u64 (*read)(const void *source, __u64 address);
	const void *source;
	const struct jvm_config *jvm;
	/* Mends one of ZGC's references. NULL in BPF, whose thread has just loaded its own. */
	__u64 (*remap)(const void *source, __u64 reference);
};

JVM_WALK __u64 jvm_word(struct jvm_walk walk, __u64 base, __u64 offset)
{
	return base ? walk.read(walk.source, base + offset) : 0;
}

/* From the aligned word around it, since the word that starts there may leave its page. */
JVM_WALK __u32 jvm_int(struct jvm_walk walk, __u64 base, __u64 offset)
{
	return jvm_word(walk, base, offset & ~4ULL) >> (offset & 4) * 8;
}

/* One address for an object, through whichever of the older ZGC's views it was reached. */
JVM_WALK __u64 jvm_in_first_view(struct jvm_walk walk, __u64 object)
{
	if (!object || !(walk.jvm->heap_flags & JVM_HEAP_HAS_VIEWS))
		return object;

	__u64 view = 1ULL << (walk.jvm->view_shift & 63);

	return view | (object & (view - 1));
}

/* A full-width reference. */
JVM_WALK __u64 jvm_address_of(struct jvm_walk walk, __u64 reference)
{
	if (reference && walk.remap)
		reference = walk.remap(walk.source, reference);

	__u64 color = jvm_color_of(reference);

	/* BPF cannot fault a page in, so it keeps to the view that the program has used. */
	if (!(walk.jvm->heap_flags & JVM_COLORED_OOPS))
		return walk.remap ? jvm_in_first_view(walk, reference) : reference;
	return color ? reference / jvm_address_unit(color) : 0;
}

/* Shenandoah moves objects while the program runs, and leaves the new address in the old header. */
JVM_WALK __u64 jvm_follow(struct jvm_walk walk, __u64 object)
{
	__u64 header = walk.jvm->heap_flags & JVM_FORWARDED_OOPS ? jvm_word(walk, object, 0) : 0;

	return (header & 3) == 3 && header > 3 ? header & ~3ULL : object;
}

/* The object that a field of `object` refers to. */
JVM_WALK __u64 jvm_field(struct jvm_walk walk, __u64 object, __u64 offset)
{
	if (!(walk.jvm->heap_flags & JVM_NARROW_OOPS))
		return jvm_follow(walk, jvm_address_of(walk, jvm_word(walk, object, offset)));

	__u64 narrow = jvm_int(walk, object, offset);

	return narrow ? jvm_follow(walk, walk.jvm->oop_base + (narrow << walk.jvm->oop_shift)) : 0;
}

/* The object that a field of a JavaThread or of an ObjectMonitor refers to. */
JVM_WALK __u64 jvm_root(struct jvm_walk walk, __u64 base, __u64 offset)
{
	__u64 reference = jvm_word(walk, base, offset);

	if (walk.jvm->heap_flags & JVM_ROOTS_ARE_HANDLES)
		reference = jvm_word(walk, reference, 0);
	return jvm_follow(walk, jvm_address_of(walk, reference));
}

JVM_WALK __u64 jvm_klass_of(struct jvm_walk walk, __u64 object)
{
	const struct jvm_config *jvm = walk.jvm;
	__u64 word = jvm_word(walk, object, jvm->header_klass_shift ? 0 : 8);

	if (!(jvm->heap_flags & JVM_NARROW_KLASSES))
		return word;
	word = jvm->header_klass_shift ? word >> jvm->header_klass_shift : (__u32)word;
	return word ? jvm->klass_base + (word << jvm->klass_shift) : 0;
}

/* Of a java.lang.Thread. 0 for a virtual thread, and for what may have taken its place. */
JVM_WALK __u32 jvm_status_of(struct jvm_walk walk, __u64 object)
{
	const struct jvm_offsets *offsets = &walk.jvm->offsets;

	if (offsets->java_thread_holder)
		object = jvm_field(walk, object, offsets->java_thread_holder);

	__u32 status = jvm_int(walk, object, offsets->java_thread_status);

	switch (status) {
	case JVM_STATUS_RUNNABLE:
	case JVM_STATUS_TERMINATED:
	case JVM_STATUS_ALIVE | JVM_STATUS_BLOCKED:
	case JVM_STATUS_TIMED | JVM_STATUS_SLEEPING:
	case JVM_STATUS_TIMED | JVM_STATUS_OBJECT_WAIT:
	case JVM_STATUS_TIMED | JVM_STATUS_PARKED:
	case JVM_STATUS_UNTIMED | JVM_STATUS_OBJECT_WAIT:
	case JVM_STATUS_UNTIMED | JVM_STATUS_PARKED:
		return status;
	default:
		return 0;
	}
}

JVM_WALK __u32 jvm_thread_status(struct jvm_walk walk, __u64 thread)
{
	return jvm_status_of(walk, jvm_root(walk, thread, walk.jvm->offsets.thread_object));
}

JVM_WALK __u64 jvm_blocker_of(struct jvm_walk walk, __u64 thread)
{
	const struct jvm_offsets *offsets = &walk.jvm->offsets;

	return jvm_field(walk, jvm_root(walk, thread, offsets->thread_current),
			 offsets->java_thread_blocker);
}

/* False for the JVM's own threads, unless one of them is running Java code. */
JVM_WALK int jvm_runs_java(struct jvm_walk walk, __u64 thread)
{
	const struct jvm_offsets *offsets = &walk.jvm->offsets;

	if (jvm_word(walk, thread, 0) == walk.jvm->thread_vtable)
		return 1;
	return jvm_word(walk, thread, offsets->thread_anchor_sp) &&
	       jvm_word(walk, jvm_root(walk, thread, offsets->thread_object),
			offsets->java_thread_native) == thread;
}

/* Eight letters of a class's name, from just after "java/util/concurrent/locks/". */
JVM_WALK __u64 jvm_lock_letters(struct jvm_walk walk, __u64 klass)
{
	const struct jvm_offsets *offsets = &walk.jvm->offsets;
	__u64 name = jvm_word(walk, klass, offsets->klass_name);

	/* "t/locks/" */
	if (jvm_word(walk, name, offsets->symbol_body + 19) != 0x2f736b636f6c2f74)
		return 0;
	return jvm_word(walk, name, offsets->symbol_body + 27);
}

#define JVM_LETTERS_REENTRANT 0x6e6172746e656552 /* "Reentran" */
#define JVM_LETTERS_STAMPED 0x4c6465706d617453	 /* "StampedL" */
#define JVM_LETTERS_ABSTRACT 0x7463617274736241	 /* "Abstract" */

enum jvm_blocker {
	JVM_BLOCKER_PLAIN,   /* a condition, a future, a pool */
	JVM_BLOCKER_OWNABLE, /* a lock if it has an owner, else a latch or a semaphore */
	JVM_BLOCKER_LOCK,
};

/* By name, since these classes may be loaded long after the attach. */
JVM_WALK enum jvm_blocker jvm_blocker_kind(struct jvm_walk walk, __u64 klass)
{
	__u64 letters = jvm_lock_letters(walk, klass);
	__u64 top = jvm_word(walk, klass, walk.jvm->offsets.klass_top_super);

	if (letters == JVM_LETTERS_STAMPED)
		return JVM_BLOCKER_LOCK;
	/* A ConditionObject's name begins like its synchronizer's, but it has no such ancestor. */
	if (top == klass || jvm_lock_letters(walk, top) != JVM_LETTERS_ABSTRACT)
		return JVM_BLOCKER_PLAIN;
	return letters == JVM_LETTERS_REENTRANT ? JVM_BLOCKER_LOCK : JVM_BLOCKER_OWNABLE;
}

JVM_WALK void jvm_set_cause(struct wait_cause *cause, enum jvm_wait wait, __u64 lock, __u64 klass)
{
	/* The JVM's own timeout on a monitor only makes it look again. */
	if (wait != JVM_WAIT_SYNCHRONIZER && wait != JVM_WAIT_PARK && wait != JVM_WAIT_OBJECT)
		cause->flags = 0;
	cause->flags &= CAUSE_TIMED;
	cause->class = lock ? CAUSE_RUNTIME_LOCK : CAUSE_RUNTIME_CALL;
	cause->shape = wait;
	cause->address = lock;
	/* The site is also what tells one of a holder's blocks from the next. */
	cause->site = wait >= JVM_WAIT_OBJECT ? klass : wait;
}

JVM_WALK int jvm_cause_is(const struct wait_cause *cause, enum jvm_wait wait)
{
	return cause->class >= CAUSE_RUNTIME_CALL && cause->shape == wait;
}

/* 0 if ZGC has put something else where the monitor last knew its object to be. */
JVM_WALK __u64 jvm_monitor_object(struct jvm_walk walk, __u64 monitor)
{
	__u64 object = jvm_root(walk, monitor, walk.jvm->offsets.monitor_object);

	if (!(walk.jvm->heap_flags & JVM_STALE_OOPS))
		return object;

	__u64 header = jvm_word(walk, object, 0);

	if (walk.jvm->heap_flags & JVM_MONITORS_IN_TABLE)
		return (header & 3) == 2 ? object : 0;
	return header == (monitor | 2) ? object : 0;
}

JVM_WALK void jvm_classify_monitor(struct jvm_walk walk, __u64 monitor, int is_entering,
				   struct wait_cause *cause)
{
	__u64 object = jvm_monitor_object(walk, monitor);
	__u64 klass = jvm_klass_of(walk, object);

	if (!is_entering)
		jvm_set_cause(cause, JVM_WAIT_OBJECT, 0, klass);
	else if (klass == walk.jvm->class_klass)
		jvm_set_cause(cause, JVM_WAIT_CLASS_MONITOR, monitor,
			      jvm_word(walk, object, walk.jvm->offsets.mirror_klass));
	else
		jvm_set_cause(cause, JVM_WAIT_MONITOR, monitor, klass);
}

/* `plain_klass` remembers the last class that was no lock: an idle thread's is always the same. */
JVM_WALK int jvm_is_lock(struct jvm_walk walk, __u64 blocker, __u64 klass, __u64 *plain_klass)
{
	if (!klass || klass == *plain_klass)
		return 0;

	enum jvm_blocker kind = jvm_blocker_kind(walk, klass);

	if (kind == JVM_BLOCKER_PLAIN)
		*plain_klass = klass;
	return kind == JVM_BLOCKER_LOCK ||
	       (kind == JVM_BLOCKER_OWNABLE &&
		jvm_field(walk, blocker, walk.jvm->offsets.synchronizer_owner));
}

/* Such as the one that unblocks virtual threads, whose wait for work looks like a pause. */
JVM_WALK int jvm_is_library_thread(struct jvm_walk walk, __u64 thread)
{
	const struct jvm_offsets *offsets = &walk.jvm->offsets;
	__u64 klass = jvm_klass_of(walk, jvm_root(walk, thread, offsets->thread_object));

	/* "c/Innocu", of jdk/internal/misc/InnocuousThread */
	return jvm_word(walk, jvm_word(walk, klass, offsets->klass_name),
			offsets->symbol_body + 16) == 0x75636f6e6e492f63;
}

/* For a thread that waits for no lock. `klass` is its blocker's. */
JVM_WALK enum jvm_wait jvm_call_of(struct jvm_walk walk, __u64 thread, __u32 state, __u64 klass,
				   int is_timed)
{
	const struct jvm_offsets *offsets = &walk.jvm->offsets;
	__u32 os_state = jvm_int(walk, jvm_word(walk, thread, offsets->thread_os_thread),
				 offsets->os_thread_state);
	__u32 status = klass ? JVM_STATUS_PARKED : jvm_thread_status(walk, thread);
	/*
	 * ZGC may have moved the Thread. One that parks or sleeps has just loaded it, which mends
	 * the reference, so for BPF one whose status is unreadable is in an allocation stall.
	 */
	int is_runnable =
		status ? !(status & (JVM_STATUS_PARKED | JVM_STATUS_SLEEPING))
		       : !(walk.jvm->heap_flags & JVM_STALE_OOPS) || (!walk.remap && !is_timed);
	enum jvm_pause pause = jvm_pause_of(state, os_state, is_runnable);

	if (pause != JVM_NOT_PAUSED && offsets->thread_owner_id &&
	    jvm_is_library_thread(walk, thread))
		return JVM_WAIT_OWN_THREAD;
	if (pause != JVM_NOT_PAUSED)
		return pause == JVM_PAUSED ? JVM_WAIT_PAUSED : JVM_WAIT_ASKING_PAUSE;
	if (status & JVM_STATUS_PARKED)
		return JVM_WAIT_PARK;
	return status & JVM_STATUS_SLEEPING ? JVM_WAIT_SLEEP : JVM_WAIT_IN_VM;
}

JVM_WALK __u64 jvm_waiting_monitor(struct jvm_walk walk, __u64 thread)
{
	return jvm_word(walk, thread + walk.jvm->offsets.thread_monitors,
			__builtin_offsetof(struct jvm_monitors, waiting));
}

/* A thread in Object.wait that was notified is marked as blocked, but has no pending monitor. */
JVM_WALK int jvm_classify_monitors(struct jvm_walk walk, __u64 thread, struct wait_cause *cause)
{
	__u64 monitors = thread + walk.jvm->offsets.thread_monitors;
	__u64 monitor = jvm_word(walk, monitors, __builtin_offsetof(struct jvm_monitors, pending));
	__u32 status = JVM_STATUS_BLOCKED;

	if (!monitor) {
		monitor = jvm_waiting_monitor(walk, thread);
		if (!monitor)
			return 0;
		status = jvm_thread_status(walk, thread);
	}
	if (status & (JVM_STATUS_BLOCKED | JVM_STATUS_OBJECT_WAIT))
		jvm_classify_monitor(walk, monitor, (status & JVM_STATUS_BLOCKED) != 0, cause);
	else
		jvm_set_cause(cause, JVM_WAIT_IN_VM, 0, 0);
	return 1;
}

/*
 * Replaces the cause of one of HotSpot's threads that waits on a futex. Returns 0, and leaves it,
 * if that is a futex of native code, such as a JNI library's mutex.
 */
JVM_WALK int jvm_classify(struct jvm_walk walk, __u64 thread, __u64 *plain_klass,
			  struct wait_cause *cause)
{
	const struct jvm_offsets *offsets = &walk.jvm->offsets;

	if (!jvm_runs_java(walk, thread)) {
		jvm_set_cause(cause, JVM_WAIT_OWN_THREAD, 0, 0);
		return 1;
	}

	__u32 state = jvm_int(walk, thread, offsets->thread_state);

	if (state == JVM_THREAD_STATE_NATIVE)
		return 0;
	if (jvm_classify_monitors(walk, thread, cause))
		return 1;

	__u64 blocker = jvm_blocker_of(walk, thread);
	__u64 klass = jvm_klass_of(walk, blocker);

	if (jvm_is_lock(walk, blocker, klass, plain_klass))
		jvm_set_cause(cause, JVM_WAIT_SYNCHRONIZER, jvm_in_first_view(walk, blocker),
			      klass);
	else if (!klass && (thread == walk.jvm->reference_handler ||
			    (state != JVM_THREAD_STATE_JAVA &&
			     !jvm_word(walk, thread, offsets->thread_anchor_sp))))
		jvm_set_cause(cause, JVM_WAIT_OWN_THREAD, 0, 0);
	else
		jvm_set_cause(
			cause,
			jvm_call_of(walk, thread, state, klass, (cause->flags & CAUSE_TIMED) != 0),
			0, klass);
	return 1;
}

JVM_WALK int jvm_has_virtual_thread(struct jvm_walk walk, __u64 thread)
{
	const struct jvm_offsets *offsets = &walk.jvm->offsets;

	if (offsets->thread_current == offsets->thread_object)
		return 0;

	__u64 current = jvm_root(walk, thread, offsets->thread_current);
	__u64 own = jvm_root(walk, thread, offsets->thread_object);
	/* By class, since two references to one object may differ while it is being moved. */
	__u64 klass = current == own ? 0 : jvm_klass_of(walk, current);

	return klass && klass != jvm_klass_of(walk, own);
}

JVM_WALK void jvm_start_stack(struct jvm_walk walk, __u64 thread, struct jvm_raw_stack *out)
{
	const struct jvm_offsets *offsets = &walk.jvm->offsets;

	out->wants_native_stack = NATIVE_STACK_ALWAYS;
	out->has_no_frames = 0;
	out->anchor_sp = jvm_word(walk, thread, offsets->thread_anchor_sp);
	out->anchor_fp = jvm_word(walk, thread, offsets->thread_anchor_fp);
	out->anchor_pc = jvm_word(walk, thread, offsets->thread_anchor_pc);
	out->has_virtual_thread = jvm_has_virtual_thread(walk, thread);
}
