/* An event loop's thread stays away from its poll, running or blocked, for a real share of the
 * time.
 */
#include "analyze/detector.h"

#include "analyze/advice.h"
#include "analyze/unexplained.h"
#include "analyze/wait_groups.h"

/* Of the time: one request in ten then meets a stretch that it can notice. */
static const double MIN_AWAY_SHARE = 0.10;
/* In multiples of --long-wait, as for slow jobs. */
static const double LONGEST_BATCH = 120;
/* Where loops share their tasks, each that had one such stretch adds to the sum. */
static const double MIN_SHARED_SECONDS = 0.1;

static double away_seconds(const struct process_snapshot *process, thread_id thread)
{
	double seconds = 0;

	for_each_element(const struct cost, cost, process->costs[COSTS_AWAY])
		seconds += cost->thread == thread ? cost->seconds : 0;
	return seconds;
}

/* The GVL and the collector hold up every thread, and have findings of their own. */
static double blocked_seconds(const struct process_snapshot *process,
			      const struct thread_snapshot *thread,
			      const struct explained *explained)
{
	const struct thread_activity *latest =
		find_activity(process->facts.event_loops, thread->id);
	double seconds = away_seconds(process, thread->id) - thread->wait_seconds[WAIT_GVL] -
			 thread->wait_seconds[WAIT_GC] - explained_seconds(explained, thread);

	/* Only the tick tells one long handler from many brief ones. */
	if (!(process->probes & PROBE_TICK))
		seconds -= thread->running_seconds;
	if (latest && is_explained(explained, thread))
		seconds -= latest->age_seconds;
	return seconds;
}

static void add_loop(struct finding *finding, const struct thread_activity *loop)
{
	const struct process_snapshot *process = finding->process;

	for_each_element(const struct cost, cost, process->costs[COSTS_AWAY]) {
		if (cost->thread != loop->thread || cost->seconds <= 0)
			continue;

		const struct stack *stack = cost->stack ?: loop->stack;
		struct participant *waiter = participants_add(finding->waiters, process,
							      cost->thread, stack, cost->seconds);

		waiter->ongoing = loop->age_seconds > 0 && !process->exited;
		waiter->age_seconds = loop->age_seconds;
		participants_add(finding->holders, process, cost->thread, stack, cost->seconds);
	}
}

/* In a stripped program, a caller that has a name says more than an offset. */
static const struct frame *named_culprit(const struct stack *stack)
{
	const struct frame *culprit = stack_culprit(stack);

	for (size_t i = 0; culprit && culprit->unnamed && i < stack->depth; i++)
		if (stack->frames[i]->role == culprit->role && !stack->frames[i]->unnamed)
			return stack->frames[i];
	return culprit;
}

/* What a sweep saw says most, unless the time went elsewhere. */
static char *describe_cause(const struct finding *finding, const struct thread_activity *loop)
{
	const struct frame *culprit =
		finding->blame->len ? g_array_index(finding->blame, struct blame, 0).frame : NULL;
	const struct frame *seen = named_culprit(loop->stack);

	if (culprit && culprit->unnamed)
		culprit =
			named_culprit(g_array_index(finding->holders, struct participant, 0).stack);

	g_autofree char *place = frame_describe(culprit);

	if (!loop->stack || (culprit && (!seen || frame_method(seen) != frame_method(culprit))))
		return g_strconcat(place ? ", mostly in " : "", place, NULL);

	g_autofree char *what = describe_wait_group(&(struct wait_group){loop, .place = seen});

	return g_strconcat(": ", what, NULL);
}

static char *describe_absences(const struct finding *finding, const struct thread_activity *loop)
{
	const struct process_snapshot *process = finding->process;
	const struct thread_snapshot *thread = find_thread(process, loop->thread);
	double seconds = away_seconds(process, loop->thread);
	g_autofree char *who = thread_label(thread);
	g_autofree char *cause = describe_cause(finding, loop);
	g_autofree char *longest = words_duration(thread->longest_away_seconds);
	g_autofree char *total = words_duration(MIN(seconds, process->watched_seconds));
	g_autofree char *watched = words_duration(process->watched_seconds);

	if (loop->age_seconds >= seconds - 1 && loop->age_seconds >= 1 &&
	    loop->age_seconds >= thread->longest_away_seconds)
		return g_strdup_printf("The event loop of thread %s has served nobody for at least "
				       "%s%s.",
				       who, longest, cause);
	return g_strdup_printf(
		"The event loop of thread %s served nobody for %s of %s, up to %s at "
		"a time%s.",
		who, total, watched, longest, cause);
}

static const char *advise(const struct thread_activity *loop)
{
	if (loop->object && loop->object->is_uninterruptible)
		return "Check the device: it is slow, throttled or frozen. Until it answers, all "
		       "of "
		       "the loop's connections wait.";
	if (loop->frame_activity == FRAME_ACTIVITY_FUTURE)
		return "If only this loop can complete that future, it never will: restart the "
		       "process. Add a listener to the future, and never wait for it in a handler.";
	return "All of the loop's connections wait meanwhile. Move that work to another thread, "
	       "use "
	       "the call's asynchronous form, or split it up.";
}

/* NULL if there is proof. A root's other members are clients that wait. */
static const char *missing_proof(const struct graph *graph, const struct resource *root,
				 double longest_seconds)
{
	if (!root->process->facts.unanswered.only_receives || root->members->len > 1 ||
	    longest_seconds >= LONGEST_BATCH * graph->options->long_wait_seconds)
		return NULL;
	return "Its connections only send, and none has had an answer, so it may work in batches "
	       "by design. Check whether their senders are held up.";
}

/* The loops come worst first. */
static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const struct process_snapshot *process = root->process;
	const struct thread_activity *worst =
		&g_array_index(root->waits, struct thread_activity, 0);
	struct finding *finding =
		finding_of(root, (struct subject){"event_loop", .name = "event loop"});
	double longest = 0;

	for_each_element(const struct thread_activity, loop, root->waits) {
		add_loop(finding, loop);
		longest = MAX(longest, find_thread(process, loop->thread)->longest_away_seconds);
	}
	sum_up(finding, root);
	finding->lacks_proof = missing_proof(graph, root, longest);
	finding->summary = describe_absences(finding, worst);
	finding->advice = g_strdup(fix_for(finding, root, advise(worst)));
	if (root->waits->len > 1) {
		g_autofree char *more =
			g_strdup_printf("In all, %u loops were blocked.", root->waits->len);

		finding_add_sentences(finding, more, NULL);
	}
	if (process->facts.analysis == ANALYSIS_NATIVE)
		finding_add_sentences(finding,
				      "Only native frames are shown: waitwho does not read this "
				      "runtime's own.",
				      NULL);
	json_object_update_new(finding->evidence,
			       json_pack("{si sf sf}", "loops", root->waits->len, "away_seconds",
					 finding->lost_seconds, "longest_away_seconds", longest));
	return finding;
}

static const struct detector DETECTOR = {FINDING_BLOCKED_EVENT_LOOP, .report = report};

static int worst_first(const void *a, const void *b, void *process)
{
	return descending(away_seconds(process, ((const struct thread_activity *)a)->thread),
			  away_seconds(process, ((const struct thread_activity *)b)->thread));
}

static void add_roots_of(struct graph *graph, const struct process_snapshot *process,
			 const struct explained *explained)
{
	if (!process->costs[COSTS_AWAY]->len)
		return;

	g_autoptr(GArray) loops = array_new(sizeof(struct thread_activity), NULL);
	double enough = MAX(MIN_LOST_SECONDS, MIN_AWAY_SHARE * process->watched_seconds), sum = 0;
	bool share_tasks = advice_for(process->facts.runtime)->loops_share_tasks;

	for_each_element(const struct thread_snapshot, thread, process->threads) {
		const struct thread_activity *latest =
			find_activity(process->facts.event_loops, thread->id);
		double seconds = thread->longest_away_seconds > 0
					 ? blocked_seconds(process, thread, explained)
					 : 0;

		if (seconds < (share_tasks ? MIN_SHARED_SECONDS : enough))
			continue;
		sum += seconds;
		*(struct thread_activity *)array_add(loops) =
			latest ? *latest : (struct thread_activity){.thread = thread->id};
	}
	g_array_sort_with_data(loops, worst_first, (void *)process);
	if (sum >= enough)
		graph_add_root(graph, process,
			       (struct resource_id){RESOURCE_EVENT_LOOP, process->id, 0}, &DETECTOR)
			->waits = g_steal_pointer(&loops);
}

void add_blocked_event_loops(struct graph *graph, const struct explained *explained)
{
	for_each_pointer(const struct process_snapshot, process, graph->processes)
		add_roots_of(graph, process, explained);
}
