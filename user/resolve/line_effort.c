/*
 * Decides which stacks get source lines and inlined functions: those that may be shown. Stacks
 * that are compared, as a waiter's is with its holder's, get the same effort.
 */
#include "resolve/resolver_private.h"

/* Longer than the daemon's window, so that all the stacks of a finding are named alike. */
#define SWEEPS_OF_INTEREST 60
/* Between two sweeps. Less waiting than this raises no finding. */
#define NOTABLE_WAIT_NS 100000000

static bool is_lasting_lock_wait(const struct resolver *resolver,
				 const struct raw_thread_state *raw_state)
{
	struct wait_meaning meaning;

	return raw_state->cause.class == CAUSE_FUTEX &&
	       raw_state->time > raw_state->wait_start + LASTING_LOCK_WAIT_NS &&
	       resolver->native.ops->explain(resolver->native.state, &raw_state->cause, &meaning) &&
	       meaning.lock;
}

void note_line_needs(struct resolver *resolver, const struct raw_events *raw)
{
	struct line_needs *needs = &resolver->line_needs;
	bool has_locks = false, has_trouble = raw->has_finding;

	if (!resolver->context.process)
		return;
	for_each_pointer(const struct sample, sample, raw->samples) {
		has_locks |= sample->header.cause.address != 0;
		if (sample->header.reason == SAMPLE_HAND_OVER)
			needs->caused_ns += sample->header.weight;
	}
	for_each_element(const struct raw_thread_state, raw_state, raw->raw_states) {
		if (raw_state->phase != PHASE_BLOCKED || !raw_state->cause.address)
			continue;
		has_locks = true;
		has_trouble = has_trouble || is_lasting_lock_wait(resolver, raw_state);
	}
	if (has_locks)
		needs->has_locks_until = resolver->sweeps + SWEEPS_OF_INTEREST;
	if (has_trouble || needs->caused_ns >= NOTABLE_WAIT_NS)
		needs->has_trouble_until = resolver->sweeps + SWEEPS_OF_INTEREST;
	if (raw->has_sweep)
		needs->caused_ns = 0;
	needs->is_profiled = raw->wants_detail;
}

enum line_effort line_effort_for(struct resolver *resolver, const struct wait_cause *wait)
{
	const struct line_needs *needs = &resolver->line_needs;

	if (resolver->sweeps < needs->has_trouble_until)
		return LINES_ALWAYS;
	/* An idle thread is shown only as a lock's holder or a server's worker, or in a picture. */
	if (wait && resolver->sweeps >= needs->has_locks_until && !resolver->managed.ops &&
	    !resolver->has_timeline && ask_meaning(resolver, wait).kind == WAIT_IDLE)
		return LINES_NONE;
	/* Unasked, the daemon shows the others only in its cumulative pprof. */
	return needs->is_profiled ? LINES_ALWAYS : LINES_IF_CHEAP;
}

bool is_owed_lines(struct resolver *resolver, const struct known_wait *known,
		   const struct wait_cause *cause)
{
	for (size_t i = 0; i < known->stack->depth; i++)
		if (known->stack->frames[i]->lacks_lines)
			return known->line_effort < line_effort_for(resolver, cause);
	return false;
}
