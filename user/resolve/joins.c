#include "resolve/joins.h"

/* At each sweep. Each takes a search through the threads. */
#define MAX_JOINERS 256

struct joiner {
	const struct swept_thread *thread;
	thread_id joined;
};

static thread_id ask(const struct runtime *runtime, const struct raw_thread_state *thread)
{
	return runtime->ops && runtime->ops->joined_thread
		       ? runtime->ops->joined_thread(runtime->state, thread)
		       : 0;
}

static bool may_be_joining(const struct swept_thread *thread)
{
	const struct thread_state *state = thread->state;

	return thread->raw_state && state->is_waiting && state->activity == ACTIVITY_JOINING &&
	       !state->timed && state->age_seconds >= LASTING_WAIT_SECONDS;
}

static bool is_in_cycle(GHashTable *by_thread, const struct joiner *start)
{
	const struct joiner *joiner = start;

	for (guint steps = 0; joiner && steps < g_hash_table_size(by_thread); steps++) {
		joiner = g_hash_table_lookup(by_thread, NUMBER_KEY(joiner->joined));
		if (joiner == start)
			return true;
	}
	return false;
}

static void list(const struct survey *survey, const struct joiner *joiner)
{
	GArray *waits = survey->image->facts.lasting_waits;
	const struct thread_state *state = joiner->thread->state;

	if (!find_activity(waits, state->of.thread)) {
		find_stack(survey, joiner->thread);

		const struct thread_activity wait = thread_activity_of(state);

		activities_add(waits, &wait);
	}
	((struct thread_activity *)find_activity(waits, state->of.thread))->joined = joiner->joined;
}

void list_join_cycles(const struct survey *survey)
{
	g_autoptr(GArray) joiners = array_new(sizeof(struct joiner), NULL);

	for_each_element(const struct swept_thread, thread, survey->threads)
		if (may_be_joining(thread) && joiners->len < MAX_JOINERS)
			((struct joiner *)array_add(joiners))->thread = thread;
	if (joiners->len < 2)
		return;

	g_autoptr(GHashTable) by_thread = g_hash_table_new(NULL, NULL);

	for_each_element(struct joiner, joiner, joiners) {
		joiner->joined = ask(&survey->image->managed, joiner->thread->raw_state)
					 ?: ask(&survey->image->native, joiner->thread->raw_state);
		g_hash_table_insert(by_thread, NUMBER_KEY(joiner->thread->state->of.thread),
				    joiner);
	}
	for_each_element(const struct joiner, joiner, joiners)
		if (is_in_cycle(by_thread, joiner))
			list(survey, joiner);
}
