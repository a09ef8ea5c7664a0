/* Gives a wait the kind that its frames show. */
#include "resolve/serving.h"

#include <sys/syscall.h>

remote_addr note_request_state(struct resolver *resolver, thread_id thread,
			       const struct thread_view *waiter, const struct stack *stack)
{
	struct serving *serving = resolver->serving;
	const struct request_state request = stack_request_state(stack);

	serving->has_frame_rules |= request.state || request.connection;
	if (request.worker && !g_hash_table_contains(serving->pool_workers, NUMBER_KEY(thread)))
		g_hash_table_insert(serving->pool_workers, NUMBER_KEY(thread),
				    g_memdup2(&(struct pool_worker){.rule = request.worker->rule},
					      sizeof(struct pool_worker)));
	note_likely_holder(resolver, thread, stack);
	return request.connection && waiter &&
			       ask_meaning(resolver, waiter->cause).kind == WAIT_IDLE
		       ? learn_pool(resolver, waiter, stack, &request)
		       : 0;
}

static enum work_kind state_of(const struct resolver *resolver, thread_id thread,
			       const struct request_state *request)
{
	const struct pool_worker *pool_worker =
		g_hash_table_lookup(resolver->serving->pool_workers, NUMBER_KEY(thread));

	/* A server's worker has so deep a stack only in a request. */
	return !request->state && request->is_cut && pool_worker && pool_worker->rule->name
		       ? WORK_REQUEST
		       : request->state;
}

/* Ruby also sleeps in a poll, of one descriptor or none. */
static bool polls_sockets(const struct wait_cause *cause, enum activity activity)
{
	return activity == ACTIVITY_IO ||
	       (activity == ACTIVITY_WAITING_FOR_WORK && cause->syscall != SYS_futex &&
		!(cause->flags & (CAUSE_ONE_CONNECTION | CAUSE_NO_DESCRIPTOR)));
}

bool depends_on_frames(struct wait_meaning meaning)
{
	return !meaning.lock && (meaning.kind == WAIT_IDLE || meaning.kind == WAIT_IO);
}

struct wait_meaning meaning_by_frames(const struct resolver *resolver, thread_id thread,
				      const struct wait_cause *cause, const struct stack *stack,
				      remote_addr pool, struct wait_meaning meaning)
{
	const struct request_state request = stack_request_state(stack);
	const struct lock_identity *identity = pool_identity(resolver, pool);
	enum work_kind state = state_of(resolver, thread, &request);

	if (identity && meaning.kind == WAIT_IDLE && meaning.activity != ACTIVITY_IO &&
	    meaning.activity != ACTIVITY_SLEEPING)
		return (struct wait_meaning){WAIT_POOL, ACTIVITY_WAITING_FOR_CONNECTION, identity,
					     true};
	if (state == WORK_IDLE && cause->class != CAUSE_PAGE_FAULT)
		meaning.kind = WAIT_IDLE;
	/* With no request around it, only a wait for a result shows that a loop is at work. */
	if (meaning.kind != WAIT_IDLE || state < WORK_LOOP ||
	    (state == WORK_LOOP && request.call != FRAME_ACTIVITY_HTTP &&
	     request.call != FRAME_ACTIVITY_QUERY && request.call != FRAME_ACTIVITY_FUTURE))
		return meaning;
	if (state == WORK_TASK && meaning.activity == ACTIVITY_WAITING_FOR_WORK &&
	    polls_sockets(cause, meaning.activity) && !request.call)
		return meaning;
	meaning.kind = polls_sockets(cause, meaning.activity) ? WAIT_IO : WAIT_AWAIT;
	if (state == WORK_REQUEST && meaning.activity == ACTIVITY_WAITING_FOR_WORK)
		meaning.activity = meaning.kind == WAIT_IO ? ACTIVITY_IO : ACTIVITY_JOINING;
	return meaning;
}
