/* Hands the raw events' news of cache lines to the search, and unwinds the stacks that it asks for.
 */
#include "resolve/resolver_private.h"

#include "model/lock_probe_result.h"
#include <string.h>

struct line_samples {
	struct resolver *resolver;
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
		ask_name(samples->resolver, event->who.serial, &view);
	return ask_stack(samples->resolver, &view, line_effort_for(samples->resolver, NULL));
}

static void note_limits(struct resolver *resolver, int watch_problem)
{
	if (watch_problem)
		process_facts_limit(&resolver->facts,
				    "A watchpoint could not be set (%s), so some writers of a "
				    "contended cache line may be missing.",
				    breakpoint_problem_text(watch_problem));
	if (SEARCHES_LINES && line_search_avoids_device(resolver->lines))
		process_facts_limit(&resolver->facts,
				    "It maps a device, which a read could disturb, "
				    "so its cache lines are not examined.");
}

void read_lines(struct resolver *resolver, const struct raw_events *raw)
{
	g_autoptr(GHashTable) by_moment = g_hash_table_new(NULL, NULL);
	const struct line_input input = {
		.events = raw->line_events,
		.memory_samples = raw->memory_samples,
		.burst_seconds = raw->burst_seconds,
		.raw_states = raw->has_sweep ? raw->raw_states : NULL,
		.wants_detail = raw->wants_detail,
		.managed = resolver->managed,
		.has_runtime = strcmp(resolver->facts.runtime, native_runtime.name) != 0,
		.stack_of = stack_of,
		.context = &(struct line_samples){resolver, by_moment},
	};

	g_array_set_size(resolver->requests.sites, 0);
	g_array_set_size(resolver->requests.known_lines, 0);
	resolver->requests.watch = (struct watch_request){0};
	if (!SEARCHES_LINES || !resolver->context.process || !raw->searches_lines)
		return;
	for_each_pointer(struct sample, sample, raw->samples)
		if (sample->header.reason == SAMPLE_LINE)
			g_hash_table_insert(
				by_moment,
				moment_key(sample->header.who.serial, sample->header.copied_at),
				sample);
	address_space_set_line_effort(resolver->context.space, line_effort_for(resolver, NULL));
	line_search_run(resolver->lines, &input, resolver->resolved, &resolver->requests);
	note_limits(resolver, raw->watch_problem);
}

const struct line_requests *resolver_line_requests(const struct resolver *resolver)
{
	return &resolver->requests;
}
