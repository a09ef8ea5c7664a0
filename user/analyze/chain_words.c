#include "analyze/chain_words.h"

#include <string.h>

#include "analyze/wait_groups.h"
#include "base/words.h"

/* A shorter wait is one of many, and its length says nothing. */
static const double MIN_TOLD_SECONDS = 1;
/* One may be chance. */
#define MIN_TIMEOUTS 2

static void tell_who(GString *text, const struct chain_step *step, const struct chain_step *before)
{
	bool is_same_process = step->pid == before->pid;
	bool has_own_name = step->tid && step->name && !step->is_session &&
			    (step->tid != step->pid || is_same_process);

	if (!step->pid) {
		g_string_append(text, step->process);
		return;
	}
	if (has_own_name)
		g_string_append_printf(text, "\"%s\" (tid %d)", step->name, step->tid);
	if (step->is_session && before->is_session)
		g_string_append_printf(text, "pid %d", step->pid);
	else if (!has_own_name && is_same_process)
		g_string_append(text, "the same process");
	else if (!is_same_process)
		g_string_append_printf(text, "%s%s (pid %d)", has_own_name ? " of " : "",
				       before->link == LINK_CHILD && before->link_name
					       ? before->link_name
					       : step->process,
				       step->pid);
	if (step->container && (!before->container || !before->process ||
				g_strcmp0(step->container->pod, before->container->pod) != 0))
		g_string_append_printf(text, " in pod %s/%s", step->container->namespace,
				       step->container->pod);
	if (step->others->len)
		g_string_append_printf(text, ", one of %u such %s", step->others->len + 1,
				       step->is_session ? "sessions" : "processes");
}

static char *with_article(const char *noun)
{
	return g_strconcat(strchr("aeiou", *noun) ? "an " : "a ", noun, NULL);
}

/* Completes "it is …". */
static char *describe_doing(const struct chain_step *step, const struct thread_activity *activity)
{
	if (step->is_retried)
		return g_strconcat("trying for a lock on ", step->link_name, NULL);
	if (step->link == LINK_SHARED_MUTEX && g_str_equal(step->link_name, SHARED_MUTEX))
		return g_strdup("waiting for a " SHARED_MUTEX);
	if (step->link == LINK_LOCK || step->link == LINK_SHARED_MUTEX)
		return g_strconcat("waiting for the lock ", step->link_name, NULL);
	if (step->link == LINK_SEMAPHORE && !activity->object)
		return g_strdup("waiting for a shared semaphore");
	if (step->link == LINK_SOCKET && !activity->object && !activity->peer &&
	    strchr(step->link_name, ':'))
		return g_strconcat(activity->frame_activity == FRAME_ACTIVITY_QUERY
					   ? "in a query to "
					   : "waiting for ",
				   step->link_name, NULL);
	if (activity->frame_activity == FRAME_ACTIVITY_UNKNOWN && !activity->object)
		return g_strdup("blocked");
	return describe_wait(activity);
}

static void tell_place(GString *text, const struct stack *stack)
{
	const struct frame *frame = stack_culprit(stack);
	g_autofree char *place = frame && !frame->unnamed ? frame_describe(frame) : NULL;

	if (place)
		g_string_append_printf(text, ", in %s", place);
}

static void tell_doing(GString *text, const struct chain_step *step)
{
	double seconds = step->activity.age_seconds;
	bool has_lasted = seconds >= MIN_TOLD_SECONDS;
	g_autofree char *age = words_duration(seconds);

	if (step->link == LINK_DATABASE_LOCK) {
		g_autofree char *lock = with_article(step->link_name);

		g_string_append_printf(text, ", which waits for %s", lock);
	} else if (step->state) {
		g_string_append_printf(text, ", %s%s%s", step->state, has_lasted ? " for " : "",
				       has_lasted ? age : "");
	} else if (step->tid && !step->is_session) {
		g_autofree char *doing = describe_doing(step, &step->activity);

		g_string_append_printf(text, ", which %s %s%s%s", has_lasted ? "has been" : "is",
				       doing, has_lasted ? " for at least " : "",
				       has_lasted ? age : "");
		tell_place(text, step->activity.stack);
	}
}

static const char *lead_to(const struct chain_step *step, enum link_kind link)
{
	switch (link) {
	case LINK_DATABASE_LOCK:
		return step->link == LINK_DATABASE_LOCK ? "Ahead of it is" : "It is held by";
	case LINK_SEMAPHORE:
		return "The suspect is";
	case LINK_PIPE:
		return "The pipe's other end is";
	case LINK_SOCKET:
		return "The other end is";
	case LINK_CHILD:
		return "The child is";
	case LINK_THREAD:
		return "That thread is";
	default:
		return "It is held by";
	}
}

static void tell_lead(GString *text, const struct chain_step *step, const struct chain_step *before)
{
	if (before->link == LINK_SESSION && text->len)
		g_string_append(g_string_truncate(text, text->len - 1), ", for ");
	else
		g_string_append_printf(text, "%s%s ", text->len ? " " : "",
				       lead_to(step, before->link));
}

static void tell_cycle(GString *text, const struct chain *chain)
{
	const struct chain_step *last = chain_last_step(chain),
				*start = chain_step(chain, chain->cycle - 1);

	tell_lead(text, &(struct chain_step){0}, last);
	if (chain->cycle == 1)
		g_string_append(text, start->is_session ? "the first session" : "the first thread");
	else
		tell_who(text, start, last);
	g_string_append(text, chain->is_deadlock && !chain->may_be_drained
				      ? ", which closes the cycle."
				      : ", so this may be a deadlock.");
}

char *describe_steps(const struct chain *chain, guint first)
{
	GString *text = g_string_new("");

	for (guint i = first; i < chain->steps->len; i++) {
		const struct chain_step *step = chain_step(chain, i), *before = step - 1;

		tell_lead(text, step, before);
		tell_who(text, step, before);
		tell_doing(text, step);
		g_string_append_c(text, '.');
	}
	/* A thread that polls its own wake-up socket leads only to itself. */
	if (chain->cycle && (chain->is_deadlock || chain->cycle < chain->steps->len))
		tell_cycle(text, chain);
	if (chain->is_orphaned)
		g_string_append_printf(text, "%sIts holder has exited.", text->len ? " " : "");
	if (chain->cut_short)
		g_string_append_printf(text, "%s%s", text->len ? " " : "", chain->cut_short);
	return g_string_free(text, false);
}

static unsigned int count_waiters(const struct blocker *blocker, bool only_ongoing)
{
	g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);

	for_each_element(const struct blocked, blocked, blocker->waits)
		if (!only_ongoing || is_ongoing(blocked))
			g_hash_table_add(threads, NUMBER_KEY(blocked->time->wait.wait.thread));
	return g_hash_table_size(threads);
}

static bool keeps_timing_out(const struct blocker *blocker)
{
	return blocker->is_open && blocker->trouble == FINDING_LONG_WAIT &&
	       (blocker->timeouts >= MIN_TIMEOUTS || !count_waiters(blocker, true));
}

static void tell_waiters(GString *text, const struct blocker *blocker)
{
	bool is_stuck = blocker->is_open && blocker->trouble <= FINDING_LONG_WAIT &&
			!keeps_timing_out(blocker) && !chain_last_step(blocker->chain)->is_suspect;
	unsigned int count = count_waiters(blocker, is_stuck);
	g_autofree char *who = words_count(
		count, chain_step(blocker->chain, 0)->is_session ? "session" : "thread");
	g_autofree char *longest = words_duration(blocker->longest_seconds);
	g_autofree char *lost = words_duration(blocker->seconds);

	if (keeps_timing_out(blocker))
		g_string_append_printf(text, "%s %s timing out", who,
				       count == 1 ? "keeps" : "keep");
	else if (is_stuck)
		g_string_append_printf(text, "%s %s been stuck %sfor at least %s%s", who,
				       first_blocked(blocker)->process->exited ? "had"
				       : count == 1			       ? "has"
									       : "have",
				       count == 1 ? "" : "(the first ", longest,
				       count == 1 ? "" : ")");
	else if (blocker->trouble == FINDING_LONG_WAIT)
		g_string_append_printf(text, "%s waited, for up to %s", who, longest);
	else
		g_string_append_printf(text, "%s lost %s", who, lost);
}

static void tell_connection(GString *text, const struct database_session *session)
{
	if (!session || (!session->local_port && !session->backend))
		return;
	g_string_append(text, " Its connection has");
	if (session->local_port)
		g_string_append_printf(text, " the local port %u%s", session->local_port,
				       session->backend ? " and" : "");
	if (session->backend)
		g_string_append_printf(text, " the backend pid %u", session->backend);
	g_string_append_c(text, '.');
}

static void tell_suspect(GString *text, const struct blocker *blocker)
{
	const struct chain_step *suspect = chain_last_step(blocker->chain);

	g_string_append(text, " That database's locks cannot be read from here. The suspect is ");
	tell_who(text, suspect, suspect - 1);
	g_string_append(text, ", inside a transaction on it");
	tell_doing(text, suspect);
	g_string_append_c(text, '.');
	tell_connection(text, blocker->session);
	for_each_element(const struct suspect, other, blocker->other_suspects) {
		g_string_append_printf(text, " It could also be \"%s\" of pid %d",
				       find_thread(other->process, other->wait->thread)->name,
				       other->process->pid);
		tell_place(text, other->wait->stack);
		g_string_append_c(text, '.');
		tell_connection(text, other->session);
	}
	if (blocker->chain->cut_short)
		g_string_append_printf(text, " %s", blocker->chain->cut_short);
}

char *describe_blocker(const struct blocker *blocker)
{
	const struct chain *chain = blocker->chain;
	const struct thread_activity *wait = &first_blocked(blocker)->time->wait.wait;
	const struct chain_step *first = chain_step(chain, 0), *lock = chain_first_lock(chain);
	/* A client and its backend are told as one. */
	bool is_for_database = lock && lock->link == LINK_DATABASE_LOCK && lock <= first + 1;
	g_autofree char *doing =
		is_for_database ? with_article(lock->link_name) : describe_doing(first, wait);
	GString *text = g_string_new("");

	tell_waiters(text, blocker);
	if (!is_for_database)
		g_string_append_printf(text, ", %s", doing);
	if (!first->is_session)
		tell_place(text, wait->stack);
	if (is_for_database)
		g_string_append_printf(text, ", on %s (pid %d)", doing, lock->pid);
	g_string_append_c(text, '.');
	if (has_database_suspect(chain)) {
		tell_suspect(text, blocker);
		return g_string_free(text, false);
	}

	g_autofree char *steps = describe_steps(chain, is_for_database ? lock - first + 1 : 1);

	if (*steps)
		g_string_append_printf(text, " %s%s",
				       blocker->is_open ? "" : "At the time: ", steps);
	return g_string_free(text, false);
}

static char *advise_on_holding(const struct chain *chain, const struct chain_step *session)
{
	const struct chain_step *culprit = chain_culprit(chain);
	const struct frame *place =
		culprit->is_session ? NULL : stack_culprit(culprit->activity.stack);
	const char *who = place && !place->unnamed ? place->function : "Its client";

	if (!g_strcmp0(session->state, STOPPED))
		return g_strdup("Let that backend go on, with SIGCONT.");
	if (!g_strcmp0(session->state, "idle"))
		return g_strdup_printf("%s has left the lock with its session. Release it with "
				       "pg_advisory_unlock, or take it with pg_advisory_xact_lock.",
				       who);
	if (g_str_has_prefix(session->state ?: "", "idle"))
		return g_strdup_printf(
			"%s keeps the lock while it does something else. Move that out "
			"of the transaction, or give it a timeout, and set "
			"idle_in_transaction_session_timeout.",
			who);
	return g_strdup("Its query keeps the lock for long: speed it up, or split it into batches "
			"that each commit.");
}

static char *advise_on_session(const struct chain *chain, const struct chain_step *session)
{
	g_autofree char *fix = advise_on_holding(chain, session);
	const char *others = session->others->len
				     ? " Others are in the way too: pg_blocking_pids() lists them."
				     : "";

	return g_strdup_printf(
		"%s To end that session now, and roll back its work: SELECT "
		"pg_terminate_backend(%d).%s More threads or connections would only wait too.",
		fix, session->inner_pid, others);
}

static const char *advise_on_cycle(const struct chain *chain)
{
	bool has_database = false;

	for (guint i = chain->cycle - 1; i < chain->steps->len; i++) {
		if (chain_step(chain, i)->link == LINK_PIPE)
			return "It will not recover: end one of these processes. Then read all of "
			       "a "
			       "child's outputs at once, and before waiting for its end.";
		has_database |= chain_step(chain, i)->link == LINK_DATABASE_LOCK;
	}
	return has_database
		       ? "The database cannot see this cycle, and will not break it: end one of "
			 "its "
			 "sessions, or restart the process. Then take the locks in one order, use "
			 "one connection for each transaction, and set lock_timeout."
		       : "It will not recover: end one of these processes. Then make them all take "
			 "these locks in the same order, and none twice.";
}

char *advise_on_blocker(const struct blocker *blocker)
{
	const struct chain *chain = blocker->chain;
	const struct chain_step *lock = chain_last_lock(chain);
	const struct chain_step *holder = lock && lock != chain_last_step(chain) ? lock + 1 : NULL;

	if (blocker->trouble == FINDING_DEADLOCK)
		return g_strdup(advise_on_cycle(chain));
	if (blocker->trouble == FINDING_ORPHANED_LOCK)
		return g_strdup(
			"Nothing will release it: restart all the processes that share it, with "
			"fresh shared memory. Then make the mutex robust, with "
			"pthread_mutexattr_setrobust.");
	if (!lock)
		return g_strdup(
			"The queries may only be slow, so confirm it in the database, by that port "
			"or pid: with "
			"pg_blocking_pids(), or in MySQL with SHOW PROCESSLIST and "
			"information_schema.innodb_trx. Then move that wait out of the "
			"transaction, or give it a timeout. More threads or connections would "
			"only wait too.");
	if (blocker->trouble == FINDING_LOCK_CONTENTION || !blocker->is_open)
		return g_strdup(
			"Shorten the time for which the lock is held, or split it by key. More "
			"threads or processes will not help.");
	if (holder && holder->is_session)
		return advise_on_session(chain, holder);
	if (holder && !holder->pid && lock->link == LINK_DATABASE_LOCK)
		return g_strdup(
			"Look it up in pg_prepared_xacts and pg_locks. A prepared transaction "
			"keeps its locks until it is committed or rolled back by name.");
	return g_strdup(
		holder && holder->pid
			? "Find why the holder keeps the lock, or end it. Then hold the lock for "
			  "less time, and ask for it with a timeout."
			: "Find who has the lock with `lslocks` on the host, and what that "
			  "process is doing. Then ask for the lock with a timeout.");
}
