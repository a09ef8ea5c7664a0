#include "capture/lock_probe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>

#include "capture/breakpoint.h"
#include "capture/lease.h"

/* Takes that come closer than this are paced by the probe's own traps. */
#define MIN_ACQUISITION_GAP_NS 100000
#define CALL_STEP_MICROSECONDS 20000

/* Counted, since its threads may outlive the engine's use of it. */
struct lock_probe {
	int program;
	int watches;
	GThreadPool *pool;

	GMutex lock; /* guards the rest */
	GCond changed;
	GArray *news;
	struct call_targets targets;
	bool watches_calls; /* a thread does */
	bool is_freed;
};

struct owner_job {
	struct lock_probe *probe;
	struct owner_request request;
	uint64_t armed_at[MAX_PROBED_THREADS]; /* 0 where it was not */
};

static void probe_clear(void *data)
{
	struct lock_probe *probe = data;

	close_descriptor(&probe->program);
	close_descriptor(&probe->watches);
	g_array_unref(probe->news);
}

static void job_free(void *job)
{
	g_atomic_rc_box_release_full(((struct owner_job *)job)->probe, probe_clear);
	g_free(job);
}

/* Returns false if the probe is freed meanwhile. */
static bool rest_until(struct lock_probe *probe, gint64 microseconds)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&probe->lock);

	while (!probe->is_freed && g_cond_wait_until(&probe->changed, &probe->lock, microseconds))
		continue;
	return !probe->is_freed;
}

static void publish(struct lock_probe *probe, const GArray *news)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&probe->lock);

	g_array_append_vals(probe->news, news->data, news->len);
}

static int arm_owner_word(void *data)
{
	struct owner_job *job = data;
	const struct owner_request *request = &job->request;
	int problem = 0;

	for (int i = 0; i < MAX_PROBED_THREADS && request->tids[i]; i++) {
		uint64_t now = monotonic_ns();
		const struct breakpoint breakpoint = {request->tids[i], request->word,
						      .hits = OWNER_WATCH_HITS};

		if (bpf_map_update_elem(job->probe->watches,
					&(struct owner_watch_key){request->word, request->tids[i]},
					&(struct owner_watch){.lock = request->lock}, BPF_ANY) ||
		    breakpoint_open(&breakpoint, job->probe->program) < 0)
			problem = errno ?: problem;
		else
			job->armed_at[i] = now;
	}
	return problem;
}

double owner_watch_rate(const struct owner_watch *watch, uint64_t since, uint64_t until)
{
	if (watch->hits < OWNER_WATCH_HITS)
		return until > since ? (double)watch->acquisitions / seconds_from_ns(until - since)
				     : -1;
	if (watch->acquisitions < 2 || watch->last_acquired_at <= since ||
	    watch->last_acquired_at - watch->first_acquired_at <
		    watch->acquisitions * MIN_ACQUISITION_GAP_NS)
		return -1;
	/* A watch that ends at an acquisition has seen one too many for its length. */
	return (double)(watch->acquisitions - 1) / seconds_from_ns(watch->last_acquired_at - since);
}

static void collect_acquisitions(const struct owner_job *job, uint64_t until, GArray *news)
{
	const struct owner_request *request = &job->request;
	bool is_counted = !request->lacks_threads, was_armed = false;
	double total = 0;

	for (int i = 0; i < MAX_PROBED_THREADS && request->tids[i]; i++) {
		const struct owner_watch_key key = {request->word, request->tids[i]};
		struct owner_watch watch = {0};

		bpf_map_lookup_and_delete_elem(job->probe->watches, &key, &watch);

		double rate =
			job->armed_at[i] ? owner_watch_rate(&watch, job->armed_at[i], until) : -1;

		was_armed |= job->armed_at[i] != 0;
		is_counted &= rate >= 0;
		total += rate;
		if (watch.acquisitions)
			*(struct lock_probe_result *)array_add(news) = (struct lock_probe_result){
				ACQUISITIONS_SEEN,
				request->image,
				request->lock,
				request->tids[i],
				job->armed_at[i],
				.until = watch.hits < OWNER_WATCH_HITS ? until : watch.last_acquired_at};
	}
	if (was_armed)
		*(struct lock_probe_result *)array_add(news) = (struct lock_probe_result){
			ACQUISITIONS_COUNTED, request->image, request->lock,
			.per_second = is_counted ? total : -1};
}

static void watch_owner(void *data, void *unused)
{
	struct owner_job *job = data;
	struct lock_probe *probe = job->probe;
	g_autoptr(GArray) news = array_new(sizeof(struct lock_probe_result), NULL);
	uint64_t until = monotonic_ns() + (uint64_t)(OWNER_WATCH_SECONDS * NS_PER_SECOND);
	int problem;
	struct lease *lease = lease_start(
		&(struct lease_terms){
			OWNER_WATCH_SECONDS, arm_owner_word, job, {probe->program, probe->watches}},
		&problem);

	(void)unused;
	if (lease)
		rest_until(probe, (gint64)(until / 1000));
	lease_end(lease);
	collect_acquisitions(job, until, news);
	if (problem)
		*(struct lock_probe_result *)array_add(news) = (struct lock_probe_result){
			ACQUISITIONS_REFUSED, job->request.image, .problem = problem};
	publish(probe, news);
	job_free(job);
}

static struct call_targets wanted_targets(struct lock_probe *probe)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&probe->lock);

	return probe->targets;
}

static void *watch_calls(void *data)
{
	struct lock_probe *probe = data;
	struct call_probe *calls = call_probe_new(probe->program);

	do {
		g_autoptr(GArray) news = array_new(sizeof(struct lock_probe_result), NULL);
		const struct call_targets targets = wanted_targets(probe);

		call_probe_step(calls, &targets, news);
		publish(probe, news);
	} while (rest_until(probe, g_get_monotonic_time() + CALL_STEP_MICROSECONDS));
	call_probe_free(calls);
	g_atomic_rc_box_release_full(probe, probe_clear);
	return NULL;
}

struct lock_probe *lock_probe_new(int program, int watches)
{
	struct lock_probe *probe = g_atomic_rc_box_new(struct lock_probe);

	*probe = (struct lock_probe){
		.program = fcntl(program, F_DUPFD_CLOEXEC, 0),
		.watches = fcntl(watches, F_DUPFD_CLOEXEC, 0),
		.pool = g_thread_pool_new(watch_owner, NULL, MAX_PROBED_PROCESSES, false, NULL),
		.news = array_new(sizeof(struct lock_probe_result), NULL),
	};
	return probe;
}

void lock_probe_free(struct lock_probe *probe)
{
	if (!probe)
		return;
	g_mutex_lock(&probe->lock);
	probe->is_freed = true;
	g_cond_broadcast(&probe->changed);
	g_mutex_unlock(&probe->lock);
	/* The jobs that are left end at once, and free themselves. */
	g_thread_pool_free(probe->pool, false, false);
	g_atomic_rc_box_release_full(probe, probe_clear);
}

void lock_probe_watch_owner(struct lock_probe *probe, const struct owner_request *request)
{
	if (g_thread_pool_unprocessed(probe->pool) >= MAX_PROBED_PROCESSES)
		return;

	const struct owner_job job = {g_atomic_rc_box_acquire(probe), *request, {0}};

	g_thread_pool_push(probe->pool, g_memdup2(&job, sizeof(job)), NULL);
}

void lock_probe_watch_calls(struct lock_probe *probe, const struct call_targets *targets)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&probe->lock);

	probe->targets = *targets;
	if (probe->watches_calls || !targets->processes[0].image)
		return;

	/* g_thread_new would abort where a fork storm has used up the pids. */
	GThread *thread =
		g_thread_try_new("lock probe", watch_calls, g_atomic_rc_box_acquire(probe), NULL);

	probe->watches_calls = thread != NULL;
	if (thread)
		g_thread_unref(thread);
	else
		g_atomic_rc_box_release(probe);
}

void lock_probe_news(struct lock_probe *probe, GArray *news)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&probe->lock);

	g_array_append_vals(news, probe->news->data, probe->news->len);
	g_array_set_size(probe->news, 0);
}
