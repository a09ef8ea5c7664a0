/* Hands a batch's news of cache lines to the search, and unwinds the stacks that it asks for. */
#include "reader/reader_private.h"

#include "base/take_news.h"
#include <string.h>

struct line_samples {
	struct reader *reader;
	GHashTable *by_moment; /* struct sample */
};

static void *moment_key(thread_id thread, uint64_t time)
{
	return NUMBER_KEY(hash_mix(hash_mix(0, thread), time));
}

static struct stack *stack_of(void *context, const struct line_event *event, remote_addr pc,
			      remote_addr checked_type)
{
	const struct line_samples *samples = context;
	const struct sample *sample =
		g_hash_table_lookup(samples->by_moment, moment_key(event->who.serial, event->time));

	if (!sample)
		return NULL;

	struct thread_view view = view_of_sample(sample);
	struct user_regs regs = *view.regs;

	regs.value[USER_PC] = pc;
	view.regs = &regs;
	view.checked_type = checked_type;
	if (view.runtime_size)
		ask_name(samples->reader, event->who.serial, &view);
	return ask_stack(samples->reader, &view, line_effort_for(samples->reader, NULL));
}

static void note_limits(struct reader *reader, int watch_problem)
{
	if (watch_problem)
		process_facts_limit(&reader->facts,
				    "A watchpoint could not be set (%s), so some writers of a "
				    "contended cache line may be missing.",
				    breakpoint_problem_text(watch_problem));
	if (SEARCHES_LINES && line_search_avoids_device(reader->lines))
		process_facts_limit(&reader->facts, "It maps a device, which a read could disturb, "
						    "so its cache lines are not examined.");
}

void read_lines(struct reader *reader, const struct batch *batch)
{
	g_autoptr(GHashTable) by_moment = g_hash_table_new(NULL, NULL);
	const struct line_input input = {
		.events = batch->line_events,
		.memory_samples = batch->memory_samples,
		.burst_seconds = batch->burst_seconds,
		.rows = batch->has_sweep ? batch->rows : NULL,
		.wants_detail = batch->wants_detail,
		.managed = reader->managed,
		.has_runtime = strcmp(reader->facts.runtime, native_runtime.name) != 0,
		.stack_of = stack_of,
		.context = &(struct line_samples){reader, by_moment},
	};

	g_array_set_size(reader->orders.sites, 0);
	g_array_set_size(reader->orders.known_lines, 0);
	reader->orders.watch = (struct watch_order){0};
	if (!SEARCHES_LINES || !reader->context.process || !batch->searches_lines)
		return;
	for_each_pointer(struct sample, sample, batch->samples)
		if (sample->header.reason == SAMPLE_LINE)
			g_hash_table_insert(
				by_moment,
				moment_key(sample->header.who.serial, sample->header.copied_at),
				sample);
	address_space_set_line_effort(reader->context.space, line_effort_for(reader, NULL));
	line_search_run(reader->lines, &input, reader->reading, &reader->orders);
	note_limits(reader, batch->watch_problem);
}

const struct line_orders *reader_line_orders(const struct reader *reader)
{
	return &reader->orders;
}
