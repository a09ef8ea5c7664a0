#include "capture/lock_probe.h"

#include <bpf/libbpf.h>
#include <errno.h>

/* A hot lock spends any budget within the first looks, and a calm one need not be watched closely.
 */
#define FIRST_LOOK_MICROSECONDS 500
#define LAST_LOOK_MICROSECONDS 10000
#define REMOVAL_MICROSECONDS 400000

struct lock_probe {
	const struct bpf_program *program;
	struct control *control;
	struct lock_probe_burst burst; /* the thread's while it is busy */

	GMutex lock; /* guards the rest */
	GCond changed;
	struct lock_probe_news news;
	uint32_t reported_hits;
	uint32_t allowed_hits; /* beyond those */
	double counted_until;
};

struct lock_probe *lock_probe_new(const struct bpf_program *program, struct control *control)
{
	struct lock_probe *probe = g_new(struct lock_probe, 1);

	*probe = (struct lock_probe){.program = program, .control = control};
	return probe;
}

static uint32_t unreported_hits(const struct lock_probe *probe)
{
	return __atomic_load_n(&probe->control->lock_probe_hits, __ATOMIC_RELAXED) -
	       probe->reported_hits;
}

static void count_time(struct lock_probe *probe)
{
	double now = monotonic_seconds();

	if (probe->news.is_armed)
		probe->news.armed_seconds += now - probe->counted_until;
	probe->counted_until = now;
}

static void set_state(struct lock_probe *probe, enum lock_probe_state state)
{
	count_time(probe);
	probe->news.is_armed = state != LOCK_PROBE_OFF;
	__atomic_store_n(&probe->control->lock_probe, state, __ATOMIC_RELAXED);
}

static uint32_t all_hits(const struct lock_probe *probe)
{
	return probe->reported_hits + unreported_hits(probe);
}

/* Returns the hits a second at its end. */
static double stay_armed(struct lock_probe *probe)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&probe->lock);
	double rate = 0;

	set_state(probe, probe->burst.state);
	for (gint64 pause = FIRST_LOOK_MICROSECONDS;
	     !rate || unreported_hits(probe) < probe->allowed_hits;
	     pause = MIN(pause + pause / 4, LAST_LOOK_MICROSECONDS)) {
		double began_at = monotonic_seconds();
		uint32_t before = all_hits(probe);

		g_cond_wait_until(&probe->changed, &probe->lock, g_get_monotonic_time() + pause);
		rate = (1 + all_hits(probe) - before) / MAX(monotonic_seconds() - began_at, 1e-4);
	}
	set_state(probe, LOCK_PROBE_OFF);
	return rate;
}

/* The kernel drops the program first, and the trap a grace period later. Those hits cost too. */
static void remove_probes(struct lock_probe *probe, struct bpf_link **links, double hits_per_second)
{
	double began_at = monotonic_seconds();

	for (int i = 0; i < MAX_CLOSE_UPS; i++)
		bpf_link__destroy(links[i]);
	__atomic_add_fetch(&probe->control->lock_probe_hits,
			   (uint32_t)(hits_per_second * (monotonic_seconds() - began_at)),
			   __ATOMIC_RELAXED);
}

static void *run_burst(void *data)
{
	struct lock_probe *probe = data;
	struct bpf_link *links[MAX_CLOSE_UPS] = {0};
	bool any = false;

	for (int i = 0; i < MAX_CLOSE_UPS && probe->burst.targets[i].image; i++) {
		const struct code_site *site = &probe->burst.targets[i].site;
		const bool is_return_probe = false;

		links[i] = bpf_program__attach_uprobe(probe->program, is_return_probe,
						      probe->burst.targets[i].pid, site->path,
						      site->offset);
		any |= links[i] != NULL;

		int problem = links[i] ? 0 : errno;

		g_mutex_lock(&probe->lock);
		probe->news.problems[i] = problem;
		g_mutex_unlock(&probe->lock);
	}
	if (any)
		remove_probes(probe, links, stay_armed(probe));
	g_mutex_lock(&probe->lock);
	probe->news.is_busy = false;
	g_cond_broadcast(&probe->changed);
	g_mutex_unlock(&probe->lock);
	return NULL;
}

void lock_probe_start(struct lock_probe *probe, const struct lock_probe_burst *burst, uint32_t hits)
{
	probe->burst = *burst;
	probe->allowed_hits = hits;
	probe->news = (struct lock_probe_news){.is_busy = true};
	for (int i = 0; i < MAX_CLOSE_UPS; i++)
		probe->news.images[i] = burst->targets[i].image;

	/* g_thread_new would abort where a fork storm has used up the pids. */
	GThread *thread = g_thread_try_new("lock probe", run_burst, probe, NULL);

	if (thread)
		g_thread_unref(thread);
	else
		probe->news = (struct lock_probe_news){0};
}

void lock_probe_allow(struct lock_probe *probe, uint32_t hits)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&probe->lock);

	probe->allowed_hits = hits;
	g_cond_broadcast(&probe->changed);
}

struct lock_probe_news lock_probe_news(struct lock_probe *probe)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&probe->lock);

	count_time(probe);

	struct lock_probe_news news = probe->news;

	news.hits = unreported_hits(probe);
	probe->reported_hits += news.hits;
	probe->allowed_hits -= MIN(probe->allowed_hits, news.hits);
	probe->news.armed_seconds = 0;
	return news;
}

bool lock_probe_free(struct lock_probe *probe)
{
	gint64 deadline = g_get_monotonic_time() + REMOVAL_MICROSECONDS;

	lock_probe_allow(probe, 0);
	g_mutex_lock(&probe->lock);
	while (probe->news.is_busy && g_cond_wait_until(&probe->changed, &probe->lock, deadline))
		continue;

	bool is_done = !probe->news.is_busy;

	g_mutex_unlock(&probe->lock);
	if (is_done)
		g_free(probe);
	return is_done;
}
