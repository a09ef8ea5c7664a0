/*
 * Leaders and followers. Workers that queue on a lock whose holder waits for work, in the function
 * that takes the lock, are an idle pool, however long they wait.
 */
#include "aggregate/process_state_private.h"

/* The daemon has only a few samples a second, so a narrow vote may be chance. */
#define ODDS_TO_UNSEAT 3

/* The waiting behind holders that led, and behind those that did not. */
struct vote {
	struct lock_record *lock;
	double for_ns;
	double against_ns;
	struct stack *leader;
	bool searched;
	bool is_hold_lasting; /* one look has then proved that the holder is not just passing */
};

bool is_follower(const struct lock_record *lock, const struct stack *waiter)
{
	return lock->leader && stack_shares_lock_site(waiter ?: lock->waiter_stack, lock->leader);
}

static struct vote *vote_on(GHashTable *votes, const struct process_state *process_state,
			    remote_addr address)
{
	struct lock_record *lock = process_state_lock(process_state, address);
	struct vote *vote = g_hash_table_lookup(votes, lock);

	if (!vote && lock && lock->identity.kind == WAIT_LOCK) {
		vote = g_new0(struct vote, 1);
		vote->lock = lock;
		g_hash_table_insert(votes, lock, vote);
	}
	return vote;
}

static void cast(struct vote *vote, const struct stack *waiter, struct stack *holder,
		 bool waits_for_work, double ns)
{
	if (waits_for_work && stack_shares_lock_site(waiter, holder)) {
		vote->for_ns += ns;
		vote->leader = holder;
	} else if (!waits_for_work) {
		vote->against_ns += ns;
	}
}

/* Several that wait for work beside one that does not are a pool with a stuck job, not leaders. */
static const struct thread_state *likely_holder(GHashTable *companies, GHashTable *thread_states,
						const struct thread_state *waiter)
{
	struct company company = company_of(companies, thread_states, waiter);

	if (company.idle_count == 1 || company.idle_count == company.count)
		return company.idle;
	return company.only;
}

/*
 * True of a thread that got the lock between the sweep and the resolved events. It may have known
 * the lock by another address, if that moves.
 */
static bool is_fellow_waiter(const struct thread_state *holder, const struct thread_state *waiter)
{
	return holder != waiter && holder->of.lock &&
	       (holder->of.lock == waiter->of.lock ||
		(holder->of.stack && stack_equal(holder->of.stack, waiter->of.stack)));
}

static void vote_by_open_wait(struct vote *vote, GHashTable *companies, GHashTable *thread_states,
			      const struct thread_state *waiter)
{
	const struct thread_state *holder =
		g_hash_table_lookup(thread_states, NUMBER_KEY(waiter->holder.thread));

	if (waiter->holder.status == HOLDER_EXITED) {
		vote->against_ns += waiter->age_seconds * NS_PER_SECOND;
		vote->is_hold_lasting |= has_lasted(waiter->unblamed_seconds);
		return;
	}
	/* Of a holder in another process only the system call is known: workers share their code.
	 */
	if (waiter->holder.status == HOLDER_ELSEWHERE) {
		if (waiter->holder.activity != ACTIVITY_UNKNOWN)
			cast(vote, waiter->of.stack, waiter->of.stack,
			     waiter->holder.activity == ACTIVITY_WAITING_FOR_WORK, 1);
		return;
	}
	bool is_newer = holder && is_fellow_waiter(holder, waiter);

	holder = is_newer ? NULL : holder;
	if ((is_newer || waiter->holder.status == HOLDER_UNKNOWN) && !vote->searched) {
		vote->searched = true;
		holder = likely_holder(companies, thread_states, waiter);
	}
	if (!holder || !holder->of.stack || holder->activity == ACTIVITY_UNKNOWN)
		return;
	/* A leader that runs has just got its work. If it still runs a sweep later, it is none. */
	if (holder->activity == ACTIVITY_RUNNING && vote->lock->leader &&
	    !(vote->lock->seen_holder.thread == holder->of.thread &&
	      vote->lock->seen_holder_activity == ACTIVITY_RUNNING))
		return;
	vote->is_hold_lasting |=
		holder->activity != ACTIVITY_WAITING_FOR_WORK &&
		has_lasted(waiter->unblamed_seconds) &&
		(holder->activity == ACTIVITY_RUNNING || has_lasted(holder->age_seconds));
	cast(vote, waiter->of.stack ?: vote->lock->waiter_stack, holder->of.stack,
	     holder->activity == ACTIVITY_WAITING_FOR_WORK,
	     waiter->unblamed_seconds * NS_PER_SECOND + 1);
}

/* A Java lock that moves, or gets a new monitor, comes back as a new lock. */
static void inherit_leader(const GPtrArray *led, struct lock_record *lock)
{
	if (!lock || lock->was_voted_on || lock->leader || !lock->identity.is_only_offered ||
	    !lock->identity.name)
		return;
	for_each_pointer(const struct lock_record, other, led)
		if (!lock->leader && !g_strcmp0(other->identity.name, lock->identity.name) &&
		    stack_shares_lock_site(lock->waiter_stack, other->leader))
			stack_replace(&lock->leader, other->leader);
}

/*
 * A vote decides on all the waiting since the last resolved events, but may rest on one sample, or
 * on one look at a leader that has just left. So a leader must lose twice in a row.
 */
static void count_vote(const struct vote *vote)
{
	struct lock_record *lock = vote->lock;
	bool is_won = (lock->leader ? ODDS_TO_UNSEAT : 1) * vote->for_ns > vote->against_ns;

	if (is_won || lock->lost_last_vote || vote->is_hold_lasting)
		stack_replace(&lock->leader, is_won ? vote->leader : NULL);
	lock->was_voted_on = true;
	lock->lost_last_vote = !is_won;
}

void find_leaders(struct process_state *process_state, const struct resolved_events *resolved,
		  GHashTable *thread_states)
{
	g_autoptr(GHashTable) votes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) companies = companies_new();
	g_autoptr(GPtrArray) led = g_ptr_array_new();

	for_each_element(const struct blame_event, blame, resolved->blames) {
		struct vote *vote = blame->is_hand_over_sample
					    ? vote_on(votes, process_state, blame->of.lock)
					    : NULL;

		if (vote)
			cast(vote, vote->lock->waiter_stack, blame->of.stack,
			     blame->activity == ACTIVITY_WAITING_FOR_WORK, blame->of.weight);
	}
	for_each_value(const struct thread_state, waiter, thread_states) {
		struct vote *vote = vote_on(votes, process_state, waiter->of.lock);

		if (vote)
			vote_by_open_wait(vote, companies, thread_states, waiter);
	}
	/* With no evidence either way, a lock stays as it was. */
	for_each_value(const struct vote, vote, votes)
		if (vote->for_ns + vote->against_ns > 0)
			count_vote(vote);
	for_each_value(struct lock_record, lock, process_state->locks)
		if (lock->leader)
			g_ptr_array_add(led, lock);
	for_each_value(const struct lock_identity, identity, resolved->locks)
		inherit_leader(led, process_state_lock(process_state, identity->address));
	for_each_value(struct lock_record, lock, process_state->locks)
		if (lock->leader)
			lock->led_until = resolved->time;
}

bool is_following(const struct thread_record *thread, const struct lock_record *lock, uint32_t wait,
		  const struct stack *waiter)
{
	return (wait && wait == thread->following_wait) || is_follower(lock, waiter);
}
