/* Times every stretch that a watched thread spends off its CPU. */
#include "core/switch.h"
#include "core/event_loop.h"
#include "core/fast_path.h"
#include "core/hold.h"
#include "core/quiet.h"
#include "core/sample.h"
#include "core/syscall_cause.h"
#include "core/wait_time.h"
#include "runtimes/dispatch.h"

/* In each window a thread's first few waits are all sampled, and its Nth by a chance of few / N. */
#define LOCK_WINDOW_NS 250000000
#define LOCK_WAITS_SAMPLED 4
#define OTHER_WINDOW_NS 1000000000
#define OTHER_WAITS_SAMPLED 2
#define OFTEN_BLOCKS 16
#define HOLD_SAMPLE_INTERVAL_NS 2000000
/* Of a library that waits for a reply in slices, so as to notice signals. */
#define MIN_SLICE_NS 50000000

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Returns how many waits this one stands for, or 0 to leave it out. */
static __always_inline __u64 choose_wait(struct sampling_window *window, __u64 length_ns,
					 __u64 always, __u64 now)
{
	if (now - window->start > length_ns) {
		window->start = now;
		window->count = 0;
	}

	__u32 one_in = window->count++ / always + 1;

	return random_below(one_in, now) ? 0 : one_in;
}

static __always_inline __u64 call_of(const struct wait_cause *cause)
{
	return mix(mix(1, cause->site), cause->syscall);
}

static __always_inline bool is_slow_call(const struct watched_thread *thread)
{
	return thread->slow_call == call_of(&thread->cause);
}

/* A loop's many polls, and any thread's brief blocks, must not take the samples from its long ones.
 */
static __always_inline __u64 choose_other_wait(struct watched_thread *thread, __u64 now)
{
	struct loop_state *loop = &thread->loop;

	if (is_slow_call(thread)) {
		thread->slow_call = 0;
		return 1;
	}
	return choose_wait(loop->left_at ? &thread->away_sampling : &thread->other_sampling,
			   OTHER_WINDOW_NS, OTHER_WAITS_SAMPLED, now);
}

static __always_inline void sample_waiter(struct watched_thread *thread, bool is_new_lock,
					  enum switch_path path, __u64 now)
{
	bool was_slow = is_slow_call(thread);
	__u64 weight = thread->cause.address || thread->held_gvl
			       ? choose_wait(&thread->lock_sampling, LOCK_WINDOW_NS,
					     LOCK_WAITS_SAMPLED, now)
			       : choose_other_wait(thread, now);

	weight *= path;
	if (!thread->cause.address && now < thread->slow_holder_until &&
	    now - thread->hold_sampled_at >= HOLD_SAMPLE_INTERVAL_NS) {
		thread->hold_sampled_at = now;
		weight = 1;
	}
	/* Only a sample can show that a futex is a lock, so each gets one. */
	if (!weight && !is_new_lock)
		return;

	struct sample_request request = {.reason = SAMPLE_WAITER,
					 .weight = weight ?: 1,
					 .cause = thread->cause,
					 .now = now,
					 .is_needed = is_new_lock,
					 .was_slow = was_slow};

	if (send_sample(thread, &request))
		thread->sampled_wait = thread->wait;
}

/* The thread gave up on that lock, or got it without a wake-up that BPF could recognise. */
static __noinline void finish_paused_wait(const struct watched_thread *thread,
					  const struct wait_chain *chain)
{
	__u64 length_ns = elapsed(chain->start, chain->paused_at);
	const struct counter_key key = {
		.cause = chain->paused_cause,
		.image = thread->who.image,
		.thread = thread->who.serial,
		.type = COUNTER_WAIT,
		.bucket = duration_bucket(length_ns),
	};
	union kernel_counter *counter = find_counter(&key, control.epoch);

	if (counter) {
		counter->wait.finished++;
		counter->wait.finished_ns += length_ns;
	}
}

/* A thread takes the GVL between two blocks on a lock, so that leaves the lock's chain be. */
static __always_inline __u64 start_of_wait(struct watched_thread *thread, __u64 now,
					   bool may_have_spun)
{
	struct wait_chain *chain = chain_of(thread);

	if (thread->cause.class != CAUSE_GVL)
		thread->gvl_chain.address = 0;
	if (!chain->address || chain->address != thread->cause.address ||
	    thread->times.running_ns - chain->running_ns >
		    (may_have_spun ? MAX_SPIN_NS : MAX_RETRY_NS)) {
		if (chain->paused_at)
			finish_paused_wait(thread, chain);
		chain->address = thread->cause.address;
		chain->start = now;
	}
	chain->paused_at = 0;
	chain->running_ns = thread->times.running_ns;
	return chain->start;
}

/* Not inlined, to keep its reads off the stack under a sample. */
static __noinline void follow_loop(struct task_struct *task, struct watched_thread *thread,
				   __u64 now)
{
	note_loop_block(task, thread, now);
}

/* Not inlined, to keep its frame off the stack under a switch-in. The verifier walks it once. */
__noinline int switch_out(struct watched_thread *thread, __u32 preempted, __u32 path, __u64 now)
{
	if (!thread)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *regs = saved_regs(task);
	__u32 state = READ_ONCE(task->__state);
	struct runtime_config *runtime = runtime_of(thread);
	struct runtime_view view = {.is_blocking = !preempted && state != TASK_RUNNING};

	thread->times.running_ns += elapsed(thread->since, now);
	thread->cpu_time_at_switch_out = task->se.sum_exec_runtime;
	thread->slow_switches++;
	if (view.is_blocking)
		read_cause(task, regs, state, &view.cause);
	if (view.cause.class == CAUSE_FUTEX)
		view.futex_address = SYSCALL_ARG0(regs);

	/* A bitset is a condition variable's, which from glibc 2.41 may wait on any value. */
	bool is_on_mutex = view.cause.address && !(view.cause.flags & CAUSE_BITSET) &&
			   view.cause.shape != SHAPE_ONCE &&
			   view.cause.address - regs->sp > STACK_FRAME_BYTES;

	CALL_RUNTIME(view_thread, runtime, &thread->runtime, &view);

	/* Nobody waits long for a GVL unless its holder runs, or leaves its CPU with it. */
	note_activity(thread, elapsed(thread->since, now),
		      view.held_gvl || (view.cause.address && view.cause.class != CAUSE_GVL));
	thread->sampled_wait = 0;
	thread->held_gvl = view.held_gvl;
	thread->has_silent_gvl = view.has_silent_gvl;
	thread->needs_each_switch = view.needs_each_switch;
	if (view.held_gvl) {
		struct requeue_search search = {.now = now};

		CALL_RUNTIME(find_readied, runtime, thread, &search);
	}
	CALL_RUNTIME(find_requeued, runtime, thread, now);
	if (view.is_blocking) {
		bool may_have_spun =
			thread->keeps_place && elapsed(thread->blocked_at, now) > LONG_PARK_NS;

		thread->awaited_descriptor = describe_poll(task, regs, true, &view.cause);
		thread->cause = view.cause;
		thread->signature.call = 0;
		thread->wait++;
		thread->blocked_at = now;
		thread->woken_at = state == TASK_WAKING ? now : 0;
		if (view.is_new_wait)
			break_chain(thread);
		thread->wait_start = start_of_wait(thread, now, may_have_spun);
		thread->keeps_place = view.keeps_place;
		if (thread->wait_start == now)
			thread->carried_ns = 0;
		thread->is_detour =
			is_on_mutex && view.cause.class != CAUSE_FUTEX && thread->wait_start == now;
		if (thread->loop.times.poll || thread->runtime.runs_tasks ||
		    is_any_poll(view.cause.syscall))
			follow_loop(task, thread, now);
		if (!view.is_dull)
			sample_waiter(thread, view.cause.address && join_queue(thread, now), path,
				      now);
		if (view.silent_gvl)
			add_gvl_requeue(thread, view.silent_gvl);
		CALL_THREAD_RUNTIME(note_block, thread);
	}
	/* Last, and in this order: a sweep on another CPU relies on it. */
	keep_order();
	WRITE_ONCE(thread->since, now);
	WRITE_ONCE(thread->phase, view.is_blocking ? PHASE_BLOCKED : PHASE_RUNNABLE);
	return 0;
}

/* The window misses the blocks of a storm. */
static __always_inline bool blocks_often(const struct watched_thread *thread)
{
	return thread->other_sampling.count + thread->storm_score >= OFTEN_BLOCKS;
}

static __always_inline void end_block(struct watched_thread *thread, __u64 since, __u64 now)
{
	struct wait_chain *chain = chain_of(thread);
	__u64 abandoned_ns = thread->queued ? leave_queue(thread, now) : 0;
	__u64 length_ns = elapsed(thread->wait_start, now);

	thread->carried_ns = thread->keeps_place ? abandoned_ns : 0;
	abandoned_ns -= thread->carried_ns;
	/* The wake-up came before the thread had left the CPU, so its waker is unknown. */
	if (thread->woken_at <= thread->blocked_at)
		chain->address = 0;

	/* A wait that has a stack may yet turn out to be for a lock. */
	bool is_finished = !chain->address && !thread->is_detour &&
			   (thread->cause.address || thread->sampled_wait);
	struct wait_counter *counter = count_wait(thread, &thread->cause, since, now, control.epoch,
						  is_finished ? duration_bucket(length_ns) : 0);

	if (counter) {
		counter->abandoned_ns += abandoned_ns;
		counter->ended++;
	}
	if (counter && is_finished) {
		counter->finished++;
		counter->finished_ns += length_ns;
	}
	if (chain->address && !thread->is_detour) {
		chain->paused_at = now;
		chain->paused_cause = thread->cause;
	}
	if (length_ns >= MIN_ABSENCE_NS && !thread->cause.address &&
	    (thread->loop.times.poll ? thread->loop.left_at : blocks_often(thread)))
		thread->slow_call = call_of(&thread->cause);
	note_block(thread, now);
}

/* If the sleep had turned into a wait for the GVL, ends the first part. Returns the rest's start.
 */
__noinline __u64 end_gvl_requeue(struct watched_thread *thread, __u64 since)
{
	struct gvl_requeue *requeue = thread ? own_gvl_requeue(thread) : NULL;

	if (!requeue)
		return since;
	__sync_lock_test_and_set(&requeue->is_claimed, 1);
	if (requeue->was_handed_over) {
		thread->queued = 0;
		break_chain(thread);
	}

	__u64 readied_at = READ_ONCE(requeue->readied_at), woken_at = thread->woken_at;

	if (readied_at) {
		thread->woken_at = readied_at + 1;
		end_block(thread, since, readied_at);
		thread->cause = gvl_cause(requeue);
		thread->blocked_at = thread->wait_start = readied_at;
		thread->woken_at = woken_at;
		thread->lock_index = requeue->gvl_index;
		thread->queued = requeue->gvl_index < LOCK_SLOTS;
	}

	const struct requeue_key key = key_of(thread, thread->runtime.handle);

	bpf_map_delete_elem(&gvl_requeues, &key);
	thread->has_gvl_requeue = 0;
	return later(since, readied_at);
}

__noinline int switch_in(struct watched_thread *thread, __u64 now)
{
	if (!thread)
		return 0;

	__u32 phase = thread->phase;

	WRITE_ONCE(thread->phase, PHASE_RUNNING);

	__u64 since = __sync_lock_test_and_set(&thread->since, now);
	__u64 off_ns = elapsed(since, now);
	__u64 stalled_ns = 0;

	if (phase == PHASE_BLOCKED) {
		end_block(thread, thread->has_gvl_requeue ? end_gvl_requeue(thread, since) : since,
			  now);
	} else if (phase == PHASE_RUNNABLE) {
		stalled_ns = stall_in(off_ns);
		thread->times.preempted_ns += off_ns;
		thread->times.stalled_ns += stalled_ns;
		if (stalled_ns) {
			note_delay(&thread->cpu_delay, since, now);
			log_span(thread, &thread->cause, SPAN_PREEMPTED, since, now);
		}
	}
	__u64 runnable_at = phase == PHASE_RUNNABLE ? since : thread->woken_at;

	if (phase != PHASE_RUNNING && runnable_at && stall_in(elapsed(runnable_at, now)))
		note_activity(thread, now - runnable_at, false);

	struct blame_counter each = {off_ns, stalled_ns,
				     .blocked_ns = phase == PHASE_BLOCKED ? off_ns : 0};
	__u64 gvl = thread->held_gvl;

	/* The GVL's heir holds up the whole queue while it lacks a CPU. A timeout makes no heir. */
	if (phase == PHASE_BLOCKED && thread->cause.class == CAUSE_GVL && thread->woken_at &&
	    !thread->gvl_chain.address) {
		each = (struct blame_counter){
			.stalled_ns = stall_in(elapsed(later(since, thread->woken_at), now))};
		gvl = each.stalled_ns ? thread->cause.address : 0;
	}
	if (gvl)
		blame_idle_gvl(thread, gvl, &each, control.epoch, now);
	thread->held_gvl = 0;
	return 0;
}

/* Whatever ended such a wait, a timeout or an interruption, it was no answer. */
static __noinline void note_unanswered(struct task_struct *task, struct watched_thread *thread,
				       __u64 now)
{
	if (!is_silent(task, thread->awaited_descriptor))
		return;
	if (now - thread->blocked_at >= MIN_UNANSWERED_NS)
		thread->unanswered_wait = thread->wait;
	if (!thread->silent_since || thread->silent_descriptor != thread->awaited_descriptor)
		thread->silent_since = thread->blocked_at;
	thread->silent_descriptor = thread->awaited_descriptor;
	thread->silent_wait = thread->wait;
}

/* Not inlined, to keep its reads off the stack under a sample. */
static __noinline void follow_signature(struct task_struct *task, struct watched_thread *thread,
					enum switch_path path)
{
	sign_switch(thread, saved_regs(task), runtime_of(thread));
	if (path != PATH_SLOW)
		check_signature(thread);
}

/* Not inlined, for the same reason. */
static __noinline void switch_in_slowly(struct task_struct *leaving, struct task_struct *coming,
					struct watched_thread *thread, __u64 now)
{
	bool was_fast = leave_fast_path(coming, thread, now);
	__u32 phase = thread->phase;

	if (was_fast && phase == PHASE_BLOCKED)
		make_up_waking(coming, thread, now);

	__u64 runnable_at = phase == PHASE_RUNNABLE  ? thread->since
			    : phase == PHASE_BLOCKED ? thread->woken_at
						     : 0;

	thread->times.burst_ns +=
		time_in_burst(leaving, coming, stall_in(elapsed(runnable_at ?: now, now)), now);
	if (now - thread->blocked_at >= MIN_SLICE_NS && phase == PHASE_BLOCKED &&
	    thread->awaited_descriptor != NO_DESCRIPTOR)
		note_unanswered(coming, thread, now);
	switch_in(thread, now);
	if (!has_fast_path(coming) || !control.rate_limit || (phase == PHASE_RUNNING && !was_fast))
		return;
	thread->queued_at = was_fast ? 0 : now - time_queued(coming, queue_clock(coming));
	follow_storm(thread, coming->pid, phase, queue_clock(coming), now);
}

/* Read anew each time, since this program's frame is under every other and has no room. */
#define LEAVING(arguments) ((struct task_struct *)READ_ONCE((arguments)[1]))
#define COMING(arguments) ((struct task_struct *)READ_ONCE((arguments)[2]))

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	struct task_struct *leaving = LEAVING(arguments);
	enum switch_path path =
		leaving->bpf_storage ? switch_out_fast(leaving, (__u8)arguments[0]) : PATH_FAST;
	struct task_struct *coming = COMING(arguments);
	struct watched_thread *in =
		coming->bpf_storage && !switch_in_fast(LEAVING(arguments), coming) ? watched(coming)
										   : NULL;
	struct watched_thread *out = path == PATH_FAST ? NULL : watched(LEAVING(arguments));

	if (!out && !in)
		return 0;

	__u64 now = bpf_ktime_get_ns();

	if (out) {
		leave_fast_path(LEAVING(arguments), out, now);
		make_up_switch_in(LEAVING(arguments), out, now);
		switch_out(out, (__u8)arguments[0], path, now);
		if (control.rate_limit)
			follow_signature(LEAVING(arguments), out, path);
	}
	if (in)
		switch_in_slowly(LEAVING(arguments), COMING(arguments), in, now);
	count_run(now);
	return 0;
}
