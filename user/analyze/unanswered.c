#include "analyze/unanswered.h"

#include "analyze/wait_groups.h"
#include "base/words.h"

/* A worker that polls a queue, as Sidekiq does Redis, is answered more often than this. */
static const double MIN_UNANSWERED_SECONDS = 3;

static char *describe_retries(const struct unanswered_facts *facts)
{
	g_autoptr(GArray) groups = group_waits(facts->sleepers, 1);
	const struct wait_group *group = &g_array_index(groups, struct wait_group, 0);
	g_autofree char *age = words_duration(facts->oldest_seconds);
	g_autofree char *threads = words_count(group->threads, "thread");
	g_autofree char *place = frame_describe(stack_place(group->first->stack));

	return g_strdup_printf("A client's request has had no answer for %s, while %s slept "
			       "briefly%s%s. That is a retry loop, or a long poll beside a timer: "
			       "check whether such requests end.",
			       age, threads, place ? " in " : "", place ?: "");
}

static char *describe_silence(const struct unanswered_facts *facts)
{
	g_autofree char *age = words_duration(facts->silent_seconds);
	g_autofree char *requests = words_count(facts->since_last_answer, "request");

	return g_strdup_printf("It has read at least %s, and none of its clients has had an answer "
			       "for %s. It is paused or hung, or those are long polls: send it a "
			       "request that it should answer at once.",
			       requests, age);
}

void doubt_unanswered(const struct process_snapshot *process, double min_seconds,
		      GPtrArray *reasons)
{
	const struct unanswered_facts *facts = &process->facts.unanswered;
	double threshold = MAX(min_seconds, MIN_UNANSWERED_SECONDS);

	if (process->exited)
		return;
	if (facts->sleepers && facts->oldest_seconds >= threshold)
		g_ptr_array_add(reasons, describe_retries(facts));
	else if (facts->silent_seconds >= threshold)
		g_ptr_array_add(reasons, describe_silence(facts));
}
