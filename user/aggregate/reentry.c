#include "aggregate/reentry.h"

#include <string.h>

#include "model/lock_site.h"

/* How far the function that a program calls can be from where the C library waits. */
#define LOCKING_FRAMES 4

/* These share one lock. */
static const char *const ALLOCATOR[] = {
	"malloc",   "free",	     "cfree",	       "calloc",      "realloc",
	"memalign", "aligned_alloc", "posix_memalign", "malloc_trim", NULL};

static bool is_in_allocator(const struct stack *stack, size_t depth)
{
	for (size_t i = 0; i < MIN(stack->depth, depth); i++) {
		const char *function = stack->frames[i]->function;

		if (g_str_equal(function, SIGNAL_FRAME))
			break;
		if (g_strv_contains(ALLOCATOR, function))
			return true;
	}
	return false;
}

static bool is_in_locking_code(const struct stack *waiter, const struct stack *other)
{
	if (!other)
		return false;
	if (!strstr(waiter->frames[0]->function, "lll_lock_wait_private"))
		return stack_shares_lock_site(waiter, other);
	/* The C library's own locks are held only inside it. */
	for (size_t i = 0; i < other->depth; i++)
		if (other->frames[i]->function_id == waiter->frames[1]->function_id)
			return true;
	return is_in_allocator(waiter, LOCKING_FRAMES) && is_in_allocator(other, other->depth);
}

/* The signal came while it only waited for that lock itself. */
static bool was_waiting(const struct stack *waiter, const struct stack *interrupted)
{
	size_t i = 0;

	for (; i < MIN(MIN(waiter->depth, interrupted->depth), LOCKING_FRAMES) &&
	       waiter->frames[i]->role == FRAME_RUNTIME;
	     i++)
		if (waiter->frames[i]->function_id != interrupted->frames[i]->function_id)
			return i && strstr(waiter->frames[0]->function, "lll_lock_wait");
	return i > 0;
}

static bool has_company(const struct thread_state *waiter, GHashTable *thread_states)
{
	for_each_value(const struct thread_state, other, thread_states)
		if (other->of.lock != waiter->of.lock &&
		    is_in_locking_code(waiter->of.stack, other->of.stack))
			return true;
	return false;
}

bool reenters_lock(const struct thread_state *waiter, GHashTable *thread_states)
{
	struct stack *interrupted = stack_outside(waiter->of.stack, SIGNAL_FRAME);
	bool reenters = interrupted && is_in_locking_code(waiter->of.stack, interrupted) &&
			!was_waiting(waiter->of.stack, interrupted) &&
			!has_company(waiter, thread_states);

	stack_unref(interrupted);
	return reenters;
}
