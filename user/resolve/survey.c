#include "resolve/survey.h"

#include "resolve/wait_objects.h"

struct survey survey_begin(const struct inspector *inspector, const struct raw_events *raw)
{
	const GArray *states = inspector->image->resolved->thread_states;
	struct survey survey = {inspector->image, inspector, raw,
				array_new(sizeof(struct swept_thread), NULL),
				g_hash_table_new(NULL, NULL)};

	forget_ended_objects(inspector->image);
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

bool is_main_thread(const struct survey *survey, const struct swept_thread *thread)
{
	const struct runtime_ops *runtime = survey->image->managed.ops;
	const char *suffix = runtime ? runtime->traits.main_suffix : NULL;
	const struct stack *stack = thread->state->of.stack;

	return is_first_thread(survey, thread) ||
	       (suffix && stack &&
		g_str_has_suffix(stack->frames[stack->depth - 1]->function, suffix));
}

void find_stack(const struct survey *survey, const struct swept_thread *thread)
{
	if (thread->raw_state && !thread->state->of.stack)
		look_closer(survey->inspector, thread->raw_state, thread->state);
}

struct thread_activity thread_activity_of(const struct thread_state *state)
{
	return (struct thread_activity){
		state->of.thread,
		state->of.stack,
		frame_activity_of(state->of.stack, state->kind, state->activity),
		.age_seconds = state->age_seconds,
		.kind = state->kind,
		.has_timeout = state->timed,
		.has_busy_consumer = state->task.has_busy_consumer,
		.is_piling_up = state->task.is_piling_up,
		.count = state->task.count,
		.phrase = state->task.phrase};
}

void find_peer(const struct survey *survey, const struct swept_thread *thread,
	       struct thread_activity *thread_activity)
{
	struct wait_object *object =
		wait_object_of(survey->image, thread->state, thread->raw_state);

	thread_activity->object = object;
	if (!object || object->kind != OBJECT_SOCKET)
		return;
	thread_activity->peer = g_strdup(object->name);
	if (thread_activity->frame_activity == FRAME_ACTIVITY_IO)
		thread_activity->frame_activity = FRAME_ACTIVITY_SOCKET;
}
