/* Looks at a process's servers after each sweep. */
#include "resolve/serving.h"

#include "process/peers.h"
#include "process/sockets.h"
#include "runtime/native/syscalls.h"

struct serving *serving_new(void)
{
	struct serving *serving = g_new(struct serving, 1);

	*serving = (struct serving){
		.pool_workers = g_hash_table_new_full(NULL, NULL, NULL, pool_worker_free),
		.sampled_splits = g_hash_table_new_full(NULL, NULL, NULL, split_free),
		.pools = g_hash_table_new_full(NULL, NULL, NULL, known_pool_free),
	};
	return serving;
}

void serving_free(struct serving *serving)
{
	g_hash_table_unref(serving->pool_workers);
	g_hash_table_unref(serving->sampled_splits);
	g_hash_table_unref(serving->pools);
	g_free(serving);
}

bool is_server(const struct resolver *resolver)
{
	return resolver->serving->has_frame_rules;
}

/* The raw thread states' thread states come first, and the tasks' after them. */
struct swept_thread swept_thread_at(const struct resolver *resolver, const struct raw_events *raw,
				    guint index)
{
	return (struct swept_thread){
		&g_array_index(resolver->resolved->thread_states, struct thread_state, index),
		index < raw->raw_states->len
			? &g_array_index(raw->raw_states, struct raw_thread_state, index)
			: NULL};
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
	const struct process *process = survey->resolver->context.process;
	struct serving *serving = survey->resolver->serving;
	bool is_in_io = thread->raw_state && thread->raw_state->phase == PHASE_BLOCKED &&
			(thread->state->kind == WAIT_IO || thread->state->activity == ACTIVITY_IO);
	int descriptor = is_in_io ? awaited_descriptor(process, thread->raw_state) : -1;
	g_autofree char *socket = descriptor < 0 ? NULL : socket_name(process, descriptor);

	if (!socket)
		return;
	serving->peers = serving->peers ?: peers_read(process);
	thread_activity->peer = g_strdup(g_hash_table_lookup(serving->peers, socket));
	if (thread_activity->frame_activity == FRAME_ACTIVITY_IO)
		thread_activity->frame_activity = FRAME_ACTIVITY_SOCKET;
}

void survey_servers(struct resolver *resolver, const struct raw_events *raw)
{
	struct serving *serving = resolver->serving;
	GArray *thread_states = resolver->resolved->thread_states;

	if (!serving->has_frame_rules)
		return;

	g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	const struct survey survey = {resolver, raw, threads};
	struct server_facts *facts = server_facts_new();

	for (guint i = 0; i < thread_states->len; i++) {
		const struct swept_thread thread = swept_thread_at(resolver, raw, i);

		g_hash_table_insert(threads, NUMBER_KEY(thread.state->of.thread),
				    g_memdup2(&thread, sizeof(thread)));
	}
	survey_pools(&survey, facts->pools);
	survey_thread_pools(&survey, facts);
	server_facts_unref(resolver->facts.servers);
	resolver->facts.servers = facts;
	g_clear_pointer(&serving->peers, g_hash_table_unref);
	forget_unused_splits(resolver);
}
