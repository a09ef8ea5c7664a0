#include "resolve/raw_events.h"

#include <string.h>

#include "cacheline/search.h"

struct raw_events *raw_events_new(void)
{
	struct raw_events *raw = g_new(struct raw_events, 1);

	*raw = (struct raw_events){
		.samples = g_ptr_array_new_with_free_func(g_free),
		.raw_states = array_new(sizeof(struct raw_thread_state), NULL),
		.listeners = array_new(sizeof(struct listener_event), NULL),
		.counters = array_new(sizeof(struct raw_counter), NULL),
		.spans = array_new(sizeof(struct span_event), NULL),
		.line_events = array_new(sizeof(struct line_event), NULL),
		.memory_samples = array_new(sizeof(struct memory_sample), NULL),
	};
	return raw;
}

void raw_events_free(struct raw_events *raw)
{
	if (!raw)
		return;
	g_ptr_array_unref(raw->samples);
	g_array_unref(raw->raw_states);
	g_array_unref(raw->listeners);
	g_array_unref(raw->counters);
	g_array_unref(raw->spans);
	g_array_unref(raw->line_events);
	g_array_unref(raw->memory_samples);
	g_free(raw);
}

struct sample *raw_events_add_sample(struct raw_events *raw, const struct sample_event *event)
{
	size_t runtime_size = MIN(event->header.runtime_size, sizeof(event->runtime));
	size_t stack_size = MIN(event->header.stack_size, sizeof(event->stack));
	struct sample *sample = g_malloc(sizeof(*sample) + runtime_size + stack_size);

	sample->header = event->header;
	sample->header.runtime_size = runtime_size;
	sample->header.stack_size = stack_size;
	memcpy(sample->data, &event->runtime, runtime_size);
	memcpy((uint8_t *)sample->data + runtime_size, event->stack, stack_size);
	g_ptr_array_add(raw->samples, sample);
	return sample;
}

struct thread_view view_of_sample(const struct sample *sample)
{
	const struct sample_header *header = &sample->header;

	return (struct thread_view){
		.regs = &header->regs,
		.cause = &header->cause,
		.stack = {header->regs.value[USER_SP],
			  (const uint8_t *)sample->data + header->runtime_size, header->stack_size},
		.runtime_copy = sample->data,
		.runtime_size = header->runtime_size,
		.lock_bytes = header->has_lock_bytes ? header->lock_bytes : NULL,
		.is_hand_over = header->reason == SAMPLE_HAND_OVER,
		.is_running = header->reason == SAMPLE_RUNNING,
		.time = header->copied_at,
		.sampled_tid = (pid_t)header->who.inner_tid,
	};
}
