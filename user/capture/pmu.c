#include "capture/pmu.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A second of the signal, and a burst. What does not fit is lost, which only thins the samples. */
#define SIGNAL_PAGES 2
#define PROBE_PAGES 16
/* At a few hundred nanoseconds each, fewer cost no real share of a CPU. */
static const double MIN_TRANSFERS_PER_SECOND = 200000;

/* One event on one CPU. */
struct stream {
	int event;
	struct perf_event_mmap_page *page; /* the ring follows it */
	size_t size;
	enum sample_meaning meaning;
};

struct pmu {
	struct pmu_event_set futex_probe;
	GArray *signal; /* struct stream, like `burst` */
	GArray *burst;
	int problem;
};

static void stream_clear(void *data)
{
	struct stream *stream = data;

	munmap(stream->page, stream->size);
	close_descriptor(&stream->event);
}

/* Returns an errno. */
static int open_stream(const struct pmu_event *event, int cpu, size_t pages, GArray *streams)
{
	struct stream stream = {
		.event = (int)syscall(SYS_perf_event_open, &event->attributes, -1, cpu, -1,
				      PERF_FLAG_FD_CLOEXEC),
		.size = (pages + 1) * (size_t)getpagesize(),
		.meaning = event->meaning,
	};

	if (stream.event < 0)
		return errno == ENODEV ? 0 : errno; /* the CPU is offline */
	stream.page = mmap(NULL, stream.size, PROT_READ | PROT_WRITE, MAP_SHARED, stream.event, 0);

	int problem = stream.page == MAP_FAILED ? errno : 0;

	if (problem)
		close_descriptor(&stream.event);
	else
		g_array_append_val(streams, stream);
	return problem;
}

static bool open_set(struct pmu *pmu, const struct pmu_event_set *set, size_t pages,
		     GArray *streams)
{
	int problem = 0;

	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF) && !problem; cpu++)
		for (unsigned int i = 0; i < set->count && !problem; i++)
			problem = open_stream(&set->events[i], cpu, pages, streams);
	if (problem)
		g_array_set_size(streams, 0);
	/* A hypervisor may offer counters, but not these, or not precisely. That is no refusal. */
	pmu->problem =
		problem == ENOENT || problem == EOPNOTSUPP || problem == EINVAL ? 0 : problem;
	return streams->len > 0;
}

static void drain(const GArray *streams, GArray *samples)
{
	for_each_element(const struct stream, stream, streams) {
		struct perf_event_mmap_page *page = stream->page;
		uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);

		perf_records_decode((const uint8_t *)page + page->data_offset, page->data_size,
				    page->data_tail, head, stream->meaning, samples);
		__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
	}
}

static void set_counting(const GArray *streams, bool counts)
{
	for_each_element(const struct stream, stream, streams)
		ioctl(stream->event, counts ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* A Xeon has four counters for these events, so the signal's must make room. */
static bool start_burst(struct pmu *pmu)
{
	set_counting(pmu->signal, false);

	bool has_started = open_set(pmu, &pmu->futex_probe, PROBE_PAGES, pmu->burst);

	if (!has_started)
		set_counting(pmu->signal, true);
	return has_started;
}

struct pmu *pmu_open(const struct pmu_events *events)
{
	struct pmu *pmu = g_new(struct pmu, 1);

	*pmu = (struct pmu){events->futex_probe, array_new(sizeof(struct stream), stream_clear),
			    array_new(sizeof(struct stream), stream_clear), 0};

	bool has_futex_probe = open_set(pmu, &pmu->futex_probe, 1, pmu->burst);

	g_array_set_size(pmu->burst, 0);
	if (has_futex_probe)
		open_set(pmu, &events->signal, SIGNAL_PAGES, pmu->signal);
	return pmu;
}

void pmu_close(struct pmu *pmu)
{
	if (!pmu)
		return;
	g_array_unref(pmu->burst);
	g_array_unref(pmu->signal);
	g_free(pmu);
}

bool pmu_is_on(const struct pmu *pmu)
{
	return pmu->signal->len > 0;
}

int pmu_problem(const struct pmu *pmu)
{
	return pmu->problem;
}

bool pmu_follow_signal(struct pmu *pmu, double seconds, GHashTable *watched_pids, bool may_start)
{
	g_autoptr(GArray) samples = array_new(sizeof(struct memory_sample), NULL);
	g_autoptr(GHashTable) transfers = g_hash_table_new(NULL, NULL);

	drain(pmu->signal, samples);
	for_each_element(const struct memory_sample, sample, samples) {
		void *pid = NUMBER_KEY(sample->pid);
		uint64_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(transfers, pid));

		if (!may_start || pmu->burst->len || !g_hash_table_contains(watched_pids, pid))
			continue;
		/* The first sample does not count: it may stand for hours. */
		if (count && (double)count >= MIN_TRANSFERS_PER_SECOND * seconds)
			return start_burst(pmu);
		g_hash_table_insert(transfers, pid, NUMBER_KEY(count + sample->period));
	}
	return false;
}

void pmu_end_burst(struct pmu *pmu, GArray *samples)
{
	/* Intel's records stay in the processor's buffer until their event stops. */
	set_counting(pmu->burst, false);
	drain(pmu->burst, samples);
	g_array_set_size(pmu->burst, 0);
	set_counting(pmu->signal, true);
}
