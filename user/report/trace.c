/* The Chrome trace-event format, which Perfetto opens. Its times are microseconds. */
#include "report/json.h"
#include "report/report.h"

#define NS_PER_US 1000
/* Above any pid. */
#define TASK_TIDS 0x40000000U
/* Added to that, above any task. */
#define HOP_TIDS 0x20000000U
/*
 * An arrow must start in a slice, and Perfetto turns it round unless that slice begins first. So
 * the holder gets a mark just before the wait. Waits lie on whole microseconds, and slices must
 * nest, so the mark goes between two.
 */
static const double MARK_US = 0.5;
/* An arrow ends in its thread's latest slice, so it must end before any mark on the waiter. */
static const double ARROW_END_US = 0.125;

struct tracer {
	const struct timeline *timeline;
	const struct snapshot *snapshot;
	GString *out;
	bool has_events;
	json_int_t last_id;

	const struct process_snapshot *process;
	GHashTable *locks; /* struct lock_snapshot, by address */
	GHashTable *holds; /* a GArray of struct span for each lock, by their ends */
	GHashTable *marks; /* by the hash of holder and time */
};

/* From 1, to leave room for a mark. */
static json_int_t microseconds(const struct tracer *tracer, uint64_t time)
{
	return (json_int_t)MAX((time - MIN(tracer->timeline->start, time)) / NS_PER_US, 1);
}

/* Consumes `event`. One at a time, since a tree of them all would be ten times the file. */
static void emit(struct tracer *tracer, const struct thread_snapshot *thread, json_t *event)
{
	json_object_set_new(event, "pid", json_integer(tracer->process->pid));
	if (thread)
		json_object_set_new(event, "tid",
				    json_integer(thread->tid ? (uint32_t)thread->tid
							     : TASK_TIDS | thread->id % TASK_TIDS));
	g_string_append(tracer->out, tracer->has_events ? "," : "");
	write_json(event, 0, tracer->out);
	tracer->has_events = true;
}

static void emit_name(struct tracer *tracer, const struct thread_snapshot *thread, const char *name)
{
	emit(tracer, thread,
	     json_pack("{ss ss s{ss}}", "ph", "M", "name", thread ? "thread_name" : "process_name",
		       "args", "name", name));
}

static int by_end(const void *a, const void *b)
{
	return descending((double)((const struct span *)b)->end,
			  (double)((const struct span *)a)->end);
}

static void gather_holds(const struct tracer *tracer, const struct track *track)
{
	for (size_t i = 0; track && i < track->count; i++) {
		const struct span *hold = &track->spans[i];
		void *lock = NUMBER_KEY(hold->lock);

		/* A pool's holders are seen too seldom to tell which one held up a wait. */
		if (!hold->is_hold || !lock || hold->kind == WAIT_POOL)
			continue;
		if (!g_hash_table_contains(tracer->holds, lock))
			g_hash_table_insert(tracer->holds, lock,
					    array_new(sizeof(struct span), NULL));
		g_array_append_vals(g_hash_table_lookup(tracer->holds, lock), hold, 1);
	}
}

static guint first_ending_after(const GArray *holds, uint64_t time)
{
	guint low = 0, high = holds->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (g_array_index(holds, struct span, middle).end <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The hold that covers most of a wait: a convoy's cause, and not just whoever passed the lock on.
 */
static const struct span *main_hold(const struct tracer *tracer, const struct span *wait)
{
	const GArray *holds = g_hash_table_lookup(tracer->holds, NUMBER_KEY(wait->lock));
	const struct open_wait *open = find_open_wait(tracer->process, wait->thread);
	bool awaits_itself = open && open->confirmed && open->holder.thread == wait->thread;
	const struct span *found = NULL;
	double most_ns = 0;

	for (guint i = holds ? first_ending_after(holds, wait->start) : 0; holds && i < holds->len;
	     i++) {
		const struct span *hold = &g_array_index(holds, struct span, i);

		if (hold->start >= wait->end)
			break;

		double ns = (double)(MIN(hold->end, wait->end) - MAX(hold->start, wait->start)) *
			    (double)hold->ns / (double)(hold->end - hold->start);

		if ((hold->thread != wait->thread || awaits_itself) && ns > most_ns) {
			found = hold;
			most_ns = ns;
		}
	}
	return found;
}

static void emit_arrow(struct tracer *tracer, const struct span *hold, const struct span *wait,
		       const char *lock)
{
	const struct thread_snapshot *holder = find_thread(tracer->process, hold->thread);
	json_int_t start = microseconds(tracer, wait->start), id = ++tracer->last_id;
	double at = (double)start - MARK_US;

	if (g_hash_table_add(tracer->marks, NUMBER_KEY(hash_mix(hold->thread, (uint64_t)start))))
		emit(tracer, holder,
		     json_pack("{ss ss so sf sf}", "ph", "X", "cat", "hold", "name",
			       json_sprintf("causes a wait for %s", lock), "ts", at - MARK_US / 2,
			       "dur", MARK_US));
	emit(tracer, holder,
	     json_pack("{ss ss ss sI sf}", "ph", "s", "cat", "blame", "name", "made wait", "id", id,
		       "ts", at));
	emit(tracer, find_thread(tracer->process, wait->thread),
	     json_pack("{ss ss ss sI sf ss}", "ph", "f", "cat", "blame", "name", "made wait", "id",
		       id, "ts", (double)start + ARROW_END_US, "bp", "e"));
}

/* These overlap the thread's other waits, so they go on tracks of their own. */
static void emit_merged(struct tracer *tracer, const struct thread_snapshot *thread,
			const struct span *waits, const char *lock)
{
	const char *kind = wait_kind_name(waits->kind);
	g_autofree char *label = thread_label(thread);
	g_autofree char *name = g_strdup_printf("short %s waits of %s", kind, label);
	json_int_t id = ++tracer->last_id;

	emit(tracer, thread,
	     json_pack("{ss ss ss sI sI s{so ss*}}", "ph", "b", "cat", kind, "name", name, "id", id,
		       "ts", microseconds(tracer, waits->start), "args", "seconds",
		       seconds_json(seconds_from_ns(waits->ns)), "lock", lock));
	emit(tracer, thread,
	     json_pack("{ss ss ss sI sI}", "ph", "e", "cat", kind, "name", name, "id", id, "ts",
		       microseconds(tracer, waits->end)));
}

static void emit_wait(struct tracer *tracer, const struct thread_snapshot *thread,
		      const struct span *wait)
{
	const struct lock_snapshot *lock =
		g_hash_table_lookup(tracer->locks, NUMBER_KEY(wait->lock));
	const char *kind = wait_kind_name(wait->kind), *name = lock ? lock->identity.name : NULL;
	json_int_t start = microseconds(tracer, wait->start), end = microseconds(tracer, wait->end);

	if (wait->is_merged) {
		emit_merged(tracer, thread, wait, name);
		return;
	}

	const struct span *hold = lock ? main_hold(tracer, wait) : NULL;
	const struct thread_snapshot *holder =
		hold ? find_thread(tracer->process, hold->thread) : NULL;

	if (end <= start)
		return;
	emit(tracer, thread,
	     json_pack("{ss ss so sI sI s{ss* ss* so*}}", "ph", "X", "cat", kind, "name",
		       name && wait->kind != WAIT_GVL ? json_sprintf("%s %s", kind, name)
						      : json_string(kind),
		       "ts", start, "dur", end - start, "args", "lock", name, "holder",
		       holder ? holder->name : NULL, "holder_tid",
		       holder ? tid_json(holder) : NULL));
	if (holder)
		emit_arrow(tracer, hold, wait, name);
}

static void emit_process(struct tracer *tracer, const struct process_snapshot *process)
{
	g_autoptr(GHashTable) locks = g_hash_table_new(NULL, NULL),
			      marks = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) holds =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);

	tracer->process = process;
	tracer->locks = locks;
	tracer->holds = holds;
	tracer->marks = marks;
	for_each_element(struct lock_snapshot, lock, process->locks)
		g_hash_table_insert(locks, NUMBER_KEY(lock->identity.address), lock);
	for_each_element(const struct thread_snapshot, thread, process->threads)
		gather_holds(tracer, timeline_track(tracer->timeline, process->id, thread->id));
	for_each_value(GArray, of_lock, holds)
		g_array_sort(of_lock, by_end);
	emit_name(tracer, NULL, process->facts.name);
	for_each_element(const struct thread_snapshot, thread, process->threads) {
		const struct track *track =
			timeline_track(tracer->timeline, process->id, thread->id);

		if (!track || thread->id == OVERFLOW_THREAD)
			continue;
		emit_name(tracer, thread, thread->name);
		for (size_t i = 0; i < track->count; i++)
			if (!track->spans[i].is_hold)
				emit_wait(tracer, thread, &track->spans[i]);
	}
}

/* A hop's thread may have slices of its own, so each hop gets a track to itself. */
static void emit_hop(struct tracer *tracer, const struct finding *finding, guint index)
{
	const struct hop *hop = &g_array_index(finding->chain, struct hop, index);
	const struct frame *place = stack_culprit(hop->stack);
	const struct thread_snapshot track = {.id = HOP_TIDS + (thread_id)++tracer->last_id};
	g_autofree char *name = g_strconcat("chain: ", hop->actor.thread->name, NULL);
	double end = tracer->snapshot->duration_seconds * G_USEC_PER_SEC;
	double age =
		g_array_index(finding->waiters, struct participant, 0).seconds * G_USEC_PER_SEC;
	double start = MAX(end - age, 0), middle = (start + end) / 2;

	tracer->process = hop->actor.process;
	if (!g_ptr_array_find(tracer->snapshot->processes, tracer->process, NULL))
		emit_name(tracer, NULL, tracer->process->facts.name);
	emit_name(tracer, &track, name);
	emit(tracer, &track,
	     json_pack("{ss ss so sf sf s{si so ss* ss*}}", "ph", "X", "cat", "chain", "name",
		       hop->waits_for.kind ? json_sprintf("waits for %s", hop->waits_for.name)
					   : json_string("the end of the chain"),
		       "ts", start, "dur", end - start, "args", "finding", finding->id, "tid",
		       tid_json(hop->actor.thread), "function", place ? place->function : NULL,
		       "state", hop->step ? hop->step->state : NULL));
	if (index)
		emit(tracer, &track,
		     json_pack("{ss ss ss sI sf}", "ph", "s", "cat", "chain", "name", "made wait",
			       "id", tracer->last_id, "ts", middle - index));
	if (index + 1 < finding->chain->len)
		emit(tracer, &track,
		     json_pack("{ss ss ss sI sf ss}", "ph", "f", "cat", "chain", "name",
			       "made wait", "id", tracer->last_id + 1, "ts", middle - index, "bp",
			       "e"));
}

static void emit_chains(struct tracer *tracer, const GPtrArray *findings)
{
	for_each_pointer(const struct finding, finding, findings)
		for (guint i = 0; finding->followed && !finding->is_over && finding->waiters->len &&
				  i < finding->chain->len;
		     i++)
			emit_hop(tracer, finding, i);
}

void write_trace_report(const struct report *report, GString *out)
{
	struct tracer tracer = {report->timeline, report->snapshot, .out = out};

	g_string_append(out, "{\"traceEvents\":[\n");
	for_each_pointer(const struct process_snapshot, process, report->snapshot->processes)
		emit_process(&tracer, process);
	emit_chains(&tracer, report->findings);
	g_string_append(out, "],\"displayTimeUnit\":\"ms\",\"otherData\":");
	write_json(
		with_verdict(json_pack("{ss so so sb}", "version", "waitwho " WAITWHO_VERSION,
				       "merged_under_seconds",
				       seconds_json(seconds_from_ns(report->timeline->grain_ns)),
				       "unlogged_seconds",
				       seconds_json(seconds_from_ns(report->timeline->spread_ns)),
				       "lacks_threads", report->timeline->lacks_threads),
			     &report->verdicts->whole),
		0, out);
	g_string_append(out, "}\n");
}
