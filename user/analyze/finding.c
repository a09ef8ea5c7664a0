#include "analyze/finding.h"

#include <string.h>

static const struct {
	const char *name;
	const char *title;
	enum severity severity;
} KINDS[FINDING_KIND_COUNT] = {
	[FINDING_DEADLOCK] = {"deadlock", "Deadlock", SEVERITY_CRITICAL},
	[FINDING_ORPHANED_LOCK] = {"orphaned_lock", "Orphaned lock", SEVERITY_CRITICAL},
	[FINDING_STALLED_WORKERS] = {"stalled_workers", "Stalled workers", SEVERITY_CRITICAL},
	[FINDING_LONG_WAIT] = {"long_wait", "Long wait", SEVERITY_WARNING},
	[FINDING_LOCK_CONTENTION] = {"lock_contention", "Lock contention", SEVERITY_WARNING},
	[FINDING_GVL_CONTENTION] = {"gvl_contention", "GVL contention", SEVERITY_WARNING},
	[FINDING_POOL_EXHAUSTION] = {"pool_exhaustion", "Pool exhaustion", SEVERITY_WARNING},
	[FINDING_CPU_STARVATION] = {"cpu_starvation", "CPU starvation", SEVERITY_WARNING},
	[FINDING_GC_PRESSURE] = {"gc_pressure", "GC pressure", SEVERITY_WARNING},
	[FINDING_MEMORY_GROWTH] = {"memory_growth", "Memory growth", SEVERITY_WARNING},
	[FINDING_CACHE_LINE_CONTENTION] = {"cache_line_contention", "Cache-line contention",
					   SEVERITY_WARNING},
	[FINDING_SECONDARY_SUPER_CACHE] = {"secondary_super_cache", "Type-check cache",
					   SEVERITY_WARNING},
};

const char *finding_kind_name(enum finding_kind kind)
{
	return KINDS[kind].name;
}

const char *finding_kind_title(enum finding_kind kind)
{
	return KINDS[kind].title;
}

enum severity finding_severity(enum finding_kind kind)
{
	return KINDS[kind].severity;
}

const char *severity_name(enum severity severity)
{
	static const char *const names[] = {[SEVERITY_NONE] = "none",
					    [SEVERITY_WARNING] = "warning",
					    [SEVERITY_CRITICAL] = "critical"};

	return names[severity];
}

struct finding *finding_new(enum finding_kind kind, const struct process_snapshot *process,
			    struct subject subject)
{
	struct finding *finding = g_atomic_rc_box_new(struct finding);

	*finding = (struct finding){
		.kind = kind,
		.process = process_snapshot_ref(process),
		.subject = subject,
		.waiters = array_new(sizeof(struct participant), NULL),
		.holders = array_new(sizeof(struct participant), NULL),
		.others = array_new(sizeof(struct participant), NULL),
		.blame = array_new(sizeof(struct blame), NULL),
		.locks = g_ptr_array_new(),
		.evidence = json_object(),
		.is_over = process->exited,
	};
	return finding;
}

struct finding *finding_ref(struct finding *finding)
{
	return g_atomic_rc_box_acquire(finding);
}

static void finding_clear(void *data)
{
	struct finding *finding = data;

	g_free(finding->own_name);
	g_free(finding->summary);
	g_free(finding->advice);
	g_array_unref(finding->waiters);
	g_array_unref(finding->holders);
	g_array_unref(finding->others);
	g_array_unref(finding->blame);
	json_decref(finding->evidence);
	g_ptr_array_unref(finding->locks);
	process_snapshot_free((void *)finding->process);
}

void finding_free(void *finding)
{
	if (finding)
		g_atomic_rc_box_release_full(finding, finding_clear);
}

enum severity worst_severity(const GPtrArray *findings)
{
	enum severity worst = SEVERITY_NONE;

	for_each_pointer(const struct finding, finding, findings)
		worst = MAX(worst, finding_severity(finding->kind));
	return worst;
}

bool finding_is_hang(const struct finding *finding)
{
	return finding_severity(finding->kind) == SEVERITY_CRITICAL;
}

bool finding_is_about_line(const struct finding *finding)
{
	return finding->kind == FINDING_CACHE_LINE_CONTENTION ||
	       finding->kind == FINDING_SECONDARY_SUPER_CACHE;
}

bool finding_covers(const struct finding *finding, const struct finding *other)
{
	if (finding->process->id != other->process->id)
		return false;
	if (finding->kind == FINDING_STALLED_WORKERS)
		return finding->subject.address == other->subject.address;
	for_each_pointer(const struct lock_snapshot, lock, finding->locks)
		if (lock->identity.address == other->subject.address)
			return true;
	return false;
}

bool finding_is_symptom(const struct finding *finding, const struct finding *hang)
{
	return finding_is_hang(hang) && !finding_is_hang(finding) &&
	       finding->kind != FINDING_GVL_CONTENTION && finding_covers(hang, finding);
}

int compare_findings(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left;
	const struct finding *b = *(struct finding *const *)right;

	return descending(finding_severity(a->kind), finding_severity(b->kind))
		       ?: descending(a->lost_seconds, b->lost_seconds);
}

struct participant *finding_add(const struct finding *finding, GArray *participants,
				thread_id thread, const struct stack *stack, double seconds)
{
	static const struct thread_snapshot unlisted = {.name = (char *)"(unknown)"};
	struct participant *participant = array_add(participants);

	participant->thread = find_thread(finding->process, thread) ?: &unlisted;
	participant->stack = stack;
	participant->seconds = seconds;
	return participant;
}

void finding_add_costs(const struct finding *finding, GArray *participants, const GArray *costs,
		       double scale)
{
	for_each_element(const struct cost, cost, costs)
		finding_add(finding, participants, cost->thread, cost->stack,
			    cost->seconds * scale);
}

static int by_thread_and_stack(const void *left, const void *right)
{
	const struct participant *a = left, *b = right;

	return descending(b->thread->id, a->thread->id) ?: stack_order(a->stack, b->stack);
}

static int costliest_participant(const void *a, const void *b)
{
	return descending(((const struct participant *)a)->seconds,
			  ((const struct participant *)b)->seconds);
}

static void join_duplicates(GArray *participants)
{
	struct participant *all = (struct participant *)(void *)participants->data;
	guint count = 0;

	g_array_sort(participants, by_thread_and_stack);
	for_each_element(const struct participant, next, participants) {
		struct participant *last = count ? &all[count - 1] : NULL;

		if (!last || last->thread != next->thread ||
		    !stack_equal(last->stack, next->stack)) {
			all[count++] = *next;
			continue;
		}
		last->seconds += next->seconds;
		last->ongoing |= next->ongoing;
		last->age_seconds = MAX(last->age_seconds, next->age_seconds);
		last->activity = MAX(last->activity, next->activity);
	}
	g_array_set_size(participants, count);
	g_array_sort(participants, costliest_participant);
}

static int costliest_blame(const void *a, const void *b)
{
	return descending(((const struct blame *)a)->seconds, ((const struct blame *)b)->seconds);
}

static void sum_blame(struct finding *finding)
{
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);

	for_each_element(const struct participant, holder, finding->holders) {
		const struct frame *frame = stack_culprit(holder->stack);

		if (!frame)
			continue;

		void *method = NUMBER_KEY(frame_method(frame));
		size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(places, method));

		if (!place) {
			((struct blame *)array_add(finding->blame))->frame = frame;
			place = finding->blame->len;
			g_hash_table_insert(places, method, NUMBER_KEY(place));
		}
		g_array_index(finding->blame, struct blame, place - 1).seconds += holder->seconds;
	}
	g_array_sort(finding->blame, costliest_blame);
}

void finding_total(struct finding *finding)
{
	join_duplicates(finding->waiters);
	join_duplicates(finding->holders);
	for_each_element(const struct participant, waiter, finding->waiters)
		finding->lost_seconds += waiter->seconds;
	sum_blame(finding);
}

unsigned int count_threads(const GArray *participants)
{
	g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);

	for_each_element(const struct participant, participant, participants)
		g_hash_table_add(threads, (void *)participant->thread);
	return g_hash_table_size(threads);
}

json_t *tid_json(const struct thread_snapshot *thread)
{
	return thread->tid ? json_integer(thread->tid) : json_null();
}
