#include "resolve/sliced_waits.h"

static void state_free(void *state)
{
	attribution_clear(state);
	g_free(state);
}

void sliced_waits_clear(struct sliced_waits *waits)
{
	g_clear_pointer(&waits->states, g_hash_table_unref);
}

static void resume(struct thread_state *state, const struct thread_state *earlier, uint64_t now)
{
	attribution_clear(state);
	*state = *earlier;
	stack_ref(state->of.stack);
	state->age_seconds = seconds_from_ns(now - MIN(state->wait_start, now));
}

static void remember(struct sliced_waits *waits, const struct thread_state *state)
{
	waits->states = waits->states ?: g_hash_table_new_full(NULL, NULL, NULL, state_free);
	stack_ref(state->of.stack);
	g_hash_table_insert(waits->states, NUMBER_KEY(state->of.thread),
			    g_memdup2(state, sizeof(*state)));
}

void resume_sliced_waits(struct sliced_waits *waits, const struct inspector *inspector,
			 const struct raw_events *raw)
{
	g_autoptr(GHashTable) before = g_steal_pointer(&waits->states);

	for (guint i = 0; i < raw->raw_states->len; i++) {
		const struct raw_thread_state *raw_state =
			&g_array_index(raw->raw_states, struct raw_thread_state, i);
		struct thread_state *state = &g_array_index(
			inspector->image->resolved->thread_states, struct thread_state, i);
		const struct thread_state *earlier =
			before ? g_hash_table_lookup(before, NUMBER_KEY(state->of.thread)) : NULL;

		if (earlier && is_in_sliced_wait(earlier, raw_state) &&
		    !is_in_sliced_wait(state, raw_state))
			resume(state, earlier, raw_state->time);
		if (is_in_sliced_wait(state, raw_state))
			remember(waits, state);
	}
}
