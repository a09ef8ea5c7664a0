#include "analyze/line_advice.h"

#include <string.h>

#define COUNT_ADVICE                                                                              \
	"The line is a reference count, which each copy of the pointer writes. Pass the pointer " \
	"by reference, or shard it: give each thread an object of its own."

/* Data that the program shares without naming it, by a part of the name of the code that uses it.
 */
static const struct {
	const char *function;
	const char *advice;
} HIDDEN_STATE[] = {
	{"pthread_mutex_", LOCK_LINE_ADVICE}, {"pthread_rwlock_", LOCK_LINE_ADVICE},
	{"pthread_spin_", LOCK_LINE_ADVICE},  {"_Sp_counted_base", COUNT_ADVICE},
	{"__shared_count", COUNT_ADVICE},     {"alloc::sync::Arc", COUNT_ADVICE},
};

bool stalls_inside(const struct finding *finding, const char *function)
{
	const struct stack *stack =
		finding->waiters->len ? g_array_index(finding->waiters, struct participant, 0).stack
				      : NULL;
	const struct frame *own = stack_culprit(stack);

	for (size_t i = 0; stack && i < stack->depth && stack->frames[i] != own; i++)
		if (strstr(stack->frames[i]->function, function))
			return true;
	return false;
}

bool has_one_writer(const struct finding *finding)
{
	return count_threads(finding->holders) == 1 && count_threads(finding->waiters) > 1;
}

const char *advise_on_line(const struct finding *finding, enum sharing sharing)
{
	if (sharing == SHARING_FALSE)
		return "The threads use different data, so padding ends it: give each thing that "
		       "is "
		       "written a line of its own, as with alignas(64), or count in a local "
		       "variable.";
	for (size_t row = 0; row < G_N_ELEMENTS(HIDDEN_STATE); row++)
		if (stalls_inside(finding, HIDDEN_STATE[row].function))
			return HIDDEN_STATE[row].advice;
	if (has_one_writer(finding))
		return "One thread writes what the others read, so padding cannot help. Write it "
		       "less often, or let each reader keep a copy that it refreshes now and then.";
	return "The threads use the same data, so padding cannot help. Shard it: keep a copy for "
	       "each thread or CPU, each on a line of its own, and combine them on reading; or "
	       "write less often.";
}
