#include "engine/workers.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

/* Each CPU sends at most 1,100 samples a second, and a worker names about ten times as many. */
#define CPUS_PER_THREAD 8
#define MIN_USUAL_THREADS 2
#define MAX_USUAL_THREADS 8

struct workers {
	GThreadPool *pool;
	GAsyncQueue *finished;
	int wake_up;
	unsigned int usual_threads;
};

static double touched_bytes(void)
{
	struct rusage use;

	getrusage(RUSAGE_THREAD, &use);
	return (double)use.ru_minflt * getpagesize();
}

static void resolve(struct job *job)
{
	job->touched_bytes = -touched_bytes();
	g_atomic_int_set(&job->worker, gettid());
	job->resolved = resolver_resolve(job->resolver, job->raw);

	g_autoptr(GArray) starts = resolver_take_chain_starts(job->resolver);

	if (starts)
		chain_walker_follow(job->walker, starts, job->raw->wants_detail,
				    &job->resolved->facts);
	g_atomic_int_set(&job->worker, 0);
	job->touched_bytes += touched_bytes();
}

static void run_job(void *data, void *context)
{
	struct workers *workers = context;
	struct job *job = data;

	if (job->raw) {
		resolve(job);
		g_async_queue_push(workers->finished, job);
	} else {
		resolver_free(job->resolver);
		g_free(job);
	}
	/* A wake-up costs as much as a quiet process's job, so one serves a queue of them. */
	if (!g_thread_pool_unprocessed(workers->pool))
		eventfd_write(workers->wake_up, 1);
}

struct workers *workers_new(void)
{
	struct workers *workers = g_new(struct workers, 1);

	workers->finished = g_async_queue_new();
	workers->wake_up = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	workers->usual_threads = CLAMP(g_get_num_processors() / CPUS_PER_THREAD, MIN_USUAL_THREADS,
				       MAX_USUAL_THREADS);
	workers->pool =
		g_thread_pool_new(run_job, workers, (int)workers->usual_threads, true, NULL);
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

void workers_retire(struct workers *workers, struct resolver *resolver)
{
	workers_submit(workers, g_memdup2(&(struct job){.resolver = resolver}, sizeof(struct job)));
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

bool job_is_blocked(const struct job *job)
{
	pid_t worker = g_atomic_int_get(&job->worker);

	if (!worker)
		return false;

	g_autofree char *folder = g_strdup_printf("/proc/self/task/%d", worker);
	g_autofree char *stat = read_text_file(folder, "stat");

	return !stat || !strstr(stat, ") R ");
}

/* Twice as many, so that a long queue of reads that will block is got through in a few steps. */
void workers_replace_stuck(struct workers *workers, unsigned int count)
{
	int wanted = (int)MIN(workers->usual_threads + 2 * count, MAX_WORKERS);

	if (wanted != g_thread_pool_get_max_threads(workers->pool))
		g_thread_pool_set_max_threads(workers->pool, wanted, NULL);
}
