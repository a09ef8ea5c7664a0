/* Every worker of a server or an executor is stuck inside a request or a job. */
#include "detect/detection.h"

#include <string.h>

#include "base/marks.h"

/* For a lone worker. No client waits longer either, however often requests are that slow. */
#define MANY_LONG_WAITS 10
/* Workers that get through slow jobs are stalled only in a wait this many times as long. */
static const double SLOWER_THAN_USUAL = 2;
#define MAX_GROUPS 8
#define GROUPS_IN_SUMMARY 3

/* The workers that wait for one thing at one place. */
struct group {
	const struct occupation *first;
	const struct frame *place;
	unsigned int threads;
};

static bool awaits_result(enum doing doing)
{
	return doing == DOING_SOCKET || doing == DOING_HTTP || doing == DOING_QUERY ||
	       doing == DOING_FUTURE || doing == DOING_LATCH || doing == DOING_OWN_QUEUE;
}

/* An executor's task may be meant to stay: then only work that queues behind it makes a stall. */
static bool holds_up_work(const struct crew_facts *crew)
{
	for_each_element(const struct occupation, worker, crew->workers) {
		enum duty_state state = stack_duty(worker->stack).state;

		if (!crew->queued && state != DUTY_REQUEST &&
		    (state != DUTY_TASK || !awaits_result(worker->doing) ||
		     crew->workers->len == 1))
			return false;
	}
	return true;
}

static double seconds_to_stall(const struct crew_facts *crew, double long_wait)
{
	const struct occupation *first = &g_array_index(crew->workers, struct occupation, 0);
	bool is_one_slow_job = crew->workers->len == 1 && first->doing != DOING_OWN_QUEUE &&
			       !(crew->serves_clients && crew->queued);
	double unusual = SLOWER_THAN_USUAL * crew->longest_ended_seconds;

	if (crew->serves_clients)
		unusual = MIN(unusual, MANY_LONG_WAITS * long_wait);
	return MAX(unusual, (is_one_slow_job ? MANY_LONG_WAITS : STUCK_LONG_WAITS) * long_wait);
}

static bool has_lasted(const struct detection *detection, const struct crew_facts *crew)
{
	double needed = seconds_to_stall(crew, detection->options->long_wait_seconds);

	for_each_element(const struct occupation, worker, crew->workers)
		if (worker->age_seconds < needed + detection->process->longest_pause_seconds)
			return false;
	return true;
}

/* It waits for a lock or a pool that has a finding, or it is the one that has that. */
static bool is_accounted_for(const struct detection *detection, thread_id worker)
{
	const struct process_snapshot *process = detection->process;

	for_each_element(const struct open_wait, wait, process->open_waits)
		if ((wait->thread == worker || wait->holder.thread == worker) &&
		    is_explained(detection, wait->lock))
			return true;
	for_each_element(const struct pool_facts, pool, process->facts.servers->pools)
		for_each_element(const struct occupation, holder, pool->holders)
			if (holder->thread == worker && is_explained(detection, pool->address) &&
			    oldest_wait(process, pool->address))
				return true;
	return false;
}

static bool is_explained_otherwise(const struct detection *detection, const struct crew_facts *crew)
{
	unsigned int count = 0;

	for_each_element(const struct occupation, worker, crew->workers)
		count += is_accounted_for(detection, worker->thread);
	return 2 * count > crew->workers->len;
}

/* An executor goes by what its threads' names have in common: "pool-1-thread". */
static char *name_crew(const struct process_snapshot *process, const struct crew_facts *crew)
{
	g_autofree char *name = NULL;

	if (crew->server)
		return g_strdup(crew->server);
	for_each_element(const struct occupation, worker, crew->workers) {
		const struct thread_snapshot *thread = find_thread(process, worker->thread);
		size_t common = 0;

		if (!thread)
			continue;
		name = name ?: g_strdup(thread->name);
		while (name[common] && name[common] == thread->name[common])
			common++;
		name[common] = '\0';
	}

	size_t length = name ? strlen(name) : 0;

	while (length && g_ascii_isdigit(name[length - 1]))
		length--;
	while (length && strchr(" -_#.", name[length - 1]))
		length--;
	return length ? g_utf8_make_valid(name, (gssize)length) : g_strdup("executor");
}

static int largest_first(const void *a, const void *b)
{
	return descending(((const struct group *)a)->threads, ((const struct group *)b)->threads);
}

static struct group *group_for(GArray *groups, const struct occupation *worker)
{
	const struct frame *place = stack_culprit(worker->stack);

	for_each_element(struct group, group, groups)
		if (group->first->doing == worker->doing &&
		    !g_strcmp0(group->first->peer, worker->peer) &&
		    (place && group->place ? frame_method(place) == frame_method(group->place)
					   : place == group->place))
			return group;

	struct group *group = array_add(groups);

	*group = (struct group){worker, .place = place};
	return group;
}

static GArray *group_workers(const struct crew_facts *crew)
{
	GArray *groups = array_new(sizeof(struct group), NULL);

	for_each_element(const struct occupation, worker, crew->workers)
		group_for(groups, worker)->threads++;
	g_array_sort(groups, largest_first);
	g_array_set_size(groups, MIN(groups->len, MAX_GROUPS));
	return groups;
}

static char *describe_groups(const GArray *groups, json_t *list)
{
	g_autoptr(GPtrArray) phrases = g_ptr_array_new_with_free_func(g_free);

	for_each_element(const struct group, group, groups) {
		const struct occupation *first = group->first;
		g_autofree char *place = frame_describe(group->place);
		g_autofree char *count =
			groups->len > 1 ? g_strdup_printf("%u ", group->threads) : g_strdup("");

		json_array_append_new(list,
				      json_pack("{ss si ss* ss*}", "what", doing_name(first->doing),
						"threads", group->threads, "peer", first->peer,
						"place", place));
		g_ptr_array_add(phrases, g_strconcat(count, doing_phrase(first->doing),
						     first->peer ? " to " : "", first->peer ?: "",
						     place ? " in " : "", place ?: "", NULL));
	}
	return words_list(phrases, GROUPS_IN_SUMMARY);
}

static const char *advise(const struct crew_facts *crew, const GArray *groups)
{
	for_each_element(const struct group, group, groups)
		if (group->first->doing == DOING_OWN_QUEUE)
			return "The tasks that they wait for cannot start until one of them ends, "
			       "so "
			       "without a timeout only a restart helps. Then run the inner tasks "
			       "on "
			       "another executor, or chain them without blocking.";
	switch (g_array_index(groups, struct group, 0).first->doing) {
	case DOING_SOCKET:
	case DOING_HTTP:
	case DOING_QUERY:
		return "The other end does not answer: check it first. Then give the call a "
		       "timeout, "
		       "and limit how many workers may be in it at once. More threads would only "
		       "wait too.";
	case DOING_SLEEP:
		return "A worker that sleeps serves nobody: schedule the retry, or move the wait "
		       "out "
		       "of this pool.";
	case DOING_IO:
		return "Check the disk, the pipe or the child process that they use, and give the "
		       "call a timeout.";
	default:
		return crew->queued
			       ? "Find what should end their wait. If it is one of the queued "
				 "tasks, it never will: run those on another executor. Give the "
				 "wait a timeout."
			       : "Find the thread that should end their wait, and why it has "
				 "not. Give the wait a timeout.";
	}
}

static void report_crew(struct detection *detection, const struct crew_facts *crew)
{
	const struct process_snapshot *process = detection->process;
	char *name = name_crew(process, crew);
	struct finding *finding =
		finding_new(FINDING_STALLED_WORKERS, process,
			    (struct subject){"workers", name, .address = crew->id});
	g_autoptr(GArray) groups = group_workers(crew);
	json_t *stuck_on = json_array();
	double youngest = G_MAXDOUBLE;

	finding->own_name = name;
	for_each_element(const struct occupation, worker, crew->workers) {
		struct participant *waiter =
			finding_add(finding, finding->waiters, worker->thread, worker->stack,
				    MIN(worker->age_seconds, process->watched_seconds));

		waiter->ongoing = !process->exited;
		waiter->age_seconds = worker->age_seconds;
		waiter->doing = worker->doing;
		youngest = MIN(youngest, worker->age_seconds);
	}
	finding_total(finding);

	bool is_alone = crew->workers->len == 1;
	g_autofree char *who = is_alone ? g_strdup("The only worker")
					: g_strdup_printf("All %u workers", crew->workers->len);
	g_autofree char *age = words_duration(youngest);
	g_autofree char *what = describe_groups(groups, stuck_on);
	g_autofree char *queued = crew->queued
					  ? g_strdup_printf(", with %u more queued", crew->queued)
					  : g_strdup("");

	finding->summary =
		g_strdup_printf("%s of %s %s been stuck in a request or job for at least "
				"%s%s: %s.",
				who, name,
				process->exited ? "had"
				: is_alone	? "has"
						: "have",
				age, queued, what);
	finding->advice = g_strdup(advise(crew, groups));
	/* The other end may yet answer. */
	finding->is_presumed = true;
	json_object_update_new(finding->evidence,
			       json_pack("{si si so}", "workers", crew->workers->len, "queued",
					 crew->queued, "stuck_on", stuck_on));
	g_ptr_array_add(detection->findings, finding);
}

void detect_stalled_workers(struct detection *detection)
{
	const struct server_facts *servers = detection->process->facts.servers;

	if (!servers || detection->process->is_hidden)
		return;
	for_each_element(const struct crew_facts, crew, servers->crews)
		if (holds_up_work(crew) && has_lasted(detection, crew) &&
		    !is_explained_otherwise(detection, crew))
			report_crew(detection, crew);
}
