/* Every worker of a server or an executor is stuck inside a request or a job. */
#include "analyze/detector.h"

#include <string.h>

#include "analyze/worker_waits.h"
#include "model/frame_rules.h"

/* For a lone worker. No client waits longer either, however often requests are that slow. */
#define MANY_LONG_WAITS 10
/* Workers that get through slow jobs are stalled only in a wait this many times as long. */
static const double SLOWER_THAN_USUAL = 2;
/* With no client and no cycle, only time tells a stall from slow jobs. One job may be slower. */
static const double NO_PROGRESS_SECONDS = 120, LONE_NO_PROGRESS_SECONDS = 600;

static bool awaits_result(enum frame_activity frame_activity)
{
	return frame_activity == FRAME_ACTIVITY_SOCKET || is_remote_call(frame_activity) ||
	       frame_activity == FRAME_ACTIVITY_FUTURE || frame_activity == FRAME_ACTIVITY_LATCH ||
	       frame_activity == FRAME_ACTIVITY_OWN_QUEUE;
}

/* An executor's task may be meant to stay: then only work that queues behind it makes a stall. */
static bool holds_up_work(const struct thread_pool_facts *thread_pool)
{
	for_each_element(const struct thread_activity, worker, thread_pool->workers) {
		enum work_kind state = stack_request_state(worker->stack).state;

		if (!thread_pool->queued && state != WORK_REQUEST &&
		    (state != WORK_TASK || !awaits_result(worker->frame_activity) ||
		     thread_pool->workers->len == 1))
			return false;
	}
	return true;
}

static bool has_clients(const struct thread_pool_facts *thread_pool)
{
	bool all_serve = true;

	for_each_element(const struct thread_activity, worker, thread_pool->workers)
		all_serve &= stack_request_state(worker->stack).has_client;
	return thread_pool->serves_clients || all_serve;
}

/* Each waits for a task that only one of them can run. */
static bool is_cycle(const struct thread_pool_facts *thread_pool)
{
	for_each_element(const struct thread_activity, worker, thread_pool->workers)
		if (worker->frame_activity != FRAME_ACTIVITY_OWN_QUEUE)
			return false;
	return true;
}

static double seconds_to_suspect(const struct thread_pool_facts *thread_pool, double long_wait)
{
	bool is_one_slow_job = thread_pool->workers->len == 1 && !is_cycle(thread_pool) &&
			       !(has_clients(thread_pool) && thread_pool->queued);
	double unusual = SLOWER_THAN_USUAL * thread_pool->longest_ended_seconds;

	if (has_clients(thread_pool))
		unusual = MIN(unusual, MANY_LONG_WAITS * long_wait);
	return MAX(unusual, (is_one_slow_job ? MANY_LONG_WAITS : STUCK_LONG_WAITS) * long_wait);
}

static bool has_lasted(const struct process_snapshot *process,
		       const struct thread_pool_facts *thread_pool, double seconds)
{
	for_each_element(const struct thread_activity, worker, thread_pool->workers)
		if (worker->age_seconds < seconds + process->longest_pause_seconds)
			return false;
	return true;
}

/* NULL if there is proof. */
static const char *missing_proof(const struct process_snapshot *process,
				 const struct thread_pool_facts *thread_pool)
{
	bool is_alone = thread_pool->workers->len == 1;

	if (has_clients(thread_pool) || is_cycle(thread_pool) ||
	    has_lasted(process, thread_pool,
		       is_alone ? LONE_NO_PROGRESS_SECONDS : NO_PROGRESS_SECONDS))
		return NULL;
	return is_alone ? "That is a slow job or a stall. Check what it waits for, or watch again: "
			  "after 10 minutes it is a finding."
			: "These are slow jobs or a stall. Check what they wait for, or watch "
			  "again: after 2 minutes it is a finding.";
}

/* An executor goes by what its threads' names have in common: "pool-1-thread". */
static char *name_thread_pool(const struct process_snapshot *process,
			      const struct thread_pool_facts *thread_pool)
{
	g_autofree char *name = NULL;

	if (thread_pool->server)
		return g_strdup(thread_pool->server);
	for_each_element(const struct thread_activity, worker, thread_pool->workers) {
		const struct thread_snapshot *thread = find_thread(process, worker->thread);
		size_t common = 0;

		if (!thread)
			continue;
		name = name ?: g_strdup(thread->name);
		while (name[common] && name[common] == thread->name[common])
			common++;
		name[common] = '\0';
	}

	size_t length = name ? strlen(name) : 0;

	while (length && g_ascii_isdigit(name[length - 1]))
		length--;
	while (length && strchr(" -_#.", name[length - 1]))
		length--;
	return length ? g_utf8_make_valid(name, (gssize)length) : g_strdup("executor");
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const struct process_snapshot *process = root->process;
	const struct thread_pool_facts *thread_pool = root->thread_pool;
	char *name = name_thread_pool(process, thread_pool);
	struct finding *finding =
		finding_of(root, (struct subject){"workers", name, .address = thread_pool->id});
	g_autoptr(GArray) groups = group_workers(thread_pool->workers);
	double youngest = G_MAXDOUBLE;

	(void)graph;
	finding->own_name = name;
	finding->lacks_proof = root->stalls_clients ? NULL : missing_proof(process, thread_pool);
	for_each_element(const struct thread_activity, worker, thread_pool->workers) {
		struct participant *waiter = participants_add(
			finding->waiters, finding->process, worker->thread, worker->stack,
			MIN(worker->age_seconds, process->watched_seconds));

		waiter->ongoing = !process->exited;
		waiter->age_seconds = worker->age_seconds;
		waiter->frame_activity = worker->frame_activity;
		youngest = MIN(youngest, worker->age_seconds);
	}
	sum_up(finding, root);

	bool is_alone = thread_pool->workers->len == 1;
	g_autofree char *who =
		is_alone ? g_strdup("The only worker")
			 : g_strdup_printf("All %u workers", thread_pool->workers->len);
	g_autofree char *age = words_duration(youngest);
	g_autofree char *what = describe_workers(finding, groups, thread_pool->workers->len);
	g_autofree char *queued =
		thread_pool->queued ? g_strdup_printf(", with %u more queued", thread_pool->queued)
				    : g_strdup("");

	finding->summary =
		g_strdup_printf("%s of %s %s been %s in a request or job for at least "
				"%s%s: %s.",
				who, name,
				process->exited ? "had"
				: is_alone	? "has"
						: "have",
				finding->lacks_proof ? "waiting" : "stuck", age, queued, what);
	finding->advice = g_strdup(advise_stuck_workers(groups, thread_pool->queued));
	/* The other end may yet answer. */
	finding->is_presumed = true;
	json_object_set_new(finding->evidence, "queued", json_integer(thread_pool->queued));
	return finding;
}

static bool is_stalled(const struct graph *graph, const struct resource *resource)
{
	const struct thread_pool_facts *thread_pool = resource->thread_pool;

	return !resource->process->is_hidden && holds_up_work(thread_pool) &&
	       has_lasted(resource->process, thread_pool,
			  seconds_to_suspect(thread_pool, graph->options->long_wait_seconds));
}

static bool stalls_clients(const struct graph *graph, const struct resource *resource)
{
	(void)graph;
	return resource->stalls_clients;
}

const struct detector stalled_workers_detector = {
	FINDING_STALLED_WORKERS,
	KIND_BIT(RESOURCE_THREAD_POOL),
	{[VIEW_NOW] = is_stalled, [VIEW_CLIENTS] = stalls_clients},
	report};
