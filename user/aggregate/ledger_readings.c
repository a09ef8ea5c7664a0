/* Adds a worker's reading to a ledger. */
#include "aggregate/ledger_private.h"

static void learn_lock(struct ledger *ledger, const struct lock_identity *identity, uint64_t now)
{
	struct lock_record *lock = ledger_lock(ledger, identity->address);

	if (!lock) {
		lock = g_new0(struct lock_record, 1);
		g_hash_table_insert(ledger->locks, NUMBER_KEY(identity->address), lock);
	}
	lock->used_at = now;
	lock_identity_update(&lock->identity, identity);
	account_lock(ledger->page, &lock->identity);
}

static struct lock_sums *page_lock(const struct ledger *ledger, const struct lock_record *lock)
{
	return g_hash_table_lookup(ledger->page->locks, NUMBER_KEY(lock->identity.address));
}

static void add_cost(struct ledger *ledger, struct cost_table *table, const struct attribution *of,
		     uint64_t ns, uint64_t waits)
{
	struct attribution capped = *of;

	capped.thread = page_thread(ledger, of->thread)->thread->id;
	cost_table_add_waits(table, &capped, (double)ns, waits);
}

/* Where a sweep found a long hold says more than its release, whose sample may also be lost. */
static void add_holder(struct ledger *ledger, const struct lock_record *lock,
		       const struct charge *charge)
{
	struct cost_table *holders = page_lock(ledger, lock)->holders;
	const struct attribution *seen = &lock->seen_holder;
	struct attribution of = charge->of;

	if (seen->stack && seen->thread == of.thread) {
		if (charge->is_hand_over_sample)
			of.weight -= seen->weight;
		if (charge->time.hand_overs)
			add_cost(ledger, holders, seen, 0, 0);
	}
	add_cost(ledger, holders, &of, charge->time.ns, 0);
}

static void add_charge(struct ledger *ledger, const struct charge *charge, uint64_t now)
{
	struct lock_record *lock = ledger_lock(ledger, charge->of.lock);

	if (!lock || lock->leader)
		return;

	struct lock_sums *sums = page_lock(ledger, lock);

	add_holder(ledger, lock, charge);
	if (charge->is_hand_over_sample)
		sums->hold_weights[charge->activity] += charge->of.weight;
	sums->inner_lock = charge->inner_lock ?: sums->inner_lock;
	sums->blamed.stalled_ns += charge->time.stalled_ns;
	sums->blamed.gvl_ns += charge->time.gvl_ns;
	sums->blamed.blocked_ns += charge->time.blocked_ns;
	sums->blamed.hand_overs += charge->time.hand_overs;
	if (charge->time.hand_overs)
		lock->handed_over_at = now;
	if (charge->time.ns)
		lock->charged_at = now;
}

/*
 * Waiting that ended in a timeout, or that BPF never saw begin, was charged to nobody. It goes to
 * the holder that a sweep saw, unless the lock has been changing hands.
 */
static void charge_abandoned(struct ledger *ledger, struct lock_record *lock, thread_id waiter,
			     uint64_t ns, uint64_t now)
{
	struct attribution holder = lock->seen_holder;

	holder.weight = (double)ns;
	if (holder.thread && holder.thread != waiter && lock->handed_over_at != now)
		add_cost(ledger, page_lock(ledger, lock)->holders, &holder, ns, 0);
}

/* BPF charges no thread that blocked with the GVL before the attach. */
static bool is_behind_unseen_holder(const struct lock_record *lock, uint64_t now)
{
	return lock->identity.kind == WAIT_GVL && lock->charged_at != now &&
	       lock->seen_holder.thread && lock->seen_holder_activity != ACTIVITY_RUNNING &&
	       lock->seen_holder_activity != ACTIVITY_LOCKING;
}

static void add_lock_wait(struct ledger *ledger, struct lock_record *lock,
			  const struct timed_wait *wait, uint64_t now)
{
	struct thread_sums *thread = page_thread(ledger, wait->of.thread);
	struct lock_sums *sums = page_lock(ledger, lock);
	struct durations *durations = &ledger->page->durations[wait->kind];
	/* The time for which it was a follower's wait is not a long wait. */
	uint64_t longest_ns = MIN(wait->time.longest_ns, now - lock->led_until);

	thread->wait_ns[wait->kind] += wait->time.ns;
	add_cost(ledger, sums->waiters, &wait->of, wait->time.ns, wait->time.finished);
	sums->is_runtime_lock |= wait->is_runtime_lock;
	sums->waited.ns += wait->time.ns;
	sums->waited.stalled_ns += wait->time.stalled_ns;
	sums->waited.ended += wait->time.ended;
	sums->waited.finished += wait->time.finished;
	if (wait->bucket <= duration_bucket(BRIEF_NS)) {
		sums->brief_ns += wait->time.finished_ns;
		sums->brief_waits += wait->time.finished;
	}
	durations->counts[MIN(wait->bucket, DURATION_BUCKETS - 1)] += wait->time.finished;
	durations->seconds += seconds_from_ns(wait->time.finished_ns);
	/* A thread that was woken, and has yet to run, is in no open wait either. */
	if ((wait->time.ended || wait->time.runnable_ns) && longest_ns > sums->waited.longest_ns) {
		sums->waited.longest_ns = longest_ns;
		sums->longest_thread = thread->thread->id;
	}
	if (is_behind_unseen_holder(lock, now)) {
		sums->blamed.blocked_ns += wait->time.ns;
		charge_abandoned(ledger, lock, wait->of.thread, wait->time.ns, now);
	} else if (wait->time.abandoned_ns) {
		charge_abandoned(ledger, lock, wait->of.thread, wait->time.abandoned_ns, now);
	}
}

static void add_pause(struct ledger *ledger, const struct timed_wait *wait, uint64_t blocked_ns)
{
	struct account *page = ledger->page;

	add_cost(ledger, page->in_gc, &wait->of, blocked_ns, wait->time.ended);
	if (wait->activity == ACTIVITY_ASKING_PAUSE)
		add_cost(ledger, page->asking_gc, &wait->of, blocked_ns, wait->time.ended);
	page->longest_pause_ns = MAX(page->longest_pause_ns, wait->time.longest_ns);
}

/* A wait for a lock lasts until its thread runs. Any other turns into a wait for a CPU. */
static void add_wait(struct ledger *ledger, const struct timed_wait *wait, uint64_t now)
{
	struct thread_record *thread = ledger_thread(ledger, wait->of.thread);
	struct lock_record *lock = ledger_lock(ledger, wait->of.lock);
	struct account *page = ledger->page;
	enum wait_kind kind = wait->kind;
	uint64_t blocked_ns = wait->time.ns - MIN(wait->time.runnable_ns, wait->time.ns);

	thread->explained_ns += wait->time.ns;
	if (lock && is_following(thread, lock, wait->time.ended ? wait->wait : 0, wait->of.stack)) {
		kind = WAIT_IDLE;
	} else if (lock) {
		add_lock_wait(ledger, lock, wait, now);
		return;
	} else if (kind == WAIT_LOCK) {
		kind = WAIT_UNKNOWN;
	}

	struct thread_sums *sums = account_thread(page, thread);

	sums->wait_ns[kind] += blocked_ns;
	sums->wait_ns[WAIT_CPU] += wait->time.ns - blocked_ns;
	sums->stalled_ns += wait->time.stalled_ns;
	if (kind == WAIT_GC)
		add_pause(ledger, wait, blocked_ns);
	else if (kind != WAIT_IDLE)
		add_cost(ledger,
			 kind == WAIT_IO      ? page->in_io
			 : kind == WAIT_AWAIT ? page->in_await
					      : page->in_unknown,
			 &wait->of, blocked_ns, wait->time.ended);
	else if (page->trail)
		add_cost(ledger, page->trail->in_idle, &wait->of, blocked_ns, wait->time.ended);
}

static void add_futex_calls(struct ledger *ledger, const struct futex_calls *calls)
{
	const struct lock_record *lock = ledger_lock(ledger, calls->of.lock);
	struct futex_tally *futex = lock ? &page_lock(ledger, lock)->futex : NULL;

	ledger->page->probes |= PROBE_FUTEX;
	if (!futex)
		return;
	futex->calls += calls->counts.calls;
	futex->too_short += calls->counts.too_short;
	futex->timed_out += calls->counts.timed_out;
}

static void note_waiter_stack(struct ledger *ledger, const struct attribution *of)
{
	struct lock_record *lock = ledger_lock(ledger, of->lock);

	if (lock && of->stack)
		stack_replace(&lock->waiter_stack, of->stack);
}

static void learn_names(struct ledger *ledger, const struct reading *reading)
{
	g_autoptr(GPtrArray) locks = sorted_keys(reading->locks);
	g_autoptr(GPtrArray) named = sorted_keys(reading->thread_names);

	/* Serials wrap around in the end. */
	if (!ledger->image || (int32_t)(reading->image - ledger->image) >= 0) {
		ledger->image = reading->image;
		process_facts_copy(&ledger->facts, &reading->facts);
	}
	/* In order, so that a replay builds the same tables, and breaks ties the same way. */
	for (guint i = 0; i < locks->len; i++)
		learn_lock(ledger, g_hash_table_lookup(reading->locks, locks->pdata[i]),
			   reading->time);
	for (guint i = 0; i < named->len; i++) {
		struct thread_record *thread =
			ledger_thread(ledger, GPOINTER_TO_UINT(named->pdata[i]));

		g_free(thread->own_name);
		thread->own_name =
			g_strdup(g_hash_table_lookup(reading->thread_names, named->pdata[i]));
	}
}

static void add_guest(struct ledger *ledger, const struct guest_time *guest, uint64_t now)
{
	struct thread_record *thread = ledger_thread(ledger, guest->thread);

	if (thread->id == OVERFLOW_THREAD)
		return;
	thread->is_guest = true;
	thread->exited = guest->has_ended;
	thread->met_at = guest->met_at;
	thread->seen_at = guest->has_ended ? guest->listed_at : now;

	struct thread_sums *sums = account_thread(ledger->page, thread);

	if (sums->thread == thread)
		sums->running_ns += guest->running_ns;
}

void add_reading(struct ledger *ledger, const struct reading *reading)
{
	bool is_current = reading->is_current;
	g_autoptr(GHashTable) sightings = g_hash_table_new(NULL, NULL);

	if (reading->has_timeline && !ledger->page->trail)
		ledger->page->trail = trail_new();
	learn_names(ledger, reading);
	for_each_element(const struct guest_time, guest, reading->guests)
		add_guest(ledger, guest, reading->time);
	ledger->page->throttled_seconds += reading->facts.throttled_seconds;
	gc_sums_add(&ledger->page->collections, &reading->facts.heap.sums);
	pause_sums_add(&ledger->page->pauses, &reading->facts.pauses);
	for_each_element(const struct timed_wait, wait, reading->waits)
		note_waiter_stack(ledger, &wait->of);
	for_each_element(struct sighting, sighting, reading->sightings) {
		if (!is_current)
			break;
		note_waiter_stack(ledger, &sighting->of);
		g_hash_table_insert(sightings, NUMBER_KEY(sighting->of.thread), sighting);
	}
	find_leaders(ledger, reading, sightings);
	for_each_element(const struct charge, charge, reading->charges)
		add_charge(ledger, charge, reading->time);
	if (is_current)
		note_holders(ledger, sightings);
	for_each_element(const struct timed_wait, wait, reading->waits)
		add_wait(ledger, wait, reading->time);
	for_each_element(const struct timed_interval, interval, reading->intervals)
		if (reading->has_timeline)
			trail_add_interval(ledger, interval, reading->time);
	for_each_element(const struct futex_calls, calls, reading->futex_calls)
		add_futex_calls(ledger, calls);
	for_each_element(const struct take, take, reading->takes)
		add_take(ledger, take);
	ledger_add_lines(ledger, reading);
	for_each_element(const struct collecting, collecting, reading->collecting)
		add_cost(ledger, ledger->page->collecting, &collecting->of, collecting->ns, 0);
	for_each_element(const struct attribution, running, reading->running) {
		ledger->page->probes |= PROBE_TICK;
		add_cost(ledger, ledger->page->running, running, 0, 0);
	}
	if (is_current)
		track_open_waits(ledger, reading, sightings);
	if (is_current && reading->has_timeline)
		trail_add_open_holds(ledger);
}
