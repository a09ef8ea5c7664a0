#include "capture/call_probe.h"

#include <errno.h>
#include <unistd.h>

#include "capture/breakpoint.h"
#include "model/lock_probe_result.h"

/* Of one CPU, for all processes. */
static const double DUTY = 0.02;
static const double MAX_SAVED_SECONDS = 0.02;
#define HITS 32
/* For a thread that used up its last ones. All of them may fall in one request. */
#define HOT_HITS 4
#define CHECK_NS 100000000
#define REST_NS 500000000

struct probed_thread {
	uint32_t image;
	int event; /* -1 while it rests */
	int hits;  /* that it was allowed */
	uint64_t charged_hits;
	uint64_t since; /* from then on it has missed no call */
	uint64_t due_at;
	uint64_t listed_at;
	bool has_called; /* since then */
};

struct call_probe {
	int program;
	GHashTable *threads; /* struct probed_thread, by tid */
	double saved_seconds;
	uint64_t now;
	unsigned int steps;
};

static void thread_free(void *thread)
{
	close_descriptor(&((struct probed_thread *)thread)->event);
	g_free(thread);
}

struct call_probe *call_probe_new(int program)
{
	const struct call_probe probe = {program,
					 g_hash_table_new_full(NULL, NULL, NULL, thread_free),
					 MAX_SAVED_SECONDS, monotonic_ns(), 0};

	return g_memdup2(&probe, sizeof(probe));
}

void call_probe_free(struct call_probe *probe)
{
	g_hash_table_unref(probe->threads);
	g_free(probe);
}

/* Returns true if its breakpoint was closed with hits to spare, for a new one to take over. */
static bool check(struct call_probe *probe, struct probed_thread *thread, pid_t tid, GArray *news)
{
	uint64_t hits;

	if (read(thread->event, &hits, sizeof(hits)) != sizeof(hits))
		hits = thread->hits;

	bool is_spent = hits >= (uint64_t)thread->hits;

	probe->saved_seconds -= (double)(hits - thread->charged_hits) * BREAKPOINT_HIT_SECONDS;
	thread->charged_hits = hits;
	thread->has_called |= hits > 0;
	thread->due_at = probe->now + (is_spent ? REST_NS : CHECK_NS);
	if (thread->has_called && !is_spent)
		*(struct lock_probe_result *)array_add(news) =
			(struct lock_probe_result){ACQUISITIONS_SEEN, thread->image, .tid = tid,
						   .since = thread->since, .until = probe->now};
	if (hits < (uint64_t)thread->hits / 4)
		return false;
	close(thread->event);
	thread->event = -1;
	thread->hits = is_spent ? HOT_HITS : HITS;
	return !is_spent;
}

static void tend(struct call_probe *probe, const struct call_target *target, pid_t tid,
		 GArray *news)
{
	struct probed_thread *thread = g_hash_table_lookup(probe->threads, NUMBER_KEY(tid));

	if (!thread || thread->image != target->image) {
		thread = g_memdup2(&(struct probed_thread){target->image, -1, .hits = HITS},
				   sizeof(*thread));
		g_hash_table_insert(probe->threads, NUMBER_KEY(tid), thread);
	}
	thread->listed_at = probe->now;
	if (probe->now < thread->due_at)
		return;

	bool goes_on = thread->event >= 0 && check(probe, thread, tid, news);

	if (thread->event >= 0 || (!goes_on && probe->now < thread->due_at) ||
	    probe->saved_seconds <= 0)
		return;
	probe->saved_seconds -= BREAKPOINT_OPEN_SECONDS;
	thread->event = breakpoint_open(
		&(struct breakpoint){tid, target->function, true, thread->hits}, probe->program);

	int problem = thread->event < 0 ? errno : 0;

	if (problem)
		*(struct lock_probe_result *)array_add(news) = (struct lock_probe_result){
			ACQUISITIONS_REFUSED, target->image, .problem = problem};
	thread->charged_hits = 0;
	thread->due_at = probe->now + (problem ? REST_NS : CHECK_NS);
	thread->has_called &= goes_on;
	if (!goes_on)
		thread->since = probe->now;
}

/* Not from a sweep's list: a thread may leak a lock within moments of its start. */
static void tend_process(struct call_probe *probe, const struct call_target *target, GArray *news)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", target->pid);
	g_autoptr(GDir) tasks = g_dir_open(path, 0, NULL);
	const char *name;

	for (int i = 0; tasks && i < MAX_PROBED_THREADS && (name = g_dir_read_name(tasks)); i++)
		tend(probe, target, (pid_t)g_ascii_strtoll(name, NULL, 10), news);
}

static gboolean is_gone(void *tid, void *thread, void *probe)
{
	(void)tid;
	return ((struct probed_thread *)thread)->listed_at != ((struct call_probe *)probe)->now;
}

void call_probe_step(struct call_probe *probe, const struct call_targets *targets, GArray *news)
{
	uint64_t before = probe->now;

	probe->now = monotonic_ns();
	probe->saved_seconds =
		MIN(probe->saved_seconds + DUTY * seconds_from_ns(probe->now - before),
		    MAX_SAVED_SECONDS);
	/* The processes take turns at being the first to spend it. */
	probe->steps++;
	for (unsigned int i = 0; i < MAX_PROBED_PROCESSES; i++) {
		const struct call_target *target =
			&targets->processes[(probe->steps + i) % MAX_PROBED_PROCESSES];

		if (target->image)
			tend_process(probe, target, news);
	}
	g_hash_table_foreach_remove(probe->threads, is_gone, probe);
}
