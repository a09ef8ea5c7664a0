#include "model/followers.h"

#include "model/frame_rules.h"
#include "model/lock_site.h"

static const char *const RECEIVING[] = {"*accept*", "*recv*", "*receive*", "read",
					"*_read",   "*gets",  "read*",	   NULL};
static const char *const POLLING[] = {"*poll*", "*select*", NULL};
static const char *const MAIN[] = {"main", NULL};

enum leaders_wait leaders_wait(const struct stack *leader)
{
	enum leaders_wait wait = LEADER_TAKES;

	for (size_t i = 0; leader && i < leader->depth && leader->frames[i]->role != FRAME_OWN;
	     i++) {
		if (leader->frames[i]->role == FRAME_RUNTIME &&
		    frame_is_named(leader->frames[i], RECEIVING))
			return LEADER_RECEIVES;
		wait = frame_is_named(leader->frames[i], POLLING) ? LEADER_POLLS : wait;
	}
	return wait;
}

/* The stack's depth if it is not in that function. */
static size_t index_of(const struct stack *stack, const struct frame *wanted)
{
	size_t index = 0;

	while (index < stack->depth &&
	       (!wanted || stack->frames[index]->function_id != wanted->function_id))
		index++;
	return index;
}

static bool repeats(const struct frame *frame)
{
	return frame->is_in_loop || (frame->rule && (frame->rule->role == RULE_LOOP ||
						     frame->rule->role == RULE_PERIODIC));
}

static bool knows_loops(const struct frame *frame)
{
	return frame->is_managed || g_str_has_suffix(frame->path ?: "", ".rb") ||
	       g_str_has_suffix(frame->path ?: "", ".py");
}

/* Loops are known only in the program's own managed code, so any other frame may be one. */
static bool comes_only_once(const struct stack *waiter, size_t site)
{
	bool is_past_program = false;

	for (size_t i = site; i < waiter->depth; i++) {
		const struct frame *frame = waiter->frames[i];

		if (repeats(frame) || g_str_equal(frame->function, LEFT_OUT_FRAME))
			return false;
		if (frame->role == FRAME_RUNTIME)
			is_past_program = true;
		else if (is_past_program || frame->role != FRAME_OWN || !knows_loops(frame))
			return false;
	}
	return site < waiter->depth;
}

/* The runtime took the lock in order to call the program once, as to fill a cache's entry. */
static bool is_in_callback(const struct stack *waiter, size_t site, const struct stack *leader)
{
	size_t own = index_of(leader, stack_own_frame(leader));

	if (own == leader->depth || leader->frames[own]->role != FRAME_OWN)
		return false;
	for (size_t i = 0; i < site; i++) {
		size_t shared = index_of(leader, waiter->frames[i]);

		if (waiter->frames[i]->role == FRAME_RUNTIME && shared > own &&
		    shared < index_of(leader, waiter->frames[site]) &&
		    !frame_only_locks(waiter->frames[i]))
			return true;
	}
	return false;
}

bool may_follow(const struct stack *waiter, const struct stack *leader)
{
	if (!stack_shares_lock_site(waiter, leader))
		return false;

	size_t site = index_of(waiter, stack_lock_site(waiter));

	return !is_in_callback(waiter, site, leader) &&
	       (!comes_only_once(waiter, site) || leaders_wait(leader) == LEADER_RECEIVES);
}

/* A native function has its file in one stack and not in another, if its DWARF came late. */
static uint64_t method_of(const struct frame *frame)
{
	return knows_loops(frame) ? frame_method(frame) : frame->function_id;
}

uint64_t stack_path_bits(const struct stack *waiter, const struct stack *stack)
{
	const struct frame *site = stack_lock_site(waiter);

	if (!site || !stack)
		return 0;
	for (size_t i = index_of(stack, site); i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];
		uint64_t hash = hash_mix(0, method_of(frame));

		/* The main thread often joins the workers that it has started. */
		if (frame_is_named(frame, MAIN) && !repeats(frame))
			break;
		if (frame->role != FRAME_RUNTIME && method_of(frame) != method_of(site))
			return 1ULL << hash % 64 | 1ULL << (hash >> 6) % 64;
		if (repeats(frame))
			break;
	}
	return 0;
}
