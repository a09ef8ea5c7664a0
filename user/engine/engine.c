#include "engine/engine.h"

#include <math.h>
#include <poll.h>
#include <unistd.h>

#include "aggregate/jobs.h"
#include "engine/losses.h"
#include "engine/machine_cpu.h"
#include "engine/plan.h"
#include "engine/pmu_bursts.h"
#include "engine/priority.h"
#include "engine/run_queue.h"
#include "engine/sweep_times.h"
#include "engine/targets.h"
#include "process/cgroup.h"
#include "process/search.h"

/* A runtime's frames must be named while their process lives, so samples cannot lie for long. */
static const double DRAIN_SECONDS = 0.02;
/* With few samples, waking up costs more than they do. */
static const double RATE_LIMITED_DRAIN_SECONDS = 0.5;
static const double SWEEP_SECONDS = 1;
static const double CGROUP_POLL_SECONDS = 0.1;
/* Finding a pod's members takes a look at every process. */
static const double POD_POLL_SECONDS = 1;
static const double SEARCH_SECONDS = 0.25;
/* With a sweep each second, a process is watched within 1.7 s, and most commands never are. */
static const double MIN_CONTINUOUS_AGE_SECONDS = 0.5;
static const double MIN_REQUESTED_SWEEP_GAP_SECONDS = 0.1;
static const double MAX_INTERVAL_GAP_SECONDS = 3;
/* For the last resolved events: a huge binary takes seconds to read, and a hung one for ever. */
static const double FINISH_SECONDS = 5;

struct engine {
	struct engine_options options;
	struct targets *targets;
	struct capture *capture;
	struct losses reported_losses;
	unsigned int sweeps;

	/* The times below are seconds since this one. */
	double started_at;
	double swept_at;
	struct sweep_times regular;
	double last_interval_at;
	double next_drain_at;
	double drain_seconds;
	double members_polled_at;
	bool awaits_interval;
	bool is_sweep_requested;
	struct search *search;	  /* NULL without a selector */
	GHashTable *offered_pids; /* the target's members at the last poll */
	uint64_t refusals;	  /* of its members, for want of room, in the last sweep */
	bool has_unlisted_cgroups;

	struct lock_probing lock_probing;
	GArray *lock_probe_result; /* since the last interval */
	struct budget budget;
	double burst_started_at;
	double burst_ends_at; /* 0 while disarmed */
	double futex_armed_seconds;
	bool futex_refused;
	struct pmu_bursts pmu;
	struct governor governor;
	struct machine_cpu machine_cpu;
	struct spending spent; /* in all, at the last interval */
	bool is_whole_node;
	bool wants_detail;
	bool was_interrupted;
};

double engine_elapsed(const struct engine *engine)
{
	return monotonic_seconds() - engine->started_at;
}

static bool has_group(const struct engine_options *options)
{
	return options->cgroup || options->pod || options->selector;
}

/* The refused are offered to every sweep, so only a rise in their number is a new loss. */
static void note_refusals(struct engine *engine, uint64_t refusals)
{
	engine->reported_losses.threads += MIN(refusals, engine->refusals);
	engine->refusals = refusals;
}

static bool sweep(struct engine *engine, const GArray *roots, bool is_last, GError **error)
{
	uint64_t lost_threads = capture_losses(engine->capture).threads;
	bool is_on_request = engine->is_sweep_requested || !engine->options.is_continuous;

	/* Before the drain, so that no news comes ahead of the samples that it is about. */
	lock_probe_news(capture_lock_probe(engine->capture), engine->lock_probe_result);
	engine->swept_at = engine_elapsed(engine);
	engine->awaits_interval = true;
	if (engine->options.is_continuous || capture_losses(engine->capture).deferred)
		capture_set_min_age(engine->capture,
				    engine->is_sweep_requested ? 0 : MIN_CONTINUOUS_AGE_SECONDS);
	engine->is_sweep_requested = false;
	engine->sweeps++;

	g_autoptr(GArray) processes = targets_begin_sweep(engine->targets);

	if (!capture_sweep(engine->capture, roots, is_on_request ? NULL : processes, is_last,
			   error))
		return false;
	targets_end_sweep(engine->targets);
	if (has_group(&engine->options))
		note_refusals(engine, capture_losses(engine->capture).threads - lost_threads);
	return true;
}

static GArray *list_members(struct engine *engine)
{
	const struct engine_options *options = &engine->options;

	if (engine->search)
		return search_pids(engine->search);
	return options->pod ? node_pod_pids(options->node, options->pod)
			    : cgroup_pids(options->cgroup, &engine->has_unlisted_cgroups);
}

/* Forks are followed in the kernel. This finds the processes that others have started. */
static void add_newcomers(struct engine *engine, GArray *roots, bool is_sweep_due)
{
	g_autoptr(GArray) members = list_members(engine);
	g_autoptr(GHashTable) watched = targets_pids(engine->targets);
	g_autoptr(GHashTable) offered = engine->offered_pids;
	g_autoptr(GArray) passed_over = array_new(sizeof(pid_t), NULL);

	engine->members_polled_at = engine_elapsed(engine);
	engine->offered_pids = g_hash_table_new(NULL, NULL);
	for_each_element(const pid_t, pid, members) {
		bool is_new = !g_hash_table_contains(offered, NUMBER_KEY(*pid));

		if (!g_hash_table_contains(watched, NUMBER_KEY(*pid)))
			g_array_append_val(is_new ? roots : passed_over, *pid);
		g_hash_table_add(engine->offered_pids, NUMBER_KEY(*pid));
	}
	/* These cause no sweep: a kernel thread, or waitwho itself, never becomes watched. */
	if (engine->refusals && (is_sweep_due || roots->len))
		g_array_append_vals(roots, passed_over->data, passed_over->len);
}

struct engine *engine_start(struct engine_options options, GError **error)
{
	struct engine *engine = g_new(struct engine, 1);
	g_autoptr(GArray) roots = g_array_copy((GArray *)options.pids);
	const struct capture_scope scope = {!roots->len && !has_group(&options),
					    options.is_continuous, options.searches_lines};

	give_way_to_targets();
	*engine = (struct engine){
		.options = options,
		.is_whole_node = scope.whole_node,
		.targets = targets_new(options.node, options.searches_lines, options.heap_walk,
				       options.has_timeline),
		.offered_pids = g_hash_table_new(NULL, NULL),
		.regular = sweep_times_start(),
		.is_sweep_requested = true,
		.lock_probing = lock_probing_for(options.mutex_probe, options.is_continuous),
		.lock_probe_result = array_new(sizeof(struct lock_probe_result), NULL),
		.budget = budget_for(options.is_continuous),
		.governor.budget = options.cpu_budget,
	};

	const struct capture_sink sink = targets_sink(engine->targets);

	if (options.keeps_events)
		targets_keep_events(engine->targets);
	if (options.is_dump)
		targets_dump(engine->targets);
	engine->capture = capture_open(&sink, scope, error);
	if (engine->capture) {
		targets_follow_chains(engine->targets, capture_inspection(engine->capture));
		engine_want_detail(engine, !options.is_continuous);
		engine_want_spans(engine, options.has_timeline);
	}
	pmu_bursts_open(&engine->pmu, options.searches_lines ? pmu_events_for(NULL, PMU_DEVICES)
							     : (struct pmu_events){0});
	if (options.selector)
		engine->search =
			search_start(options.selector, options.node,
				     options.is_continuous ? SWEEP_SECONDS : SEARCH_SECONDS);
	engine->started_at = monotonic_seconds();
	engine->spent.process = process_cpu_seconds();
	machine_cpu_start(&engine->machine_cpu);
	if (has_group(&options))
		add_newcomers(engine, roots, true);
	if (engine->capture && sweep(engine, roots, false, error))
		return engine;
	engine_free(engine);
	return NULL;
}

void engine_free(struct engine *engine)
{
	if (!engine)
		return;
	capture_close(engine->capture);
	pmu_bursts_close(&engine->pmu);
	targets_free(engine->targets);
	search_stop(engine->search);
	g_hash_table_unref(engine->offered_pids);
	g_array_unref(engine->lock_probe_result);
	g_free(engine);
}

static void add_limits(struct engine *engine, struct snapshot *snapshot)
{
	const struct losses before = engine->reported_losses, now = capture_losses(engine->capture);
	const char *tick_problem = capture_tick_problem(engine->capture);

	engine->reported_losses = now;
	report_losses(snapshot, &before, &now);
	/* They were counted when first refused, but are missing from this interval too. */
	if (engine->refusals && now.threads == before.threads)
		snapshot_blind_spot(snapshot, NO_ROOM_FOR_THREADS);
	if (tick_problem)
		g_ptr_array_add(
			snapshot->limits,
			g_strdup_printf(
				"The tick could not start (%s), so a running holder "
				"has no stack and a GVL's or GIL's is not named. See `waitwho "
				"doctor`.",
				tick_problem));
	if (pmu_problem(engine->pmu.counters))
		g_ptr_array_add(snapshot->limits,
				g_strdup_printf("The hardware counters were refused (%s), so cache "
						"lines are found without them.",
						g_strerror(pmu_problem(engine->pmu.counters))));
	if (engine->has_unlisted_cgroups)
		snapshot_blind_spot(snapshot, TOO_MANY_CGROUPS);
	if (engine->futex_refused)
		g_ptr_array_add(snapshot->limits,
				g_strdup("The futex tracepoints could not be armed."));
}

static void start_burst(struct engine *engine, const struct plan *wanted)
{
	if (wanted->futex_burst_seconds <= 0 || engine->burst_ends_at > 0 || engine->futex_refused)
		return;

	enum arming arming =
		capture_arm_futex(engine->capture, wanted->images, wanted->futex_burst_seconds);

	engine->futex_refused = arming == ARMING_REFUSED;
	engine->budget.last_served = wanted->images[MAX_FUTEX_PROBES - 1];
	engine->burst_started_at = engine_elapsed(engine);
	if (arming == ARMED)
		engine->burst_ends_at = engine->burst_started_at + wanted->futex_burst_seconds;
}

static void end_burst(struct engine *engine)
{
	double seconds =
		MIN(engine_elapsed(engine), engine->burst_ends_at) - engine->burst_started_at;

	if (engine->burst_ends_at <= 0)
		return;
	engine->budget.saved_seconds -= seconds;
	if (capture_futex_is_costly(engine->capture))
		budget_back_off(&engine->budget);
	engine->futex_armed_seconds += seconds;
	engine->burst_ends_at = 0;
	capture_disarm_futex(engine->capture);
}

/* Whoever asks for a profile gets it whole. */
static bool is_shedding(const struct engine *engine)
{
	return engine->governor.is_shedding && !engine->wants_detail;
}

static void set_detail(struct engine *engine)
{
	enum rate_limit rate_limited = is_shedding(engine) ? RATE_LIMIT_SHEDDING : RATE_LIMIT_USUAL;

	capture_limit_samples(engine->capture,
			      engine->wants_detail ? RATE_LIMIT_OFF : rate_limited);
	targets_want_detail(engine->targets, engine->wants_detail);
	targets_shed(engine->targets, is_shedding(engine));
	targets_skip_busiest(engine->targets, engine->capture,
			     is_shedding(engine) && engine->governor.skips);
}

static void govern(struct engine *engine, double seconds)
{
	const struct spending before = engine->spent;
	const struct spending now = {0, process_cpu_seconds(), thread_cpu_seconds(),
				     capture_run_seconds(engine->capture)};

	engine->spent = now;
	targets_find_busiest(engine->targets, seconds);
	if (!engine->wants_detail)
		governor_add(&engine->governor,
			     (struct spending){seconds, now.process - before.process,
					       now.engine - before.engine, now.bpf - before.bpf});
	set_detail(engine);
}

static void give_interval(struct engine *engine, bool is_last)
{
	targets_add_lock_probe_result(engine->targets, engine->lock_probe_result);
	g_array_set_size(engine->lock_probe_result, 0);

	struct interval *interval = targets_interval(engine->targets, engine->capture, is_last);

	interval->sweep = engine->sweeps;
	interval->at = engine->swept_at;
	interval->snapshot->ended_at = g_get_real_time();
	snapshot_set_host(interval->snapshot, node_name(engine->options.node));
	interval->was_interrupted = engine->was_interrupted;
	interval->snapshot->duration_seconds = interval->at - engine->last_interval_at;
	note_machine_cpu(&engine->machine_cpu, engine->is_whole_node, interval->snapshot);
	split_cpu_waits(interval);
	note_cpu_users(engine->capture, engine->options.node, interval, engine->wants_detail);
	engine->last_interval_at = interval->at;
	engine->awaits_interval = false;
	govern(engine, interval->snapshot->duration_seconds);
	add_limits(engine, interval->snapshot);
	engine->options.on_interval(engine->options.context, interval);
	budget_earn(&engine->budget, interval->snapshot->duration_seconds);

	const struct plan wanted = plan(interval->snapshot, &engine->budget);
	struct lock_probe_plan lock_plan = {0};

	if (!is_shedding(engine) && !is_last && !engine->options.is_dump) {
		start_burst(engine, &wanted);
		pmu_bursts_steer(&engine->pmu, engine->targets, engine_elapsed(engine),
				 engine->wants_detail);
		lock_plan = plan_lock_probe(&engine->lock_probing, interval->snapshot);
	}
	follow_lock_probe_plan(capture_lock_probe(engine->capture), &lock_plan);
	interval_free(interval);
}

static void rest(struct engine *engine, int descriptor, double until)
{
	struct pollfd descriptors[] = {{capture_flood_descriptor(engine->capture), POLLIN, 0},
				       {targets_descriptor(engine->targets), POLLIN, 0},
				       {descriptor, POLLIN, 0}};
	double seconds = CLAMP(until - engine_elapsed(engine), 0, engine->drain_seconds);

	poll(descriptors, G_N_ELEMENTS(descriptors), (int)ceil(seconds * 1000));
	if (capture_futex_is_costly(engine->capture))
		end_burst(engine);
	if (descriptors[0].revents)
		capture_drain(engine->capture);
}

static double sweep_seconds(const struct engine *engine)
{
	return engine->wants_detail ? SWEEP_SECONDS : governor_sweep_seconds(&engine->governor);
}

static double next_sweep_at(const struct engine *engine)
{
	if (!engine->is_sweep_requested || engine->awaits_interval)
		return engine->regular.next_at;
	return MIN(engine->regular.next_at, engine->swept_at + MIN_REQUESTED_SWEEP_GAP_SECONDS);
}

/* A drain just before a sweep would give each process one more job. */
static double drain_after(const struct engine *engine, double now)
{
	double at = now + engine->drain_seconds;

	return engine->regular.next_at - at < engine->drain_seconds / 2 ? engine->regular.next_at
									: at;
}

bool engine_step(struct engine *engine, int descriptor, double until, GError **error)
{
	g_autoptr(GArray) roots = array_new(sizeof(pid_t), NULL);
	double now = engine_elapsed(engine);
	/* The kernel goes on summing, so a sweep can wait for a descriptor. */
	bool can_sweep = capture_prepare_sweep(engine->capture);
	bool is_due = can_sweep && now >= next_sweep_at(engine);
	double poll_seconds = engine->options.pod ? POD_POLL_SECONDS : CGROUP_POLL_SECONDS;
	bool is_poll_due = engine->options.is_continuous
				   ? is_due
				   : now - engine->members_polled_at >= poll_seconds;

	if (now >= engine->burst_ends_at)
		end_burst(engine);
	pmu_bursts_collect(&engine->pmu, engine->targets, now);
	sweep_times_advance(&engine->regular, now, sweep_seconds(engine));
	/* Not at every wake-up, or each finished job would start another with a sample or two. */
	if (now >= engine->next_drain_at) {
		engine->next_drain_at = drain_after(engine, now);
		capture_drain(engine->capture);
	}
	if (has_group(&engine->options) && can_sweep &&
	    (is_poll_due || (is_due && engine->refusals)))
		add_newcomers(engine, roots, is_due);
	/* Workers that are always a sweep behind must not keep the results from ever coming. */
	if (is_due && engine->awaits_interval &&
	    now - engine->last_interval_at >= MAX_INTERVAL_GAP_SECONDS)
		give_interval(engine, false);
	if ((is_due || roots->len) && !sweep(engine, roots, false, error))
		return false;
	targets_work(engine->targets, engine->capture);
	if (engine->awaits_interval && targets_caught_up(engine->targets, false))
		give_interval(engine, false);
	until = MIN(until,
		    MIN(can_sweep ? next_sweep_at(engine) : INFINITY, engine->next_drain_at));
	until = MIN(until, targets_next_job(engine->targets) - engine->started_at);
	until = MIN(until, engine->pmu.ends_at);
	rest(engine, descriptor,
	     engine->burst_ends_at > 0 ? MIN(until, engine->burst_ends_at) : until);
	return true;
}

void engine_want_detail(struct engine *engine, bool wants_detail)
{
	engine->drain_seconds = wants_detail ? DRAIN_SECONDS : RATE_LIMITED_DRAIN_SECONDS;
	engine->next_drain_at =
		MIN(engine->next_drain_at, engine_elapsed(engine) + engine->drain_seconds);
	if (wants_detail)
		engine->regular.next_at =
			MIN(engine->regular.next_at, engine_elapsed(engine) + SWEEP_SECONDS);
	engine->wants_detail = wants_detail;
	set_detail(engine);
}

void engine_want_spans(struct engine *engine, bool wants_spans)
{
	capture_log_spans(engine->capture, wants_spans);
}

unsigned int engine_request_sweep(struct engine *engine)
{
	engine->is_sweep_requested = true;
	return engine->sweeps + 1;
}

bool engine_finish(struct engine *engine, bool was_interrupted, GError **error)
{
	g_autoptr(GArray) no_roots = array_new(sizeof(pid_t), NULL);

	engine->was_interrupted = was_interrupted;
	if (!sweep(engine, no_roots, true, error))
		return false;
	end_burst(engine);
	targets_wind_down(engine->targets);
	for (;;) {
		targets_work(engine->targets, engine->capture);
		if (targets_caught_up(engine->targets, true) ||
		    engine_elapsed(engine) > engine->swept_at + FINISH_SECONDS)
			break;
		rest(engine, -1, INFINITY);
	}
	give_interval(engine, true);
	/* The report may wait on a pager, and the probes must not. */
	g_clear_pointer(&engine->capture, capture_close);
	pmu_bursts_close(&engine->pmu);
	return true;
}

unsigned int engine_live_processes(const struct engine *engine)
{
	return targets_alive(engine->targets);
}

struct engine_health engine_health(const struct engine *engine)
{
	return (struct engine_health){!capture_tick_problem(engine->capture),
				      !engine->futex_refused, pmu_is_on(engine->pmu.counters),
				      engine->futex_armed_seconds, engine->governor};
}
