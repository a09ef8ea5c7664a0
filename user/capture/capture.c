#include "capture/capture.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "acquisitions.h"
#include "capture/lease.h"
#include "waitwho.skel.h"

/* A CPU's burst of samples, and what it adds between two drains. The ring counts twice in RSS. */
#define RING_BYTES_PER_CPU (2U << 20)
#define MIN_RING_BYTES (4U << 20)
#define MAX_RING_BYTES (16U << 20)
#define COUNTER_BYTES (COUNTER_TABLES * sizeof(struct counter_table))

struct tick {
	struct bpf_link *link;
	int event; /* the link closes it */
};

struct capture {
	struct capture_sink sink;
	struct waitwho_bpf *bpf;
	struct ring_buffer *ring;
	int floods; /* edge-triggered, since the ring itself is readable whenever it has anything */
	struct counter_table *counters;
	GArray *ticks; /* a struct tick for each CPU */
	char *tick_problem;
	struct lock_probe *lock_probe;
	struct watchpoints *watchpoints;
	struct lease *futex_lease;
	struct inspection *inspection;
	/* A process may fork after a sweep has passed it, so the next one looks for children. */
	bool adopt_again;
	struct iterators iterators;
};

G_GNUC_PRINTF(2, 0)
static int print_if_asked(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level != LIBBPF_DEBUG && g_getenv("WAITWHO_DEBUG")
		       ? vfprintf(stderr, format, arguments)
		       : 0;
}

static int deliver_event(void *context, void *data, size_t size)
{
	const struct capture_sink *sink = context;

	(void)size;
	if (*(const uint32_t *)data == EVENT_SAMPLE)
		sink->sample(sink->context, data);
	else if (*(const uint32_t *)data == EVENT_LINE)
		sink->line(sink->context, data);
	else if (*(const uint32_t *)data == EVENT_SPAN)
		sink->span(sink->context, data);
	else if (*(const uint32_t *)data == EVENT_LISTENER)
		sink->listener(sink->context, data);
	else if (*(const uint32_t *)data != EVENT_WAKE_UP)
		sink->lifecycle(sink->context, data);
	return 0;
}

static void stop_tick(void *tick)
{
	bpf_link__destroy(((struct tick *)tick)->link);
}

/* A tick that the kernel refuses is no error: it leaves a `tick_problem`. */
static bool start_ticks(struct capture *capture, GError **error)
{
	int cpus = libbpf_num_possible_cpus();
	struct perf_event_attr clock = {
		.size = sizeof(clock),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = TICK_NS,
		.exclude_idle = 1,
	};

	if (cpus < 0)
		return fail(error, "cannot count the CPUs: %s\n%s", g_strerror(-cpus),
			    lacks_descriptors() ? "Raise the limit with `ulimit -n`."
						: "Mount /sys so that "
						  "/sys/devices/system/cpu/possible can be read.");
	for (int cpu = 0; cpu < cpus; cpu++) {
		int event = (int)syscall(SYS_perf_event_open, &clock, -1, cpu, -1,
					 PERF_FLAG_FD_CLOEXEC);

		if (event < 0 && errno == ENODEV) /* the CPU is offline */
			continue;

		struct bpf_link *link = event < 0 ? NULL
						  : bpf_program__attach_perf_event(
							    capture->bpf->progs.on_tick, event);

		if (!link) {
			capture->tick_problem = g_strdup(g_strerror(errno));
			close_descriptor(&event);
			g_array_set_size(capture->ticks, 0);
			break;
		}
		*(struct tick *)array_add(capture->ticks) = (struct tick){link, event};
	}
	return true;
}

static bool fail_to(const char *action, GError **error)
{
	if (errno == EPERM)
		return fail(error,
			    "cannot %s: %s\nBPF needs CAP_BPF and CAP_PERFMON outside any user "
			    "namespace, and no lockdown or seccomp rule against it. See `waitwho "
			    "doctor`.",
			    action, g_strerror(errno));
	if (lacks_descriptors())
		return fail(error, "cannot %s: %s\nRaise the limit with `ulimit -n`.", action,
			    g_strerror(errno));
	return fail(error, "cannot %s: %s\nRun it with WAITWHO_DEBUG=1 for libbpf's account.",
		    action, g_strerror(errno));
}

static uint32_t ring_bytes(void)
{
	uint32_t bytes = MIN_RING_BYTES;

	while (bytes < MAX_RING_BYTES && bytes / RING_BYTES_PER_CPU < g_get_num_processors())
		bytes *= 2;
	return bytes;
}

/* The kernel dates a socket's traffic in jiffies, by which this clock moves. */
static uint64_t jiffy_ns(void)
{
	struct timespec step = {0};

	clock_getres(CLOCK_MONOTONIC_COARSE, &step);
	return step.tv_nsec;
}

/* Each program takes one, and so does its link. */
static bool has_descriptors_for(const struct bpf_object_skeleton *skeleton)
{
	return getdtablesize() > skeleton->map_cnt + 2 * skeleton->prog_cnt;
}

static bool load_and_attach(struct capture *capture, struct capture_scope scope, GError **error)
{
	struct waitwho_bpf *bpf = capture->bpf = waitwho_bpf__open();

	if (!bpf || bpf_map__set_max_entries(bpf->maps.ring, ring_bytes()) ||
	    waitwho_bpf__load(bpf)) {
		/* libbpf takes a probe that found no descriptor for a feature that is missing. */
		errno = bpf && !has_descriptors_for(bpf->skeleton) ? EMFILE : errno;
		return fail_to("load the BPF programs", error);
	}

	void *counters = mmap(NULL, COUNTER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
			      bpf_map__fd(bpf->maps.counter_tables), 0);

	if (counters == MAP_FAILED)
		return fail_to("map the kernel counters", error);
	capture->counters = counters;
	bpf->bss->control.own_pid = getpid();
	bpf->bss->control.jiffy_ns = jiffy_ns();
	bpf->bss->control.whole_node = scope.whole_node;
	bpf->bss->control.defers_processes = scope.defers_processes;
	bpf->bss->control.searches_lines = scope.searches_lines;
	bpf_program__set_autoattach(bpf->progs.on_syscall_enter, false);
	bpf_program__set_autoattach(bpf->progs.on_syscall_exit, false);
	if (waitwho_bpf__attach(bpf))
		return fail_to("attach to the scheduler's tracepoints", error);
	capture->ring =
		ring_buffer__new(bpf_map__fd(bpf->maps.ring), deliver_event, &capture->sink, NULL);
	capture->floods = capture->ring ? epoll_create1(EPOLL_CLOEXEC) : -1;
	if (capture->floods < 0 ||
	    epoll_ctl(capture->floods, EPOLL_CTL_ADD, bpf_map__fd(bpf->maps.ring),
		      &(struct epoll_event){.events = EPOLLIN | EPOLLET}))
		return fail_to("map the ring buffer", error);
	return true;
}

struct capture *capture_open(const struct capture_sink *sink, struct capture_scope scope,
			     GError **error)
{
	struct capture *capture = g_new0(struct capture, 1);

	libbpf_set_print(print_if_asked);
	capture->sink = *sink;
	capture->floods = -1;
	capture->ticks = array_new(sizeof(struct tick), stop_tick);
	if (!load_and_attach(capture, scope, error) || !start_ticks(capture, error)) {
		capture_close(capture);
		return NULL;
	}
	capture->iterators = iterators_start(bpf_program__fd(capture->bpf->progs.sweep),
					     bpf_link__fd(capture->bpf->links.sweep),
					     &capture->bpf->bss->control);
	capture->watchpoints = watchpoints_new(bpf_program__fd(capture->bpf->progs.on_tick));
	capture->lock_probe = lock_probe_new(bpf_program__fd(capture->bpf->progs.on_acquisition),
					     bpf_map__fd(capture->bpf->maps.owner_watches));
	capture->inspection = inspection_new(bpf_link__fd(capture->bpf->links.list_threads),
					     bpf_link__fd(capture->bpf->links.list_open_files),
					     &capture->bpf->bss->thread_query);
	return capture;
}

void capture_close(struct capture *capture)
{
	if (!capture)
		return;
	capture_disarm_futex(capture);
	if (capture->inspection)
		inspection_close(capture->inspection);
	g_clear_pointer(&capture->inspection, inspection_unref);
	lock_probe_free(capture->lock_probe);
	watchpoints_free(capture->watchpoints);
	g_array_unref(capture->ticks);
	iterators_end(&capture->iterators);
	close_descriptor(&capture->floods);
	ring_buffer__free(capture->ring);
	if (capture->counters)
		munmap(capture->counters, COUNTER_BYTES);
	waitwho_bpf__destroy(capture->bpf);
	g_free(capture->tick_problem);
	g_free(capture);
}

const char *capture_tick_problem(const struct capture *capture)
{
	return capture->tick_problem;
}

void capture_limit_samples(struct capture *capture, enum rate_limit rate_limit)
{
	uint64_t period = rate_limit ? RATE_LIMITED_TICK_NS : TICK_NS;

	if (capture->bpf->bss->control.rate_limit == rate_limit)
		return;
	capture->bpf->bss->control.rate_limit = rate_limit;
	for_each_element(const struct tick, tick, capture->ticks)
		ioctl(tick->event, PERF_EVENT_IOC_PERIOD, &period);
}

void capture_log_spans(struct capture *capture, bool logs)
{
	capture->bpf->bss->control.logs_spans = logs;
}

GArray *capture_take_cpu_uses(struct capture *capture, bool goes_on)
{
	GArray *uses = array_new(sizeof(struct counted_cpu_use), NULL);
	int map = bpf_map__fd(capture->bpf->maps.cpu_uses);
	struct counted_cpu_use one;

	for (struct cpu_use_key *last = NULL;
	     capture->bpf->bss->control.counts_cpu_users && uses->len < MAX_CPU_USES &&
	     !bpf_map_get_next_key(map, last, &one.key);
	     last = &one.key)
		if (!bpf_map_lookup_elem(map, &one.key, &one.use))
			g_array_append_val(uses, one);
	for_each_element(const struct counted_cpu_use, use, uses)
		bpf_map_delete_elem(map, &use->key);
	capture->bpf->bss->control.counts_cpu_users = goes_on;
	return uses;
}

int capture_flood_descriptor(const struct capture *capture)
{
	return capture->floods;
}

void capture_drain(struct capture *capture)
{
	epoll_wait(capture->floods, &(struct epoll_event){0}, 1, 0);
	ring_buffer__consume(capture->ring);
}

bool capture_prepare_sweep(struct capture *capture)
{
	return iterators_prepare(&capture->iterators);
}

/* Forgets those that are old enough for the next sweep to adopt. True if there were any. */
static bool take_newborns(struct capture *capture)
{
	int map = bpf_map__fd(capture->bpf->maps.newborns);
	uint32_t tgids[MAX_NEWBORNS], count = MAX_NEWBORNS;
	uint64_t births[MAX_NEWBORNS], position;
	uint64_t latest = monotonic_ns() - capture->bpf->bss->control.min_age_ns;
	bool has_any;

	if (bpf_map_lookup_batch(map, NULL, &position, tgids, births, &count, NULL) &&
	    errno != ENOENT)
		return true;
	/* Some may have found no room. */
	has_any = count == MAX_NEWBORNS;
	for (uint32_t i = 0; i < count; i++)
		has_any |= births[i] <= latest && !bpf_map_delete_elem(map, &tgids[i]);
	return has_any;
}

static void drain_counters(struct capture *capture, uint32_t epoch)
{
	struct counter_table *table = &capture->counters[epoch % COUNTER_TABLES];
	const uint8_t *end = table->is_used + COUNTER_SLOTS;

	for (uint8_t *used = table->is_used; (used = memchr(used, true, end - used)); used++) {
		struct counter_slot *slot = &table->slots[used - table->is_used];
		const uint8_t *next = memchr(used + 1, true, end - used - 1);

		/* Slots are far apart, and each is a cache miss. */
		if (next)
			__builtin_prefetch(&table->slots[next - table->is_used], 1);
		__atomic_store_n(used, false, __ATOMIC_SEQ_CST);
		capture->sink.counter(capture->sink.context, &slot->key, &slot->value);
		*slot = (struct counter_slot){0};
	}
}

bool capture_sweep(struct capture *capture, const GArray *roots, const GArray *processes,
		   bool is_last, GError **error)
{
	int root_map = bpf_map__fd(capture->bpf->maps.roots);
	struct control *control = &capture->bpf->bss->control;
	const GByteArray *raw_states = capture->iterators.raw_states;
	const uint8_t present = 1;

	for_each_element(const pid_t, pid, roots)
		if (bpf_map_update_elem(root_map, pid, &present, BPF_ANY))
			__atomic_add_fetch(&capture->bpf->bss->losses.threads, 1, __ATOMIC_RELAXED);
	control->adopting = roots->len || capture->adopt_again;
	capture->adopt_again = roots->len;
	__atomic_add_fetch(&control->epoch, 1, __ATOMIC_SEQ_CST);

	bool adopts = (control->defers_processes && take_newborns(capture)) || control->adopting;
	bool listed = iterators_run(&capture->iterators, adopts ? NULL : processes) ||
		      fail_to("list the threads", error);

	for_each_element(const pid_t, pid, roots)
		bpf_map_delete_elem(root_map, pid);
	if (!listed)
		return false;
	/* Events first: a new image's threads make sense only after the exec that made it. */
	capture_drain(capture);
	for (size_t i = 0; i < raw_states->len / sizeof(struct raw_thread_state); i++)
		capture->sink.raw_state(capture->sink.context,
					(struct raw_thread_state *)(void *)raw_states->data + i);
	drain_counters(capture, control->epoch - 1);
	if (is_last)
		drain_counters(capture, control->epoch);
	return true;
}

struct quiet_process *capture_back_off(struct capture *capture, uint32_t image)
{
	struct quiet_process *set = capture->bpf->bss->control.quiet[image % QUIET_SETS];

	for (struct quiet_process *quiet = set; quiet < set + QUIET_SET_SIZE; quiet++) {
		if (!quiet->image) {
			*quiet = (struct quiet_process){image, .has_listener = true,
							.has_lock_wait = true};
			return quiet;
		}
	}
	return NULL;
}

void capture_hint_loop(struct capture *capture, struct loop_hint hint)
{
	capture->bpf->bss->control.loop_hints[hint.image % LOOP_HINTS] = hint;
}

void capture_set_min_age(struct capture *capture, double seconds)
{
	capture->bpf->bss->control.min_age_ns = (uint64_t)(seconds * NS_PER_SECOND);
}

bool capture_set_runtime(struct capture *capture, uint32_t image,
			 const struct runtime_config *config)
{
	if (bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.runtimes), &image, config,
				BPF_ANY)) {
		capture->bpf->bss->losses.runtimes++;
		return false;
	}
	capture->bpf->bss->control.runtime_changes++;
	return true;
}

void capture_forget_runtime(struct capture *capture, uint32_t image)
{
	bpf_map_delete_elem(bpf_map__fd(capture->bpf->maps.runtimes), &image);
}

static int attach_tracepoints(void *programs)
{
	for (int i = 0; i < LEASE_DESCRIPTORS; i++)
		if (bpf_raw_tracepoint_open(NULL, ((int *)programs)[i]) < 0)
			return errno;
	return 0;
}

enum arming capture_arm_futex(struct capture *capture, const uint32_t images[MAX_FUTEX_PROBES],
			      double seconds)
{
	struct waitwho_bpf *bpf = capture->bpf;
	struct lease_terms terms = {seconds,
				    attach_tracepoints,
				    terms.descriptors,
				    {bpf_program__fd(bpf->progs.on_syscall_enter),
				     bpf_program__fd(bpf->progs.on_syscall_exit)}};
	int problem;

	memcpy(bpf->bss->control.futex_images, images, sizeof(bpf->bss->control.futex_images));
	bpf->bss->control.has_dense_calls = false;
	capture->futex_lease = lease_start(&terms, &problem);
	if (!problem)
		return capture->futex_lease ? ARMED : ARMING_PUT_OFF;
	capture_disarm_futex(capture);
	errno = problem;
	return lacks_descriptors() ? ARMING_PUT_OFF : ARMING_REFUSED;
}

bool capture_futex_is_costly(const struct capture *capture)
{
	return capture->futex_lease && capture->bpf->bss->control.has_dense_calls;
}

void capture_disarm_futex(struct capture *capture)
{
	g_clear_pointer(&capture->futex_lease, lease_end);
}

struct lock_probe *capture_lock_probe(const struct capture *capture)
{
	return capture->lock_probe;
}

struct inspection *capture_inspection(const struct capture *capture)
{
	return capture->inspection;
}

void capture_apply_requests(struct capture *capture, uint32_t image,
			    const struct line_requests *requests)
{
	uint64_t until = (uint64_t)(monotonic_seconds() * NS_PER_SECOND) + KNOWN_LINE_NS;

	for_each_element(const struct site_request, request, requests->sites)
		bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.line_sites),
				    &(struct line_key){request->pc, image}, &request->site,
				    BPF_ANY);
	for_each_element(const remote_addr, line, requests->known_lines)
		bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.known_lines),
				    &(struct line_key){*line, image}, &until, BPF_ANY);
	if (WATCHES_LINES && requests->watch.words[0])
		watchpoints_request(capture->watchpoints, image, &requests->watch);
}

struct watch_refusal capture_watch_refusal(struct capture *capture)
{
	return watchpoints_refusal(capture->watchpoints);
}

struct losses capture_losses(const struct capture *capture)
{
	return capture->bpf->bss->losses;
}

double capture_run_seconds(const struct capture *capture)
{
	return seconds_from_ns(capture->bpf->bss->control.run_ns);
}

void capture_skip(struct capture *capture, uint32_t image, bool skips)
{
	uint32_t *place = &capture->bpf->bss->control.skipped_images[image % SKIPPED_PLACES];

	if (skips || *place == image)
		*place = skips ? image : 0;
}
