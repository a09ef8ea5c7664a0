#include "runtime/jvm/holders.h"

#include "runtime/jvm/class_init.h"

/* In place of an owner: a thread that took the lock before it had a monitor. */
#define ANONYMOUS_OWNER 1
#define DEFLATING_OWNER 2
#define MAX_LOCK_STACK 16
#define VIRTUAL_THREAD_TERMINATED 99

static const char CHANGING_HANDS[] = "the lock was changing hands";
static const char UNRECORDED_READERS[] = "it is held for reading, and does not record every reader";
static const char READ_WRITE_LOCK[] = "java.util.concurrent.locks.ReentrantReadWriteLock$";
static const char UNMOUNTED[] = "it is a virtual thread that is not on a carrier";

static struct holder unknown(const char *reason)
{
	return (struct holder){.unknown_reason = reason};
}

static struct holder unmounted(const char *reason)
{
	return (struct holder){.needs_carrier = true, .unknown_reason = reason};
}

static struct holder alive(const struct java_thread *thread, enum holder_place place)
{
	return thread ? (struct holder){HOLDER_ALIVE, place, .thread = thread->id}
		      : unknown(CHANGING_HANDS);
}

typedef bool thread_test(const struct jvm_vm *vm, remote_addr thread, uint64_t wanted);

static bool is_thread(const struct jvm_vm *vm, remote_addr thread, uint64_t address)
{
	(void)vm;
	return thread == address;
}

static bool has_on_stack(const struct jvm_vm *vm, remote_addr thread, uint64_t address)
{
	struct jvm_walk walk = jvm_walk_of(vm);
	remote_addr base = jvm_word(walk, thread, vm->layout.thread_stack_base);

	return address < base &&
	       base - address <= jvm_word(walk, thread, vm->layout.thread_stack_size);
}

static bool has_owner_id(const struct jvm_vm *vm, remote_addr thread, uint64_t id)
{
	return jvm_word(jvm_walk_of(vm), thread, vm->config.offsets.thread_owner_id) == id;
}

static bool has_on_lock_stack(const struct jvm_vm *vm, remote_addr thread, uint64_t object)
{
	const struct jvm_layout *layout = &vm->layout;
	struct jvm_walk walk = jvm_walk_of(vm);
	/* The top is an offset from the thread. */
	uint32_t top = jvm_int(walk, thread, layout->thread_lock_stack + layout->lock_stack_top);
	uint32_t base = layout->thread_lock_stack + layout->lock_stack_base;

	if (top < base || top - base > MAX_LOCK_STACK * sizeof(remote_addr))
		return false;
	for (uint32_t at = base; at < top; at += sizeof(remote_addr)) {
		remote_addr locked = jvm_follow(walk, jvm_word(walk, thread, at));

		if (locked == object || jvm_zgc_has_moved(vm->process, &vm->zgc, locked, object))
			return true;
	}
	return false;
}

static bool carries(const struct jvm_vm *vm, remote_addr thread, uint64_t object)
{
	return jvm_root(jvm_walk_of(vm), thread, vm->config.offsets.thread_current) == object;
}

static const struct java_thread *search(const struct jvm_threads *threads, thread_test *test,
					uint64_t wanted)
{
	for_each_value(const struct java_thread, thread, threads->by_pointer)
		if (wanted && thread->address && test(threads->vm, thread->address, wanted) &&
		    jvm_runs_java(jvm_walk_of(threads->vm), thread->address))
			return thread;
	return NULL;
}

static const struct java_thread *anonymous_owner(const struct jvm_threads *threads,
						 remote_addr monitor)
{
	const struct jvm_vm *vm = threads->vm;
	struct jvm_walk walk = jvm_walk_of(vm);
	remote_addr locker = vm->layout.monitor_stack_locker == JVM_ABSENT
				     ? 0
				     : jvm_word(walk, monitor, vm->layout.monitor_stack_locker);

	if (locker)
		return search(threads, has_on_stack, locker);
	if (vm->layout.thread_lock_stack == JVM_ABSENT)
		return NULL;
	return search(threads, has_on_lock_stack,
		      jvm_root(walk, monitor, vm->config.offsets.monitor_object));
}

/* The JVM releases a monitor on every way out of its block, so an owner is always inside. */
static struct holder monitor_holder(const struct jvm_threads *threads, remote_addr monitor)
{
	const struct jvm_vm *vm = threads->vm;
	uint64_t owner = jvm_word(jvm_walk_of(vm), monitor, vm->config.offsets.monitor_owner);
	bool has_ids = vm->config.offsets.thread_owner_id;
	const struct java_thread *thread;

	if (!owner || owner == DEFLATING_OWNER)
		return unknown(CHANGING_HANDS);
	if (owner == ANONYMOUS_OWNER)
		thread = anonymous_owner(threads, monitor);
	else if (has_ids)
		thread = search(threads, has_owner_id, owner);
	else
		thread = search(threads, is_thread, owner) ?: search(threads, has_on_stack, owner);
	if (!thread && has_ids &&
	    owner == jvm_word(jvm_walk_of(vm), monitor, vm->config.offsets.monitor_owner))
		return unmounted(
			"it is a virtual thread that is not on a carrier, or a thread that "
			"has just begun");
	return alive(thread, PLACE_INSIDE);
}

static struct holder exited(const struct jvm_threads *threads, remote_addr owner)
{
	const struct jvm_vm *vm = threads->vm;
	uint64_t java_id = jvm_word(jvm_walk_of(vm), owner, vm->layout.java_thread_id);
	g_autofree char *name = jvm_thread_label(vm, owner);
	struct holder holder = {HOLDER_EXITED, .recorded_tid = GPOINTER_TO_INT(g_hash_table_lookup(
						       threads->ended, NUMBER_KEY(java_id)))};

	g_strlcpy(holder.name, name ?: "", sizeof(holder.name));
	return holder;
}

static bool has_virtual_thread_ended(const struct jvm_vm *vm, remote_addr object)
{
	struct jvm_walk walk = jvm_walk_of(vm);
	int state = jvm_field_offset(vm, jvm_klass_of(walk, object), "state");

	return state != JVM_ABSENT && jvm_int(walk, object, state) == VIRTUAL_THREAD_TERMINATED;
}

/* Java releases these locks in a finally clause, which a thread's frames do not show. */
static struct holder holder_of_owner(const struct jvm_threads *threads, remote_addr owner)
{
	const struct jvm_vm *vm = threads->vm;
	struct jvm_walk walk = jvm_walk_of(vm);
	remote_addr klass = jvm_klass_of(walk, owner);

	if (!jvm_is_thread_class(vm, klass))
		return unknown(CHANGING_HANDS);

	remote_addr thread = jvm_word(walk, owner, vm->config.offsets.java_thread_native);

	if (thread)
		return alive(search(threads, is_thread, thread), PLACE_GUARDED);
	if (jvm_status_of(walk, owner) & JVM_STATUS_TERMINATED)
		return exited(threads, owner);

	g_autofree char *type = jvm_class_name(&vm->names, klass);

	if (g_strcmp0(type, "java.lang.VirtualThread") != 0)
		return unknown(CHANGING_HANDS);

	const struct java_thread *carrier = search(threads, carries, owner);

	if (carrier)
		return alive(carrier, PLACE_GUARDED);
	return has_virtual_thread_ended(vm, owner) ? exited(threads, owner) : unmounted(UNMOUNTED);
}

/* Where the synchronizer is now, by its first and its latest waiter. 0 unless they agree. */
static remote_addr locate(const struct jvm_threads *threads, const struct wait_cause *cause)
{
	struct jvm_walk walk = jvm_walk_of(threads->vm);
	const struct java_thread *first = NULL, *latest = NULL;

	for_each_value(const struct java_thread, thread, threads->by_pointer) {
		if (thread->cause.address != cause->address ||
		    !jvm_cause_is(&thread->cause, JVM_WAIT_SYNCHRONIZER))
			continue;
		first = first && first->wait_start <= thread->wait_start ? first : thread;
		latest = latest && latest->wait_start >= thread->wait_start ? latest : thread;
	}
	if (!first || !latest)
		return 0;

	remote_addr lock = jvm_blocker_of(walk, first->address);
	remote_addr again = jvm_blocker_of(walk, latest->address);

	return (!again || again == lock) && jvm_klass_of(walk, lock) == cause->site ? lock : 0;
}

static bool has_java_id(const struct jvm_vm *vm, remote_addr thread, uint64_t id)
{
	struct jvm_walk walk = jvm_walk_of(vm);

	return jvm_word(walk, jvm_root(walk, thread, vm->config.offsets.thread_current),
			vm->layout.java_thread_id) == id;
}

static remote_addr field_named(const struct jvm_vm *vm, remote_addr object, const char *name)
{
	struct jvm_walk walk = jvm_walk_of(vm);
	int offset = jvm_field_offset(vm, jvm_klass_of(walk, object), name);

	return offset == JVM_ABSENT ? 0 : jvm_field(walk, object, offset);
}

/* A read lock knows only its first reader and its latest, and only until they release it. */
static struct holder reader_of(const struct jvm_threads *threads, remote_addr lock)
{
	const struct jvm_vm *vm = threads->vm;
	struct jvm_walk walk = jvm_walk_of(vm);
	remote_addr first = field_named(vm, lock, "firstReader");

	if (first) {
		struct holder holder = holder_of_owner(threads, first);

		return first == field_named(vm, lock, "firstReader") ? holder
								     : unknown(CHANGING_HANDS);
	}

	remote_addr counter = field_named(vm, lock, "cachedHoldCounter");
	int count = jvm_field_offset(vm, jvm_klass_of(walk, counter), "count");
	int id = jvm_field_offset(vm, jvm_klass_of(walk, counter), "tid");
	const struct java_thread *latest =
		count != JVM_ABSENT && id != JVM_ABSENT && (int)jvm_int(walk, counter, count) > 0
			? search(threads, has_java_id, jvm_word(walk, counter, id))
			: NULL;

	return latest ? alive(latest, PLACE_GUARDED) : unknown(UNRECORDED_READERS);
}

/*
 * Finding a reader takes many reads, so it is for a lock that is stuck. Readers that queue behind a
 * writer with a timeout will go on when that gives up, whoever holds the lock.
 */
static bool is_stuck_for_good(const struct jvm_threads *threads, const struct wait_cause *cause,
			      remote_addr lock)
{
	bool has_lasted = false;

	for_each_value(const struct java_thread, thread, threads->by_pointer) {
		if (!jvm_cause_is(&thread->cause, JVM_WAIT_SYNCHRONIZER) ||
		    thread->cause.site != cause->site)
			continue;
		if ((thread->cause.flags & CAUSE_TIMED) &&
		    (thread->cause.address == cause->address ||
		     jvm_blocker_of(jvm_walk_of(threads->vm), thread->address) == lock))
			return false;
		has_lasted |= thread->cause.address == cause->address &&
			      jvm_has_lasted(thread, threads->swept_at);
	}
	return has_lasted;
}

/* A release wakes only the first in line, and nobody else tries until that one has had its turn. */
static bool is_left_to_unmounted(const struct jvm_threads *threads, remote_addr lock)
{
	const struct jvm_vm *vm = threads->vm;
	struct jvm_walk walk = jvm_walk_of(vm);
	int state = jvm_field_offset(vm, jvm_klass_of(walk, lock), "state");

	if (state == JVM_ABSENT || jvm_int(walk, lock, state))
		return false;

	remote_addr first = field_named(vm, field_named(vm, lock, "head"), "next");

	return holder_of_owner(threads, field_named(vm, first, "waiter")).needs_carrier;
}

static bool has_pinned_waiter(const struct jvm_threads *threads, const struct wait_cause *cause)
{
	for_each_value(const struct java_thread, waiter, threads->by_pointer)
		if (waiter->virtual_id && waiter->cause.address == cause->address &&
		    jvm_has_lasted(waiter, threads->swept_at))
			return true;
	return false;
}

static struct holder synchronizer_holder(const struct jvm_threads *threads,
					 const struct wait_cause *cause)
{
	const struct jvm_vm *vm = threads->vm;
	struct jvm_walk walk = jvm_walk_of(vm);
	remote_addr lock = locate(threads, cause);
	enum jvm_blocker kind = jvm_blocker_kind(walk, cause->site);

	if (!lock)
		return unknown(CHANGING_HANDS);
	if (jvm_lock_letters(walk, cause->site) == JVM_LETTERS_STAMPED)
		return unknown("a StampedLock does not record its holder");

	remote_addr owner = jvm_field(walk, lock, vm->config.offsets.synchronizer_owner);

	if (!owner && has_pinned_waiter(threads, cause) && is_left_to_unmounted(threads, lock))
		return unmounted(
			"it is free, and next in line is a virtual thread that is not on a "
			"carrier");
	if (!owner) {
		g_autofree char *type = jvm_class_name(&vm->names, cause->site);

		if (!type || !g_str_has_prefix(type, READ_WRITE_LOCK))
			return unknown(CHANGING_HANDS);
		return is_stuck_for_good(threads, cause, lock) ? reader_of(threads, lock)
							       : unknown(UNRECORDED_READERS);
	}

	struct holder holder = holder_of_owner(threads, owner);

	if (holder.status == HOLDER_EXITED && kind != JVM_BLOCKER_LOCK)
		return unknown("the thread that took it has exited, but another may release it");
	/* The owner may have released it, and then ended, since it was read. */
	return owner == jvm_field(walk, lock, vm->config.offsets.synchronizer_owner)
		       ? holder
		       : unknown(CHANGING_HANDS);
}

static struct holder read_holder(const struct jvm_threads *threads, const struct wait_cause *cause)
{
	if (cause->shape == JVM_WAIT_SYNCHRONIZER)
		return synchronizer_holder(threads, cause);
	if (cause->shape == JVM_WAIT_CLASS_INIT)
		return alive(
			search(threads, is_thread, jvm_initialiser_of(threads->vm, cause->site)),
			PLACE_INSIDE);
	return monitor_holder(threads, cause->address);
}

/* A monitor is outside the heap, and so is a class. */
static bool needs_still_heap(const struct jvm_vm *vm, const struct wait_cause *cause)
{
	return cause->shape == JVM_WAIT_SYNCHRONIZER ||
	       (cause->shape != JVM_WAIT_CLASS_INIT &&
		jvm_word(jvm_walk_of(vm), cause->address, vm->config.offsets.monitor_owner) ==
			ANONYMOUS_OWNER);
}

/* A holder that has been blocked, or dead, since it was read cannot have let go. */
static bool still_holds(const struct jvm_threads *threads, const struct java_thread *waiter)
{
	if (!waiter->holder_read_at)
		return false;
	for_each_value(const struct java_thread, thread, threads->by_pointer)
		if (thread->id == waiter->holder.thread)
			return thread->is_blocked && thread->wait_start < waiter->holder_read_at;
	return waiter->holder.status == HOLDER_EXITED;
}

static struct holder recall(const struct jvm_threads *threads, const struct wait_cause *cause,
			    struct holder otherwise)
{
	for_each_value(const struct java_thread, waiter, threads->by_pointer)
		if (waiter->cause.address == cause->address && still_holds(threads, waiter))
			return waiter->holder;
	return otherwise;
}

static bool has_lasting_waiter(const struct jvm_threads *threads, const struct wait_cause *cause)
{
	for_each_value(const struct java_thread, waiter, threads->by_pointer)
		if (waiter->cause.address == cause->address &&
		    jvm_has_lasted(waiter, threads->swept_at))
			return true;
	return false;
}

static struct holder remember(const struct jvm_threads *threads, const struct wait_cause *cause,
			      struct holder holder)
{
	for_each_value(struct java_thread, waiter, threads->by_pointer) {
		if (waiter->cause.address == cause->address) {
			waiter->holder = holder;
			waiter->holder_read_at = threads->swept_at;
		}
	}
	return holder;
}

struct holder jvm_find_holder(struct jvm_threads *threads, const struct wait_cause *cause)
{
	if (!needs_still_heap(threads->vm, cause))
		return read_holder(threads, cause);

	struct holder earlier = recall(threads, cause, unknown("the collector was moving objects"));

	do {
		uint64_t epoch = jvm_heap_epoch(threads->vm);
		struct holder holder = epoch ? read_holder(threads, cause) : earlier;

		if (!epoch || epoch != jvm_heap_epoch(threads->vm))
			continue;
		/* A concurrent collector may spoil a reading with no pause. */
		if (holder.status == HOLDER_UNKNOWN && earlier.status != HOLDER_UNKNOWN &&
		    threads->vm->moving_collector)
			return earlier;
		return remember(threads, cause, holder);
	} while (earlier.status == HOLDER_UNKNOWN && has_lasting_waiter(threads, cause) &&
		 jvm_await_heap(threads));
	return earlier;
}
