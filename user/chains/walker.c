#include "chains/walker.h"

#include "chains/walk.h"

/* Well within the time after which a worker's job is overdue. */
#define PATIENCE_US G_USEC_PER_SEC
#define EXPIRY_GAP_US (G_USEC_PER_SEC / 2)
/* For one process's waits. Those that are left get their turn once the first ones are known. */
static const double MAX_CPU_SECONDS = 0.25;

struct request {
	GArray *starts;
	bool is_profiled;
	GArray *chained_waits; /* NULL until it is done */
};

struct chain_walker {
	struct link_tools tools;
	GMutex lock;
	GCond changed;
	/* The lock guards the rest. */
	GThread *thread; /* NULL until it is needed */
	GQueue requests;
	int64_t busy_since; /* 0 while it waits */
	bool is_ending, has_ended;
};

static void request_clear(void *data)
{
	struct request *request = data;

	g_array_unref(request->starts);
	g_clear_pointer(&request->chained_waits, g_array_unref);
}

static void request_unref(void *request)
{
	g_atomic_rc_box_release_full(request, request_clear);
}

static GArray *walk_all(const struct link_tools *tools, const struct request *request)
{
	GArray *waits = chained_waits_new();
	double deadline = thread_cpu_seconds() + MAX_CPU_SECONDS;

	reached_processes_begin_round(tools->processes);
	file_search_set_pace(tools->files, request->is_profiled);
	for_each_element(const struct chain_start, start, request->starts) {
		struct chain *chain =
			thread_cpu_seconds() < deadline ? walk_chain(tools, start) : NULL;

		if (!chain)
			continue;

		struct chained_wait *wait = array_add(waits);

		chained_wait_copy(wait, &start->wait);
		wait->chain = chain;
	}
	return waits;
}

static bool expire(const struct link_tools *tools)
{
	bool has_processes = reached_processes_expire(tools->processes);

	return file_search_expire(tools->files) || has_processes;
}

/* Called with the lock, which it lets go of meanwhile. Returns true if anything is still kept. */
static bool work(struct chain_walker *walker)
{
	struct request *request = g_queue_pop_head(&walker->requests);

	walker->busy_since = g_get_monotonic_time();
	g_mutex_unlock(&walker->lock);

	GArray *waits = request ? walk_all(&walker->tools, request) : NULL;
	bool keeps_any = expire(&walker->tools);

	g_mutex_lock(&walker->lock);
	walker->busy_since = 0;
	if (request) {
		request->chained_waits = waits;
		request_unref(request);
		g_cond_broadcast(&walker->changed);
	}
	return keeps_any;
}

static void *run(void *data)
{
	struct chain_walker *walker = data;

	g_mutex_lock(&walker->lock);
	while (!walker->is_ending) {
		bool keeps_any = work(walker);

		if (walker->requests.length || walker->is_ending)
			continue;
		if (keeps_any)
			g_cond_wait_until(&walker->changed, &walker->lock,
					  g_get_monotonic_time() + EXPIRY_GAP_US);
		else
			g_cond_wait(&walker->changed, &walker->lock);
	}
	walker->has_ended = true;
	g_cond_broadcast(&walker->changed);
	g_mutex_unlock(&walker->lock);
	return NULL;
}

struct chain_walker *chain_walker_new(struct inspection *inspection, struct binary_cache *binaries,
				      struct node *node)
{
	struct chain_walker *walker = g_new0(struct chain_walker, 1);

	walker->tools = (struct link_tools){inspection_ref(inspection),
					    reached_processes_new(inspection, binaries, node),
					    file_search_new(inspection)};
	g_mutex_init(&walker->lock);
	g_cond_init(&walker->changed);
	return walker;
}

bool chain_walker_free(struct chain_walker *walker)
{
	g_mutex_lock(&walker->lock);

	int64_t deadline = (walker->busy_since ?: g_get_monotonic_time()) + PATIENCE_US;

	walker->is_ending = true;
	g_cond_broadcast(&walker->changed);
	while (walker->thread && !walker->has_ended &&
	       g_cond_wait_until(&walker->changed, &walker->lock, deadline))
		continue;

	bool is_stuck = walker->thread && !walker->has_ended;

	g_mutex_unlock(&walker->lock);
	if (is_stuck)
		return false;
	g_clear_pointer(&walker->thread, g_thread_join);
	g_queue_clear_full(&walker->requests, request_unref);
	reached_processes_free(walker->tools.processes);
	file_search_free(walker->tools.files);
	inspection_unref(walker->tools.inspection);
	g_cond_clear(&walker->changed);
	g_mutex_clear(&walker->lock);
	g_free(walker);
	return true;
}

void chain_walker_follow(struct chain_walker *walker, GArray *starts, bool is_profiled,
			 struct process_facts *facts)
{
	struct request *request = g_atomic_rc_box_new(struct request);

	*request = (struct request){g_array_ref(starts), .is_profiled = is_profiled};
	g_mutex_lock(&walker->lock);

	int64_t deadline = (walker->busy_since ?: g_get_monotonic_time()) + PATIENCE_US;

	walker->thread = walker->thread ?: g_thread_try_new("chains", run, walker, NULL);
	g_queue_push_tail(&walker->requests, g_atomic_rc_box_acquire(request));
	g_cond_broadcast(&walker->changed);
	while (walker->thread && !request->chained_waits &&
	       g_cond_wait_until(&walker->changed, &walker->lock, deadline))
		continue;
	if (g_queue_remove(&walker->requests, request))
		request_unref(request);
	facts->chained_waits = g_steal_pointer(&request->chained_waits);
	g_mutex_unlock(&walker->lock);
	request_unref(request);
	if (!facts->chained_waits)
		process_facts_limit(facts, "Its waits could not be followed into other processes, "
					   "since reading one of those is slow or blocked.");
}
