#include "aggregate/holds.h"

#include "aggregate/company.h"
#include "model/followers.h"

/* Each sweep that sees a lock's holders leaves this much of the weight of those before it. */
static const double RECENT_MEMORY = 0.75;
/* A first sweep has looks, but no waiting yet. */
static const double MIN_WEIGHED_SECONDS = 0.001;

/* What one sweep's samples and looks show of one lock. */
struct observed {
	struct lock_record *lock;
	struct hold_split split;
	double waited_seconds;
	bool has_searched;
	bool is_held_up;
	pid_t busy_holder; /* by thread id or, in another process, by tid; 0 for none */
};

struct sweep {
	struct process_state *process_state;
	GHashTable *thread_states;
	GHashTable *companies;
	GHashTable *observed; /* by lock record */
	uint64_t time;
	double seconds; /* since the one before */
};

/* NULL for a global lock or a pool, which have no leaders. */
static struct observed *observe(const struct sweep *sweep, remote_addr address)
{
	struct lock_record *lock = process_state_lock(sweep->process_state, address);
	struct observed *observed = g_hash_table_lookup(sweep->observed, lock);

	if (!observed && lock && lock->identity.kind == WAIT_LOCK) {
		observed = g_new0(struct observed, 1);
		observed->lock = lock;
		g_hash_table_insert(sweep->observed, lock, observed);
	}
	return observed;
}

/* A holder that waits for work anywhere else has leaked the lock, which says nothing here. */
static void add_idle(struct observed *observed, const struct stack *waiter,
		     const struct attribution *holder, double seconds)
{
	struct lock_record *lock = observed->lock;
	struct leaders *leaders = &lock->leaders;

	if (!may_follow(waiter ?: lock->waiter_stack, holder->stack))
		return;
	observed->split.idle_seconds += seconds;
	stack_replace(&lock->idle_holder, holder->stack);
	leaders->paths |= stack_path_bits(waiter ?: lock->waiter_stack, holder->stack);
	leaders->take_turns |= leaders->latest && leaders->latest != holder->thread;
	leaders->latest = holder->thread;
}

static void add_sample(struct observed *observed, const struct blame_event *sample)
{
	double seconds = sample->of.weight / NS_PER_SECOND;
	bool is_at_site = stack_shares_lock_site(observed->lock->waiter_stack, sample->of.stack);

	if (sample->reads_input && is_at_site) {
		observed->split.input_looks = 1;
		stack_replace(&observed->lock->idle_holder, sample->of.stack);
	}
	if (sample->activity == ACTIVITY_WAITING_FOR_WORK) {
		add_idle(observed, NULL, &sample->of, seconds);
	} else if (sample->activity == ACTIVITY_IO && is_at_site) {
		observed->split.io_seconds += seconds;
		if (!observed->lock->idle_holder)
			stack_replace(&observed->lock->idle_holder, sample->of.stack);
	} else {
		observed->split.busy_seconds += seconds;
	}
}

/* Several that wait for work beside one that does not are a pool with a stuck job, not leaders. */
static const struct thread_state *likely_holder(const struct sweep *sweep,
						const struct thread_state *waiter)
{
	struct company company = company_of(sweep->companies, sweep->thread_states, waiter);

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

static const struct thread_state *holder_for(const struct sweep *sweep, struct observed *observed,
					     const struct thread_state *waiter)
{
	const struct thread_state *holder =
		g_hash_table_lookup(sweep->thread_states, NUMBER_KEY(waiter->holder.thread));

	if (holder ? !is_fellow_waiter(holder, waiter) : waiter->holder.status != HOLDER_UNKNOWN)
		return holder;
	if (observed->has_searched)
		return NULL;
	observed->has_searched = true;
	return likely_holder(sweep, waiter);
}

/* One look may catch a holder that has just got its work. So it must stay, or be seen twice. */
static void add_busy(const struct sweep *sweep, struct observed *observed, pid_t holder,
		     const struct thread_state *waiter, double age_seconds)
{
	const struct lock_record *lock = observed->lock;

	observed->busy_holder = holder;
	observed->split.busy_seconds +=
		MIN(MIN(waiter->unblamed_seconds, sweep->seconds), age_seconds);
	observed->is_held_up |= has_lasted(waiter->unblamed_seconds) &&
				(has_lasted(age_seconds) || (holder == lock->busy_holder &&
							     lock->handed_over_at != sweep->time));
}

static bool awaits_reply(const struct thread_state *holder, const struct thread_state *waiter)
{
	return stack_shares_lock_site(waiter->of.stack, holder->of.stack) &&
	       !may_follow(waiter->of.stack, holder->of.stack);
}

static void add_look(const struct sweep *sweep, struct observed *observed,
		     const struct thread_state *waiter)
{
	double seconds = MIN(waiter->unblamed_seconds, sweep->seconds) + 1 / NS_PER_SECOND;

	if (waiter->holder.status == HOLDER_EXITED) {
		observed->is_held_up |= has_lasted(waiter->unblamed_seconds);
		return;
	}
	/* Of a holder in another process only the system call is known: workers share their code.
	 */
	if (waiter->holder.status == HOLDER_ELSEWHERE) {
		if (waiter->holder.activity == ACTIVITY_WAITING_FOR_WORK)
			add_idle(observed, waiter->of.stack, &waiter->of, seconds);
		else if (waiter->holder.activity != ACTIVITY_UNKNOWN)
			add_busy(sweep, observed, waiter->holder.recorded_tid, waiter, 0);
		return;
	}

	const struct thread_state *holder = holder_for(sweep, observed, waiter);

	if (!holder || holder->activity == ACTIVITY_UNKNOWN)
		return;
	if (holder->activity == ACTIVITY_IO)
		*(holder->reads_input ? &observed->split.input_looks
				      : &observed->split.other_io_looks) = 1;
	observed->lock->leaders.age_seconds =
		holder->activity == ACTIVITY_WAITING_FOR_WORK ? holder->age_seconds : 0;
	if (thread_waits_for_work(holder) && !awaits_reply(holder, waiter))
		add_idle(observed, waiter->of.stack, &holder->of, seconds);
	else if (holder->of.stack)
		add_busy(sweep, observed, (pid_t)holder->of.thread, waiter, holder->age_seconds);
}

/* A hand-over's sample may stand for hours of waiting, of which this interval has only its own. */
static void keep(const struct sweep *sweep, const struct observed *observed)
{
	struct lock_record *lock = observed->lock;
	struct lock_sums *sums = totals_lock(sweep->process_state->totals, &lock->identity);
	struct hold_split split = observed->split;
	double seen = hold_split_seconds(split);
	double scale =
		seen > 0 ? MIN(MAX(observed->waited_seconds, MIN_WEIGHED_SECONDS) / seen, 1) : 0;

	if (observed->is_held_up || split.idle_seconds > 0 || lock->handed_over_at == sweep->time)
		lock->is_held_up = observed->is_held_up;
	lock->busy_holder = observed->busy_holder;
	if (lock->is_held_up) {
		sums->held_up_seconds += observed->waited_seconds;
		return;
	}
	if (split.idle_seconds > 0)
		lock->idle_at = sweep->time;
	split.idle_seconds *= scale;
	split.io_seconds *= scale;
	split.busy_seconds *= scale;
	hold_split_add(&sums->holds, split, 1);
	if (seen > 0 || split.input_looks > 0) {
		hold_split_add(&split, lock->recent_holds, RECENT_MEMORY);
		lock->recent_holds = split;
	}
}

/* A lock that moves, or gets a new monitor, comes back under another address. */
static void carry_over(const GPtrArray *known, struct lock_record *lock)
{
	if (!lock || !lock->identity.is_only_offered || !lock->identity.name)
		return;
	for_each_pointer(const struct lock_record, other, known) {
		if (hold_split_seconds(lock->recent_holds) > 0 ||
		    g_strcmp0(other->identity.name, lock->identity.name) != 0 ||
		    !stack_shares_lock_site(lock->waiter_stack, other->idle_holder))
			continue;
		lock->recent_holds = other->recent_holds;
		lock->idle_at = other->idle_at;
		lock->leaders = other->leaders;
		stack_replace(&lock->idle_holder, other->idle_holder);
	}
}

void note_holds(struct process_state *process_state, const struct resolved_events *resolved,
		GHashTable *thread_states)
{
	g_autoptr(GHashTable) all = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) companies = companies_new();
	g_autoptr(GPtrArray) known = g_ptr_array_new();
	const struct sweep sweep = {
		process_state,
		thread_states,
		companies,
		all,
		resolved->time,
		seconds_from_ns(resolved->time - MIN(process_state->swept_at, resolved->time))};
	struct observed *observed;

	for_each_element(const struct timed_wait, wait, resolved->waits)
		if ((observed = observe(&sweep, wait->of.lock)))
			observed->waited_seconds += seconds_from_ns(wait->time.ns);
	for_each_element(const struct blame_event, blame, resolved->blames)
		if (blame->is_hand_over_sample && (observed = observe(&sweep, blame->of.lock)))
			add_sample(observed, blame);
	for_each_value(const struct thread_state, waiter, thread_states)
		if ((observed = observe(&sweep, waiter->of.lock)))
			add_look(&sweep, observed, waiter);
	for_each_value(const struct observed, one, all)
		keep(&sweep, one);
	for_each_value(struct lock_record, lock, process_state->locks)
		if (lock->idle_at)
			g_ptr_array_add(known, lock);
	for_each_value(const struct lock_identity, identity, resolved->locks)
		carry_over(known, process_state_lock(process_state, identity->address));
}
