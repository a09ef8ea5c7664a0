#include "capture/watchpoints.h"

#include <errno.h>
#include <fcntl.h>

#include "capture/breakpoint.h"
#include "capture/lease.h"

#define WATCH_MICROSECONDS 100000
#define HITS_PER_WATCH 128
#define MIN_HITS_PER_THREAD 4
#define MAX_HITS_PER_THREAD 16
#define MAX_WAITING 8

/* Counted, since the thread may outlive the engine's use of it. */
struct watchpoints {
	int program;
	GThreadPool *pool;
	GAsyncQueue *refusals;
	GAsyncQueue *stop; /* has an item once it is freed */
	int is_freed;	   /* atomic. The jobs that are left then only free themselves. */
};

struct watch_job {
	struct watchpoints *watchpoints;
	uint32_t image;
	struct watch_request request;
};

static void watchpoints_clear(void *data)
{
	struct watchpoints *watchpoints = data;

	close_descriptor(&watchpoints->program);
	g_async_queue_unref(watchpoints->refusals);
	g_async_queue_unref(watchpoints->stop);
}

static void job_free(void *job)
{
	g_atomic_rc_box_release_full(((struct watch_job *)job)->watchpoints, watchpoints_clear);
	g_free(job);
}

static int arm(void *data)
{
	const struct watch_job *job = data;
	const struct watch_request *request = &job->request;
	int threads = 0, problem = 0;

	while (threads < MAX_WATCHED_THREADS && request->tids[threads])
		threads++;

	int hits =
		CLAMP(HITS_PER_WATCH / MAX(threads, 1), MIN_HITS_PER_THREAD, MAX_HITS_PER_THREAD);

	for (int i = 0; i < threads; i++) {
		for (int word = 0; word < MAX_WATCHED_WORDS && request->words[word]; word++) {
			const struct breakpoint watch = {request->tids[i], request->words[word],
							 .hits = hits};

			if (breakpoint_open(&watch, job->watchpoints->program) < 0)
				problem = errno ?: problem;
		}
	}
	return problem;
}

static void run_watch(void *data, void *unused)
{
	struct watch_job *job = data;
	const struct lease_terms terms = {(double)WATCH_MICROSECONDS / G_USEC_PER_SEC,
					  arm,
					  job,
					  {job->watchpoints->program, -1}};
	int problem = 0;
	struct lease *lease = g_atomic_int_get(&job->watchpoints->is_freed)
				      ? NULL
				      : lease_start(&terms, &problem);

	(void)unused;
	if (problem)
		g_async_queue_push(job->watchpoints->refusals,
				   g_memdup2(&(struct watch_refusal){job->image, problem},
					     sizeof(struct watch_refusal)));
	if (lease)
		g_async_queue_timeout_pop(job->watchpoints->stop, WATCH_MICROSECONDS);
	lease_end(lease);
	job_free(job);
}

struct watchpoints *watchpoints_new(int program)
{
	struct watchpoints *watchpoints = g_atomic_rc_box_new(struct watchpoints);

	*watchpoints = (struct watchpoints){
		.program = fcntl(program, F_DUPFD_CLOEXEC, 0),
		.pool = g_thread_pool_new(run_watch, NULL, 1, true, NULL),
		.refusals = g_async_queue_new_full(g_free),
		.stop = g_async_queue_new(),
	};
	return watchpoints;
}

void watchpoints_free(struct watchpoints *watchpoints)
{
	if (!watchpoints)
		return;
	g_atomic_int_set(&watchpoints->is_freed, true);
	g_async_queue_push(watchpoints->stop, watchpoints);
	g_thread_pool_free(watchpoints->pool, false, false);
	g_atomic_rc_box_release_full(watchpoints, watchpoints_clear);
}

void watchpoints_request(struct watchpoints *watchpoints, uint32_t image,
			 const struct watch_request *request)
{
	if (g_thread_pool_unprocessed(watchpoints->pool) >= MAX_WAITING)
		return;

	const struct watch_job job = {g_atomic_rc_box_acquire(watchpoints), image, *request};

	g_thread_pool_push(watchpoints->pool, g_memdup2(&job, sizeof(job)), NULL);
}

struct watch_refusal watchpoints_refusal(struct watchpoints *watchpoints)
{
	g_autofree struct watch_refusal *refusal = g_async_queue_try_pop(watchpoints->refusals);

	return refusal ? *refusal : (struct watch_refusal){0};
}
