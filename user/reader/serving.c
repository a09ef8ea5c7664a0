/* Looks at a process's servers after each sweep. */
#include "reader/serving.h"

#include "process/peers.h"
#include "process/sockets.h"
#include "runtime/native/syscalls.h"

struct serving *serving_new(void)
{
	struct serving *serving = g_new(struct serving, 1);

	*serving = (struct serving){
		.members = g_hash_table_new_full(NULL, NULL, NULL, member_free),
		.mixes = g_hash_table_new_full(NULL, NULL, NULL, mix_free),
		.pools = g_hash_table_new_full(NULL, NULL, NULL, known_pool_free),
	};
	return serving;
}

void serving_free(struct serving *serving)
{
	g_hash_table_unref(serving->members);
	g_hash_table_unref(serving->mixes);
	g_hash_table_unref(serving->pools);
	g_free(serving);
}

bool is_server(const struct reader *reader)
{
	return reader->serving->has_marks;
}

/* The rows' sightings come first, and the guests' after them. */
struct sighted sighted_at(const struct reader *reader, const struct batch *batch, guint index)
{
	return (struct sighted){&g_array_index(reader->reading->sightings, struct sighting, index),
				index < batch->rows->len
					? &g_array_index(batch->rows, struct thread_row, index)
					: NULL};
}

struct occupation occupation_of(const struct sighting *sighting)
{
	return (struct occupation){sighting->of.thread, sighting->of.stack,
				   doing_of(sighting->of.stack, sighting->kind, sighting->activity),
				   .age_seconds = sighting->age_seconds};
}

void find_peer(const struct survey *survey, const struct sighted *thread,
	       struct occupation *occupation)
{
	const struct process *process = survey->reader->context.process;
	struct serving *serving = survey->reader->serving;
	bool is_in_io =
		thread->row && thread->row->phase == PHASE_BLOCKED &&
		(thread->sighting->kind == WAIT_IO || thread->sighting->activity == ACTIVITY_IO);
	int descriptor = is_in_io ? awaited_descriptor(process, thread->row) : -1;
	g_autofree char *socket = descriptor < 0 ? NULL : socket_name(process, descriptor);

	if (!socket)
		return;
	serving->peers = serving->peers ?: peers_read(process);
	occupation->peer = g_strdup(g_hash_table_lookup(serving->peers, socket));
	if (occupation->doing == DOING_IO)
		occupation->doing = DOING_SOCKET;
}

void survey_servers(struct reader *reader, const struct batch *batch)
{
	struct serving *serving = reader->serving;
	GArray *sightings = reader->reading->sightings;

	if (!serving->has_marks)
		return;

	g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	const struct survey survey = {reader, batch, threads};
	struct server_facts *facts = server_facts_new();

	for (guint i = 0; i < sightings->len; i++) {
		const struct sighted thread = sighted_at(reader, batch, i);

		g_hash_table_insert(threads, NUMBER_KEY(thread.sighting->of.thread),
				    g_memdup2(&thread, sizeof(thread)));
	}
	survey_pools(&survey, facts->pools);
	survey_crews(&survey, facts);
	server_facts_unref(reader->facts.servers);
	reader->facts.servers = facts;
	g_clear_pointer(&serving->peers, g_hash_table_unref);
	forget_unused_mixes(reader);
}
