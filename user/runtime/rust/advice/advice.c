/* What findings say of Rust that they say of no other runtime. */
#include "runtime/rust/advice/advice.h"

#include <string.h>

#include "analyze/detector.h"
#include "model/lock_site.h"
#include "runtime/rust/tokio_frames.h"

#define GUARDS                                                                                   \
	"A guard lasts to the end of its block, and a temporary one to the end of the `match`, " \
	"`if let` or `while let` that made it: drop it as soon as the data has been read."
#define FREE_THE_WORKER                                                                           \
	"The worker runs no other task meanwhile, and may keep the whole runtime from its "       \
	"sockets and timers. Await the call's asynchronous form, such as tokio::time::sleep or "  \
	"tokio::fs, or move it to tokio::task::spawn_blocking. A long computation belongs there " \
	"too, or on Rayon."
#define LINE_TABLES                                                                            \
	"To see the functions that the compiler has inlined there, build with `debug = 1` in " \
	"Cargo's profile."

static const char *fix(const struct finding *finding, const struct resource *root)
{
	const struct open_wait *oldest = root->lock ? root->lock->oldest_wait : NULL;

	if (finding->kind == FINDING_BLOCKED_EVENT_LOOP)
		return FREE_THE_WORKER;
	if (finding->kind != FINDING_LONG_WAIT || !oldest || !oldest->confirmed ||
	    oldest->holder.status != HOLDER_UNKNOWN || lock_is_initialiser(&root->lock->identity))
		return NULL;
	if (oldest->suspect || oldest->holder.suspects[0])
		return "Check whether a suspect has a guard for it, and what keeps that thread. If "
		       "none has, a waiter may have one itself, or a suspended task.";
	return "No other thread seems to have it. A waiter may have a guard for it already, a task "
	       "may keep one across an .await, or one was leaked. Only a restart helps then.";
}

/* The name of the function that a closure or an async block is in; NULL for any other frame. */
static char *enclosing_function(const struct frame *frame)
{
	const char *end = strstr(frame->function, "::{");

	/* With only line tables, an inlined one is known by its place. */
	if (frame->function[0] == '{')
		return frame_describe(frame);
	return end ? g_strndup(frame->function, end - frame->function) : NULL;
}

/* An async fn is compiled as a closure. Those that await each other are a task's outer frames. */
static char *async_fn_in(const struct stack *stack)
{
	char *name = NULL;
	bool is_in_program = false;

	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];

		if (is_in_program && g_str_has_prefix(frame->function, "tokio::runtime::") &&
		    (polls_tokio_task(frame) || is_tokio_scheduler(frame)))
			break;
		if (frame->role != FRAME_OWN)
			continue;

		g_autofree char *function = enclosing_function(frame);

		is_in_program = true;
		if (!function)
			g_clear_pointer(&name, g_free);
		else if (!name)
			name = g_steal_pointer(&function);
	}
	return name;
}

/* False if no frame has its name. */
static bool name_async_fn(struct finding *finding, const struct stack *stack)
{
	g_autofree char *name = async_fn_in(stack);
	g_autofree char *sentence = g_strconcat("That is in the async fn ", name, ".", NULL);

	if (!name)
		return false;
	json_object_set_new(finding->evidence, "async_fn", json_string(name));
	finding_add_sentences(finding, sentence, NULL);
	return true;
}

static const struct stack *costliest_stack(const GArray *holders)
{
	for_each_element(const struct participant, holder, holders)
		if (holder->stack)
			return holder->stack;
	return NULL;
}

static bool is_in_tokio_task(const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth; i++)
		if (is_tokio_scheduler(stack->frames[i]))
			return !strstr(stack->frames[i]->function, "::blocking::");
	return false;
}

static void annotate(struct finding *finding, const struct resource *root)
{
	const struct stack *holder =
		costliest_stack(finding->holders) ?: costliest_stack(finding->waiters);
	const struct frame *culprit = stack_culprit(holder);
	bool is_inlined = culprit && culprit->function[0] == '(';
	bool is_stalled_by_task =
		finding->kind == FINDING_STALLED_WORKERS && is_in_tokio_task(holder);

	if (finding->kind == FINDING_BLOCKED_EVENT_LOOP || is_stalled_by_task)
		is_inlined |= !name_async_fn(finding, holder) && holder;
	if (is_stalled_by_task)
		finding_add_sentences(finding, NULL, FREE_THE_WORKER);
	if (root->lock && !lock_is_initialiser(&root->lock->identity))
		finding_add_sentences(finding, NULL, GUARDS);
	if (is_inlined)
		finding_add_sentences(finding, NULL, LINE_TABLES);
}

const struct runtime_advice rust_advice = {
	.runtime = "rust",
	.wait_kinds = KIND_BIT(WAIT_AWAIT),
	.language = "Rust",
	.loops_share_tasks = true,
	.fix = fix,
	.annotate = annotate,
};
