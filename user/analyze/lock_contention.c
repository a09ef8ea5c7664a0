/* Threads lose a real share of their time to one lock, which keeps changing hands. */
#include "analyze/detection.h"

/* Below this, removing the lock altogether would gain less than the noise in a benchmark. */
static const double MIN_LOCK_SHARE = 0.10;
/* Fewer is a one-off, such as threads that start together. */
static const uint64_t MIN_WAITS = 5;
/* A lock that changes hands this often is taken too often, not held too long. */
static const double BUSY_HAND_OVERS_PER_SECOND = 2000;

/* Of many locks, each has few samples, and the costliest may have none. */
static enum activity main_activity(const GPtrArray *group)
{
	double seconds[ACTIVITY_COUNT] = {0};
	enum activity most = ACTIVITY_UNKNOWN;

	for_each_pointer(const struct lock_snapshot, lock, group) {
		if (lock->hold_activity != ACTIVITY_UNKNOWN)
			seconds[lock->hold_activity] += lock->wait_seconds;
		if (seconds[lock->hold_activity] > seconds[most])
			most = lock->hold_activity;
	}
	return most;
}

static char *advise(const struct finding *finding, const GPtrArray *group)
{
	const struct lock_snapshot *lock = group->pdata[0];
	const char *culprit =
		finding->blame->len ? g_array_index(finding->blame, struct blame, 0).frame->function
				    : "the code that holds it";

	if ((double)lock->hand_overs >
	    BUSY_HAND_OVERS_PER_SECOND * finding->process->watched_seconds)
		return g_strdup_printf("Each hold is short, but there are very many. Take the lock "
				       "less often in %s: batch the work, keep it per thread, or "
				       "split the lock by key. More threads will not help.",
				       culprit);
	return g_strdup_printf(
		"Shorten the time for which %s holds the lock. %s More threads will not help.",
		culprit, advise_on_hold(main_activity(group)));
}

static char *group_name(const struct lock_snapshot *lock)
{
	const struct frame *site = common_lock_site(lock);

	return g_strconcat(lock->identity.name, site ? " in " : NULL, site ? site->function : NULL,
			   NULL);
}

/* The locks of one name, such as one in each object of a class, are one trouble. */
static GHashTable *group_by_name(const struct detection *detection)
{
	GHashTable *groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						   (GDestroyNotify)g_ptr_array_unref);

	for_each_element(const struct lock_snapshot, lock, detection->process->locks) {
		if (lock->identity.kind != WAIT_LOCK ||
		    is_explained(detection, lock->identity.address))
			continue;

		g_autofree char *name = group_name(lock);

		if (!g_hash_table_contains(groups, name))
			g_hash_table_insert(groups, g_strdup(name), g_ptr_array_new());
		g_ptr_array_add(g_hash_table_lookup(groups, name), (void *)lock);
	}
	return groups;
}

static bool is_contended(const struct process_snapshot *process, const GPtrArray *group)
{
	double seconds = 0;
	uint64_t waits = 0;

	/* While its holder lacks a CPU or is paused, a lock is not the trouble. */
	for_each_pointer(const struct lock_snapshot, lock, group) {
		seconds += MAX(lock->wait_seconds - lock->starved_seconds - lock->doubted_seconds -
				       seconds_in_pauses(process, lock),
			       0);
		waits += lock->waits;
	}
	return waits >= MIN_WAITS && is_real_contention(process, seconds, waits, MIN_LOCK_SHARE);
}

static bool is_behind(const struct lock_snapshot *outer, remote_addr inner)
{
	return outer->hold_activity == ACTIVITY_LOCKING && outer->inner_lock == inner;
}

/* A lock whose holders mostly wait for this one is its symptom, not a second cause. */
static char *explain_outer_locks(struct detection *detection, struct finding *finding)
{
	const struct lock_snapshot *costliest = NULL;
	double seconds = 0;

	for_each_element(const struct lock_snapshot, outer, detection->process->locks) {
		if (!is_behind(outer, finding->subject.address) ||
		    is_explained(detection, outer->identity.address))
			continue;
		mark_explained(detection, finding, outer->identity.address);
		costliest = costliest ?: outer;
		seconds += outer->wait_seconds;
	}
	if (!costliest)
		return g_strdup("");

	g_autofree char *what = describe_lock(costliest);
	g_autofree char *lost = words_duration(seconds);

	json_object_set_new(finding->evidence, "behind_holder_seconds", json_real(seconds));
	return g_strdup_printf(" Its waiters hold %s meanwhile, which costs others %s more.", what,
			       lost);
}

static void report_group(struct detection *detection, const GPtrArray *group)
{
	const struct lock_snapshot *lock = group->pdata[0];
	struct finding *finding = report_lock(detection, FINDING_LOCK_CONTENTION, lock);

	add_lock_history(finding, lock);
	for (guint i = 1; i < group->len; i++) {
		const struct lock_snapshot *sibling = group->pdata[i];

		mark_explained(detection, finding, sibling->identity.address);
		add_lock_counts(finding, sibling);
		finding_add_costs(finding, finding->waiters, sibling->waiters, 1);
		finding_add_costs(finding, finding->holders, sibling->holders, 1);
	}
	finding_total(finding);
	json_object_set_new(finding->evidence, "locks", json_integer(group->len));

	g_autofree char *loss = describe_loss(finding);
	g_autofree char *what = describe_lock(lock);
	g_autofree char *siblings =
		group->len > 1 ? g_strdup_printf(" and %u more like it", group->len - 1)
			       : g_strdup("");
	g_autofree char *blame = describe_blame(finding);
	g_autofree char *outer = explain_outer_locks(detection, finding);

	finding->summary =
		g_strdup_printf("%s waiting for %s%s%s.%s", loss, what, siblings, blame, outer);
	finding->advice = advise(finding, group);
}

/* An inner lock's finding may have taken some since the group was made. */
static void drop_explained(const struct detection *detection, GPtrArray *group)
{
	for (guint i = group->len; i-- > 0;) {
		const struct lock_snapshot *lock = group->pdata[i];

		if (is_explained(detection, lock->identity.address))
			g_ptr_array_remove_index(group, i);
	}
}

void detect_lock_contention(struct detection *detection)
{
	g_autoptr(GHashTable) groups = group_by_name(detection);

	/* Inner locks first, so that each can explain the locks around it. */
	for (int nested = 0; nested <= 1; nested++) {
		for_each_element(const struct lock_snapshot, lock, detection->process->locks) {
			g_autofree char *name = group_name(lock);
			GPtrArray *group = g_hash_table_lookup(groups, name);

			if (!group || group->pdata[0] != lock ||
			    (lock->hold_activity == ACTIVITY_LOCKING) != nested ||
			    is_explained(detection, lock->identity.address))
				continue;
			drop_explained(detection, group);
			if (is_contended(detection->process, group))
				report_group(detection, group);
		}
	}
}
