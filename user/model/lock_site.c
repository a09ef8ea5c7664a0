#include "model/lock_site.h"

#include <fnmatch.h>
#include <string.h>

/* The frames between a system call and the pthread function that the program called. */
#define LIBC_FRAMES 6

/* Patterns for a method's name, in lower case. A helper does nothing but lock or unlock. */
static const char *const LOCKING[] = {
	"lock",		"xlock",   "lock_or_*",	   "*rdlock", "*wrlock", "*mutex_lock*",
	"*mutex_enter", "acquire", "acquire_lock", "enter",   NULL,
};
/* These may be helpers too, or jobs that both lock and unlock. */
static const char *const PERHAPS_LOCKING[] = {
	"*_lock", "lock_*", "*mutex*", "*acquire*", "*_enter", "enter_*", "*lead*", "*_turn", NULL,
};
/* These do more than their last word. */
static const char *const COMPOUND[] = {"*_and_*", "*_then_*", "lock_*", NULL};
static const char *const UNLOCKING[] = {
	"*unlock", "unlock_or_*", "release", "*_release", "release_*lock",
	"leave",   "*_leave",	  "leave_*", NULL,
};
/* These take a block, and are on the stack for the whole hold. */
static const char *const BRACKETING[] = {
	"with_*lock",	"with_*mutex", "with_*monitor", "withlock", "*synchronize",
	"synchronized", "locked",      "exclusively",	NULL,
};

/* What follows the last separator, less any template arguments. */
static char *method_name(const char *function)
{
	const char *end = *function ? function + 1 + strcspn(function + 1, "<(") : function;
	const char *start = end;

	while (start > function && !strchr(":#.", start[-1]))
		start--;
	return g_strndup(start, end - start);
}

bool frame_is_named(const struct frame *frame, const char *const *patterns)
{
	g_autofree char *method = method_name(frame->function);
	g_autofree char *lower = g_ascii_strdown(method, -1);

	for (; !frame->unnamed && *patterns; patterns++)
		if (!fnmatch(*patterns, lower, 0))
			return true;
	return false;
}

/* A constructor that blocks on a lock, or a destructor that releases one, is a guard's. */
static bool is_guard(const struct frame *frame, bool of_release)
{
	g_autofree char *method = method_name(frame->function);
	g_autofree char *constructor = g_strconcat(method, "::", method, NULL);

	if (of_release)
		return method[0] == '~' || strstr(frame->function, "::~");
	return g_str_has_suffix(frame->function, constructor) || g_str_has_suffix(method, "Lock") ||
	       g_str_has_suffix(method, "Guard");
}

bool frame_only_locks(const struct frame *frame)
{
	return frame_is_named(frame, LOCKING) || frame_is_named(frame, BRACKETING) ||
	       is_guard(frame, false);
}

static bool only_unlocks(const struct frame *frame)
{
	return (frame_is_named(frame, UNLOCKING) && !frame_is_named(frame, COMPOUND)) ||
	       frame_is_named(frame, BRACKETING) || is_guard(frame, true);
}

/* In a static binary, the C library's own helpers look like the program's functions. */
static size_t first_caller(const struct stack *stack)
{
	size_t first = 0;

	for (size_t i = 0; i < MIN(stack->depth, LIBC_FRAMES); i++)
		if (stack->frames[i]->role == FRAME_RUNTIME &&
		    g_str_has_prefix(stack->frames[i]->function, "pthread_"))
			first = i + 1;
	while (first < stack->depth && stack->frames[first]->role == FRAME_RUNTIME)
		first++;
	return first;
}

static size_t find_site(const struct stack *waiter)
{
	size_t first = first_caller(waiter);

	for (size_t i = first; i < waiter->depth; i++)
		if (waiter->frames[i]->role != FRAME_RUNTIME &&
		    !frame_only_locks(waiter->frames[i]))
			return i;
	return first;
}

/* Returns the stack's depth if it has only built-in frames. Each sweep asks, for every waiter. */
static size_t site_index(const struct stack *waiter)
{
	int *end = &((struct stack *)waiter)->lock_site_end;

	if (!g_atomic_int_get(end))
		g_atomic_int_set(end, (int)find_site(waiter) + 1);
	return (size_t)g_atomic_int_get(end) - 1;
}

const struct frame *stack_lock_site(const struct stack *waiter)
{
	size_t site = waiter ? site_index(waiter) : 0;

	return waiter && site < waiter->depth ? waiter->frames[site] : NULL;
}

static const struct frame *find_function(const struct stack *stack, const struct frame *wanted)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (stack->frames[i]->function_id == wanted->function_id)
			return stack->frames[i];
	return NULL;
}

bool stack_shares_lock_site(const struct stack *waiter, const struct stack *other)
{
	if (!waiter || !other)
		return false;

	size_t site = site_index(waiter);

	/* Where the program cannot be told from its C library, any frame may be the one. */
	for (; site < waiter->depth; site++) {
		if (find_function(other, waiter->frames[site]))
			return true;
		if (waiter->frames[site]->role != FRAME_UNSURE)
			break;
	}
	if (site + 1 >= waiter->depth || !(waiter->frames[site]->unnamed ||
					   frame_is_named(waiter->frames[site], PERHAPS_LOCKING)))
		return false;

	/* A helper locks before its caller goes on to wait; a job is called after. */
	const struct frame *caller = waiter->frames[site + 1];
	const struct frame *shared = find_function(other, caller);

	if (!shared || caller->role == FRAME_RUNTIME)
		return false;
	return caller->line != shared->line ? caller->line < shared->line
					    : caller->address < shared->address;
}

static const struct frame *find_culprit(const struct stack *holder)
{
	const struct frame *best = NULL;
	bool past_helpers = false;

	for (size_t i = first_caller(holder); i < holder->depth; i++) {
		const struct frame *frame = holder->frames[i];

		if (frame->role == FRAME_RUNTIME)
			continue;
		past_helpers = past_helpers || !only_unlocks(frame);
		if (past_helpers && (!best || frame->role < best->role))
			best = frame;
		if (best && best->role == FRAME_OWN)
			break;
	}
	return best ?: stack_lock_site(holder);
}

/* The daemon asks each second, of every stack in its window. */
const struct frame *stack_culprit(const struct stack *holder)
{
	if (!holder)
		return NULL;

	const struct frame **culprit = &((struct stack *)holder)->culprit;

	if (!g_atomic_pointer_get(culprit))
		g_atomic_pointer_set(culprit, find_culprit(holder));
	return g_atomic_pointer_get(culprit);
}

const struct frame *stack_place(const struct stack *stack)
{
	return stack_culprit(stack) ?: stack_own_frame(stack);
}

bool stacks_share_a_loop(const struct stack *a, const struct stack *b)
{
	for (size_t i = 0; a && b && i < a->depth; i++) {
		const struct frame *frame = a->frames[i];
		const struct frame *shared =
			frame->role == FRAME_RUNTIME ? NULL : find_function(b, frame);

		if (shared)
			return shared->address != frame->address;
	}
	return false;
}

static bool same_call(const struct frame *a, const struct frame *b)
{
	return a->function_id == b->function_id && a->address == b->address;
}

struct stack *stack_restore_tail_caller(const struct stack *release, const struct stack *during)
{
	if (!release || !during)
		return NULL;

	/* Both count from the inside. Above them, the stacks agree. */
	size_t released = release->depth, held = during->depth;

	while (released && held &&
	       same_call(release->frames[released - 1], during->frames[held - 1]))
		released--, held--;
	if (released == release->depth || !released || !held ||
	    release->frames[released - 1]->function_id == during->frames[held - 1]->function_id)
		return NULL;
	for (size_t i = 0; i < released; i++)
		if (release->frames[i]->role != FRAME_RUNTIME && !only_unlocks(release->frames[i]))
			return NULL;

	size_t missing = held - 1;

	while (missing && during->frames[missing]->role == FRAME_RUNTIME)
		missing--;
	if (during->frames[missing]->role == FRAME_RUNTIME)
		return NULL;

	g_autoptr(GPtrArray) frames = g_ptr_array_new();

	for (size_t i = 0; i < released; i++)
		g_ptr_array_add(frames, release->frames[i]);
	for (size_t i = missing; i < during->depth; i++)
		g_ptr_array_add(frames, during->frames[i]);
	return stack_new(frames);
}
