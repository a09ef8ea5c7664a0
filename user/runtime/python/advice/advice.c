/* What findings say of Python that they say of no other runtime. */
#include "runtime/python/advice/advice.h"

#include "analyze/detector.h"
#include "model/frame_rules.h"
#include "model/lock_site.h"

#define RELEASING_THE_GIL "Py_BEGIN_ALLOW_THREADS, `with nogil` in Cython, or ctypes.CDLL"

static const struct stack *top_holder(const struct finding *finding)
{
	const struct frame *culprit =
		finding->blame->len ? g_array_index(finding->blame, struct blame, 0).frame : NULL;

	for_each_element(const struct participant, holder, finding->holders)
		if (culprit && stack_culprit(holder->stack) &&
		    frame_method(stack_culprit(holder->stack)) == frame_method(culprit))
			return holder->stack;
	return NULL;
}

/* The innermost of the program's own, or NULL. */
static const struct frame *coroutine_in(const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->role == FRAME_OWN && frame->rule && frame->rule->role == RULE_HANDLER)
			return frame;
	}
	return NULL;
}

/* The first of a C extension's functions, from the C library outward, that has a name. */
static const struct frame *extension_in(const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->role == FRAME_OWN || g_str_has_suffix(frame->path ?: "", ".py"))
			break;
		if (frame->role == FRAME_LIBRARY)
			return frame;
	}
	return NULL;
}

static const char *fix(const struct finding *finding, const struct resource *root)
{
	bool is_import = root->lock && g_str_equal(root->lock->identity.type, "import");

	if (finding->kind == FINDING_BLOCKED_EVENT_LOOP)
		return "All of the loop's tasks wait meanwhile. Await the call's asynchronous "
		       "form, or hand the call to run_in_executor or asyncio.to_thread. Work that "
		       "needs the CPU belongs in a ProcessPoolExecutor.";
	if (finding->kind == FINDING_LONG_WAIT && is_import)
		return "Every thread that needs this module waits until it has loaded. Import it "
		       "before any thread starts, or move the slow work out of its top level.";
	if (finding->kind != FINDING_ORPHANED_LOCK || !root->lock)
		return NULL;
	if (root->lock->oldest_wait->holder.is_inherited)
		return "Then start processes with multiprocessing's \"spawn\" or \"forkserver\" "
		       "method, fork before any thread starts, or make a new lock in the child "
		       "with os.register_at_fork.";
	return "Then find the return or exception that skips its release(), and take the lock in "
	       "a `with` statement.";
}

static void tell_place(struct finding *finding, const char *start, const struct frame *frame)
{
	g_autofree char *place = frame_describe(frame);
	g_autofree char *sentence = frame ? g_strconcat(start, place, ".", NULL) : NULL;

	if (sentence)
		finding_add_sentences(finding, sentence, NULL);
}

static void annotate(struct finding *finding, const struct resource *root)
{
	const struct stack *holder = top_holder(finding);

	if (finding->kind == FINDING_GVL_CONTENTION)
		tell_place(finding, "It has the GIL in the C function ", extension_in(holder));
	if (finding->kind == FINDING_GVL_CONTENTION && extension_in(holder) &&
	    !is_held_asleep(root->lock))
		finding_add_sentences(
			finding, NULL,
			"While that C function uses no Python objects, it can release "
			"the GIL (" RELEASING_THE_GIL ").");
	if (finding->kind == FINDING_BLOCKED_EVENT_LOOP &&
	    coroutine_in(holder) != stack_culprit(holder))
		tell_place(finding, "That is called by the coroutine ", coroutine_in(holder));
}

/* A `with` statement leaves no frame, so the thread's connection tells. */
static const char *transaction_of(struct actor actor, const struct stack *stack)
{
	const GArray *sessions = actor.process->facts.sessions;

	if (!sessions || !actor.thread || stack_request_state(stack).call == FRAME_ACTIVITY_QUERY)
		return NULL;
	for_each_element(const struct database_session, session, sessions)
		if (session->thread == actor.thread->id && session->is_in_transaction)
			return ANY_TRANSACTION;
	return NULL;
}

const struct runtime_advice python_advice = {
	.runtime = "python",
	.wait_kinds = KIND_BIT(WAIT_GVL) | KIND_BIT(WAIT_POOL) | KIND_BIT(WAIT_AWAIT),
	.language = "Python",
	.global_lock = "GIL",
	.releasing_global_lock = RELEASING_THE_GIL,
	.fix = fix,
	.transaction_of = transaction_of,
	.annotate = annotate,
};
