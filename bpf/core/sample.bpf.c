/* Stack samples, and the budget that bounds their cost on each CPU. */
#include "core/sample.h"
#include "core/rate_limit.h"
#include "core/saved_regs.h"
#include "core/tokens.h"
#include "runtimes/dispatch.h"

/* The smallest page of any kernel. */
#define PAGE_BYTES 4096ULL
/* A sample takes a few microseconds, so these rates keep them under half a percent of a CPU. */
#define LOCK_SAMPLE_INTERVAL_NS 1000000
#define OTHER_SAMPLE_INTERVAL_NS 10000000
#define SAMPLE_BURST 64

struct sample_budget {
	__u64 locks;
	__u64 other;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct sample_budget);
} sample_budgets SEC(".maps");

static __always_inline bool within_budget(const struct sample_request *request, bool about_lock)
{
	const __u32 only = 0;
	struct sample_budget *budget = bpf_map_lookup_elem(&sample_budgets, &only);

	if (!budget)
		return false;
	if (about_lock)
		return take_token(&budget->locks, LOCK_SAMPLE_INTERVAL_NS, SAMPLE_BURST,
				  request->now);
	return take_token(&budget->other, OTHER_SAMPLE_INTERVAL_NS, SAMPLE_BURST, request->now);
}

/* A page at a time: one read past the end of the stack would fail as a whole. */
static __always_inline __u32 copy_stack(__u8 *out, __u64 stack_pointer)
{
	__u64 size = PAGE_BYTES - (stack_pointer & (PAGE_BYTES - 1));

	barrier_var(size);
	if (size > PAGE_BYTES || bpf_probe_read_user(out, size, (void *)stack_pointer))
		return 0;
	for (__u64 page = 1; page < SAMPLE_STACK_BYTES / PAGE_BYTES; page++) {
		if (bpf_probe_read_user(out + size, PAGE_BYTES, (void *)(stack_pointer + size)))
			break;
		size += PAGE_BYTES;
	}
	return size;
}

__noinline int send_sample(struct watched_thread *thread, struct sample_request *request)
{
	if (!thread || !request || !passes_rate_limit(thread, request) ||
	    !within_budget(request, request->cause.address || thread->held_gvl ||
					    thread->runtime.task_mark ||
					    request->now < thread->slow_holder_until ||
					    request->reason == SAMPLE_RUNNING ||
					    request->reason == SAMPLE_COLLECTING ||
					    request->reason == SAMPLE_LINE))
		return 0;

	struct sample_event *event =
		ring_has_room() ? bpf_ringbuf_reserve(&ring, sizeof(*event), 0) : NULL;

	if (!event) {
		__sync_fetch_and_add(&losses.events, 1);
		return 0;
	}

	struct sample_header *header = &event->header;
	struct runtime_config *runtime = runtime_of(thread);
	bool is_futex = request->cause.class == CAUSE_FUTEX;

	header->type = EVENT_SAMPLE;
	header->reason = request->reason;
	header->who = thread->who;
	header->wait = thread->wait;
	header->weight = request->weight;
	header->time = request->since ?: request->now;
	header->copied_at = request->now;
	header->cause = request->cause;
	header->holder_cause = thread->other_cause;
	header->held_while_blocked = request->held_while_blocked;
	header->is_away = is_long_away(thread, request->now) ||
			  (thread->loop.left_at && request->reason == SAMPLE_WAITER);
	header->has_lock_bytes = is_futex && request->cause.address &&
				 !bpf_probe_read_user(header->lock_bytes, LOCK_BYTES,
						      (void *)lock_slot(request->cause.address));
	copy_user_regs(bpf_get_current_task_btf(), &header->regs);
	copy_io_counts(bpf_get_current_task_btf(), &header->io);
	header->runtime_size =
		CALL_RUNTIME(copy_frames, runtime, &thread->runtime, &event->runtime);
	header->stack_size = 0;
	if (!header->runtime_size || is_futex || request->reason == SAMPLE_LINE ||
	    event->runtime.wants_native_stack == NATIVE_STACK_ALWAYS ||
	    (event->runtime.wants_native_stack && request->cause.class != CAUSE_RUNTIME_LOCK))
		header->stack_size = copy_stack(event->stack, header->regs.value[USER_SP]);
	if (header->stack_size || (header->runtime_size && !event->runtime.has_no_frames))
		note_kept(thread, request);
	submit_event(event);
	return 1;
}
