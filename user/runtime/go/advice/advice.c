/* What findings say of Go that they say of no other runtime. */
#include "runtime/go/advice/advice.h"

#include <string.h>

#include "analyze/detector.h"

static bool is_in(const struct stack *stack, const char *function)
{
	for (size_t i = 0; stack && i < stack->depth && stack->frames[i]->role == FRAME_RUNTIME;
	     i++)
		if (g_str_equal(stack->frames[i]->function, function))
			return true;
	return false;
}

static const char *fix_deadlock(const struct open_wait *wait)
{
	if (!wait || wait->holder.thread != wait->thread)
		return NULL;
	if (is_in(wait->stack, "sync.(*RWMutex).RLock"))
		return "Then release the lock before this RLock. Even a read lock cannot be taken "
		       "twice: a writer that comes in between waits for the first, and the "
		       "second waits for that writer.";
	return "Then release the lock before this call, or give the callee a form that expects it "
	       "held: Go's locks cannot be taken twice.";
}

static const char *fix_stuck(const struct thread_activity *wait)
{
	if (awaits_room(wait))
		return "Nothing receives from the channel. If it limits concurrency, find the "
		       "path that keeps its slot. Otherwise its receiver has returned or is "
		       "stuck: let the send end with its context, or give a channel for one "
		       "result a buffer of one.";
	if (wait->object || is_remote_call(wait->frame_activity))
		return NULL;
	return "Find the goroutine that should end the wait, and why it has not. Wait in a select "
	       "with ctx.Done().";
}

static const char *fix(const struct finding *finding, const struct resource *root)
{
	switch (finding->kind) {
	case FINDING_DEADLOCK:
		return fix_deadlock(root->cycle);
	case FINDING_ORPHANED_LOCK:
		return "Then find the return or the recovered panic that skips its Unlock, and put "
		       "`defer` and the Unlock just after the Lock.";
	case FINDING_STUCK_THREADS:
		return fix_stuck(&g_array_index(root->waits, struct thread_activity, 0));
	default:
		return NULL;
	}
}

static void annotate(struct finding *finding, const struct resource *root)
{
	(void)root;
	if (finding->kind == FINDING_POOL_EXHAUSTION)
		finding_add_sentences(
			finding, NULL,
			"A Rows, a Tx or a Conn keeps its connection until it is closed. "
			"SetMaxOpenConns sets the size.");
}

/* A proxy cannot tell a long poll from a slow call, and gRPC's have deadlines of a minute or so. */
static bool may_relay_poll(const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth; i++)
		if (strcasestr(stack->frames[i]->function, "reverseproxy") ||
		    g_str_has_suffix(stack->frames[i]->function, "grpc.(*ClientConn).Invoke"))
			return true;
	return false;
}

const struct runtime_advice go_advice = {
	.runtime = "go",
	.wait_kinds = KIND_BIT(WAIT_POOL) | KIND_BIT(WAIT_AWAIT),
	.language = "Go",
	.task_noun = "goroutine",
	.has_own_threads = true,
	.fix = fix,
	.may_relay_poll = may_relay_poll,
	.annotate = annotate,
};
