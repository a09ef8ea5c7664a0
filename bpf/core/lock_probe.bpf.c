/*
 * The lock probe: a breakpoint on the word in which a lock records its owner, or on the function
 * that takes any lock.
 */
#include "acquisitions.h"
#include "core/sample.h"
#include "core/saved_regs.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PROBED_PROCESSES *MAX_PROBED_THREADS);
	__type(key, struct owner_watch_key);
	__type(value, struct owner_watch);
} owner_watches SEC(".maps");

/*
 * After a wait, a runtime may take the lock, let go of it to check for interrupts and take it
 * again. That shows as writes from one stack frame or, if a helper makes them, by the wait before.
 */
static __always_inline bool is_taken_again(const struct owner_watch *watch,
					   const struct watched_thread *thread, bool is_same_frame,
					   __u64 ip)
{
	return watch->acquisition_ip &&
	       ((is_same_frame && watch->was_undone && watch->acquisition_ip != ip) ||
		(watch->follows_wait && watch->wait == thread->wait));
}

/* Returns the lock if the write took it, and otherwise 0. */
static __always_inline __u64 count_write(const struct watched_thread *thread,
					 const struct perf_context *context, __u64 sp, __u64 now)
{
	const struct owner_watch_key key = {context->address, thread->who.tid};
	struct owner_watch *watch = bpf_map_lookup_elem(&owner_watches, &key);

	if (!watch)
		return 0;

	bool is_same_frame = watch->write_sp == sp, was_held = watch->is_held;

	watch->hits++;
	watch->write_sp = sp;
	/* A write to a free lock takes it, and one to a held lock lets it go. */
	watch->is_held = (read_user_word(key.word) != 0) != WATCHPOINT_PRECEDES_WRITE;
	if (!watch->is_held)
		watch->was_undone = is_same_frame;
	if (!watch->is_held || was_held)
		return 0;
	if (is_taken_again(watch, thread, is_same_frame, context->ip)) {
		watch->acquisition_ip = 0;
		return 0;
	}
	watch->follows_wait =
		watch->wait != thread->wait && thread->other_cause.address == watch->lock;
	watch->wait = thread->wait;
	watch->acquisition_ip = context->ip;
	if (!watch->acquisitions++)
		watch->first_acquired_at = now;
	watch->last_acquired_at = now;
	return watch->lock;
}

/* Always returns 1, or the kernel would not count the hit towards the breakpoint's limit. */
SEC("perf_event")
int on_acquisition(struct perf_context *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct watched_thread *thread = watched(task);

	if (!thread)
		return 1;

	__u64 now = bpf_ktime_get_ns();
	bool is_call = context->address == context->ip;
	struct sample_request request = {
		.reason = SAMPLE_ACQUISITION,
		.cause = {.class = CAUSE_RUNTIME_LOCK,
			  .address = is_call ? FUNCTION_ARG0(saved_regs(task))
					     : count_write(thread, context, saved_regs(task)->sp,
							   now)},
		.now = now,
		.is_needed = true};

	/* Any one acquisition may be the one that leaks the lock. */
	if (request.cause.address)
		send_sample(thread, &request);
	return 1;
}
