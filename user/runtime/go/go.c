/* The runtime interface for Go. */
#include "runtime/go/go.h"

#include "runtime/go/holders.h"
#include "runtime/go/piles.h"
#include "runtime/go/pools.h"
#include "runtime/go/presence.h"

/* How much a census may cost, and so how often it is taken. */
struct census_pace {
	double share;		 /* of a CPU */
	double min_gap, max_gap; /* in seconds */
	double seconds;		 /* for the readings of one */
};

/* By whether anyone is looking, and then whether anything is waited for. */
static const struct census_pace PACES[2][2] = {
	{{0.0002, 2, 30, 0.05}, {0.001, 0.09, 5, 0.05}},
	{{0.01, 0.2, 1, 0.5}, {0.03, 0, 1, 0.5}},
};
static const double DUMP_SECONDS = 2;
/* The first search for a holder reads every stack, and the verdict on a lone waiter awaits it. */
#define MAX_HURRIED_CENSUSES 20
/* The first looks at a large program may run out of time, and later ones make up for that. */
#define MIN_FAILED_CENSUSES 3
#define MIN_UNFINISHED_LOOKS 20
/* Of CPU time in each second, for the frames and the locks of threads' samples. */
#define SAMPLE_SECONDS 0.25
#define SECOND_NS 1000000000

struct go {
	struct go_reader reader;
	struct go_census census;
	struct go_locks locks;
	GHashTable *pools;
	struct piles *piles;
	unsigned int hurried_censuses;
	bool has_unjudged_waiter; /* in a profile, which may end before the search for its holder */
	uint64_t sampling_second;
	double sampling_cost; /* in that second */
};

static enum runtime_match go_open(const struct runtime_context *context,
				  struct runtime_facts *facts, void **state)
{
	const struct module *module = go_module(context->space);

	if (!module)
		return RUNTIME_ABSENT;

	__attribute__((cleanup(go_build_clear))) struct go_build build = go_build_of(module);
	g_autofree struct go *go = g_new0(struct go, 1);
	const char *problem = go_vm_open(&go->reader.vm, context, module);

	facts->version = g_steal_pointer(&build.version);
	if (problem) {
		go_vm_close(&go->reader.vm);
		facts->problem = g_strdup(problem);
		return RUNTIME_UNREADABLE;
	}
	go_reader_init(&go->reader, build.package);
	census_init(&go->census);
	go_locks_init(&go->locks);
	go->pools = go_pools_new();
	go->piles = piles_new();
	*state = g_steal_pointer(&go);
	return RUNTIME_READY;
}

static void go_close(void *state)
{
	struct go *go = state;

	piles_free(go->piles);
	g_hash_table_unref(go->pools);
	go_locks_clear(&go->locks);
	census_clear(&go->census);
	go_reader_clear(&go->reader);
	g_free(go);
}

static bool needs_close_look(const struct go_lock *lock, const struct task_look *look)
{
	return look->wants_detail || !lock->is_known_harmless;
}

static unsigned int wanted_readings(struct go *go, const struct task_look *look)
{
	unsigned int readings = look->wants_all ? READ_PLACE : 0;

	for_each_value(const struct go_lock, lock, go->locks.by_address)
		if (go_lock_is_of_note(lock, look->now) && needs_close_look(lock, look))
			readings |= READ_HOLDS;
		else if (lock->waiters > 1 && look->wants_detail)
			readings |= READ_PLACE;
	return readings | (go_pools_look(go->pools, &go->reader) ? READ_LOANS : 0);
}

static void take_census_if_due(struct go *go, struct task_look *look)
{
	struct go_census *census = &go->census;
	unsigned int readings = wanted_readings(go, look);
	bool hurries = (readings & READ_HOLDS) && go->hurried_censuses < MAX_HURRIED_CENSUSES;
	bool is_close = look->wants_detail || hurries;
	const struct census_pace *pace = &PACES[is_close][readings || piles_need_census(go->piles)];
	double gap = CLAMP(census->cost_seconds / pace->share,
			   readings ? pace->min_gap : PACES[look->wants_detail][0].min_gap,
			   pace->max_gap);

	/* What it had no time for is soon made up, since each wait is read only once. */
	if (!census->is_finished)
		gap = MIN(gap, PACES[is_close][1].max_gap);
	if (census->taken_at && seconds_from_ns(look->now - census->taken_at) < gap &&
	    !(look->wants_all && look->is_at_sweep))
		return;
	census_take(census, &go->reader, readings, look->wants_all ? DUMP_SECONDS : pace->seconds);
	if (hurries)
		go->hurried_censuses =
			census->is_finished ? MAX_HURRIED_CENSUSES : go->hurried_censuses + 1;
	if (readings)
		go_gather_candidates(&go->locks, census, census->is_finished || !hurries);
	go_gather_pools(go->pools, &go->reader, census);
	piles_gather(go->piles, census);
	look->paced_seconds = census->cost_seconds;
}

static void list_tasks(void *state, struct task_look *look, GArray *tasks)
{
	struct go *go = state;
	struct go_reader *reader = &go->reader;
	g_autoptr(GHashTable) handles = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) singled_out = g_ptr_array_new();
	struct listing listing = {reader, tasks, handles, singled_out, look->wants_all};

	reader->now = look->now;
	go_sites_trim(reader->sites);
	places_trim(reader->places);
	go_locks_look(&go->locks, reader, &go->census);
	take_census_if_due(go, look);
	go_budget_start(go_budget_of(reader->vm.functions), STAGE_SECONDS);
	go_list_holders(&go->locks, &go->census, &listing);
	for_each_value(const struct go_lock, lock, go->locks.by_address)
		if (!lock->is_of_one_client || look->wants_all)
			list_crowds(&listing, lock->crowds, lock->identity.address, lock->waiters,
				    lock->moved_at);
	go_list_pools(go->pools, &listing);
	piles_list(go->piles, &go->census, &listing, look->wants_all);
	look->wants_more = look->wants_detail || g_hash_table_size(go->pools);

	bool has_close_looks = false;

	go->has_unjudged_waiter = false;
	for_each_value(const struct go_lock, lock, go->locks.by_address) {
		has_close_looks |= needs_close_look(lock, look);
		go->has_unjudged_waiter |= look->wants_detail && !go->census.is_finished &&
					   lock->is_of_one_client && !lock->counted_at;
	}
	look->wants_more |= has_close_looks;
	/* They take megabytes for each process. */
	go_code_trim(reader->code, has_close_looks);
	if (look->is_at_sweep && !has_close_looks)
		go_forget_constants(reader->vm.functions);
}

static bool is_in_go_code(const struct go *go, remote_addr pc)
{
	const struct go_segments *segments = go_segments_of(go->reader.vm.functions);

	return pc >= segments->text && pc < segments->text_end;
}

static bool explain(void *state, const struct wait_cause *cause, struct wait_meaning *out)
{
	const struct go *go = state;
	const struct go_lock *lock = cause->class == CAUSE_RUNTIME_LOCK
					     ? go_find_lock(&go->locks, cause->address)
					     : NULL;

	if (lock)
		*out = (struct wait_meaning){WAIT_LOCK, ACTIVITY_LOCKING, .lock = &lock->identity};
	else if (cause->class >= CAUSE_RUNTIME_CALL && cause->site < GO_WAIT_COUNT)
		*out = (struct wait_meaning){WAIT_IDLE, go_wait_activity(cause->site),
					     .timed = (cause->flags & CAUSE_TIMED) ||
						      cause->site == GO_SLEEP};
	/* A thread that has no goroutine to run. */
	else if (cause->class == CAUSE_FUTEX && is_in_go_code(go, cause->site))
		*out = (struct wait_meaning){WAIT_IDLE, ACTIVITY_WAITING_FOR_WORK,
					     .timed = cause->flags & CAUSE_TIMED};
	else
		return false;
	return true;
}

static thread_id id_of(const struct go *go, remote_addr handle)
{
	return GPOINTER_TO_UINT(
		g_hash_table_lookup(go->reader.vm.context->tasks, NUMBER_KEY(handle)));
}

static bool find_holder(void *state, const struct wait_cause *cause, struct holder *out)
{
	const struct go *go = state;
	const struct go_lock *lock = go_find_lock(&go->locks, cause->address);

	if (cause->class != CAUSE_RUNTIME_LOCK || !lock)
		return false;
	*out = lock->found.holder;
	out->thread = id_of(go, lock->found.handle);
	for (int i = 0; i < MAX_NAMED_SUSPECTS; i++)
		out->suspects[i] = id_of(go, lock->found.suspects[i]);
	return true;
}

static void add_frames(void *state, const struct thread_view *thread, GPtrArray *frames)
{
	struct go *go = state;
	auto_stack struct go_stack stack = {0};

	if (!thread->stack.size)
		return;

	struct go_budget *budget = go_budget_of(go->reader.vm.functions);
	double began = thread_cpu_seconds();
	uint64_t second = monotonic_ns() / SECOND_NS;

	if (second != go->sampling_second)
		go->sampling_cost = 0;
	go->sampling_second = second;
	go_budget_start(budget, SAMPLE_SECONDS - go->sampling_cost);
	go_sites_trim(go->reader.sites);
	go_unwind_thread(&go->reader.vm, go->reader.sites, thread, &stack, frames);
	if (thread->is_running)
		go_study_running(&go->locks, &go->reader, &go->census, &stack, thread);
	go->sampling_cost += thread_cpu_seconds() - began;
}

static void report(void *state, struct process_facts *facts)
{
	const struct go *go = state;

	process_facts_limit(
		facts, "The kernel does not see a goroutine wait, so such waits are sampled, and "
		       "their times are estimates. Those that share a stack are summed. Outside a "
		       "request or a job, one that only receives from a channel counts as idle.");
	if (go->census.is_cut_short)
		process_facts_blind_spot(
			facts, go_words.advice,
			"It has had over %d goroutines. The later ones are not read.",
			MAX_GOROUTINES);
	if (go->locks.are_cut_short || go_functions_are_full(go->reader.vm.functions))
		process_facts_blind_spot(
			facts, go_words.advice,
			"It has too many locks with waiters, or too many functions "
			"in use, to follow them all.");
	if (go->census.failures >= MIN_FAILED_CENSUSES ||
	    go->locks.unfinished_looks >= MIN_UNFINISHED_LOOKS || go->has_unjudged_waiter)
		process_facts_blind_spot(facts, go_words.advice,
					 "Some of its goroutines are not read: their stacks are "
					 "damaged, too varied or too slow to read.");
	if (go->reader.sql.was_sought && !go->reader.sql.is_known)
		process_facts_blind_spot(
			facts, "Look at the pool's Stats.",
			"Its goroutines have waited for a database connection, but "
			"the pool has a layout that waitwho does not know.");
}

static remote_addr awaited_pool(void *state, const struct thread_view *waiter,
				const struct stack *stack, const struct frame *frame)
{
	(void)state, (void)stack, (void)frame;
	return waiter->cause->class == CAUSE_RUNTIME_CALL ? waiter->cause->address : 0;
}

static char *name_pool(void *state, const struct thread_view *waiter, const struct frame *frame,
		       remote_addr pool)
{
	(void)state, (void)waiter, (void)frame, (void)pool;
	return g_strdup("sql.DB");
}

static bool read_pool(void *state, remote_addr pool, struct pool_state *out)
{
	const struct go *go = state;

	return go_read_pool(go->pools, &go->reader.vm, pool, out);
}

const struct runtime_ops go_runtime = {
	.name = "go",
	.words = &go_words,
	.traits.has_only_carriers = true,
	.owns_file = go_owns_file,
	.open = go_open,
	.close = go_close,
	.explain = explain,
	.find_holder = find_holder,
	.add_frames = add_frames,
	.report = report,
	.tasks = &(const struct task_ops){list_tasks},
	.servers = &(const struct server_ops){awaited_pool, name_pool, .read_pool = read_pool},
};
