#include "resolve/survey.h"

#include "runtime/native/syscalls.h"

struct survey survey_begin(const struct inspector *inspector, const struct raw_events *raw)
{
	const GArray *states = inspector->image->resolved->thread_states;
	struct survey survey = {inspector->image, inspector, raw,
				array_new(sizeof(struct swept_thread), NULL),
				g_hash_table_new(NULL, NULL)};

	/* The tasks come after the threads. */
	for (guint i = 0; i < states->len; i++)
		*(struct swept_thread *)array_add(survey.threads) = (struct swept_thread){
			&g_array_index(states, struct thread_state, i),
			i < raw->raw_states->len
				? &g_array_index(raw->raw_states, struct raw_thread_state, i)
				: NULL};
	if (is_server(inspector->requests))
		for_each_element(struct swept_thread, thread, survey.threads)
			g_hash_table_insert(survey.by_id, NUMBER_KEY(thread->state->of.thread),
					    thread);
	return survey;
}

void survey_end(struct survey *survey)
{
	g_array_unref(survey->threads);
	g_hash_table_unref(survey->by_id);
}

struct thread_activity thread_activity_of(const struct thread_state *state)
{
	return (struct thread_activity){
		state->of.thread, state->of.stack,
		frame_activity_of(state->of.stack, state->kind, state->activity),
		.age_seconds = state->age_seconds};
}

void find_peer(const struct survey *survey, const struct swept_thread *thread,
	       struct thread_activity *thread_activity)
{
	const struct process *process = survey->image->context.process;
	bool is_in_io = thread->raw_state && thread->raw_state->phase == PHASE_BLOCKED &&
			(thread->state->kind == WAIT_IO || thread->state->activity == ACTIVITY_IO);
	int descriptor = is_in_io ? awaited_descriptor(process, thread->raw_state) : -1;
	g_autofree char *socket = descriptor < 0 ? NULL : socket_name(process, descriptor);

	if (!socket)
		return;
	thread_activity->peer = socket_peer(survey->image->sockets, socket);
	if (thread_activity->frame_activity == FRAME_ACTIVITY_IO)
		thread_activity->frame_activity = FRAME_ACTIVITY_SOCKET;
}
