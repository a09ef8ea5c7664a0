#include "analyze/doubts.h"

#include <string.h>

#include "analyze/chain_words.h"
#include "analyze/detect.h"
#include "analyze/phrases.h"
#include "analyze/shares.h"
#include "analyze/stuck_waits.h"
#include "analyze/thresholds.h"
#include "analyze/unanswered.h"
#include "analyze/wait_groups.h"
#include "analyze/waiting_clients.h"
#include "base/words.h"
#include "heap/growth.h"
#include "model/frame_rules.h"

static const double MIN_UNKNOWN_SHARE = 0.10, MIN_SPINNING_SHARE = 0.25;
/* Of one thread's time. Jobs that take turns at a lock lose less. */
static const double MIN_OUTSIDE_LOCK_SHARE = 0.5;
/* The last sweep may be a little older than the run's end. */
static const double THROUGHOUT = 0.9;
/* A task's wait is timed only from the first look at it, which takes a while in a large program. */
static const double TASK_THROUGHOUT = 0.5;
/* In multiples of --long-wait: a wait that began during a long run, and one for a lock. */
static const double MANY_LONG_WAITS = 10, HALF_A_LONG_WAIT = 0.5;
/* Whatever --long-wait allows, a wait that fills the run may never end. */
static const double MIN_DOUBTED_SECONDS = 1;
#define MAX_GROUPS 3

struct doubts {
	const struct process_snapshot *process;
	const struct detect_options *options;
	GHashTable *accounted_for; /* the threads that another reason, or --ignore, covers */
	GPtrArray *reasons;
};

/* A shortage of CPUs, or of workers, can be judged only beside the other processes. */
static GPtrArray *detect_in(const struct process_snapshot *process,
			    const struct detect_options *options)
{
	GPtrArray *findings = detect_all(&(GPtrArray){(void **)&process, 1}, options);

	for (guint i = findings->len; i-- > 0;) {
		const struct resource_id root = ((struct finding *)findings->pdata[i])->resource;

		if (root.scope == MACHINE_SCOPE && root.kind != RESOURCE_BLOCKER)
			g_ptr_array_remove_index(findings, i);
	}
	return findings;
}

static void account_for(struct doubts *doubts, const GArray *participants)
{
	for_each_element(const struct participant, participant, participants)
		g_hash_table_add(doubts->accounted_for, NUMBER_KEY(participant->actor.thread->id));
}

/* Those that lack proof, and those that the daemon has yet to see again. */
static void doubt_unreported_findings(struct doubts *doubts)
{
	g_autoptr(GPtrArray) findings = detect_in(doubts->process, doubts->options);

	for_each_pointer(const struct finding, finding, findings) {
		account_for(doubts, finding->waiters);
		account_for(doubts, finding->holders);
		if (!is_ignored(doubts->options, finding) && !finding->is_over)
			g_ptr_array_add(
				doubts->reasons,
				g_strjoin(" ", finding->summary,
					  finding->lacks_proof ?: "It is too early to report that.",
					  NULL));
	}
}

static void doubt_lock_waits(struct doubts *doubts)
{
	const struct process_snapshot *process = doubts->process;
	double threshold = MIN(HALF_A_LONG_WAIT * doubts->options->long_wait_seconds,
			       MAX(process->watched_seconds, MIN_DOUBTED_SECONDS)) +
			   process->longest_pause_seconds;
	const struct open_wait *oldest = NULL;

	for_each_element(const struct open_wait, wait, process->open_waits)
		if (wait->age_seconds >= (oldest ? oldest->age_seconds : threshold) &&
		    !g_hash_table_contains(doubts->accounted_for, NUMBER_KEY(wait->thread)))
			oldest = wait;
	if (!oldest)
		return;

	g_autofree char *who = describe_thread(process, oldest->thread);
	g_autofree char *age = words_duration(oldest->age_seconds);
	g_autofree char *what = describe_lock(find_lock(process, oldest->lock));

	g_ptr_array_add(doubts->reasons,
			g_strdup_printf("At the end, %s had waited %s for %s, and still did. Watch "
					"again, and for longer, to see whether that wait ends.",
					who, age, what));
}

/* Tasks' waits are counted by looking, which waitwho does seldom while it lacks a CPU itself. */
static void doubt_seldom_seen_locks(struct doubts *doubts)
{
	const struct process_snapshot *process = doubts->process;

	if (!process->has_tasks || doubts->reasons->len || g_hash_table_size(doubts->accounted_for))
		return;
	for_each_element(const struct lock_snapshot, lock, process->locks) {
		if (lock->waits >= MIN_CONTENDED_WAITS ||
		    lock->wait_seconds < process->watched_seconds)
			continue;

		g_autofree char *lost = words_duration(lock->wait_seconds);
		g_autofree char *what = describe_lock(lock);

		g_ptr_array_add(
			doubts->reasons,
			g_strdup_printf(
				"About %s went to waiting for %s, but waitwho saw too few of those "
				"waits to judge them. Watch again, and for longer.",
				lost, what));
		return;
	}
}

/* Those that queue on a lock which this thread holds, and so count as idle. */
static unsigned int followers_of(const struct process_snapshot *process,
				 const struct thread_activity *wait)
{
	for_each_element(const struct idle_pool, pool, process->idle_pools)
		if (wait->stack && stack_equal(pool->leader, wait->stack))
			return pool->followers;
	return 0;
}

static void doubt_idle_pools(struct doubts *doubts)
{
	for_each_element(const struct idle_pool, pool, doubts->process->idle_pools) {
		if (!pool->is_in_doubt || !pool->followers)
			continue;

		g_autofree char *threads = words_count(pool->followers, "thread");
		g_autofree char *place = frame_describe(stack_culprit(pool->leader));

		g_ptr_array_add(
			doubts->reasons,
			g_strdup_printf("A lock is awaited by %s, and its holder waits in %s. "
					"That is an idle pool if it waits for work, and a "
					"hang if it waits for a reply: look at that code.",
					threads, place ?: "the same function"));
	}
}

/* A vfork's parent sleeps so too, until its child has started. */
static bool awaits_device(const struct thread_activity *wait)
{
	return wait->object && wait->object->is_uninterruptible &&
	       wait->object->kind != OBJECT_CHILD;
}

static char *describe_blocked(const struct process_snapshot *process,
			      const struct wait_group *group)
{
	const struct thread_activity *first = group->first;
	g_autofree char *thread = describe_thread(process, first->thread);
	g_autofree char *who =
		group->threads > 1 && !first->count
			? g_strdup_printf("%u threads, such as %s, have", group->threads, thread)
			: describe_waiting(process, first->thread, group->threads);
	g_autofree char *age = words_duration(group->youngest_seconds);
	g_autofree char *what = describe_wait_group(group);
	const char *advice = first->peer ? "check the other end"
			     : first->frame_activity == FRAME_ACTIVITY_UNKNOWN && !first->object
				     ? "look for a lock that the program or its runtime implements"
				     : "find what should end the wait";
	const char *transaction = transaction_around(process, first);
	unsigned int followers = followers_of(process, first);
	g_autofree char *threads = words_count(followers, "thread");

	if (transaction)
		return g_strdup_printf(
			"%s been blocked for at least %s, %s, inside %s transaction. "
			"That keeps its database locks: move the wait out of it.",
			who, age, what, transaction);
	if (awaits_device(first))
		return g_strdup_printf(
			"%s been blocked for at least %s, %s. That is long for a disk: "
			"check whether it is overloaded or throttled.",
			who, age, what);
	if (first->keeps_client)
		return g_strdup_printf(
			"%s been blocked for at least %s, %s, ever since a client's "
			"request came that has had no answer. That is a hang or a long "
			"poll: check whether such requests end.",
			who, age, what);
	return g_strdup_printf(
		"%s been blocked for at least %s, %s%s%s. That is a slow call, a hang, "
		"or how the program waits for work: watch for longer, and %s.",
		who, age, what, followers ? ", holding a lock that is awaited by " : "",
		followers ? threads : "", advice);
}

static char *describe_with_chain(const struct process_snapshot *process,
				 const struct wait_group *group)
{
	const struct chained_wait *wait =
		find_chained_wait(process->facts.chained_waits, group->first->thread);
	g_autofree char *blocked = describe_blocked(process, group);
	g_autofree char *steps = wait ? describe_steps(wait->chain, 1) : NULL;

	return g_strjoin(" ", blocked, steps && *steps ? steps : NULL, NULL);
}

/* Waiting for news is its work, unless a request, a transaction or a lock is held up by that. */
static bool is_idle_subscriber(const struct process_snapshot *process,
			       const struct thread_activity *wait)
{
	return wait->peer && !(wait->object && wait->object->is_output) &&
	       is_subscribed(wait->stack) && stack_request_state(wait->stack).state < WORK_TASK &&
	       !followers_of(process, wait);
}

/* For which a wait must have lasted to be doubted. */
static double lasting_seconds(const struct doubts *doubts)
{
	return MIN(THROUGHOUT * doubts->process->watched_seconds,
		   MANY_LONG_WAITS * doubts->options->long_wait_seconds);
}

/* Returns the time that it has thereby spoken for, of the kind `unknown`. */
static double doubt_lasting_waits(struct doubts *doubts, double threshold, double task_threshold)
{
	const struct process_snapshot *process = doubts->process;
	g_autoptr(GArray) blocked = activities_new();
	double unknown_seconds = 0;

	for_each_element(const struct thread_activity, wait, process->facts.lasting_waits) {
		const struct thread_snapshot *thread = find_thread(process, wait->thread);
		bool is_slow_device =
			awaits_device(wait) && MAX(wait->age_seconds, wait->usual_seconds) >=
						       doubts->options->long_wait_seconds;
		double least = wait->count ? task_threshold : threshold;

		if (!thread || (wait->age_seconds < least && !is_slow_device))
			continue;
		unknown_seconds += thread->wait_seconds[WAIT_UNKNOWN];
		if (!is_idle_subscriber(process, wait) &&
		    g_hash_table_add(doubts->accounted_for, NUMBER_KEY(wait->thread)))
			activities_add(blocked, wait);
	}

	g_autoptr(GArray) groups = group_waits(blocked, MAX_GROUPS);

	for_each_element(const struct wait_group, group, groups)
		g_ptr_array_add(doubts->reasons, describe_with_chain(process, group));
	return unknown_seconds;
}

/* A sleep whose stack was not seen counts as idle, so a little idle time proves nothing. */
static bool stays_in_request(const struct process_snapshot *process, const struct cost *cost)
{
	const struct thread_snapshot *thread = find_thread(process, cost->thread);

	return thread && !thread->exited && is_client_request(cost->stack) &&
	       thread->wait_seconds[WAIT_IO] <= 0 &&
	       thread->wait_seconds[WAIT_AWAIT] + thread->wait_seconds[WAIT_CPU] >=
		       THROUGHOUT * process->watched_seconds;
}

/* No single wait of a retry loop is long. */
static void doubt_endless_requests(struct doubts *doubts)
{
	const struct stack *costliest = NULL;
	unsigned int count = 0;

	for_each_element(const struct cost, cost, doubts->process->costs[COSTS_AWAIT])
		if (stays_in_request(doubts->process, cost) &&
		    g_hash_table_add(doubts->accounted_for, NUMBER_KEY(cost->thread)) && !count++)
			costliest = cost->stack;
	if (!count)
		return;

	g_autofree char *threads = words_count(count, "thread");
	g_autofree char *place = frame_describe(stack_place(costliest));

	g_ptr_array_add(
		doubts->reasons,
		g_strdup_printf("%s spent the whole run in requests, in one short wait after "
				"another%s%s. That is a retry loop, a long poll or a full "
				"server: check whether those requests end.",
				threads, place ? ", as in " : "", place ?: ""));
}

/* A sweep sees few of the holders of a lock that keeps changing hands between processes. */
static void doubt_outside_locks(struct doubts *doubts)
{
	const struct process_snapshot *process = doubts->process;
	const struct stack *costliest = NULL;
	double seconds = 0;

	for_each_element(const struct cost, cost, process->costs[COSTS_OUTSIDE_LOCK]) {
		if (g_hash_table_contains(doubts->accounted_for, NUMBER_KEY(cost->thread)))
			continue;
		seconds += cost->seconds;
		costliest = costliest ?: cost->stack;
	}
	if (!is_real_share(process, seconds, MIN_UNKNOWN_SHARE) ||
	    seconds < MIN_OUTSIDE_LOCK_SHARE * process->watched_seconds)
		return;

	g_autofree char *place = frame_describe(stack_place(costliest));

	g_ptr_array_add(
		doubts->reasons,
		g_strdup_printf("%.0f%% of the working time went to waits for a file's or a "
				"database's lock%s%s. Watch the processes that share it too.",
				percent(share_of_work(process, seconds)), place ? ", as in " : "",
				place ?: ""));
}

static void doubt_unknown_time(struct doubts *doubts, double spoken_for)
{
	const struct process_snapshot *process = doubts->process;
	double seconds = process->wait_seconds[WAIT_UNKNOWN] - spoken_for;

	if (!is_real_share(process, seconds, MIN_UNKNOWN_SHARE))
		return;

	const struct stack *stack =
		process->costs[COSTS_UNKNOWN]->len
			? g_array_index(process->costs[COSTS_UNKNOWN], struct cost, 0).stack
			: NULL;
	g_autofree char *place = frame_describe(stack_place(stack));

	g_ptr_array_add(doubts->reasons,
			g_strdup_printf("%.0f%% of the working time went to waits of an unknown "
					"kind%s%s. They may be for locks: see their stacks with "
					"`--format folded`.",
					percent(share_of_work(process, seconds)),
					place ? ", as in " : "", place ?: ""));
}

/* A thread that spins never blocks, so its wait counts as work. */
static void doubt_spinning(struct doubts *doubts)
{
	const struct process_snapshot *process = doubts->process;
	const struct stack *costliest = NULL;
	double seconds = 0;

	for_each_element(const struct cost, cost, process->costs[COSTS_RUNNING]) {
		const char *function = cost->stack ? cost->stack->frames[0]->function : "";

		if (!strstr(function, "spin_lock") && !strstr(function, "sched_yield"))
			continue;
		seconds += cost->seconds;
		costliest = costliest ?: cost->stack;
	}
	if (!is_real_share(process, seconds, MIN_SPINNING_SHARE))
		return;

	g_autofree char *place = frame_describe(stack_own_frame(costliest));

	g_ptr_array_add(doubts->reasons,
			g_strdup_printf("%.0f%% of the working time went to spinning, as in %s. "
					"Find the thread that holds that lock.",
					percent(share_of_work(process, seconds)), place));
}

static bool is_serving(const struct stack *stack)
{
	return stack_has_role(stack, RULE_HANDLER) || is_client_request(stack);
}

/* The program's method in which nearly all of the thread's samples are, or NULL. */
static const struct frame *endless_place(const struct process_snapshot *process,
					 const struct thread_snapshot *thread)
{
	const struct frame *place = NULL;
	double all = 0, there = 0;

	for_each_element(const struct cost, cost, process->costs[COSTS_RUNNING]) {
		if (cost->thread != thread->id || !cost->stack)
			continue;

		const struct frame *own = has_own_frame(cost->stack) && is_serving(cost->stack)
						  ? stack_own_frame(cost->stack)
						  : NULL;

		place = all > 0 ? place : own;
		all += cost->seconds;
		there += own && place && frame_method(own) == frame_method(place) ? cost->seconds
										  : 0;
	}
	return there >= THROUGHOUT * all ? place : NULL;
}

/* An endless loop waits for nothing, and holds up only its own client or its loop's tasks. */
static void doubt_endless_work(struct doubts *doubts)
{
	const struct process_snapshot *process = doubts->process;

	for_each_element(const struct thread_snapshot, thread, process->threads) {
		bool never_waits = thread->running_seconds + thread->wait_seconds[WAIT_CPU] >=
					   THROUGHOUT * process->watched_seconds &&
				   thread->wait_seconds[WAIT_IDLE] + thread->wait_seconds[WAIT_IO] +
						   thread->wait_seconds[WAIT_AWAIT] <=
					   0;
		g_autofree char *place = never_waits && !thread->exited
						 ? frame_describe(endless_place(process, thread))
						 : NULL;

		if (!place)
			continue;

		g_autofree char *who = describe_thread(process, thread->id);

		g_ptr_array_add(
			doubts->reasons,
			g_strdup_printf("Thread %s ran in %s for the whole run, in a request or "
					"a handler. That is slow work or an endless loop: check "
					"whether it ends.",
					who, place));
		return;
	}
}

static bool ignores_growth(const struct detect_options *options)
{
	if (!options->ignored)
		return false;
	for_each_element(const struct ignore_rule, rule, options->ignored)
		if (rule->kind == FINDING_MEMORY_GROWTH)
			return true;
	return false;
}

/* The daemon has all the time that it needs. */
static void doubt_growth(struct doubts *doubts)
{
	const struct process_snapshot *process = doubts->process;
	const struct heap_history *history = process->facts.heap.history;

	if (history && !process->exited && !doubts->options->is_unasked &&
	    !ignores_growth(doubts->options) &&
	    is_too_early_to_tell(history, process->watched_seconds))
		g_ptr_array_add(doubts->reasons,
				g_strdup("Its memory grew throughout. Use --duration 20s to tell a "
					 "leak from a warm-up."));
}

void add_doubts(const struct process_snapshot *process, const struct detect_options *options,
		GPtrArray *reasons)
{
	g_autoptr(GHashTable) accounted_for = g_hash_table_new(NULL, NULL);
	struct doubts doubts = {process, options, accounted_for, reasons};
	const struct process_facts *facts = &process->facts;
	bool has_lasting_waits = facts->lasting_waits && facts->lasting_waits->len;

	for_each_pointer(const char, blind_spot, facts->blind_spots)
		g_ptr_array_add(reasons, g_strdup(blind_spot));
	if (process->open_waits->len || has_lasting_waits || process->blocked_times ||
	    facts->unanswered.only_receives ||
	    (facts->servers && facts->servers->thread_pools->len))
		doubt_unreported_findings(&doubts);
	doubt_lock_waits(&doubts);
	doubt_idle_pools(&doubts);
	doubt_waiting_clients(process, options, reasons);

	double spoken_for =
		has_lasting_waits
			? doubt_lasting_waits(&doubts, lasting_seconds(&doubts),
					      MIN(lasting_seconds(&doubts),
						  TASK_THROUGHOUT * process->watched_seconds))
			: 0;

	doubt_outside_locks(&doubts);
	doubt_endless_requests(&doubts);
	/* A thread that is in doubt, or ignored, is the likely cause of that. */
	if (!g_hash_table_size(accounted_for))
		doubt_unanswered(process, lasting_seconds(&doubts), reasons);
	/* A blind spot is the likely cause of that time, and the better reason. */
	if (!facts->blind_spots->len)
		doubt_unknown_time(&doubts, spoken_for);
	doubt_spinning(&doubts);
	doubt_endless_work(&doubts);
	doubt_seldom_seen_locks(&doubts);
	doubt_growth(&doubts);
}

void add_suspicions(const struct process_snapshot *process, const struct detect_options *options,
		    GPtrArray *sentences)
{
	if (!process->facts.servers || !process->facts.servers->thread_pools->len)
		return;

	g_autoptr(GPtrArray) findings = detect_in(process, options);

	for_each_pointer(const struct finding, finding, findings)
		if (finding->lacks_proof && !is_ignored(options, finding))
			g_ptr_array_add(sentences,
					g_strdup_printf("Pid %d may also be stalled. %s %s",
							process->pid, finding->summary,
							finding->lacks_proof));
}

void add_long_blocks(const struct process_snapshot *process, const struct detect_options *options,
		     GPtrArray *sentences)
{
	g_autoptr(GHashTable) accounted_for = g_hash_table_new(NULL, NULL);
	double least = MANY_LONG_WAITS * options->long_wait_seconds;

	doubt_lasting_waits(&(struct doubts){process, options, accounted_for, sentences}, least,
			    least);
}
