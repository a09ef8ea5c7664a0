#include "reader/reader.h"

#include <string.h>

struct batch *batch_new(void)
{
	struct batch *batch = g_new(struct batch, 1);

	*batch = (struct batch){
		.samples = g_ptr_array_new_with_free_func(g_free),
		.rows = array_new(sizeof(struct thread_row), NULL),
		.tallies = array_new(sizeof(struct raw_tally), NULL),
		.intervals = array_new(sizeof(struct interval_event), NULL),
		.line_events = array_new(sizeof(struct line_event), NULL),
		.memory_samples = array_new(sizeof(struct memory_sample), NULL),
	};
	return batch;
}

void batch_free(struct batch *batch)
{
	if (!batch)
		return;
	g_ptr_array_unref(batch->samples);
	g_array_unref(batch->rows);
	g_array_unref(batch->tallies);
	g_array_unref(batch->intervals);
	g_array_unref(batch->line_events);
	g_array_unref(batch->memory_samples);
	g_free(batch);
}

struct sample *batch_add_sample(struct batch *batch, const struct sample_event *event)
{
	size_t runtime_size = MIN(event->header.runtime_size, sizeof(event->runtime));
	size_t stack_size = MIN(event->header.stack_size, sizeof(event->stack));
	struct sample *sample = g_malloc(sizeof(*sample) + runtime_size + stack_size);

	sample->header = event->header;
	sample->header.runtime_size = runtime_size;
	sample->header.stack_size = stack_size;
	memcpy(sample->data, &event->runtime, runtime_size);
	memcpy((uint8_t *)sample->data + runtime_size, event->stack, stack_size);
	g_ptr_array_add(batch->samples, sample);
	return sample;
}
