/* One wait for a lock that passed the threshold, whether or not it has ended. */
#include "analyze/advice.h"
#include "analyze/detector.h"

/* By so much, one wait exceeds all that was lost only if part of it was not watched. */
static const double BEGAN_EARLIER_SECONDS = 0.05;

#define READERS_IN_SUMMARY 3

static char *describe_holder(const struct process_snapshot *process, const struct open_wait *wait)
{
	if (wait->holder.status == HOLDER_ELSEWHERE &&
	    find_chained_wait(process->facts.chained_waits, wait->thread))
		return g_strdup("which processes share");
	if (wait->holder.status == HOLDER_ELSEWHERE)
		return g_strdup_printf("held by thread %d of another process",
				       wait->holder.recorded_tid);
	if (wait->holder.status != HOLDER_ALIVE)
		return g_strdup("whose holder is unknown");

	g_autofree char *holder = describe_thread(process, wait->holder.thread);
	g_autofree char *place = frame_describe(stack_culprit(wait->holder_stack));
	const char *activity = wait->holder_phrase ?: activity_phrase(wait->holder_activity);

	/* Only an orphan's holder is called idle. This one is inside the code that took the lock.
	 */
	if (wait->holder_activity == ACTIVITY_WAITING_FOR_WORK)
		activity = "waiting";
	return g_strdup_printf(
		"%s by %s%s%s%s%s",
		lock_is_initialiser(&find_lock(process, wait->lock)->identity) ? "run" : "held",
		holder, activity ? ", which is " : "", activity ?: "", place ? " in " : "",
		place ?: "");
}

static const char *advise(const struct lock_snapshot *lock, enum activity activity)
{
	return lock_is_initialiser(&lock->identity) ? "Every thread that needs it waits until it "
						      "ends. Run it at start-up, before "
						      "they do, or move the slow part out of it."
						    : advise_on_hold(activity);
}

static const char *advise_on_unknown(const struct lock_snapshot *lock)
{
	const struct open_wait *oldest = lock->oldest_wait;

	if (stack_signal_handler(oldest->stack))
		return "It waits in a signal handler. If the code that the signal interrupted has "
		       "the lock, only a restart helps: then take no lock in the handler.";
	if (oldest->suspect || oldest->holder.suspects[0] || lock_is_initialiser(&lock->identity))
		return advise(lock, ACTIVITY_UNKNOWN);
	if (oldest->holder.readers)
		return "Readers have it. Find those that keep it for long, or that overlap so that "
		       "it is never free.";
	return "Look for a thread that is busy with the lock held. If there is none, the lock "
	       "has leaked or a waiter holds it itself, and only a restart helps.";
}

static void describe_readers(struct finding *finding, const struct lock_snapshot *lock)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);

	for_each_element(const struct participant, holder, finding->holders)
		if (g_hash_table_add(listed, (void *)holder->actor.thread))
			g_ptr_array_add(names, thread_label(holder->actor.thread));

	bool is_starved = names->len > 1;
	g_autofree char *hang = describe_hang(finding);
	g_autofree char *what = describe_lock(lock);
	g_autofree char *readers = words_list(names, READERS_IN_SUMMARY);
	g_autofree char *place = frame_describe(
		finding->blame->len ? g_array_index(finding->blame, struct blame, 0).frame : NULL);

	finding->summary = g_strdup_printf(
		"%s behind %s, %s %s%s%s.", hang, what,
		is_starved ? "starved by readers that never leave it free:" : "held for reading by",
		readers, place ? ", in " : "", place ?: "");
	finding->advice = g_strdup(
		is_starved
			? "New readers get in while a writer waits. Shorten the reads, or make "
			  "the lock prefer writers: glibc has "
			  "PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP. With std::shared_mutex or "
			  "musl, make both sides pass through a mutex first, which a writer keeps."
			: advise_on_hold(ACTIVITY_UNKNOWN));
	json_object_set_new(finding->evidence, "readers",
			    json_integer(lock->oldest_wait->holder.readers));
}

static void describe_stuck(struct finding *finding, const struct resource *root)
{
	const struct lock_snapshot *lock = root->lock;
	const struct open_wait *oldest = lock->oldest_wait;
	g_autofree char *hang = describe_hang(finding);
	g_autofree char *what = describe_lock(lock);
	g_autofree char *holder = describe_holder(finding->process, oldest);

	finding->summary = g_strdup_printf("%s behind %s, %s.", hang, what, holder);
	finding->advice = g_strdup(fix_for(finding, root,
					   oldest->holder.status == HOLDER_UNKNOWN
						   ? advise_on_unknown(lock)
						   : advise(lock, oldest->holder_activity)));
	if (oldest->holder.status != HOLDER_UNKNOWN)
		return;
	finding->holder_unknown = oldest->holder.unknown_reason;
	add_suspects(finding, oldest);
}

/* Another stuck lock whose holder is unknown too, or NULL. */
static const struct lock_snapshot *ownerless_peer(const struct resource *root)
{
	for_each_pointer(const struct resource, member, root->members)
		if (member->edges[VIEW_NOW].to == root && member->edges[VIEW_NOW].kind == EDGE_PEER)
			return member->lock;
	return NULL;
}

static void describe_possible_deadlock(struct finding *finding, const struct resource *root,
				       const struct lock_snapshot *peer)
{
	const struct lock_snapshot *lock = root->lock;
	g_autofree char *other = describe_lock(peer);
	g_autofree char *hang = describe_hang(finding);
	g_autofree char *what = describe_lock(lock);

	finding->summary = g_strdup_printf(
		"%s behind %s and %s, whose holders are unknown: this may be a deadlock.", hang,
		what, other);
	finding->advice = g_strconcat("If these threads take the locks in opposite orders, restart "
				      "the process and make them agree on one.",
				      !is_native_lock(lock) || fix_for(finding, root, NULL)
					      ? NULL
					      : " Error-checking mutexes "
						"record their owners, and would let waitwho tell.",
				      NULL);
	add_suspects(finding, lock->oldest_wait);
	add_suspects(finding, peer->oldest_wait);
}

static void describe_past(struct finding *finding, const struct resource *root, thread_id thread,
			  double seconds)
{
	const struct lock_snapshot *lock = root->lock;
	g_autofree char *waiter = describe_thread(finding->process, thread);
	g_autofree char *longest = words_duration(seconds);
	g_autofree char *what = describe_lock(lock);
	g_autofree char *loss = describe_loss(finding);
	g_autofree char *blame = describe_blame(finding);
	bool began_earlier = seconds > finding->lost_seconds + BEGAN_EARLIER_SECONDS;

	finding->summary =
		g_strdup_printf("%s waited %s for %s; %s, %s%s.", waiter, longest, what,
				began_earlier ? "in the time watched" : "in all", loss, blame);
	finding->advice = g_strconcat(fix_for(finding, root, advise(lock, lock->hold_activity)),
				      " If such waits are normal here, raise --long-wait.", NULL);
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const struct lock_snapshot *lock = root->lock, *peer = ownerless_peer(root);
	const struct open_wait *oldest = lock->oldest_wait;
	struct finding *finding = finding_of_lock(root);
	bool is_open = has_open_long_wait(graph, root);

	add_lock_history(finding, lock);
	sum_up(finding, root);
	finding->is_over |= !is_open;
	if (peer)
		describe_possible_deadlock(finding, root, peer);
	else if (is_stuck(graph, root) && is_held_by_readers(lock))
		describe_readers(finding, lock);
	else if (is_stuck(graph, root))
		describe_stuck(finding, root);
	else if (is_open && oldest->age_seconds > lock->longest_ended_seconds)
		describe_past(finding, root, oldest->thread, oldest->age_seconds);
	else
		describe_past(finding, root, lock->longest_ended_thread,
			      lock->longest_ended_seconds);
	return finding;
}

static bool is_in_long_wait(const struct graph *graph, const struct resource *resource)
{
	return is_stuck(graph, resource) && has_long_wait(graph, resource);
}

const struct detector long_wait_detector = {
	FINDING_LONG_WAIT,
	KIND_BIT(RESOURCE_LOCK),
	{[VIEW_NOW] = is_in_long_wait, [VIEW_WINDOW] = has_long_wait},
	report};
