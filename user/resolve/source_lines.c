#include "resolve/source_lines.h"

/* Longer than the daemon's window, so that all the stacks of a finding are named alike. */
#define SWEEPS_OF_INTEREST 60
/* Between two sweeps. Less waiting than this raises no finding. */
#define NOTABLE_WAIT_NS 100000000

struct source_lines {
	const struct process_image *image;
	unsigned int has_locks_until; /* a count of sweeps, like the next */
	unsigned int has_trouble_until;
	uint64_t caused_ns; /* the waiting that its holders have caused since the last sweep */
	bool is_profiled;
	bool is_dump;
};

struct source_lines *source_lines_new(const struct process_image *image)
{
	struct source_lines *lines = g_new(struct source_lines, 1);

	*lines = (struct source_lines){
		.image = image,
	};
	return lines;
}

void source_lines_free(struct source_lines *lines)
{
	g_free(lines);
}

static bool is_lasting_lock_wait(const struct source_lines *lines,
				 const struct raw_thread_state *raw_state)
{
	struct wait_meaning meaning;

	return raw_state->cause.class == CAUSE_FUTEX &&
	       raw_state->time > raw_state->wait_start + LASTING_LOCK_WAIT_NS &&
	       lines->image->native.ops->explain(lines->image->native.state, &raw_state->cause,
						 &meaning) &&
	       meaning.lock;
}

void source_lines_update(struct source_lines *lines, const struct raw_events *raw)
{

	bool has_locks = false, has_trouble = raw->has_finding;

	if (!lines->image->context.process)
		return;
	for_each_pointer(const struct sample, sample, raw->samples) {
		has_locks |= sample->header.cause.address != 0;
		if (sample->header.reason == SAMPLE_HAND_OVER)
			lines->caused_ns += sample->header.weight;
	}
	for_each_element(const struct raw_thread_state, raw_state, raw->raw_states) {
		if (raw_state->phase != PHASE_BLOCKED || !raw_state->cause.address)
			continue;
		has_locks = true;
		has_trouble = has_trouble || is_lasting_lock_wait(lines, raw_state);
	}
	if (has_locks)
		lines->has_locks_until = lines->image->sweeps + SWEEPS_OF_INTEREST;
	if (has_trouble || lines->caused_ns >= NOTABLE_WAIT_NS)
		lines->has_trouble_until = lines->image->sweeps + SWEEPS_OF_INTEREST;
	if (raw->has_sweep)
		lines->caused_ns = 0;
	if (raw->is_dump)
		lines->has_trouble_until = lines->image->sweeps + SWEEPS_OF_INTEREST;
	lines->is_profiled = raw->wants_detail;
	lines->is_dump = raw->is_dump;
}

enum line_effort line_effort_for(const struct source_lines *lines, const struct wait_cause *wait)
{
	const struct runtime_ops *runtime = lines->image->managed.ops;

	/* BPF waits for what such a runtime learns at its first sweep, and DWARF can take seconds.
	 */
	if (runtime && runtime->configure && !lines->image->sweeps && !lines->is_dump)
		return LINES_NONE;
	if (lines->image->sweeps < lines->has_trouble_until)
		return LINES_ALWAYS;
	/* An idle thread is shown only as a lock's holder or a server's worker, or in a picture. */
	if (wait && lines->image->sweeps >= lines->has_locks_until &&
	    !has_managed_frames(lines->image) && !lines->image->resolved->has_timeline &&
	    ask_meaning(lines->image, wait).kind == WAIT_IDLE)
		return LINES_NONE;
	/* Unasked, the daemon shows the others only in its cumulative pprof. */
	return lines->is_profiled ? LINES_ALWAYS : LINES_IF_CHEAP;
}

bool is_owed_lines(const struct source_lines *lines, const struct stack *stack,
		   enum line_effort effort, const struct wait_cause *wait)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (stack->frames[i]->lacks_lines)
			return effort < line_effort_for(lines, wait);
	return false;
}
