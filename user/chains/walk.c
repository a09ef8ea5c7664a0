#include "chains/walk.h"

#include <string.h>

#include "chains/escapes.h"
#include "chains/file_users.h"
#include "process/status.h"

/* As long as anything could be watched. */
static const double WHOLE_TRANSACTION_SECONDS = 1e9;

/* What is known of a step, and does not go into the chain. */
struct notes {
	struct reached_process *process;
	struct awaited awaited;
	pid_t joined;	/* as in the look at the step before */
	int descriptor; /* by which the chain came here; or -1 */
	bool is_presumed;
	double hold_seconds; /* if it has a lock */

	/* Of its link. */
	bool has_timeout;
	bool is_never_read;
};

struct walk {
	const struct link_tools *tools;
	struct chain *chain;
	const struct stack *first_stack;
	struct notes notes[MAX_CHAIN_STEPS];
};

static struct notes *last_notes(struct walk *walk)
{
	return &walk->notes[walk->chain->steps->len - 1];
}

/* The index of its step, plus one; or 0. A `tid` of 0 stands for any of its threads. */
static unsigned int place_in_chain(const struct chain *chain, pid_t pid, pid_t tid)
{
	for (guint i = 0; i < chain->steps->len; i++)
		if (chain_step(chain, i)->pid == pid && (!tid || chain_step(chain, i)->tid == tid))
			return i + 1;
	return 0;
}

/* A command does its work in one thread, and ends with it. */
static struct file_user main_thread(const struct walk *walk, struct reached_process *process)
{
	unsigned int place = place_in_chain(walk->chain, process->pid, 0);
	pid_t tid = place ? chain_step(walk->chain, place - 1)->tid : process->pid;

	return (struct file_user){tid, status_of(process->pid).threads != 1};
}

static struct file_user thread_behind(struct walk *walk, const struct link *link)
{
	struct reached_process *from = last_notes(walk)->process, *to = link->process;
	enum link_kind kind = chain_last_step(walk->chain)->link;

	if (link->tid || to->postgres.proc)
		return (struct file_user){.tid = link->tid ?: to->pid};
	if (link->descriptor < 0)
		return main_thread(walk, to);

	struct file_user user =
		find_file_user(to, link->descriptor, kind == LINK_PIPE ? from : NULL);

	return !user.tid && kind == LINK_PIPE && to->parent == from->pid ? main_thread(walk, to)
									 : user;
}

static const char *state_of(const struct postgres_session *session, bool holds_transactions_lock)
{
	if (session->state == SESSION_BUSY)
		return session->client < 0 ? "at work in the background" : "running a query";
	if (session->state != SESSION_IDLE)
		return NULL;
	return session->transaction_seconds > 0 || holds_transactions_lock ? "idle in a transaction"
									   : "idle";
}

static void describe_session(struct walk *walk, const struct link *link, bool holds_lock)
{
	struct chain_step *step = chain_last_step(walk->chain);
	struct notes *notes = last_notes(walk);
	const struct postgres_session session =
		postgres_session(&link->process->postgres, link->process->process);

	step->is_session = true;
	step->name = g_strdup(step->process);
	step->state = state_of(&session, holds_lock && !strstr(link->name, "advisory"));
	step->activity.age_seconds = MAX(session.state_seconds, 0);
	if (session.state == SESSION_IDLE && session.state_seconds < 0 && holds_lock) {
		const struct thread_look *look = reached_look(link->process, step->tid);

		step->activity.age_seconds = look ? look->activity.age_seconds : 0;
	}
	notes->hold_seconds = session.transaction_seconds > 0 ? session.transaction_seconds
			      : link->ends_with_transaction   ? WHOLE_TRANSACTION_SECONDS
							      : step->activity.age_seconds;
	if (session.state == SESSION_UNREADABLE)
		walk->chain->cut_short =
			"This PostgreSQL's memory has a layout that waitwho does not "
			"know, so its locks are not read.";
	else if (session.state == SESSION_BLOCKED)
		notes->awaited.link = LINK_DATABASE_LOCK;
	else if (holds_lock && session.client >= 0)
		notes->awaited = (struct awaited){LINK_SESSION, .id = session.client,
						  .has_timeout = session.state != SESSION_IDLE};
}

/* Returns the name of the lock in its memory that it waits for, or NULL. */
static char *describe_thread(struct walk *walk)
{
	struct chain_step *step = chain_last_step(walk->chain);
	struct notes *notes = last_notes(walk);
	const struct thread_look *look = reached_look(notes->process, step->tid);

	if (!look) {
		step->tid = 0;
		return NULL;
	}
	step->name = g_strdup(look->name);
	step->state = look->is_stopped ? STOPPED : NULL;
	thread_activity_copy(&step->activity, &look->activity);
	notes->awaited = look->awaited;
	notes->hold_seconds = look->activity.age_seconds;
	if (!look->awaited.link && notes->joined)
		notes->awaited = (struct awaited){LINK_THREAD, .id = notes->joined};
	notes->joined = look->joined;
	return g_strdup(look->lock_name);
}

static void add_step(struct walk *walk, const struct link *link, struct file_user user)
{
	const struct reached_process *process = link->process;
	enum link_kind kind = chain_last_step(walk->chain)->link;
	pid_t joined = kind == LINK_LOCK ? last_notes(walk)->joined : 0;
	struct chain_step *step = chain_add_step(walk->chain);

	*last_notes(walk) =
		(struct notes){link->process, .joined = joined, .descriptor = link->descriptor,
			       .is_presumed = user.is_presumed};
	step->pid = process->pid;
	step->inner_pid = process->inner_pid;
	step->tid = user.tid;
	step->process = g_strdup(process->name);
	step->container = container_ref(process->container);
	step->is_suspect = link->is_suspect;
	g_array_append_vals(step->others, link->others->data, link->others->len);
	if (process->postgres.proc && !link->is_unaccepted)
		describe_session(walk, link, kind == LINK_DATABASE_LOCK);
	else if (user.tid)
		step->link_name = describe_thread(walk);
	if ((!step->tid || step->is_session) && status_of(process->pid).state == 'T')
		step->state = STOPPED;
	else if (!step->tid && link->is_unaccepted)
		step->state = "not accepting the connection";
}

/* A request and its answer share a connection. Only two writers block each other on one. */
static bool leads_straight_back(const struct walk *walk)
{
	guint last = walk->chain->steps->len - 1;
	const struct notes *notes = &walk->notes[last];

	if (!last)
		return false;

	const struct awaited *before = &walk->notes[last - 1].awaited;

	/* The client of a backend that is at work is only who asked for that work. */
	if (before->link == LINK_SESSION && before->has_timeout)
		return true;
	return notes->awaited.link == LINK_SOCKET && notes->awaited.id == notes->descriptor &&
	       !(notes->awaited.is_output && before->is_output);
}

static bool are_all_in_chain(const struct chain *chain, const GArray *pids)
{
	for_each_element(const pid_t, pid, pids)
		if (!place_in_chain(chain, *pid, 0))
			return false;
	return true;
}

/* `closing` is the link from the last step back into the chain. */
static void judge_cycle(struct walk *walk, const struct link *closing, bool is_presumed)
{
	struct chain *chain = walk->chain;
	bool may_end = closing->is_suspect, is_in_database = true, has_proof = false;
	uint64_t members = 0;

	for (guint i = chain->cycle - 1; i < chain->steps->len; i++) {
		const struct chain_step *step = chain_step(chain, i);
		const struct notes *notes = &walk->notes[i];
		bool is_last = i + 1 == chain->steps->len;

		/* Any one of a lock's holders blocks it, but any one reader can empty a pipe. */
		may_end |= notes->has_timeout ||
			   (!is_outside_lock(step->link) &&
			    !are_all_in_chain(chain, is_last ? closing->others
							     : chain_step(chain, i + 1)->others));
		may_end |= !is_last && chain_step(chain, i + 1)->is_suspect;
		may_end = may_end || (!step->is_session &&
				      has_outside_timeout(notes->process, i ? step->activity.stack
									    : walk->first_stack));
		/* Whoever waits for a child's end may have left its output to another thread. */
		chain->may_be_drained |=
			step->link == LINK_CHILD &&
			(i + 1 == chain->cycle ? is_presumed : notes->is_presumed) &&
			has_other_active_thread(notes->process, step->tid);
		is_presumed |= !is_last && walk->notes[i + 1].is_presumed;
		is_in_database &= step->link == LINK_DATABASE_LOCK;
		has_proof |= notes->is_never_read || step->link == LINK_SESSION;
		members += hash_mix(step->pid, step->tid);
	}
	/* A database breaks its own cycles. */
	chain->is_deadlock = !may_end && !is_in_database && (has_proof || !is_presumed);
	chain->is_presumed = is_presumed;
	if (chain->is_deadlock ||
	    (chain->cycle == 1 && chain_step(chain, 0)->link == LINK_FILE_LOCK))
		chain->hold = members ?: 1;
}

static void note_hold(struct walk *walk, const struct link *link)
{
	struct chain *chain = walk->chain;

	chain->hold = hash_mix(link->key, link->process ? link->process->pid : 0) ?: 1;
	chain->hold_seconds = link->ends_with_transaction ? WHOLE_TRANSACTION_SECONDS : 0;
}

static void end_at_nobody(struct chain *chain, const struct link *link)
{
	chain->cut_short = link->problem;
	chain->is_orphaned = link->has_exited;
	if (link->has_exited)
		chain->hold = link->key ?: 1;
	if (link->stranger)
		chain_add_step(chain)->process = g_strdup(link->stranger);
}

/* Returns false at the end of the chain. */
static bool take_step(struct walk *walk, bool is_only_for_database)
{
	struct chain *chain = walk->chain;
	struct chain_step *step = chain_last_step(chain);
	struct notes *notes = last_notes(walk);

	if (!notes->awaited.link || leads_straight_back(walk))
		return false;

	auto_link struct link link =
		follow_link(walk->tools, notes->process, step->tid, &notes->awaited);

	if (!link.name)
		return false;
	step->link = notes->awaited.link;
	step->link_name = step->link_name ?: g_strdup(link.name);
	step->is_retried = notes->awaited.is_retried;
	notes->has_timeout = link.has_timeout;
	notes->is_never_read = link.is_never_read;

	bool is_lock = is_outside_lock(step->link);

	if (is_lock)
		note_hold(walk, &link);
	if (is_only_for_database && !(link.process && link.process->postgres.proc))
		return false;
	if (!link.process) {
		end_at_nobody(chain, &link);
		return false;
	}

	const struct file_user user = thread_behind(walk, &link);

	chain->cycle = user.tid ? place_in_chain(chain, link.process->pid, user.tid) : 0;
	if (chain->cycle) {
		judge_cycle(walk, &link, user.is_presumed);
		return false;
	}
	add_step(walk, &link, user);
	if (is_lock && !last_notes(walk)->is_presumed)
		chain->hold_seconds = last_notes(walk)->hold_seconds;
	return true;
}

struct chain *walk_chain(const struct link_tools *tools, const struct chain_start *start)
{
	struct walk walk = {tools, chain_new(), start->wait.wait.stack,
			    .notes[0] = {reach(tools->processes, start->pid), start->awaited,
					 .descriptor = -1}};
	struct chain *chain = walk.chain;
	struct chain_step *first = chain_add_step(chain);

	first->pid = start->pid;
	first->tid = start->tid;
	first->is_session = start->awaited.link == LINK_DATABASE_LOCK;
	while (walk.notes[0].process &&
	       take_step(&walk, start->is_only_for_database && chain->steps->len == 1)) {
		if (chain->steps->len == MAX_CHAIN_STEPS) {
			chain->cut_short = "The chain goes on, too far to follow.";
			break;
		}
	}
	/* With no lock in sight, the database's address is all that can lead to a suspect. */
	if (is_unread_query(&(struct chained_wait){start->wait.wait, .chain = chain}))
		chain->hold = hash_mix(LINK_SOCKET, g_str_hash(chain_step(chain, 0)->link_name));
	if (chain->hold ||
	    (!start->is_only_for_database && (chain->steps->len > 1 || chain->cycle)))
		return chain;
	chain_unref(chain);
	return NULL;
}
