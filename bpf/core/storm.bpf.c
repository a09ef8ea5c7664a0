/* Decides which threads take the fast path, and for which causes. */
#include "core/storm.h"
#include "core/quiet.h"

/* A cause scores one for each brief block, and so does a thread for each brief stretch. */
#define MIN_SCORE 16
/* A long wait that began on the fast path has no stack, and its waker may be missed. */
#define LONG_WAIT_PENALTY 3
/* So a lock's blame is sampled only while brief waits make up 95% of its waiting. */
#define LONG_WAIT_DEBIT 20
#define PLACE_KEPT_NS 1000000000
#define MAX_WAKING_NS 65535
#define WAKING_MEMORY 32
/* Longer than the daemon's window, in which every absence of a loop needs its stacks. */
#define ABSENCE_MEMORY_NS 30000000000ULL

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
	for (int i = 0; i < STORM_CAUSES; i++) {
		storm->causes[i].score = 0;
		storm->causes[i].call = storm->causes[i].kind = 0;
	}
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

	score_cause(rival, (rival->score < 0) - (rival->score > 0));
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
		score_cause(known, 1);
	else if (known->score > 0)
		known->score = (__s16)elapsed(LONG_WAIT_PENALTY, known->score);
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
	       (was_lately_absent(thread, now) ? 0 : 1 << STORM_LOCK | 1 << STORM_CALL);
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
