#include "analyze/tracker.h"

#include "analyze/keys.h"

/*
 * Time for a more specific finding to take over: less than three regular sweeps can span. A certain
 * hang does not wait.
 */
static const double OPENING_SECONDS = 1.5;
#define OPENING_SWEEPS 3
/* Of a process that is younger, a share says only how it started. */
static const double MIN_SHARE_WATCHED_SECONDS = 4.9;
static const double CLOSING_SECONDS = 10;
/* A tracked finding that returns within MEMORY_SECONDS takes twice as long to close, up to this. */
static const double MAX_CLOSING_SECONDS = 160;
static const double MEMORY_SECONDS = 300;
/* A leaked lock has no waiters between their timeouts and their next attempts. */
static const double LEAK_CLOSING_SECONDS = 60;
/* A sweep and the kernel's counters time one wait a little differently. */
static const double AS_GRAVE = 0.9;
/* Of one kind in one process. Past MAX_TRACKED it is one, so that no process can silence another.
 */
#define MAX_TRACKED_ALIKE 8
#define MAX_TRACKED 1024

enum tracked_phase {
	TRACKED_PENDING,
	TRACKED_OPEN,
	TRACKED_CLOSED, /* remembered, in case it returns */
};

struct tracked_finding {
	uint64_t identity;
	enum finding_kind kind;
	struct resource_id resource; /* the latest root, like the next */
	GArray *resources;

	enum tracked_phase phase;
	double first_seen_at;
	double last_seen_at;
	unsigned int sweeps_seen;
	double closing_seconds;
	bool has_closed;
	uint32_t id;
	int64_t opened_at;
	struct finding *latest;
	/* For the closing line, since a contention's last appearance is its weakest. */
	struct finding *worst;
};

struct tracker {
	tracker_listener *listener;
	void *context;
	double window_seconds;
	GPtrArray *all;
	unsigned int left_out; /* by the latest update */
	double now;
	int64_t wall_time;
};

static void tracked_free(void *data)
{
	struct tracked_finding *known = data;

	g_array_unref(known->resources);
	finding_free(known->latest);
	finding_free(known->worst);
	g_free(known);
}

struct tracker *tracker_new(double window_seconds, tracker_listener *listener, void *context)
{
	struct tracker *tracker = g_new(struct tracker, 1);

	*tracker = (struct tracker){listener, context, window_seconds,
				    .all = g_ptr_array_new_with_free_func(tracked_free)};
	return tracker;
}

void tracker_free(struct tracker *tracker)
{
	g_ptr_array_unref(tracker->all);
	g_free(tracker);
}

static bool is_hang(const struct tracked_finding *known)
{
	return finding_severity(known->kind) == SEVERITY_CRITICAL;
}

static struct tracked_finding *find_tracked(const struct tracker *tracker,
					    const struct finding *finding)
{
	for_each_pointer(struct tracked_finding, known, tracker->all)
		if (known->identity == finding_identity(finding))
			return known;
	return NULL;
}

/* A hang that has ended stays in the window for a while, as a long wait. */
static bool is_aftermath(const struct tracker *tracker, const struct finding *finding)
{
	if (finding_is_hang(finding) || finding->kind == FINDING_GVL_CONTENTION)
		return false;
	for_each_pointer(const struct tracked_finding, known, tracker->all)
		if (is_hang(known) && known->phase != TRACKED_PENDING &&
		    tracker->now - known->last_seen_at <= tracker->window_seconds + 1 &&
		    resources_include(known->resources, finding->resource))
			return true;
	return false;
}

/* One that is only remembered gives way. */
static bool make_room(struct tracker *tracker, const struct finding *finding)
{
	struct tracked_finding *closed = NULL;
	unsigned int alike = 0;

	for_each_pointer(struct tracked_finding, known, tracker->all) {
		if (known->resource.scope != finding->resource.scope ||
		    known->kind != finding->kind)
			continue;
		alike++;
		closed = known->phase == TRACKED_CLOSED ? known : closed;
	}

	unsigned int room =
		finding->resource.scope == MACHINE_SCOPE ? MAX_TRACKED : MAX_TRACKED_ALIKE;

	return alike < (tracker->all->len < MAX_TRACKED ? room : 1) ||
	       (closed && g_ptr_array_remove(tracker->all, closed));
}

static struct tracked_finding *add_tracked(struct tracker *tracker, const struct finding *finding)
{
	if (!make_room(tracker, finding)) {
		tracker->left_out++;
		return NULL;
	}

	struct tracked_finding *known = g_new(struct tracked_finding, 1);

	*known = (struct tracked_finding){
		.identity = finding_identity(finding),
		.kind = finding->kind,
		.resource = finding->resource,
		.resources = g_array_ref(finding->resources),
		.phase = TRACKED_CLOSED,
		.last_seen_at = -1,
		.closing_seconds = CLOSING_SECONDS,
	};
	g_ptr_array_add(tracker->all, known);
	return known;
}

static void keep(struct finding **slot, struct finding *finding)
{
	finding_free(*slot);
	*slot = finding ? finding_ref(finding) : NULL;
}

/* The window caps what a wait can cost, so one wait is measured by its length. */
static double gravity(const struct finding *finding)
{
	double longest = 0;

	if (!finding_is_hang(finding) && finding->kind != FINDING_LONG_WAIT)
		return finding->lost_seconds;
	for_each_element(const struct participant, waiter, finding->waiters)
		longest = MAX(longest, waiter->age_seconds);
	for_each_pointer(const struct lock_snapshot, lock, finding->locks)
		longest = MAX(longest, finding_is_hang(finding) ? 0 : lock->longest_ended_seconds);
	return longest;
}

/*
 * A sweep finds no holder just after a lock is let go, or in a process that is dying. Once a wait
 * has ended, most of its cost has left the window.
 */
static bool says_more(const struct finding *finding, const struct finding *worst)
{
	if (!finding->holders->len != !worst->holders->len)
		return finding->holders->len && gravity(finding) >= AS_GRAVE * gravity(worst);
	return gravity(finding) >= gravity(worst) && (!finding->is_over || worst->is_over);
}

static bool has_changed_hands(const struct process_snapshot *process, remote_addr address,
			      double within_seconds)
{
	const struct lock_snapshot *lock = find_lock(process, address);

	return lock && lock->unchanged_seconds < within_seconds;
}

/* Appearances add up across gaps, as when waiters time out and retry; but a holder that let go
 * starts anew. */
static void note_seen(const struct tracker *tracker, struct tracked_finding *known,
		      struct finding *finding)
{
	if (known->phase == TRACKED_CLOSED ||
	    (known->phase == TRACKED_PENDING && is_hang(known) &&
	     has_changed_hands(finding->process, finding->subject.address,
			       tracker->now - known->first_seen_at))) {
		known->phase = TRACKED_PENDING;
		known->sweeps_seen = 0;
		known->first_seen_at = tracker->now;
	}
	known->sweeps_seen += !finding->process->is_repeated;
	known->last_seen_at = tracker->now;
	known->resource = finding->resource;
	g_array_unref(known->resources);
	known->resources = g_array_ref(finding->resources);
	keep(&known->latest, finding);
	if (!known->worst || says_more(finding, known->worst))
		keep(&known->worst, finding);
}

static void put_aside(struct tracked_finding *known)
{
	known->phase = TRACKED_CLOSED;
	keep(&known->latest, NULL);
	keep(&known->worst, NULL);
}

static void close_tracked(const struct tracker *tracker, struct tracked_finding *known)
{
	/* A copy, since other threads may be reading the original. */
	struct finding closed = *known->worst;

	closed.id = known->id;
	closed.opened_at = known->opened_at;
	closed.closed_at = tracker->wall_time;
	tracker->listener(tracker->context, &closed);
	known->has_closed = true;
	put_aside(known);
}

/* What a process dies of cannot be confirmed any later. */
static bool is_confirmed(const struct tracker *tracker, const struct tracked_finding *known)
{
	const struct finding *finding = known->latest;
	bool has_lasted = known->sweeps_seen >= OPENING_SWEEPS &&
			  tracker->now - known->first_seen_at >= OPENING_SECONDS;

	if (is_hang(known) || known->kind == FINDING_LONG_WAIT)
		return has_lasted || finding->process->exited ||
		       (is_hang(known) && !finding->is_presumed);
	return has_lasted && finding_watched_seconds(finding) >= MIN_SHARE_WATCHED_SECONDS;
}

static void stamp(const struct tracked_finding *known)
{
	known->latest->id = known->id;
	known->latest->opened_at = known->opened_at;
}

static void open_tracked(const struct tracker *tracker, struct tracked_finding *known)
{
	for_each_pointer(struct tracked_finding, other, tracker->all)
		if (other->phase == TRACKED_OPEN &&
		    finding_is_symptom(other->latest, known->latest))
			close_tracked(tracker, other);
	if (known->has_closed)
		known->closing_seconds = MIN(2 * known->closing_seconds, MAX_CLOSING_SECONDS);
	known->phase = TRACKED_OPEN;
	known->id = g_random_int();
	known->opened_at = tracker->wall_time;
	stamp(known);
	tracker->listener(tracker->context, known->latest);
	known->id = known->latest->id;
	known->opened_at = known->latest->opened_at;
}

static void take_finding(struct tracker *tracker, struct finding *finding)
{
	struct tracked_finding *known = is_aftermath(tracker, finding) ? NULL : find_tracked(tracker, finding) ?: add_tracked(tracker, finding);

	if (!known || known->last_seen_at == tracker->now)
		return;
	note_seen(tracker, known, finding);
	if (known->phase == TRACKED_OPEN)
		stamp(known);
	else if (is_confirmed(tracker, known))
		open_tracked(tracker, known);
}

static bool has_ended(const struct tracked_finding *known, const struct process_snapshot *process,
		      double unseen_seconds)
{
	bool may_be_leaked = known->kind == FINDING_ORPHANED_LOCK &&
			     unseen_seconds < LEAK_CLOSING_SECONDS &&
			     !has_changed_hands(process, known->resource.key, unseen_seconds + 1);

	bool may_be_growing =
		known->kind == FINDING_MEMORY_GROWTH && unseen_seconds < LEAK_CLOSING_SECONDS;

	return unseen_seconds >= known->closing_seconds && !may_be_leaked && !may_be_growing;
}

/* `process` is NULL once it has exited. Returns false once there is nothing to remember. */
static bool age_tracked(const struct tracker *tracker, struct tracked_finding *known,
			const struct process_snapshot *process)
{
	/* A hang does not end because someone is looking at it in a debugger. */
	if (known->phase == TRACKED_OPEN && is_hang(known) && process && process->is_hidden)
		known->last_seen_at = tracker->now;

	double unseen_seconds = tracker->now - known->last_seen_at;

	if (known->phase == TRACKED_OPEN && (!process || has_ended(known, process, unseen_seconds)))
		close_tracked(tracker, known);
	if (known->phase == TRACKED_PENDING && unseen_seconds >= CLOSING_SECONDS)
		put_aside(known);
	return (process || known->resource.scope == MACHINE_SCOPE) &&
	       (known->phase != TRACKED_CLOSED ||
		(known->has_closed && unseen_seconds < known->closing_seconds + MEMORY_SECONDS));
}

/* Any living process that it hits, or NULL. */
static const struct process_snapshot *process_of(const struct tracked_finding *known,
						 GHashTable *alive)
{
	const struct process_snapshot *found =
		g_hash_table_lookup(alive, NUMBER_KEY(known->resource.scope));

	if (found || !known->latest)
		return found;
	for_each_pointer(const struct process_snapshot, process, known->latest->processes)
		found = found ?: g_hash_table_lookup(alive, NUMBER_KEY(process->id));
	return found;
}

static void settle_keys(const struct tracker *tracker, const GPtrArray *findings)
{
	g_autoptr(GPtrArray) earlier = g_ptr_array_new();

	for_each_pointer(const struct tracked_finding, known, tracker->all)
		if (known->latest)
			g_ptr_array_add(earlier, known->latest);
	findings_settle_keys(findings, earlier);
}

void tracker_update(struct tracker *tracker, const struct snapshot *window,
		    const GPtrArray *findings, double now, int64_t wall_time)
{
	g_autoptr(GHashTable) alive = g_hash_table_new(NULL, NULL);

	tracker->now = now;
	tracker->wall_time = wall_time;
	tracker->left_out = 0;
	settle_keys(tracker, findings);
	for_each_pointer(struct finding, finding, findings)
		take_finding(tracker, finding);
	for_each_pointer(struct process_snapshot, process, window->processes)
		if (!process->exited)
			g_hash_table_insert(alive, NUMBER_KEY(process->id), process);
	for (guint i = tracker->all->len; i-- > 0;) {
		struct tracked_finding *known = tracker->all->pdata[i];

		if (!age_tracked(tracker, known, process_of(known, alive)))
			g_ptr_array_remove_index(tracker->all, i);
	}
}

unsigned int tracker_left_out(const struct tracker *tracker)
{
	return tracker->left_out;
}

GPtrArray *tracker_open_findings(const struct tracker *tracker)
{
	GPtrArray *findings = g_ptr_array_new_with_free_func(finding_free);

	for_each_pointer(const struct tracked_finding, known, tracker->all)
		if (known->phase == TRACKED_OPEN)
			g_ptr_array_add(findings, finding_ref(known->latest));
	g_ptr_array_sort(findings, compare_findings);
	return findings;
}
