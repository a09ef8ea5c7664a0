#include "base/marks.h"

#include <fnmatch.h>
#include <string.h>

const struct mark *mark_for(const struct mark *table, const struct frame *frame)
{
	g_autofree char *label = frame_label(frame);

	for (const struct mark *mark = table; mark->pattern; mark++)
		if (!fnmatch(mark->pattern, label, 0))
			return mark;
	return NULL;
}

static bool has_role(const struct frame *frame, enum mark_role role)
{
	return frame->mark && frame->mark->role == role;
}

/* A task that is all a library's is its background work. Libraries also loop to read one reply. */
static bool may_be_endless(const struct stack *stack, size_t task)
{
	bool has_own_frame = false;

	for (size_t i = 0; i < task; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->role != FRAME_OWN)
			continue;
		/* Ruby waits in a rescue clause in order to retry. */
		if (frame->is_in_loop || g_str_has_prefix(frame->nesting ?: "", "rescue ") ||
		    (i && has_role(stack->frames[i - 1], MARK_LOOP)))
			return true;
		has_own_frame = true;
	}
	return !has_own_frame;
}

static enum duty_state state_at(const struct stack *stack, size_t index)
{
	switch (stack->frames[index]->mark->role) {
	case MARK_TASK:
		return may_be_endless(stack, index) ? DUTY_LOOP : DUTY_TASK;
	case MARK_PERIODIC:
		return DUTY_LOOP;
	case MARK_REQUEST:
		return DUTY_REQUEST;
	case MARK_SERVICE:
		return DUTY_SERVICE;
	case MARK_WORKER:
	case MARK_IDLE:
		return DUTY_IDLE;
	default:
		return DUTY_NONE;
	}
}

struct duty stack_duty(const struct stack *stack)
{
	struct duty duty = {0};
	bool is_past_call = false;

	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];

		is_past_call |= frame->role == FRAME_OWN;
		if (!frame->mark)
			continue;
		/* A request may run a task itself, as when its executor is full. */
		if (!duty.state || has_role(frame, MARK_REQUEST) ||
		    (duty.state == DUTY_IDLE && has_role(frame, MARK_SERVICE)))
			duty.state = state_at(stack, i);
		duty.has_client |= has_role(frame, MARK_REQUEST) && frame->mark->serves_clients;
		if (has_role(frame, MARK_WORKER))
			duty.worker = frame;
		if (has_role(frame, MARK_CONNECTION) && !duty.connection && !is_past_call)
			duty.connection = frame;
		if (has_role(frame, MARK_CALL) && !is_past_call)
			duty.call = frame->mark->doing;
	}
	duty.is_cut = stack && !strcmp(stack->frames[stack->depth - 1]->function, LEFT_OUT_FRAME);
	return duty;
}

enum doing doing_of(const struct stack *stack, enum wait_kind kind, enum activity activity)
{
	static const enum doing by_activity[ACTIVITY_COUNT] = {
		[ACTIVITY_RUNNING] = DOING_RUNNING,
		[ACTIVITY_LOCKING] = DOING_LOCK,
		[ACTIVITY_WAITING_FOR_WORK] = DOING_QUEUE,
		[ACTIVITY_WAITING_FOR_ROOM] = DOING_QUEUE,
		[ACTIVITY_SLEEPING] = DOING_SLEEP,
		[ACTIVITY_JOINING] = DOING_THREAD,
		[ACTIVITY_IO] = DOING_IO,
	};
	const struct duty duty = stack_duty(stack);

	if (kind == WAIT_POOL)
		return DOING_POOL;
	if (duty.state == DUTY_IDLE || duty.state == DUTY_SERVICE)
		return DOING_IDLE;
	if (duty.call && kind != WAIT_LOCK)
		return duty.call;
	if (kind == WAIT_GVL || kind == WAIT_GC)
		return DOING_RUNNING;
	if (kind == WAIT_IO)
		return DOING_IO;
	return kind == WAIT_IDLE && activity == ACTIVITY_WAITING_FOR_WORK ? DOING_IDLE
									  : by_activity[activity];
}
