#include "engine/workers.h"

#include <sys/eventfd.h>

#define USUAL_THREADS 2

struct workers {
	GThreadPool *pool;
	GAsyncQueue *finished;
	int wake_up;
};

static void run_job(void *data, void *context)
{
	struct workers *workers = context;
	struct job *job = data;

	if (!job->batch) {
		reader_free(job->reader);
		g_free(job);
		return;
	}
	job->reading = reader_read(job->reader, job->batch);
	g_async_queue_push(workers->finished, job);
	eventfd_write(workers->wake_up, 1);
}

struct workers *workers_new(void)
{
	struct workers *workers = g_new(struct workers, 1);

	workers->finished = g_async_queue_new();
	workers->wake_up = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	workers->pool = g_thread_pool_new(run_job, workers, USUAL_THREADS, true, NULL);
	return workers;
}

void workers_free(struct workers *workers)
{
	g_thread_pool_free(workers->pool, false, true);
	g_async_queue_unref(workers->finished);
	close_descriptor(&workers->wake_up);
	g_free(workers);
}

void workers_submit(struct workers *workers, struct job *job)
{
	g_thread_pool_push(workers->pool, job, NULL);
}

void workers_retire(struct workers *workers, struct reader *reader)
{
	workers_submit(workers, g_memdup2(&(struct job){.reader = reader}, sizeof(struct job)));
}

struct job *workers_collect(struct workers *workers)
{
	struct job *job = g_async_queue_try_pop(workers->finished);
	eventfd_t count;

	if (job)
		return job;
	/* Cleared before the second look, so that no job can slip in unannounced. */
	eventfd_read(workers->wake_up, &count);
	return g_async_queue_try_pop(workers->finished);
}

int workers_descriptor(const struct workers *workers)
{
	return workers->wake_up;
}

void workers_replace_stuck(struct workers *workers, unsigned int count)
{
	int wanted = (int)MIN(USUAL_THREADS + count, MAX_WORKERS);

	if (wanted != g_thread_pool_get_max_threads(workers->pool))
		g_thread_pool_set_max_threads(workers->pool, wanted, NULL);
}
