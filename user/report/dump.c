#include "report/dump.h"

#include "analyze/advice.h"
#include "analyze/phrases.h"
#include "analyze/wait_groups.h"
#include "model/frame_rules.h"

static void dumped_clear(void *dumped)
{
	g_ptr_array_unref(((struct dumped_thread *)dumped)->holders);
}

static void add_holder(const struct process_snapshot *process, struct dumped_thread *dumped,
		       thread_id id)
{
	const struct thread_snapshot *holder = find_thread(process, id);

	if (holder && !g_ptr_array_find(dumped->holders, holder, NULL))
		g_ptr_array_add(dumped->holders, (void *)holder);
}

static void add_lock(const struct process_snapshot *process, struct dumped_thread *dumped)
{
	const struct open_wait *wait = find_open_wait(process, dumped->thread->id);

	if (!wait)
		return;

	const struct pool_facts *pool = find_pool(process->facts.servers, wait->lock);

	dumped->lock = find_lock(process, wait->lock);
	dumped->stack = dumped->stack ?: wait->stack;
	if (pool) {
		for_each_element(const struct thread_activity, holder, pool->holders)
			add_holder(process, dumped, holder->thread);
	} else if (wait->holder.status == HOLDER_ALIVE) {
		add_holder(process, dumped, wait->holder.thread);
	} else if (is_held_by_readers(dumped->lock)) {
		for_each_element(const struct cost, reader, dumped->lock->holders)
			add_holder(process, dumped, reader->thread);
	} else if (wait->holder.is_inherited) {
		dumped->holder_unknown = "a fork has left it behind";
	} else {
		dumped->holder_unknown = wait->holder.status == HOLDER_EXITED
						 ? "it has exited"
						 : wait->holder.unknown_reason;
	}
}

static void add_chain(const struct process_snapshot *process, struct dumped_thread *dumped)
{
	const struct chained_wait *wait =
		find_chained_wait(process->facts.chained_waits, dumped->thread->id);

	if (!wait || (wait->chain->steps->len < 2 && !wait->chain->cycle))
		return;
	dumped->chain = wait->chain;
	dumped->holder_unknown = NULL;
	if (chain_first_lock(wait->chain))
		dumped->rank = RANK_WAITING;
}

/* A thread that runs has the stack of its latest tick, which may have come after the sweep. */
static const struct stack *running_at(const struct process_snapshot *process, thread_id thread)
{
	for_each_element(const struct cost, cost, process->costs[COSTS_RUNNING])
		if (cost->thread == thread && cost->stack)
			return cost->stack;
	return NULL;
}

bool is_running(const struct dumped_thread *dumped)
{
	return dumped->activity->kind == WAIT_CPU;
}

/* A sleep, a condition, a pipe or a child may as well be what a thread hangs on. */
static bool waits_for_work(const struct thread_activity *activity)
{
	const struct wait_object *object = activity->object;
	const struct request_state request = stack_request_state(activity->stack);

	return request.state == WORK_IDLE || request.state == WORK_SERVICE ||
	       (object && !request.call &&
		(object->kind == OBJECT_EVENTS || object->kind == OBJECT_LISTENER));
}

/* An executor's idle worker has only the runtime's frames too, but is the program's. */
static bool is_housekeeping(const struct process_snapshot *process,
			    const struct dumped_thread *dumped)
{
	return advice_for(process->facts.runtime)->has_own_threads &&
	       process->facts.analysis == ANALYSIS_FULL && dumped->thread->tid != process->pid &&
	       dumped->stack && !has_program_frames(dumped->stack) &&
	       !stack_request_state(dumped->stack).state;
}

static enum dump_rank rank_of(const struct process_snapshot *process,
			      const struct dumped_thread *dumped)
{
	if (dumped->activity->kind != WAIT_IDLE)
		return is_running(dumped) ? RANK_RUNNING : RANK_WAITING;
	if (is_housekeeping(process, dumped))
		return RANK_HOUSEKEEPING;
	if (waits_for_work(dumped->activity))
		return RANK_IDLE;
	return dumped->thread->tid == process->pid ? RANK_MAIN_MAY_BE_IDLE : RANK_MAY_BE_IDLE;
}

static int most_telling_first(const void *left, const void *right)
{
	const struct dumped_thread *a = left, *b = right;

	return descending(a->rank, b->rank)
		       ?: descending(a->activity->age_seconds, b->activity->age_seconds);
}

GArray *dump_threads(const struct process_snapshot *process)
{
	GArray *all = array_new(sizeof(struct dumped_thread), dumped_clear);

	if (!process->facts.all_threads || process->exited)
		return all;
	for_each_element(const struct thread_activity, activity, process->facts.all_threads) {
		const struct thread_snapshot *thread = find_thread(process, activity->thread);

		if (!thread)
			continue;

		struct dumped_thread *dumped = array_add(all);

		*dumped = (struct dumped_thread){
			thread,
			activity,
			activity->stack,
			.holders = g_ptr_array_new(),
			.noun = thread_noun((struct actor){process, thread}),
			.global_lock = global_lock_name(process->facts.runtime)};
		dumped->rank = rank_of(process, dumped);
		add_lock(process, dumped);
		add_chain(process, dumped);
		if (is_running(dumped) && !dumped->stack)
			dumped->stack = running_at(process, thread->id);
	}
	g_array_sort(all, most_telling_first);
	return all;
}

char *describe_dumped(const struct dumped_thread *dumped, unsigned int threads)
{
	const struct thread_activity *activity = dumped->activity;
	g_autofree char *lock = dumped->lock ? describe_lock(dumped->lock) : NULL;
	const struct chain_step *first = dumped->chain ? chain_step(dumped->chain, 0) : NULL;

	if (lock)
		return g_strconcat("waiting for ", lock, NULL);
	if (first && (first->link == LINK_DATABASE_LOCK || first->link == LINK_SEMAPHORE))
		return g_strconcat("waiting for the ", first->link_name, NULL);
	if (first && first->is_retried)
		return g_strconcat("trying for a lock on ", first->link_name, NULL);
	if (dumped->rank == RANK_HOUSEKEEPING)
		return g_strdup("idle in the runtime's own code");
	if (activity->kind == WAIT_GC)
		return g_strdup("paused by the runtime");
	if (activity->kind == WAIT_GVL)
		return g_strconcat("waiting for the ", dumped->global_lock, NULL);
	if (activity->frame_activity == FRAME_ACTIVITY_IDLE && !activity->object)
		return g_strdup(dumped->rank == RANK_IDLE ? "waiting for work"
							  : "waiting on a queue or a condition");
	if (activity->frame_activity == FRAME_ACTIVITY_UNKNOWN && !activity->object &&
	    !activity->phrase)
		return g_strdup("in a wait of an unknown kind");
	return describe_shared_wait(activity, threads);
}
