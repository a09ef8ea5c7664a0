/* Gives each of the timeline's events the meaning that its kernel counter has. */
#include "resolve/resolver_private.h"

void read_span(struct resolver *resolver, const struct span_event *event)
{
	const struct counter_key key = {
		.cause = event->cause,
		.thread = event->thread,
		.wait = event->sort == SPAN_BLOCK ? event->wait : 0,
		.type = event->sort == SPAN_HOLD ? COUNTER_BLAME : COUNTER_WAIT,
	};
	struct timed_span span = {
		.of.thread = event->thread,
		.kind = WAIT_CPU,
		.wait = key.wait,
		.start = event->start,
		.woken_at = event->end,
		.end = event->end,
		.is_hold = event->sort == SPAN_HOLD,
	};

	if (event->sort != SPAN_PREEMPTED) {
		span.kind = explain_counter(resolver, &key, &span.of).kind;
		use_fallback_stack(resolver, &key, &span.of);
	}
	if (event->sort == SPAN_BLOCK) {
		span.goes_on = event->goes_on;
		span.woken_at = CLAMP(event->woken_at ?: event->end, event->start, event->end);
	}
	g_array_append_val(resolver->resolved->spans, span);
}
