/* Gives a wait the kind that its frames show. */
#include "reader/serving.h"

#include <sys/syscall.h>

remote_addr note_duty(struct reader *reader, thread_id thread, const struct thread_view *waiter,
		      const struct stack *stack)
{
	struct serving *serving = reader->serving;
	const struct duty duty = stack_duty(stack);

	serving->has_marks |= duty.state || duty.connection;
	if (duty.worker && !g_hash_table_contains(serving->members, NUMBER_KEY(thread)))
		g_hash_table_insert(serving->members, NUMBER_KEY(thread),
				    g_memdup2(&(struct member){.mark = duty.worker->mark},
					      sizeof(struct member)));
	note_likely_holder(reader, thread, stack);
	return duty.connection && waiter && ask_meaning(reader, waiter->cause).kind == WAIT_IDLE
		       ? learn_pool(reader, waiter, stack, &duty)
		       : 0;
}

static enum duty_state state_of(const struct reader *reader, thread_id thread,
				const struct duty *duty)
{
	const struct member *member =
		g_hash_table_lookup(reader->serving->members, NUMBER_KEY(thread));

	/* A server's worker has so deep a stack only in a request. */
	return !duty->state && duty->is_cut && member && member->mark->name ? DUTY_REQUEST
									    : duty->state;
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

struct wait_meaning meaning_by_frames(const struct reader *reader, thread_id thread,
				      const struct wait_cause *cause, const struct stack *stack,
				      remote_addr pool, struct wait_meaning meaning)
{
	const struct duty duty = stack_duty(stack);
	const struct lock_identity *identity = pool_identity(reader, pool);
	enum duty_state state = state_of(reader, thread, &duty);

	if (identity && meaning.kind == WAIT_IDLE && meaning.activity != ACTIVITY_IO &&
	    meaning.activity != ACTIVITY_SLEEPING)
		return (struct wait_meaning){WAIT_POOL, ACTIVITY_WAITING_FOR_CONNECTION, identity,
					     true};
	if (state == DUTY_IDLE && cause->class != CAUSE_PAGE_FAULT)
		meaning.kind = WAIT_IDLE;
	/* With no request around it, only a wait for a result shows that a loop is at work. */
	if (meaning.kind != WAIT_IDLE || state < DUTY_LOOP ||
	    (state == DUTY_LOOP && duty.call != DOING_HTTP && duty.call != DOING_QUERY &&
	     duty.call != DOING_FUTURE))
		return meaning;
	if (state == DUTY_TASK && meaning.activity == ACTIVITY_WAITING_FOR_WORK &&
	    polls_sockets(cause, meaning.activity) && !duty.call)
		return meaning;
	meaning.kind = polls_sockets(cause, meaning.activity) ? WAIT_IO : WAIT_AWAIT;
	if (state == DUTY_REQUEST && meaning.activity == ACTIVITY_WAITING_FOR_WORK)
		meaning.activity = meaning.kind == WAIT_IO ? ACTIVITY_IO : ACTIVITY_JOINING;
	return meaning;
}
