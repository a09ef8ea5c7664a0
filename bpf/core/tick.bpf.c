/* The tick: what the GVL's holder is running, now and then any thread's stack, and cache lines. */
#include "core/cpu_users.h"
#include "core/event_loop.h"
#include "core/hand_over.h"
#include "core/line_search.h"
#include "core/quiet.h"
#include "core/saved_regs.h"
#include "core/switch.h"
#include "lines.h"
#include "runtimes/dispatch.h"

static __always_inline __u64 tick_ns(void)
{
	return READ_ONCE(control.rate_limit) ? RATE_LIMITED_TICK_NS : TICK_NS;
}

/* A lock that is free and has waiters is held up by its heir, who is in the GVL's queue. */
static __noinline void blame_free_lock(struct watched_thread *thread,
				       struct runtime_config *runtime)
{
	const struct counter_key key = {
		.cause = {.class = CAUSE_RUNTIME_LOCK, .address = thread->released_runtime_lock},
		.image = thread->who.image,
		.thread = thread->who.serial,
		.type = COUNTER_BLAME,
	};
	__u32 waiters = key.cause.address ? count_waiters(key.image, key.cause.address) : 0;
	union kernel_counter *counter =
		waiters && CALL_RUNTIME(is_hand_over, runtime, &thread->runtime, key.cause.address)
			? find_counter(&key, control.epoch)
			: NULL;

	if (counter)
		counter->blame.gvl_ns += waiters * tick_ns();
}

/* Returns the GVL if the thread has it. This and the next have a frame each, to fit BPF's stack. */
static __noinline __u64 look_at_gvl(struct watched_thread *thread, __u64 now)
{
	struct runtime_config *runtime = runtime_of(thread);
	struct runtime_view view = {};

	CALL_RUNTIME(view_thread, runtime, &thread->runtime, &view);

	struct requeue_search search = {.now = now, .lateness_ns = tick_ns() / 2};

	if (view.held_gvl && CALL_RUNTIME(find_readied, runtime, thread, &search))
		sample_hand_over(thread);
	return view.held_gvl;
}

/* Returns true if any thread waits for it. */
static __noinline bool blame_gvl_holder(struct watched_thread *thread, __u64 gvl, __u64 now)
{
	__u32 waiters = count_waiters(thread->who.image, gvl);
	const struct counter_key key = {
		.cause = {.class = CAUSE_GVL, .address = gvl},
		.image = thread->who.image,
		.thread = thread->who.serial,
		.type = COUNTER_BLAME,
	};

	log_span(thread, &key.cause, SPAN_HOLD, now - tick_ns() / 2, now + tick_ns() / 2);
	if (!waiters)
		return false;
	blame_free_lock(thread, runtime_of(thread));

	struct sample_request request = {.reason = SAMPLE_GVL_HOLDER,
					 .weight = waiters * tick_ns(),
					 .cause = key.cause,
					 .now = now};
	union kernel_counter *counter = find_counter(&key, control.epoch);
	__u64 run_ns = thread->times.running_ns + elapsed(thread->since, now) -
		       thread->running_ns_at_block;

	if (counter) {
		counter->blame.ns += request.weight;
		counter->blame.hogged_ns += run_ns >= HOG_NS ? request.weight : 0;
	}
	send_sample(thread, &request);
	return true;
}

/* Not inlined, to keep its key off the stack under a sample. Returns 1 during a collection. */
__noinline int count_collection(struct watched_thread *thread)
{
	struct runtime_config *runtime = thread ? runtime_of(thread) : NULL;
	__u64 reason = CALL_RUNTIME(collecting, runtime, &thread->runtime);

	if (!reason)
		return 0;

	const struct counter_key key = {.cause.site = reason,
					.image = thread->who.image,
					.thread = thread->who.serial,
					.type = COUNTER_COLLECTING};
	union kernel_counter *counter = find_counter(&key, control.epoch);

	if (counter)
		counter->blame.ns += tick_ns();
	return 1;
}

/* Not inlined, to keep its reads off the stack under a sample. */
static __noinline void follow_running_loop(struct watched_thread *thread, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (thread->runtime.runs_tasks)
		look_for_next_task(task, thread, now);
	else
		look_for_poll(task, thread, is_any_poll(current_syscall(saved_regs(task))), now);
}

static __always_inline void look_at_thread(struct watched_thread *thread, __u64 ip, __u64 now)
{
	leave_fast_path(bpf_get_current_task_btf(), thread, now);
	make_up_switch_in(bpf_get_current_task_btf(), thread, now);
	/* A shorter turn is noted as it ends. */
	if (elapsed(thread->since, now) > tick_ns())
		note_activity(thread, tick_ns(), false);
	if (thread->loop.times.poll && !thread->runtime.runs_tasks)
		follow_running_loop(thread, now);
	/* In the kernel, the saved registers are those of a system call. */
	if (control.searches_lines && ip == PROGRAM_COUNTER(saved_regs(bpf_get_current_task_btf())))
		search_lines(thread, now, tick_ns());

	struct runtime_config *runtime = runtime_of(thread);

	CALL_RUNTIME(find_requeued, runtime, thread, now);

	bool is_collecting = count_collection(thread);
	bool is_due = now - thread->running_sampled_at >= RUNNING_SAMPLE_INTERVAL_NS ||
		      now < thread->slow_holder_until;
	__u64 gvl = look_at_gvl(thread, now);

	if (thread->runtime.runs_tasks)
		follow_running_loop(thread, now);
	if ((gvl && blame_gvl_holder(thread, gvl, now)) || (!is_due && !is_collecting))
		return;

	struct sample_request request = {.reason = is_due ? SAMPLE_RUNNING : SAMPLE_COLLECTING,
					 .now = now};

	if (send_sample(thread, &request) && is_due)
		thread->running_sampled_at = now;
}

/* Watchpoints share it, since each program costs the verifier another pass over the sampling. */
SEC("perf_event")
int on_tick(struct perf_context *context)
{
	struct watched_thread *thread = watched(bpf_get_current_task_btf());

	if (WATCHES_LINES && context->period == WATCH_PERIOD) {
		note_write(thread, context->address);
		/* Or the kernel would not count the hit towards the watchpoint's limit. */
		return 1;
	}
	if (control.counts_cpu_users)
		count_cpu_user(tick_ns());
	if (!thread)
		return 0;

	__u64 now = bpf_ktime_get_ns();

	look_at_thread(thread, context->ip, now);
	count_run(now);
	return 0;
}
