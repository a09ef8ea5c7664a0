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
	[FINDING_STUCK_THREADS] = {"stuck_threads", "Stuck threads", SEVERITY_WARNING},
	[FINDING_LONG_WAIT] = {"long_wait", "Long wait", SEVERITY_WARNING},
	[FINDING_BLOCKED_EVENT_LOOP] = {"blocked_event_loop", "Blocked event loop",
					SEVERITY_WARNING},
	[FINDING_LOCK_CONTENTION] = {"lock_contention", "Lock contention", SEVERITY_WARNING},
	[FINDING_GVL_CONTENTION] = {"gvl_contention", "GVL contention", SEVERITY_WARNING},
	[FINDING_POOL_EXHAUSTION] = {"pool_exhaustion", "Pool exhaustion", SEVERITY_WARNING},
	[FINDING_SATURATED_WORKERS] = {"saturated_workers", "Saturated workers", SEVERITY_WARNING},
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

enum finding_kind finding_kind_named(const char *name)
{
	enum finding_kind kind = 0;

	while (kind < FINDING_KIND_COUNT && g_strcmp0(name, finding_kind_name(kind)) != 0)
		kind++;
	return kind;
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

struct subject lock_subject(const struct lock_snapshot *lock)
{
	const struct frame *site = common_lock_site(lock);

	return (struct subject){lock->identity.type, lock->identity.name, lock->identity.address,
				site ? site->name_hash : 0};
}

/* A lock that has no other name is shown by its address. */
static uint64_t key_of(enum finding_kind kind, struct subject subject)
{
	uint64_t key = hash_mix(hash_mix(kind, g_str_hash(subject.kind)), subject.site);

	return g_str_has_prefix(subject.name, "0x") ? key : hash_mix(key, g_str_hash(subject.name));
}

struct finding *finding_new(enum finding_kind kind, const GPtrArray *processes,
			    struct resource_id resource, struct subject subject)
{
	struct finding *finding = g_atomic_rc_box_new(struct finding);
	const struct process_snapshot *process = processes->pdata[0];

	*finding = (struct finding){
		.kind = kind,
		.key = key_of(kind, subject),
		.resource = resource,
		.resources = array_new(sizeof(struct resource_id), NULL),
		.processes = g_ptr_array_new_with_free_func(process_snapshot_free),
		.process = process,
		.chain = array_new(sizeof(struct hop), NULL),
		.subject = subject,
		.waiters = array_new(sizeof(struct participant), NULL),
		.holders = array_new(sizeof(struct participant), NULL),
		.others = array_new(sizeof(struct participant), NULL),
		.other_suspects = array_new(sizeof(struct participant), NULL),
		.blame = array_new(sizeof(struct blame), NULL),
		.locks = g_ptr_array_new(),
		.evidence = json_object(),
		.other_processes = g_ptr_array_new_with_free_func(process_snapshot_free),
		.is_over = process->exited,
	};
	for_each_pointer(const struct process_snapshot, one, processes)
		g_ptr_array_add(finding->processes, (void *)process_snapshot_ref(one));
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
	g_array_unref(finding->other_suspects);
	g_array_unref(finding->blame);
	json_decref(finding->evidence);
	chain_unref(finding->followed);
	g_ptr_array_unref(finding->other_processes);
	g_ptr_array_unref(finding->locks);
	g_array_unref(finding->chain);
	g_array_unref(finding->resources);
	g_ptr_array_unref(finding->processes);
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

double finding_share(const struct finding *finding)
{
	double working = 0;

	for_each_pointer(const struct process_snapshot, process, finding->processes)
		working += working_seconds(process);
	return working > 0 ? MIN(finding->lost_seconds / working, 1) : 0;
}

double finding_watched_seconds(const struct finding *finding)
{
	double seconds = 0;

	for_each_pointer(const struct process_snapshot, process, finding->processes)
		seconds = MAX(seconds, process->watched_seconds);
	return seconds;
}

bool resources_include(const GArray *resources, struct resource_id id)
{
	for_each_element(const struct resource_id, one, resources)
		if (one->key == id.key && one->scope == id.scope && one->kind == id.kind)
			return true;
	return false;
}

bool finding_is_symptom(const struct finding *finding, const struct finding *hang)
{
	return finding_is_hang(hang) && !finding_is_hang(finding) &&
	       finding->kind != FINDING_GVL_CONTENTION &&
	       resources_include(hang->resources, finding->resource);
}

int compare_findings(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left;
	const struct finding *b = *(struct finding *const *)right;

	return descending(finding_severity(a->kind), finding_severity(b->kind))
		       ?: descending(a->lost_seconds, b->lost_seconds);
}

struct actor find_actor(const struct process_snapshot *process, thread_id thread)
{
	static const struct thread_snapshot unlisted = {.name = (char *)"(unknown)"};

	return (struct actor){process, find_thread(process, thread) ?: &unlisted};
}

struct participant *participants_add(GArray *participants, const struct process_snapshot *process,
				     thread_id thread, const struct stack *stack, double seconds)
{
	struct participant *participant = array_add(participants);

	*participant = (struct participant){find_actor(process, thread), stack, .seconds = seconds};
	return participant;
}

void participants_add_costs(GArray *participants, const struct process_snapshot *process,
			    const GArray *costs, double scale)
{
	for_each_element(const struct cost, cost, costs)
		participants_add(participants, process, cost->thread, cost->stack,
				 cost->seconds * scale);
}

static int by_thread_and_stack(const void *left, const void *right)
{
	const struct participant *a = left, *b = right;

	return descending(b->actor.process->id, a->actor.process->id) ?: descending(b->actor.thread->id, a->actor.thread->id) ?: stack_order(a->stack, b->stack);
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

		if (!last || last->actor.thread != next->actor.thread ||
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

void finding_blame(struct finding *finding, const GArray *culprits, double scale)
{
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);

	for_each_element(const struct cost, holder, culprits) {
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
		g_array_index(finding->blame, struct blame, place - 1).seconds +=
			holder->seconds * scale;
	}
	g_array_sort(finding->blame, costliest_blame);
}

void finding_total(struct finding *finding)
{
	join_duplicates(finding->waiters);
	join_duplicates(finding->holders);
	for_each_element(const struct participant, waiter, finding->waiters)
		finding->lost_seconds += waiter->seconds;
}

static void add_text(char **text, const char *more)
{
	g_autofree char *before = *text;

	*text = g_strjoin(" ", before, more, NULL);
}

void finding_add_sentences(struct finding *finding, const char *summary, const char *advice)
{
	add_text(&finding->summary, summary);
	add_text(&finding->advice, advice);
}

unsigned int count_threads(const GArray *participants)
{
	g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
	unsigned int count = 0;

	for_each_element(const struct participant, participant, participants)
		if (g_hash_table_add(threads, (void *)participant->actor.thread))
			count += MAX(participant->actor.thread->count, 1U);
	return count;
}

json_t *count_json(const struct thread_snapshot *thread)
{
	return thread->count ? json_integer(thread->count) : NULL;
}

json_t *tid_json(const struct thread_snapshot *thread)
{
	return thread->tid ? json_integer(thread->tid) : json_null();
}
