/* The timeline, as lists of whole numbers, since it is most of the file. */
#include "base/words.h"
#include "report/html/parts.h"

#define MAX_TRACKS 4096
#define NS_PER_US 1000
/* Of the run. The ends of any run leave a little unlogged. */
#define MIN_NOTED_PART 20

struct row {
	const struct process_snapshot *process;
	const struct thread_snapshot *thread;
	const struct track *track;
	guint place; /* of its process */
};

struct locks {
	json_t *list;
	GHashTable *numbers;	/* each lock_snapshot's place in the list, plus 1 */
	GHashTable *by_address; /* those of the process at hand */
};

static json_int_t microseconds(const struct timeline *timeline, uint64_t time)
{
	return (json_int_t)((CLAMP(time, timeline->start, timeline->end) - timeline->start) /
			    NS_PER_US);
}

/* A thread is taken to stay as it was last seen until the run ends. */
static json_int_t end_of(const struct timeline *timeline, const struct row *row, uint64_t end)
{
	bool lasts = row->track->seen_at && end >= row->track->seen_at && !row->process->exited;

	return microseconds(timeline, lasts ? timeline->end : end);
}

/* 0 for none. */
static int lock_number(const struct locks *locks, const struct row *row, remote_addr address)
{
	struct lock_snapshot *lock = g_hash_table_lookup(locks->by_address, NUMBER_KEY(address));

	if (lock && !g_hash_table_contains(locks->numbers, lock)) {
		json_array_append_new(
			locks->list,
			json_pack("{so sb si so}", "name", short_text_json(lock->identity.name),
				  "isPool", lock->identity.kind == WAIT_POOL, "pid",
				  row->process->pid, "seconds", seconds_json(lock->wait_seconds)));
		g_hash_table_insert(locks->numbers, lock,
				    GINT_TO_POINTER(json_array_size(locks->list)));
	}
	return GPOINTER_TO_INT(g_hash_table_lookup(locks->numbers, lock));
}

/* Five numbers for each: kind, lock, start since the last one's, length, and if merged its time. */
static json_t *spans_json(const struct timeline *timeline, const struct row *row,
			  const struct locks *locks, bool holds)
{
	json_t *numbers = json_array();
	json_int_t previous = 0;

	for (size_t i = 0; i < row->track->count; i++) {
		const struct span *span = &row->track->spans[i];
		json_int_t start = microseconds(timeline, span->start);
		const json_int_t five[] = {
			span->kind, lock_number(locks, row, span->lock), start - previous,
			end_of(timeline, row, span->end) - start,
			span->is_merged ? (json_int_t)(span->ns / NS_PER_US) ?: 1 : 0};

		if (span->is_hold != holds || !five[3] || (holds && span->lock && !five[1]))
			continue;
		for (size_t n = 0; n < G_N_ELEMENTS(five); n++)
			json_array_append_new(numbers, json_integer(five[n]));
		previous = start;
	}
	return numbers;
}

static int busiest_first(const void *a, const void *b)
{
	return descending(thread_working_seconds(((const struct row *)a)->thread),
			  thread_working_seconds(((const struct row *)b)->thread));
}

static int by_process_and_thread(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return descending(b->place, a->place) ?: descending(b->thread->tid, a->thread->tid) ?: compare_threads(a->thread, b->thread);
}

static GArray *choose_rows(const struct report *report, json_t *notes)
{
	GArray *rows = array_new(sizeof(struct row), NULL);
	guint place = 0;

	for_each_pointer(const struct process_snapshot, process, report->snapshot->processes) {
		for_each_element(const struct thread_snapshot, thread, process->threads) {
			const struct track *track =
				timeline_track(report->timeline, process->id, thread->id);

			if (track && thread->id != OVERFLOW_THREAD)
				*(struct row *)array_add(rows) =
					(struct row){process, thread, track, place};
		}
		place++;
	}
	if (rows->len > MAX_TRACKS || report->timeline->lacks_threads)
		json_array_append_new(notes,
				      json_sprintf("The timeline has only the %u busiest threads.",
						   MIN(rows->len, MAX_TRACKS)));
	g_array_sort(rows, busiest_first);
	g_array_set_size(rows, MIN(rows->len, MAX_TRACKS));
	g_array_sort(rows, by_process_and_thread);
	return rows;
}

static void index_locks(const struct locks *locks, const struct process_snapshot *process)
{
	g_hash_table_remove_all(locks->by_address);
	for_each_element(struct lock_snapshot, lock, process->locks)
		g_hash_table_insert(locks->by_address, NUMBER_KEY(lock->identity.address), lock);
}

static json_t *kinds_json(void)
{
	json_t *kinds = json_array();

	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		json_array_append_new(kinds, json_string(wait_kind_name(kind)));
	return kinds;
}

json_t *tracks_json(const struct report *report, json_t *notes)
{
	const struct timeline *timeline = report->timeline;
	g_autoptr(GArray) rows = choose_rows(report, notes);
	g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL),
			      by_address = g_hash_table_new(NULL, NULL);
	g_autofree char *grain = words_duration(seconds_from_ns(timeline->grain_ns));
	g_autofree char *spread = words_duration(seconds_from_ns(timeline->spread_ns));
	const struct locks locks = {json_array(), numbers, by_address};
	json_t *tracks = json_array();

	if (timeline->grain_ns)
		json_array_append_new(
			notes,
			json_sprintf("The timeline merges waits and holds of under %s.", grain));
	if (timeline->spread_ns > (timeline->end - timeline->start) / MIN_NOTED_PART)
		json_array_append_new(
			notes, json_sprintf("The timeline spreads out %s of waits that were too "
					    "many to log one by one, and may lack their holders.",
					    spread));
	for_each_element(const struct row, row, rows) {
		if (row == &g_array_index(rows, struct row, 0) || row->process != row[-1].process)
			index_locks(&locks, row->process);
		json_array_append_new(
			tracks,
			json_pack("{si so so so sI sI so so}", "pid", row->process->pid, "tid",
				  tid_json(row->thread), "name", short_text_json(row->thread->name),
				  "workSeconds", seconds_json(thread_working_seconds(row->thread)),
				  "start", microseconds(timeline, row->track->start), "end",
				  end_of(timeline, row, row->track->end), "waits",
				  spans_json(timeline, row, &locks, false), "holds",
				  spans_json(timeline, row, &locks, true)));
	}
	return json_pack("{sI so so so}", "length", microseconds(timeline, timeline->end), "kinds",
			 kinds_json(), "locks", locks.list, "tracks", tracks);
}
