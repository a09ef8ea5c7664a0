/* Every worker of a server or an executor is stuck inside a request or a job. */
#include "detect/detection.h"

#include <string.h>

#include "base/marks.h"

/* For a lone worker. No client waits longer either, however often requests are that slow. */
#define MANY_LONG_WAITS 10
/* Workers that get through slow jobs are stalled only in a wait this many times as long. */
static const double SLOWER_THAN_USUAL = 2;
/* With no client and no cycle, only time tells a stall from slow jobs. One job may be slower. */
static const double NO_PROGRESS_SECONDS = 120, LONE_NO_PROGRESS_SECONDS = 600;
#define MAX_GROUPS 8
#define GROUPS_IN_SUMMARY 3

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

static bool has_clients(const struct crew_facts *crew)
{
	bool all_serve = true;

	for_each_element(const struct occupation, worker, crew->workers)
		all_serve &= stack_duty(worker->stack).has_client;
	return crew->serves_clients || all_serve;
}

/* Each waits for a task that only one of them can run. */
static bool is_cycle(const struct crew_facts *crew)
{
	for_each_element(const struct occupation, worker, crew->workers)
		if (worker->doing != DOING_OWN_QUEUE)
			return false;
	return true;
}

static double seconds_to_suspect(const struct crew_facts *crew, double long_wait)
{
	bool is_one_slow_job =
		crew->workers->len == 1 && !is_cycle(crew) && !(has_clients(crew) && crew->queued);
	double unusual = SLOWER_THAN_USUAL * crew->longest_ended_seconds;

	if (has_clients(crew))
		unusual = MIN(unusual, MANY_LONG_WAITS * long_wait);
	return MAX(unusual, (is_one_slow_job ? MANY_LONG_WAITS : STUCK_LONG_WAITS) * long_wait);
}

static bool has_lasted(const struct detection *detection, const struct crew_facts *crew,
		       double seconds)
{
	for_each_element(const struct occupation, worker, crew->workers)
		if (worker->age_seconds < seconds + detection->process->longest_pause_seconds)
			return false;
	return true;
}

/* NULL if there is proof. */
static const char *missing_proof(const struct detection *detection, const struct crew_facts *crew)
{
	bool is_alone = crew->workers->len == 1;

	if (has_clients(crew) || is_cycle(crew) ||
	    has_lasted(detection, crew, is_alone ? LONE_NO_PROGRESS_SECONDS : NO_PROGRESS_SECONDS))
		return NULL;
	return is_alone ? "That is a slow job or a stall. Check what it waits for, or watch again: "
			  "after 10 minutes it is a finding."
			: "These are slow jobs or a stall. Check what they wait for, or watch "
			  "again: after 2 minutes it is a finding.";
}

/* The threads that wait for a lock or a pool that has a finding, and those that have that. */
static GHashTable *threads_accounted_for(const struct detection *detection)
{
	const struct process_snapshot *process = detection->process;
	GHashTable *threads = g_hash_table_new(NULL, NULL);

	for_each_element(const struct open_wait, wait, process->open_waits) {
		if (!is_explained(detection, wait->lock))
			continue;
		g_hash_table_add(threads, NUMBER_KEY(wait->thread));
		g_hash_table_add(threads, NUMBER_KEY(wait->holder.thread));
	}
	for_each_element(const struct pool_facts, pool, process->facts.servers->pools)
		for_each_element(const struct occupation, holder, pool->holders)
			if (is_explained(detection, pool->address) &&
			    find_lock(process, pool->address)->first_wait)
				g_hash_table_add(threads, NUMBER_KEY(holder->thread));
	return threads;
}

static bool is_explained_otherwise(GHashTable *accounted_for, const struct crew_facts *crew)
{
	unsigned int count = 0;

	for_each_element(const struct occupation, worker, crew->workers)
		count += g_hash_table_contains(accounted_for, NUMBER_KEY(worker->thread));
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

static char *describe_groups(const GArray *groups, json_t *list)
{
	g_autoptr(GPtrArray) phrases = g_ptr_array_new_with_free_func(g_free);

	for_each_element(const struct wait_group, group, groups) {
		const struct occupation *first = group->first;
		g_autofree char *place = frame_describe(group->place);
		g_autofree char *what = describe_wait_group(group);

		json_array_append_new(list,
				      json_pack("{ss si ss* ss*}", "what", doing_name(first->doing),
						"threads", group->threads, "peer", first->peer,
						"place", place));
		g_ptr_array_add(phrases, groups->len > 1
						 ? g_strdup_printf("%u %s", group->threads, what)
						 : g_strdup(what));
	}
	return words_list(phrases, GROUPS_IN_SUMMARY);
}

static const char *advise(const struct crew_facts *crew, const GArray *groups)
{
	for_each_element(const struct wait_group, group, groups)
		if (group->first->doing == DOING_OWN_QUEUE)
			return "The tasks that they wait for cannot start until one of them ends, "
			       "so "
			       "without a timeout only a restart helps. Then run the inner tasks "
			       "on "
			       "another executor, or chain them without blocking.";
	switch (g_array_index(groups, struct wait_group, 0).first->doing) {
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
	g_autoptr(GArray) groups = group_waits(crew->workers, MAX_GROUPS);
	json_t *stuck_on = json_array();
	double youngest = G_MAXDOUBLE;

	finding->own_name = name;
	finding->lacks_proof = missing_proof(detection, crew);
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
		g_strdup_printf("%s of %s %s been %s in a request or job for at least "
				"%s%s: %s.",
				who, name,
				process->exited ? "had"
				: is_alone	? "has"
						: "have",
				finding->lacks_proof ? "waiting" : "stuck", age, queued, what);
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

	if (!servers || !servers->crews->len || detection->process->is_hidden)
		return;

	g_autoptr(GHashTable) accounted_for = threads_accounted_for(detection);

	for_each_element(const struct crew_facts, crew, servers->crews)
		if (holds_up_work(crew) &&
		    has_lasted(detection, crew,
			       seconds_to_suspect(crew, detection->options->long_wait_seconds)) &&
		    !is_explained_otherwise(accounted_for, crew))
			report_crew(detection, crew);
}
