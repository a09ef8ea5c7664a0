/* Decides which threads take the fast path, and takes over what that has summed. */
#include "core/storm.h"
#include "core/counters.h"
#include "core/event_loop.h"
#include "core/quiet.h"

/* A cause scores one for each brief block, and so does a thread for each brief stretch. */
#define MIN_SCORE 16
/* For a signature that has stood for two causes. It must now be right this often in a row. */
#define AMBIGUOUS_SCORE (-4096)
/* A long wait that began on the fast path has no stack, and its waker may be missed. */
#define LONG_WAIT_PENALTY 3
/* So a lock's blame is sampled only while brief waits make up 95% of its waiting. */
#define LONG_WAIT_DEBIT 20
#define MAX_LOCK_CREDIT_NS 500000000LL
#define MAX_LOCK_DEBT_NS 2000000000LL
#define PLACE_KEPT_NS 1000000000
#define MAX_WAKING_NS 65535
#define WAKING_MEMORY 32
/* Longer than the daemon's window, in which every absence of a loop needs its stacks. */
#define ABSENCE_MEMORY_NS 30000000000ULL

/* CPUs may race: it is only a tendency. */
static __always_inline void credit_lock(__u32 index, __s64 ns)
{
	struct lock_state *lock = lock_at(index);
	__s64 credit = lock->brief_credit_ns + ns;

	lock->brief_credit_ns = credit > MAX_LOCK_CREDIT_NS  ? MAX_LOCK_CREDIT_NS
				: credit < -MAX_LOCK_DEBT_NS ? -MAX_LOCK_DEBT_NS
							     : credit;
}

/* Takes up to `most` out of a sum to which another CPU may be adding. */
static __always_inline __u64 take_from(__u64 *sum, __u64 most)
{
	__u64 ns = READ_ONCE(*sum);

	ns = ns < most ? ns : most;
	__sync_fetch_and_add(sum, -ns);
	return ns;
}

/* Not inlined, so that the verifier walks its search once. */
__noinline int count_fast_waits(struct watched_thread *thread, struct storm_cause *known,
				__u64 index, __u32 epoch)
{
	barrier_var(index);
	if (!thread || !known || index >= STORM_SUMS || !READ_ONCE(known->sums[index]))
		return 0;

	__u64 sum = __sync_lock_test_and_set(&known->sums[index], 0);
	__u64 ns = sum % ONE_BLOCK, blocks = sum / ONE_BLOCK;
	const struct counter_key key = {
		.cause = known->cause,
		.image = thread->who.image,
		.thread = thread->who.serial,
		.type = COUNTER_WAIT,
		.bucket = index == UNFINISHED_SUM ? 0 : index,
	};
	union kernel_counter *counter = blocks ? find_counter(&key, epoch) : NULL;
	__u64 runnable_ns = take_from(&known->runnable_ns, ns);
	__u64 stalled_ns = take_from(&known->stalled_ns, runnable_ns);

	if (!counter) {
		thread->times.overflow_ns += ns;
		return 0;
	}
	counter->wait.ns += ns;
	counter->wait.runnable_ns += runnable_ns;
	counter->wait.stalled_ns += stalled_ns;
	counter->wait.longest_ns = later(counter->wait.longest_ns, ns / blocks);
	counter->wait.ended += blocks;
	if (index != UNFINISHED_SUM) {
		counter->wait.finished += blocks;
		counter->wait.finished_ns += ns;
	}
	return 0;
}

__noinline int count_fast_blame(struct watched_thread *thread, struct storm_cause *known,
				__u32 epoch)
{
	if (!thread || !known || !READ_ONCE(known->blame_ns))
		return 0;

	__u64 ns = __sync_lock_test_and_set(&known->blame_ns, 0);
	const struct counter_key key = {
		.cause = {.class = CAUSE_GVL, .address = known->cause.address},
		.image = thread->who.image,
		.thread = thread->who.serial,
		.type = COUNTER_BLAME,
	};
	union kernel_counter *counter = find_counter(&key, epoch);

	if (counter)
		counter->blame.ns += ns;
	return 0;
}

static __always_inline __u64 any_sum(const struct storm_cause *known)
{
	return known->sums[0] | known->sums[1] | known->sums[2] | known->sums[UNFINISHED_SUM] |
	       known->blame_ns;
}

static __always_inline void count_cause(struct watched_thread *thread, struct storm_cause *known,
					__u32 epoch)
{
	if (!any_sum(known))
		return;
	for (__u64 index = 0; index < STORM_SUMS; index++)
		count_fast_waits(thread, known, index, epoch);
	count_fast_blame(thread, known, epoch);
}

__noinline int count_storm(struct watched_thread *thread, __u32 epoch)
{
	struct storm *storm = thread ? storm_of(thread) : NULL;

	if (!storm)
		return 0;
	for (__u64 index = 0; index < STORM_CAUSES; index++)
		count_cause(thread, storm_cause_at(storm, index), epoch);
	if (READ_ONCE(storm->skipped_ns))
		__sync_fetch_and_add(&thread->times.overflow_ns,
				     __sync_lock_test_and_set(&storm->skipped_ns, 0));
	return 0;
}

static __always_inline void note_fast_delay(struct delay *delay, struct unnoted_delay *unnoted,
					    __u64 clock_offset)
{
	__u64 end = unnoted->latest_end + clock_offset;

	if (!unnoted->ns)
		return;
	note_delay(delay, end - unnoted->latest_ns, end);
	delay->earlier_ns += elapsed(unnoted->latest_ns, unnoted->ns);
	unnoted->ns = 0;
}

__noinline int note_fast_waits(struct watched_thread *thread)
{
	struct storm *storm = thread ? storm_of(thread) : NULL;

	if (!storm)
		return 0;
	note_fast_delay(&thread->gvl_delay, &storm->gvl_delay, storm->clock_offset);
	note_fast_delay(&thread->cpu_delay, &storm->cpu_delay, storm->clock_offset);
	if (!storm->other_delay.ns)
		return 0;

	const struct wait_cause *cause = &storm_cause_at(storm, storm->other_cause)->cause;
	__u64 end = storm->other_delay.latest_end + storm->clock_offset;

	if (!thread->other_may_repeat || !is_same_cause(&thread->other_cause, cause))
		thread->other_start = end - storm->other_delay.ns;
	thread->other_cause = *cause;
	thread->other_end = end;
	thread->other_may_repeat = 1;
	storm->other_delay.ns = 0;
	return 0;
}

/* Not inlined, so that the verifier walks it once. */
__noinline int credit_fast_waits(struct storm_cause *known)
{
	if (known && known->uncredited_ns) {
		credit_lock(known->lock_index, known->uncredited_ns);
		known->uncredited_ns = 0;
	}
	return 0;
}

static __always_inline void score_thread(struct watched_thread *thread, __s64 points)
{
	__s64 score = thread->storm_score + points;

	thread->storm_score = score < 0 ? 0 : score > MAX_STORM_SCORE ? MAX_STORM_SCORE : score;
}

/* Takes the time off its CPU out of what the thread's own state has as running. */
__noinline int catch_up(struct watched_thread *thread, struct storm *storm, __u64 now)
{
	if (!thread || !storm || !storm->off_ns)
		return 0;

	__u32 blocks = storm->blocks;

	for (__u64 index = 0; storm->has_lock && index < STORM_CAUSES; index++)
		credit_fast_waits(storm_cause_at(storm, index));
	note_fast_waits(thread);
	thread->times.preempted_ns += storm->preempted_ns;
	thread->times.stalled_ns += storm->stalled_ns;
	thread->times.burst_ns += storm->burst_ns;
	/* In this order, a sweep meanwhile only leaves out some running, which the next one has. */
	WRITE_ONCE(thread->since, thread->since + storm->off_ns);
	keep_order();
	storm->off_ns = storm->preempted_ns = storm->stalled_ns = storm->burst_ns = 0;
	if (!storm->has_skipped)
		score_thread(thread, blocks + 1LL);
	if (!blocks)
		return 0;
	thread->wait += blocks;
	thread->gvl_chain.address = 0;
	if (storm->has_other_block || storm->has_skipped) {
		thread->lock_chain.address = 0;
		thread->silent_since = 0;
		thread->running_ns_at_block =
			thread->times.running_ns + elapsed(thread->since, now);
	}
	storm->blocks = storm->has_skipped = storm->has_other_block = 0;
	return 0;
}

/* As the slow path would have begun it. */
__noinline int begin_block(struct watched_thread *thread, struct storm *storm, __u64 start,
			   __u64 queued_ns, const struct wait_cause *seen)
{
	if (!thread || !storm)
		return 0;

	struct storm_cause *known = storm_cause_at(storm, storm->latest_cause);

	thread->cause = known->cause;
	thread->signature.call = known->call;
	thread->signature.witness = known->witness;
	thread->signature.witness_value = known->witness_value;
	/* Registers only suggest what a runtime waits for. User space finds out, if it is a hang.
	 */
	if (seen && known->cause.class == CAUSE_RUNTIME_CALL) {
		thread->cause = *seen;
		thread->signature.call = 0;
	}
	/* A long call may come from another function than the brief ones. */
	if (known->cause.class == CAUSE_RUNTIME_CALL && known->kind == STORM_CALL &&
	    known->cause.syscall != __NR_futex)
		known->score = AMBIGUOUS_SCORE;
	thread->awaited_descriptor = known->awaited_descriptor;
	thread->is_detour = storm->stretch == STRETCH_DETOUR;
	thread->wait++;
	thread->blocked_at = thread->wait_start = start;
	thread->woken_at = thread->carried_ns = thread->keeps_place = 0;
	if (storm->is_loop && known->kind != STORM_OWN_POLL && !thread->loop.left_at)
		begin_absence(thread, queued_ns, start);

	struct wait_chain *chain = chain_of(thread);

	if (known->kind != STORM_GVL)
		thread->gvl_chain.address = 0;
	chain->address = thread->cause.address;
	chain->start = start;
	chain->running_ns = thread->times.running_ns;
	if (known->kind == STORM_GVL)
		__sync_fetch_and_add(&lock_at(known->lock_index)->queue, -1);
	if (thread->cause.address)
		join_queue(thread, start);
	return 0;
}

__noinline int take_over_storm(struct watched_thread *thread, __u64 cpu_time, __u64 queued_ns,
			       __u64 now, const struct wait_cause *seen)
{
	struct storm *storm = thread ? storm_of(thread) : NULL;

	if (!storm || (!READ_ONCE(storm->is_on) && !READ_ONCE(storm->left_at)))
		return 0;

	/* A sweep and the thread itself may both get here. */
	bool was_on = __sync_lock_test_and_set(&storm->is_on, 0);
	__u64 left_at = __sync_lock_test_and_set(&storm->left_at, 0);

	if (was_on)
		catch_up(thread, storm, now);
	if (!left_at)
		return 0;

	__u64 running_ns = elapsed(thread->since, left_at + storm->clock_offset);
	__u64 start = thread->since + running_ns;

	start = start < now ? start : now - 1;
	thread->times.running_ns += running_ns;
	if (storm->stretch == STRETCH_SKIPPED) {
		__sync_fetch_and_add(&thread->times.overflow_ns, now - start);
		WRITE_ONCE(thread->since, now);
		return 1;
	}
	thread->cpu_time_at_switch_out = cpu_time;
	thread->sampled_wait = 0;
	if (storm->stretch != STRETCH_PREEMPTED)
		begin_block(thread, storm, start, queued_ns, seen);
	else if (storm->keeps_gvl)
		thread->held_gvl = storm->causes[0].cause.address;
	keep_order();
	WRITE_ONCE(thread->since, start);
	WRITE_ONCE(thread->phase,
		   storm->stretch == STRETCH_PREEMPTED ? PHASE_RUNNABLE : PHASE_BLOCKED);
	return 1;
}

static __always_inline struct storm *claim_place(struct watched_thread *thread, __u32 tid,
						 __u64 now)
{
	struct storm *storm = storm_at(tid);
	__u64 used_at = storm ? READ_ONCE(storm->used_at) : 0, uncounted = 0;

	if (!storm || storm->is_on || elapsed(used_at, now) < PLACE_KEPT_NS)
		return NULL;
	for (int i = 0; i < STORM_CAUSES; i++)
		uncounted |= any_sum(&storm->causes[i]);
	if (uncounted || storm->skipped_ns ||
	    __sync_val_compare_and_swap(&storm->used_at, used_at, now) != used_at)
		return NULL;
	storm->serial = thread->who.serial;
	storm->tid = tid;
	storm->image = thread->who.image;
	for (int i = 0; i < STORM_CAUSES; i++)
		storm->causes[i].score = storm->causes[i].call = storm->causes[i].kind = 0;
	thread->storm_tid = tid;
	return storm;
}

/* Of the thread's latest block. */
static __always_inline enum storm_kind kind_of(const struct watched_thread *thread)
{
	if (thread->cause.address)
		return thread->cause.class == CAUSE_GVL ? STORM_GVL : STORM_LOCK;
	return thread->loop.times.poll && !thread->loop.left_at ? STORM_OWN_POLL : STORM_CALL;
}

static __always_inline bool is_cause_of(const struct storm_cause *known,
					const struct watched_thread *thread)
{
	return is_same_cause(&known->cause, &thread->cause) && known->kind == kind_of(thread);
}

__noinline int check_signature(struct watched_thread *thread)
{
	struct storm *storm = thread ? storm_of(thread) : NULL;
	struct storm_cause *known = storm ? storm_cause_at(storm, storm->latest_cause) : NULL;

	if (known && (!thread->signature.call || !is_cause_of(known, thread)))
		known->score = known->kind == STORM_GVL ? 0 : AMBIGUOUS_SCORE;
	return 0;
}

/* Returns STORM_CAUSES if there is no room yet. Causes that have ceased lose theirs in time. */
__noinline __u64 place_cause(struct watched_thread *thread, struct storm *storm, __u32 is_brief)
{
	if (!thread || !storm || thread->cause.class == CAUSE_GVL)
		return 0;

	__u64 first = thread->signature.gvl.word != 0, unused = STORM_CAUSES;

	for (__u64 i = 0; i < STORM_CAUSES; i++) {
		if (storm->causes[i].call == thread->signature.call)
			return i;
		if (i >= first && !storm->causes[i].score)
			unused = i;
	}
	if (!is_brief)
		return STORM_CAUSES;
	if (unused < STORM_CAUSES)
		return unused;

	struct storm_cause *rival = storm_cause_at(storm, mix(3, thread->wait) >> 32);

	rival->score += (rival->score < 0) - (rival->score > 0);
	return STORM_CAUSES;
}

/* The run queue's clock misses the time that an idle CPU takes to wake up. */
static __always_inline void note_waking_time(struct storm_cause *known, __u64 ns)
{
	ns = ns < MAX_WAKING_NS ? ns : MAX_WAKING_NS;
	known->waking_ns = (known->waking_ns * (WAKING_MEMORY - 1ULL) + ns) / WAKING_MEMORY;
}

__noinline int score_block(struct watched_thread *thread, struct storm *storm, __u32 is_brief)
{
	__u64 index = place_cause(thread, storm, is_brief);

	if (!thread || !storm || index >= STORM_CAUSES)
		return 0;

	struct storm_cause *known = storm_cause_at(storm, index);
	const struct wait_signature *signature = &thread->signature;
	enum storm_kind kind = kind_of(thread);

	if (!is_cause_of(known, thread)) {
		count_cause(thread, known, control.epoch);
		known->score =
			known->call == signature->call && kind != STORM_GVL ? AMBIGUOUS_SCORE : 0;
		known->cause = thread->cause;
		known->kind = kind;
		known->lock_claim = lock_claim(thread->who.image, thread->cause.address);
	}
	if (is_brief)
		known->score += known->score < MAX_STORM_SCORE;
	else if (known->score > 0)
		known->score = elapsed(LONG_WAIT_PENALTY, known->score);
	if (is_brief && thread->queued_at && thread->woken_at)
		note_waking_time(known, elapsed(thread->woken_at, thread->queued_at));
	known->lock_index = thread->lock_index;
	known->awaited_descriptor = thread->awaited_descriptor;
	/* A block that its futex alone gave away says nothing of the others. */
	if (kind != STORM_GVL || signature->witness) {
		known->call = signature->call;
		known->witness = signature->witness;
		known->witness_value = signature->witness_value;
	}
	return 0;
}

static __always_inline bool was_lately_absent(const struct watched_thread *thread, __u64 now)
{
	return thread->loop.absent_at && now < thread->loop.absent_at + ABSENCE_MEMORY_NS;
}

/* A bit for each kind. The slow path must see the next block that may end what is open. */
static __always_inline __u64 allowed_kinds(const struct watched_thread *thread, __u64 now)
{
	const struct loop_state *loop = &thread->loop;

	if (thread->lock_chain.paused_at || thread->gvl_chain.paused_at)
		return 0;
	if (now < thread->blocked_holder_until)
		return 1 << STORM_GVL;
	return 1 << STORM_GVL | !loop->left_at << STORM_OWN_POLL |
	       (loop->slow_call || was_lately_absent(thread, now)
			? 0
			: 1 << STORM_LOCK | 1 << STORM_CALL);
}

/* Not inlined, so that the verifier walks its branches once. Returns the kinds that it found. */
__noinline __u64 publish_causes(struct storm *storm, __u64 allowed)
{
	__u64 kinds = 0;

	for (int i = 0; storm && i < STORM_CAUSES; i++) {
		const struct storm_cause *known = &storm->causes[i];
		__u64 bit = 1ULL << known->kind;
		bool is_fast = known->score >= MIN_SCORE && (allowed & bit);

		storm->kinds[i] = is_fast ? known->kind : STORM_NONE;
		storm->calls[i] = is_fast ? known->call : 0;
		kinds |= is_fast ? bit : 0;
	}
	return kinds;
}

/* Scores the stretch that has ended. Returns 1 if it was brief. */
__noinline int score_stretch(struct watched_thread *thread, __u32 phase, __u64 now)
{
	if (!thread || phase != PHASE_BLOCKED) {
		if (thread && phase == PHASE_RUNNABLE)
			score_thread(thread, 1);
		return 0;
	}

	enum storm_kind kind = kind_of(thread);
	__u64 ns = elapsed(thread->blocked_at, now);
	bool is_brief = ns < max_fast_ns(kind) &&
			(kind != STORM_GVL || !stall_in(elapsed(thread->woken_at ?: now, now)));

	if (kind == STORM_LOCK && thread->signature.call)
		credit_lock(thread->lock_index,
			    is_brief ? (__s64)ns : -LONG_WAIT_DEBIT * (__s64)ns);
	score_thread(thread, is_brief ? 1 : -LONG_WAIT_PENALTY);
	return is_brief;
}

/* The fast path would not have begun it yet, and cannot end it. Returns 1 if there was one. */
__noinline int forget_young_absence(struct watched_thread *thread, struct storm *storm, __u64 clock)
{
	if (!thread || !storm || thread->storm_score < MAX_STORM_SCORE / 2 ||
	    thread->runtime.runs_tasks || was_lately_absent(thread, clock + storm->clock_offset) ||
	    thread->loop.left_at <= storm->loop_seen_at + storm->clock_offset ||
	    elapsed(storm->loop_seen_at, clock) > MAX_UNSEEN_ABSENCE_NS)
		return 0;
	WRITE_ONCE(thread->loop.left_at, 0);
	return 1;
}

__noinline int follow_storm(struct watched_thread *thread, __u32 tid, __u32 phase, __u64 clock,
			    __u64 now)
{
	if (!thread)
		return 0;

	struct storm *storm = storm_of(thread);
	bool is_brief = score_stretch(thread, phase, now);
	bool may_skip = is_skipped(thread->who.image);

	if (!storm && (thread->storm_score >= MIN_SCORE || may_skip))
		storm = claim_place(thread, tid, now);
	if (!storm)
		return 0;
	if (phase == PHASE_BLOCKED && thread->signature.call)
		score_block(thread, storm, is_brief);
	if (!forget_young_absence(thread, storm, clock) && phase == PHASE_BLOCKED)
		storm->loop_seen_at = clock;

	__u64 kinds = publish_causes(storm, allowed_kinds(thread, now));

	storm->is_brief = (kinds || thread->storm_score >= MIN_SCORE) &&
			  !thread->needs_each_switch && !quiet_process_of(thread->who.image);
	if (!storm->is_brief && !may_skip)
		return 0;
	storm->used_at = now;
	storm->clock_offset = now - clock;
	storm->gvl = thread->signature.gvl;
	storm->has_lock = kinds >> STORM_LOCK & 1;
	storm->has_runtime = thread->config.runtime != 0;
	storm->is_loop = thread->loop.times.poll != 0;
	storm->has_silent_gvl = thread->has_silent_gvl && !may_skip;
	storm->is_on = 1;
	return 0;
}
