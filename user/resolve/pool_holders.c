#include "resolve/pool_holders.h"

#include <sys/syscall.h>

#include "runtime/native/syscalls.h"

#define MAX_USES 32
/* A running thread is sampled four times a second. */
#define FRESH_TICK_NS 300000000
/* BPF counts a thread's waits up from 0, so this marks those that only a worker has seen. */
#define UNCOUNTED_WAIT 0x80000000U
#define CLIENT_POLL_SIZE 2

/* Makes `raw_state` what a sweep would give now, as far as /proc tells. False if it is not blocked.
 */
static bool renew_thread_state(const struct process *process, struct raw_thread_state *raw_state)
{
	struct blocked_call call;

	raw_state->blocks = process_thread_blocks(process, (pid_t)raw_state->who.tid);
	if (!process_thread_call(process, (pid_t)raw_state->who.tid, &call))
		return false;
	raw_state->phase = PHASE_BLOCKED;
	raw_state->wait = UNCOUNTED_WAIT | (uint32_t)raw_state->blocks;
	raw_state->time = raw_state->wait_start = (uint64_t)(monotonic_seconds() * NS_PER_SECOND);
	raw_state->regs.value[USER_SP] = call.sp;
	raw_state->regs.value[USER_PC] = call.pc;
	raw_state->regs.value[FIRST_ARGUMENT] = call.arguments[0];
	raw_state->cause = (struct wait_cause){.syscall = call.number};
	if (call.number == SYS_futex)
		raw_state->cause = (struct wait_cause){
			0,	     call.pc,	 SYS_futex,
			CAUSE_FUTEX, SHAPE_ZERO, call.arguments[3] ? CAUSE_TIMED : 0};
	else if (common_syscall(call.number) == SYS_ppoll && call.arguments[1] <= CLIENT_POLL_SIZE)
		raw_state->cause.flags = CAUSE_ONE_CONNECTION;
	return true;
}

/* One connection's holder. */
struct look {
	const struct swept_thread *swept;
	struct raw_thread_state raw_state;
	bool is_blocked; /* in that wait */
	bool is_renewed; /* it had moved on since the sweep */
};

/* Returns true if a renewed one is among them. */
static bool begin_looks(const struct survey *survey, const GArray *holders, GArray *looks)
{
	const struct process *process = survey->image->context.process;
	bool any_renewed = false;

	for_each_element(const thread_id, id, holders) {
		struct look look = {.swept = g_hash_table_lookup(survey->by_id, NUMBER_KEY(*id))};

		if (!look.swept)
			continue;
		if (look.swept->raw_state && looks->len < MAX_USES) {
			look.raw_state = *look.swept->raw_state;
			look.is_blocked = is_in_same_wait(process, &look.raw_state);
			look.is_renewed =
				!look.is_blocked && renew_thread_state(process, &look.raw_state);
		}
		any_renewed |= look.is_renewed;
		g_array_append_val(looks, look);
	}
	return any_renewed;
}

/* Their present waits began after the holders were read, so those are read again. */
static void confirm_renewed(const struct survey *survey, const struct known_pool *pool,
			    const GArray *waiters, GArray *looks)
{
	const struct runtime *managed = &survey->image->managed;
	g_autoptr(GArray) holders = array_new(sizeof(thread_id), NULL);

	if (!managed->ops->servers->read_pool(managed->state, pool->facts.address,
					      &(struct pool_state){waiters, .holders = holders}))
		return;
	for_each_element(struct look, look, looks)
		for_each_element(const thread_id, id, holders)
			look->is_blocked |= look->is_renewed && *id == look->raw_state.who.serial;
}

/* For a task, or a thread that runs: the stack that the sweep has for it is not from that moment.
 */
static bool is_seen_likely(const struct survey *survey, const struct known_pool *pool,
			   const struct swept_thread *holder)
{
	const struct thread_state *state = holder->state;
	const struct recent_stack *recent =
		recent_stack(survey->inspector->stacks, state->of.thread);

	if (!holder->raw_state)
		return state->task.is_summed || state->age_seconds >= LASTING_POOL_WAIT_SECONDS
			       ? state->of.stack != NULL
			       : is_likely_holder(pool, state->of.stack);
	return holder->raw_state->phase != PHASE_BLOCKED && recent && !recent->wait &&
	       recent->time + FRESH_TICK_NS > holder->raw_state->time &&
	       is_likely_holder(pool, state->of.stack);
}

/* The number of uses, if none is there. */
static guint index_of_use(const struct pool_facts *pool, const struct stack *stack)
{
	guint index = 0;

	while (index < pool->uses->len &&
	       !stack_equal(g_array_index(pool->uses, struct thread_activity, index).stack, stack))
		index++;
	return index;
}

/* Where the latest holder at work was seen or, for holds too brief to see, a likely one. */
static struct stack *usual_place(struct known_pool *pool)
{
	for (guint i = pool->facts.uses->len; i-- > 0;) {
		const struct thread_activity *use =
			&g_array_index(pool->facts.uses, struct thread_activity, i);

		if (use->thread && use->frame_activity != FRAME_ACTIVITY_IDLE &&
		    is_at_work(use->stack))
			return use->stack;
	}
	if (pool->likely.stack && pool->facts.uses->len < MAX_USES &&
	    index_of_use(&pool->facts, pool->likely.stack) == pool->facts.uses->len)
		activities_add(pool->facts.uses,
			       &(struct thread_activity){.stack = pool->likely.stack,
							 .frame_activity = pool->likely_activity});
	return pool->likely.stack;
}

/* The latest comes last. Finding a peer is dear, so it is done once for each place. */
static void note_use(const struct survey *survey, struct pool_facts *pool,
		     const struct swept_thread *holder, struct thread_activity *thread_activity)
{
	guint index = index_of_use(pool, thread_activity->stack);
	bool is_listed = index < pool->uses->len;
	bool is_known =
		is_listed && g_array_index(pool->uses, struct thread_activity, index).thread;
	struct thread_activity use =
		is_known ? g_array_index(pool->uses, struct thread_activity, index)
			 : *thread_activity;

	if (!is_known)
		find_peer(survey, holder, &use);
	activities_add(pool->uses, &use);
	thread_activity->frame_activity = use.frame_activity;
	if (is_listed || pool->uses->len > MAX_USES)
		g_array_remove_index(pool->uses, is_listed ? index : 0);
	if (!is_known)
		g_free(use.peer);
}

static bool is_at_librarys_lock(const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (stack->frames[i]->role != FRAME_RUNTIME)
			return stack->frames[i]->role != FRAME_OWN;
	return true;
}

/* Its stack is NULL if the holder could not be seen at work. */
static struct thread_activity finish_look(const struct survey *survey, struct known_pool *pool,
					  const struct look *look, struct thread_state *state)
{
	struct swept_thread seen = {state, &look->raw_state};

	if (look->is_blocked)
		look_closer(survey->inspector, &look->raw_state, state);
	if (!state->of.stack ||
	    !is_in_same_wait(survey->image->context.process, &look->raw_state)) {
		seen = *look->swept;
		if (!is_seen_likely(survey, pool, &seen))
			return (struct thread_activity){.thread = seen.state->of.thread};
	}

	struct thread_activity thread_activity = thread_activity_of(seen.state);

	/* Such as the pool's own mutex, on the way to return it. */
	if (thread_activity.frame_activity == FRAME_ACTIVITY_LOCK &&
	    is_at_librarys_lock(thread_activity.stack))
		thread_activity.frame_activity = FRAME_ACTIVITY_RUNNING;
	note_use(survey, &pool->facts, &seen, &thread_activity);
	return thread_activity;
}

/* A stack that is only likely has so little weight that it counts only if the thread has no other.
 */
static void blame(const struct survey *survey, struct known_pool *pool,
		  const struct thread_activity *holder, uint64_t ns)
{
	*(struct blame_event *)array_add(survey->image->resolved->blames) =
		(struct blame_event){{stack_ref(holder->stack ?: usual_place(pool)), holder->thread,
				      pool->facts.address, holder->stack ? (double)ns : 1},
				     .time.ns = ns};
}

void blame_pool_holders(const struct survey *survey, struct known_pool *pool,
			const struct pool_state *found)
{
	struct pool_facts *facts = &pool->facts;
	g_autoptr(GArray) looks = array_new(sizeof(struct look), NULL);
	unsigned int shares = found->holders->len + facts->dead_holders + facts->unaccounted;
	bool may_be_brief = !pool->unaccounted_before && (!facts->is_counted || facts->in_use);

	if (begin_looks(survey, found->holders, looks))
		confirm_renewed(survey, pool, found->waiters, looks);
	g_array_set_size(facts->holders, 0);
	for_each_element(const struct look, look, looks) {
		struct thread_state state = {0};
		const struct thread_activity holder = finish_look(survey, pool, look, &state);

		activities_add(facts->holders, &holder);
		blame(survey, pool, &holder, pool->unblamed_ns / MAX(shares, 1));
		attribution_clear(&state);
	}
	if (!shares && (!pool->likely.stack || !may_be_brief))
		return;
	if (!shares)
		blame(survey, pool, &(struct thread_activity){.thread = pool->likely.thread},
		      pool->unblamed_ns);
	pool->unblamed_ns = 0;
}
