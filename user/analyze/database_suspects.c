#include "analyze/database_suspects.h"

#include "analyze/stuck_waits.h"
#include "analyze/thresholds.h"

/* Of one thread's time. With less in slow queries, nobody seems to be held up. */
static const double MIN_QUEUE_LENGTH = 0.25;
static const double MAX_GAP_SECONDS = 5;
#define MAX_OTHER_SUSPECTS 3
/* Applications share a server. A victim's own suspect comes first, unless it is much younger. */
static const double OWN_AGE_SHARE = 0.5;

/* Sets `session`. A thread whose driver is not known is taken to use its process's database. */
static bool uses_database(struct suspect *suspect, const struct blocker *blocker)
{
	const GArray *sessions = suspect->process->facts.sessions;
	const char *database = chain_step(blocker->chain, 0)->link_name;
	bool has_another = false;

	for (guint i = 0; sessions && i < sessions->len; i++) {
		const struct database_session *session =
			&g_array_index(sessions, struct database_session, i);

		if (session->thread != suspect->wait->thread)
			continue;
		has_another = true;
		if (g_str_equal(session->database ?: link_kind_name(LINK_SOCKET), database))
			suspect->session = session;
	}

	/* An address means the same database only in the same pod, or among a job's processes. */
	const struct process_snapshot *victim = first_blocked(blocker)->process;
	bool is_local = !suspect->session || !suspect->session->database ||
			g_str_has_prefix(database, "127.") || g_str_has_prefix(database, "[::1]");

	if (!suspect->session)
		return !has_another && g_ptr_array_find(blocker->processes, suspect->process, NULL);
	return !is_local ||
	       !compare_containers(victim->facts.container, suspect->process->facts.container);
}

static int oldest_first(const void *a, const void *b)
{
	return descending(((const struct suspect *)a)->wait->age_seconds,
			  ((const struct suspect *)b)->wait->age_seconds);
}

static GArray *list_suspects(const struct blocker *blocker, const GPtrArray *processes,
			     const struct detect_options *options)
{
	GArray *suspects = array_new(sizeof(struct suspect), NULL);

	for_each_pointer(const struct process_snapshot, process, processes) {
		if (!process->facts.lasting_waits || process->exited || process->is_hidden)
			continue;
		for_each_element(const struct thread_activity, wait, process->facts.lasting_waits) {
			struct suspect one = {process, .wait = wait};

			if (wait->age_seconds >= STUCK_LONG_WAITS * options->long_wait_seconds &&
			    find_thread(process, wait->thread) &&
			    transaction_around(process, wait) && uses_database(&one, blocker))
				g_array_append_val(suspects, one);
		}
	}
	g_array_sort(suspects, oldest_first);
	return suspects;
}

static bool has_stuck_victim(const struct blocker *blocker, const struct detect_options *options)
{
	unsigned int ongoing = 0;

	for_each_element(const struct blocked, blocked, blocker->waits)
		ongoing += is_ongoing(blocked);
	for_each_element(const struct blocked, blocked, blocker->waits) {
		const struct thread_activity *wait = find_activity(
			blocked->process->facts.lasting_waits, blocked->time->wait.wait.thread);

		if (wait && is_ongoing(blocked) &&
		    is_stuck_wait(blocked->process, wait, options, ongoing))
			return true;
	}
	return false;
}

static struct chain *chain_to(const struct chain *victims, const struct suspect *suspect)
{
	const struct chain_step *from = chain_step(victims, 0);
	const struct thread_snapshot *thread = find_thread(suspect->process, suspect->wait->thread);
	struct chain *chain = chain_new();
	struct chain_step *step = chain_add_step(chain);

	step->pid = from->pid;
	step->tid = from->tid;
	step->link = LINK_SOCKET;
	step->link_name = g_strdup(from->link_name);
	step = chain_add_step(chain);
	step->pid = suspect->process->pid;
	step->tid = thread->tid;
	step->process = g_strdup(suspect->process->facts.name);
	step->name = g_strdup(thread->name);
	step->container = container_ref(suspect->process->facts.container);
	step->is_suspect = true;
	thread_activity_copy(&step->activity, suspect->wait);
	chain->cut_short = victims->cut_short;
	return chain;
}

uint32_t suspect_process(const struct blocker *blocker, const struct process_snapshot *victim,
			 const GPtrArray *processes, const struct detect_options *options)
{
	g_autoptr(GArray) suspects = list_suspects(blocker, processes, options);
	const struct suspect *oldest = (const struct suspect *)(void *)suspects->data;

	for_each_element(const struct suspect, one, suspects)
		if (one->process == victim &&
		    one->wait->age_seconds >= OWN_AGE_SHARE * oldest->wait->age_seconds)
			return victim->id;
	return suspects->len ? oldest->process->id : 0;
}

/* The oldest in that process. The others are only named. */
static struct suspect choose(struct blocker *blocker, const GArray *suspects, uint32_t process)
{
	struct suspect chosen = {0};

	for_each_element(const struct suspect, one, suspects) {
		if (!chosen.wait && one->process->id == process)
			chosen = *one;
		else if (blocker->other_suspects->len < MAX_OTHER_SUSPECTS)
			g_array_append_vals(blocker->other_suspects, one, 1);
	}
	return chosen;
}

bool find_database_suspect(struct blocker *blocker, uint32_t suspect_id, const GPtrArray *processes,
			   const struct detect_options *options)
{
	const struct blocked *first = first_blocked(blocker);
	double unseen_seconds = G_MAXDOUBLE;

	for_each_element(const struct blocked, blocked, blocker->waits)
		unseen_seconds = MIN(unseen_seconds, seconds_from_ns(blocked->process->swept_at -
								     blocked->time->seen_at));
	if (unseen_seconds > MAX_GAP_SECONDS)
		return false;

	g_autoptr(GArray) suspects = list_suspects(blocker, processes, options);
	const struct suspect suspect = choose(blocker, suspects, suspect_id);

	if (!suspect.wait)
		return false;

	bool are_stuck = has_stuck_victim(blocker, options);
	double span = MIN(first->process->watched_seconds, suspect.wait->age_seconds);

	if (!are_stuck && blocker->seconds < MIN_QUEUE_LENGTH * span)
		return false;
	if (are_stuck || is_stuck_wait(suspect.process, suspect.wait, options, 1))
		blocker->trouble = FINDING_STUCK_THREADS;

	struct chain *chain = chain_to(blocker->chain, &suspect);

	chain_unref(blocker->chain);
	blocker->chain = chain;
	blocker->session = suspect.session;
	blocker->is_open = true;
	return true;
}
