/* The timeline's spans, under a budget. User space makes up the rest from the counters. */
#include "core/spans.h"
#include "core/tokens.h"

/* No thread can have many longer ones. */
#define SHORT_NS 10000000
/* On each CPU, 10,000 short waits a second, and as many short holds. */
#define SHORT_EVERY_NS 100000
#define SHORT_BURST 1024

struct span_budget {
	__u64 waits;
	__u64 holds;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct span_budget);
} span_budgets SEC(".maps");

static __always_inline bool is_within_budget(__u32 sort, __u64 now)
{
	const __u32 only = 0;
	struct span_budget *budget = bpf_map_lookup_elem(&span_budgets, &only);

	if (!budget)
		return false;
	return take_token(sort == SPAN_HOLD ? &budget->holds : &budget->waits, SHORT_EVERY_NS,
			  SHORT_BURST, now);
}

__noinline int send_span(struct watched_thread *thread, struct wait_cause *cause, __u32 sort,
			 __u64 start, __u64 end)
{
	if (!thread || !cause || end <= start ||
	    (end - start < SHORT_NS && !is_within_budget(sort, end)))
		return 0;
	/* Stacks matter more. */
	if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >
	    bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 4 * 3)
		return 0;

	struct span_event *event = bpf_ringbuf_reserve(&ring, sizeof(*event), 0);

	if (!event)
		return 0;
	event->type = EVENT_SPAN;
	event->sort = sort;
	event->image = thread->who.image;
	event->thread = thread->who.serial;
	event->wait = thread->sampled_wait;
	event->goes_on = thread->wait_start < start;
	event->cause = *cause;
	event->start = start;
	event->woken_at = thread->woken_at;
	event->end = end;
	submit_event(event);
	return 0;
}
