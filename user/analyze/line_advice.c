#include "analyze/line_advice.h"

#include <string.h>

#define LOCK_ADVICE                                                                                \
	"The line is a lock's. Its threads seldom sleep, but each turn moves the line to another " \
	"CPU. Shard the lock, or do more at each turn and so take it less often."
#define COUNT_ADVICE                                                                              \
	"The line is a reference count, which each copy of the pointer writes. Pass the pointer " \
	"by reference, or shard it: give each thread an object of its own."

/* Data that the program shares without naming it, by a part of the name of the code that uses it.
 */
static const struct {
	const char *function;
	const char *advice;
} HIDDEN_STATE[] = {
	{"pthread_mutex_", LOCK_ADVICE},
	{"pthread_rwlock_", LOCK_ADVICE},
	{"pthread_spin_", LOCK_ADVICE},
	{"java.util.concurrent.locks.", LOCK_ADVICE},
	{"_Sp_counted_base", COUNT_ADVICE},
	{"__shared_count", COUNT_ADVICE},
	{"alloc::sync::Arc", COUNT_ADVICE},
	{"java.util.Random.", "The line is the seed of a Random that the threads share. Shard it: "
			      "use ThreadLocalRandom."},
};

static const char *advise_on_hidden_state(const struct stack *stack)
{
	const struct frame *own = stack_culprit(stack);

	for (size_t i = 0; stack && i < stack->depth && stack->frames[i] != own; i++)
		for (size_t row = 0; row < G_N_ELEMENTS(HIDDEN_STATE); row++)
			if (strstr(stack->frames[i]->function, HIDDEN_STATE[row].function))
				return HIDDEN_STATE[row].advice;
	return NULL;
}

static const char *advise_padding(bool is_java, bool is_librarys)
{
	if (is_librarys)
		return "The threads use different data, so padding ends it: keep the elements that "
		       "they write 128 bytes apart, or use a subclass with unused fields, or a "
		       "LongAdder.";
	if (is_java)
		return "The threads use different data, so padding ends it: keep 128 bytes between "
		       "the fields that they write, as with @Contended and -XX:-RestrictContended, "
		       "or count in a local variable.";
	return "The threads use different data, so padding ends it: give each thing that is "
	       "written a line of its own, as with alignas(64), or count in a local variable.";
}

const char *advise_on_line(const struct finding *finding, enum sharing sharing, bool is_librarys)
{
	const struct stack *stack = g_array_index(finding->waiters, struct participant, 0).stack;
	const struct frame *user = stack_culprit(stack);
	bool is_java = is_librarys || (user && user->is_java);

	if (sharing == SHARING_FALSE)
		return advise_padding(is_java, is_librarys);
	if (advise_on_hidden_state(stack))
		return advise_on_hidden_state(stack);
	if (count_threads(finding->holders) == 1 && count_threads(finding->waiters) > 1)
		return "One thread writes what the others read, so padding cannot help. Write it "
		       "less often, or let each reader keep a copy that it refreshes now and then.";
	if (is_java)
		return "The threads use the same data, so padding cannot help. Shard it: use a "
		       "LongAdder for a counter, ThreadLocalRandom for a Random, or a copy for "
		       "each thread that is combined on reading.";
	return "The threads use the same data, so padding cannot help. Shard it: keep a copy for "
	       "each thread or CPU, each on a line of its own, and combine them on reading; or "
	       "write less often.";
}
