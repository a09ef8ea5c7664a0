#include "resolve/sessions.h"

/* For each sweep. The next one goes on with the other threads. */
static const double SEARCH_SECONDS = 0.005;

struct found_sessions {
	uint64_t wait_start;
	GArray *sessions;
};

static void found_free(void *found)
{
	g_array_unref(((struct found_sessions *)found)->sessions);
	g_free(found);
}

void known_sessions_clear(struct known_sessions *known)
{
	g_clear_pointer(&known->by_thread, g_hash_table_unref);
}

static struct found_sessions *search(struct process_image *image, const struct swept_thread *thread)
{
	g_autoptr(GArray) descriptors = ask_descriptors(image, &thread->raw_state->regs);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	struct found_sessions found = {thread->state->wait_start, database_sessions_new()};

	for_each_element(const struct thread_descriptor, one, descriptors) {
		g_autofree char *name =
			one->is_database ? socket_name(image->context.process, one->descriptor)
					 : NULL;

		if (name && g_hash_table_add(seen, GINT_TO_POINTER(one->descriptor)))
			*(struct database_session *)array_add(found.sessions) =
				(struct database_session){thread->state->of.thread,
							  socket_peer(image->sockets, name),
							  socket_local_port(image->sockets, name),
							  one->backend, one->is_in_transaction};
	}
	return g_memdup2(&found, sizeof(found));
}

static void add_sessions(struct process_facts *facts, const GArray *sessions)
{
	for_each_element(const struct database_session, session, sessions) {
		facts->sessions = facts->sessions ?: database_sessions_new();

		struct database_session *copy = array_add(facts->sessions);

		*copy = *session;
		copy->database = g_strdup(session->database);
	}
}

void list_sessions(struct known_sessions *known, const struct survey *survey)
{
	struct process_facts *facts = &survey->image->facts;
	g_autoptr(GHashTable) before = g_steal_pointer(&known->by_thread);

	g_clear_pointer(&facts->sessions, g_array_unref);
	if (!survey->image->managed.ops || !facts->lasting_waits->len)
		return;

	double deadline = thread_cpu_seconds() + SEARCH_SECONDS;

	known->by_thread = g_hash_table_new_full(NULL, NULL, NULL, found_free);
	for_each_element(const struct swept_thread, thread, survey->threads) {
		void *id = NUMBER_KEY(thread->state->of.thread);
		const struct thread_activity *wait =
			find_activity(facts->lasting_waits, thread->state->of.thread);
		struct found_sessions *found = before ? g_hash_table_lookup(before, id) : NULL;

		if (!wait || !thread->raw_state || wait->frame_activity == FRAME_ACTIVITY_QUERY)
			continue;
		if (found && found->wait_start == thread->state->wait_start)
			g_hash_table_steal(before, id);
		else if (thread_cpu_seconds() < deadline)
			found = search(survey->image, thread);
		else
			continue;
		g_hash_table_insert(known->by_thread, id, found);
		add_sessions(facts, found->sessions);
	}
}
