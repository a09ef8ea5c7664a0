#include "model/frame_rules.h"

#include <fnmatch.h>
#include <string.h>

const struct frame_rule *frame_rule_for(const struct frame_rule *table, const struct frame *frame)
{
	g_autofree char *label = frame_label(frame);

	for (const struct frame_rule *rule = table; rule->pattern; rule++)
		if (!fnmatch(rule->pattern, label, 0))
			return rule;
	return NULL;
}

static bool has_role(const struct frame *frame, enum rule_role role)
{
	return frame->rule && frame->rule->role == role;
}

bool stack_has_role(const struct stack *stack, enum rule_role role)
{
	for (size_t i = 0; stack && i < stack->depth; i++)
		if (has_role(stack->frames[i], role))
			return true;
	return false;
}

/* A task that is all a library's is its background work. Libraries also loop to read one reply. */
static bool may_be_endless(const struct stack *stack, size_t task)
{
	bool is_in_program = false;

	for (size_t i = 0; i < task; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->role != FRAME_OWN)
			continue;
		/* Ruby waits in a rescue clause in order to retry. */
		if (frame->is_in_loop || g_str_has_prefix(frame->nesting ?: "", "rescue ") ||
		    (i && has_role(stack->frames[i - 1], RULE_LOOP)))
			return true;
		is_in_program = true;
	}
	return !is_in_program;
}

static enum work_kind state_at(const struct stack *stack, size_t index)
{
	switch (stack->frames[index]->rule->role) {
	case RULE_TASK:
		return may_be_endless(stack, index) ? WORK_LOOP : WORK_TASK;
	case RULE_PERIODIC:
		return WORK_LOOP;
	case RULE_REQUEST:
		return WORK_REQUEST;
	case RULE_SERVICE:
		return WORK_SERVICE;
	case RULE_WORKER:
	case RULE_IDLE:
		return WORK_IDLE;
	default:
		return WORK_NONE;
	}
}

struct request_state stack_request_state(const struct stack *stack)
{
	struct request_state request = {0};
	bool is_past_call = false;

	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];

		is_past_call |= frame->role == FRAME_OWN;
		if (!frame->rule)
			continue;
		/* A request may run a task itself, as when its executor is full. */
		if (!request.state || has_role(frame, RULE_REQUEST) ||
		    (request.state == WORK_IDLE && has_role(frame, RULE_SERVICE)))
			request.state = state_at(stack, i);
		request.has_client |= has_role(frame, RULE_REQUEST) && frame->rule->serves_clients;
		if (has_role(frame, RULE_WORKER))
			request.worker = frame;
		if (has_role(frame, RULE_CONNECTION) && !request.connection && !is_past_call)
			request.connection = frame;
		if (has_role(frame, RULE_CALL) && !is_past_call)
			request.call = frame->rule->frame_activity;
	}
	request.is_cut =
		stack && !strcmp(stack->frames[stack->depth - 1]->function, LEFT_OUT_FRAME);
	return request;
}

bool is_client_request(const struct stack *stack)
{
	const struct request_state request = stack_request_state(stack);

	return request.state == WORK_REQUEST &&
	       (request.has_client || (request.worker && request.worker->rule->serves_clients));
}

enum frame_activity frame_activity_of(const struct stack *stack, enum wait_kind kind,
				      enum activity activity)
{
	static const enum frame_activity by_activity[ACTIVITY_COUNT] = {
		[ACTIVITY_RUNNING] = FRAME_ACTIVITY_RUNNING,
		[ACTIVITY_LOCKING] = FRAME_ACTIVITY_LOCK,
		[ACTIVITY_WAITING_FOR_WORK] = FRAME_ACTIVITY_QUEUE,
		[ACTIVITY_WAITING_FOR_ROOM] = FRAME_ACTIVITY_QUEUE,
		[ACTIVITY_SLEEPING] = FRAME_ACTIVITY_SLEEP,
		[ACTIVITY_JOINING] = FRAME_ACTIVITY_THREAD,
		[ACTIVITY_IO] = FRAME_ACTIVITY_IO,
	};
	const struct request_state request = stack_request_state(stack);

	if (kind == WAIT_POOL)
		return FRAME_ACTIVITY_POOL;
	if (request.state == WORK_IDLE || request.state == WORK_SERVICE)
		return FRAME_ACTIVITY_IDLE;
	if (request.call && kind != WAIT_LOCK)
		return request.call;
	if (kind == WAIT_GVL || kind == WAIT_GC)
		return FRAME_ACTIVITY_RUNNING;
	if (kind == WAIT_IO)
		return FRAME_ACTIVITY_IO;
	return kind == WAIT_IDLE && activity == ACTIVITY_WAITING_FOR_WORK ? FRAME_ACTIVITY_IDLE
									  : by_activity[activity];
}
