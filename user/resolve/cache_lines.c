#include "resolve/cache_lines.h"

#include "model/lock_probe_result.h"

struct line_samples {
	const struct process_image *image;
	const struct source_lines *lines;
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
		ask_name(samples->image, event->who.serial, &view);
	return ask_stack(samples->image, &view, line_effort_for(samples->lines, NULL));
}

static void note_limits(struct process_facts *facts, const struct line_search *search,
			int watch_problem)
{
	if (watch_problem)
		process_facts_limit(facts,
				    "A watchpoint could not be set (%s), so some writers of a "
				    "contended cache line may be missing.",
				    breakpoint_problem_text(watch_problem));
	if (!WATCHES_LINES && line_search_requests(search)->watch.words[0])
		process_facts_limit(facts, "On " PROCESSOR_NAME
					   " no watchpoint is set on a contended cache line, "
					   "so some of its writers may be missing.");
	if (line_search_avoids_device(search))
		process_facts_limit(facts, "It maps a device, which a read could disturb, "
					   "so its cache lines are not examined.");
}

void resolve_cache_lines(struct line_search *search, struct process_image *image,
			 const struct source_lines *lines, const struct raw_events *raw,
			 bool has_runtime)
{
	g_autoptr(GHashTable) by_moment = g_hash_table_new(NULL, NULL);
	const struct line_input input = {
		.events = raw->line_events,
		.memory_samples = raw->memory_samples,
		.burst_seconds = raw->burst_seconds,
		.raw_states = raw->has_sweep ? raw->raw_states : NULL,
		.wants_detail = raw->wants_detail,
		.managed = image->managed,
		.has_runtime = has_runtime,
		.stack_of = stack_of,
		.context = &(struct line_samples){image, lines, by_moment},
	};

	line_search_drop_requests(search);
	if (!image->context.process || !raw->searches_lines)
		return;
	for_each_pointer(struct sample, sample, raw->samples)
		if (sample->header.reason == SAMPLE_LINE)
			g_hash_table_insert(
				by_moment,
				moment_key(sample->header.who.serial, sample->header.copied_at),
				sample);
	address_space_set_line_effort(image->context.space, line_effort_for(lines, NULL));
	line_search_run(search, &input, image->resolved);
	note_limits(&image->facts, search, raw->watch_problem);
}
