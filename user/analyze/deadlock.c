/* Open waits that cannot end: they form a cycle, or no thread is left that could end them. */
#include "analyze/advice.h"
#include "analyze/detector.h"

/* In the summary. The evidence has them all. */
#define MAX_LINKS_TOLD 8

#define RESTART "It will not recover: restart the process. "

static void tell_link(const struct finding *finding, const struct open_wait *wait, GString *story)
{
	const struct lock_snapshot *lock = find_lock(finding->process, wait->lock);
	g_autofree char *what = describe_lock(lock);
	g_autofree char *holder = describe_thread(finding->process, wait->holder.thread);
	g_autofree char *joined = describe_thread(finding->process, wait->holder.joined);
	bool is_first = finding->waiters->len == 1;

	if (wait->holder.thread == wait->thread)
		g_string_append_printf(story, " waits for %s, which it %s itself", what,
				       lock_is_initialiser(&lock->identity) ? "is running"
									    : "holds");
	else
		g_string_append_printf(
			story, "%s waits for %s, %s by %s", is_first ? "" : ", which", what,
			lock_is_initialiser(&lock->identity) ? "run" : "held", holder);
	if (wait->holder.joined)
		g_string_append_printf(story, ", which waits for the end of %s", joined);
}

/* With a holder that is not known, `held_by` is null. */
static void add_to_cycle(struct finding *finding, const struct open_wait *wait)
{
	const struct process_snapshot *process = finding->process;

	json_array_append_new(
		json_object_get(finding->evidence, "cycle"),
		json_pack("{so ss so}", "tid", tid_json(find_actor(process, wait->thread).thread),
			  "waits_for", find_lock(process, wait->lock)->identity.name, "held_by",
			  tid_json(find_actor(process, wait->holder.thread).thread)));
}

/* True if the wait is in one. */
static bool tell_signal_handler(struct finding *finding, const struct open_wait *wait)
{
	const struct frame *handler = stack_signal_handler(wait->stack);

	if (!handler)
		return false;

	struct stack *interrupted = stack_outside(wait->stack, SIGNAL_FRAME);
	g_autofree char *who = describe_thread(finding->process, wait->thread);
	g_autofree char *place = frame_describe(stack_own_frame(interrupted));
	/* A handler that ends in a call has left the stack. */
	const char *name = handler->role == FRAME_RUNTIME ? NULL : handler->function;
	g_autofree char *sentence = g_strdup_printf(
		"%s asks for the lock in a signal handler%s%s%s%s.", who, name ? ", " : "",
		name ?: "", place ? ", which interrupted " : "", place ?: "");

	stack_unref(interrupted);
	json_object_set_new(finding->evidence, "in_signal_handler",
			    tid_json(find_actor(finding->process, wait->thread).thread));
	finding->advice = g_strdup(
		RESTART
		"Then take no lock in the signal handler, and call only async-signal-safe "
		"functions there, which malloc, stdio, syslog and localtime are not. Let it "
		"set a flag or write to a pipe, and do the work outside it.");
	finding_add_sentences(finding, sentence, NULL);
	return true;
}

static const char *advise(const struct process_snapshot *process, const GPtrArray *waits)
{
	const struct open_wait *start = waits->pdata[0];

	for_each_pointer(const struct open_wait, wait, waits) {
		if (lock_is_initialiser(&find_lock(process, wait->lock)->identity))
			return wait->holder.thread == wait->thread
				       ? "Then keep the initialiser from asking for what it is "
					 "setting up: pass that in, or set it up in two steps."
				       : "Then keep the initialiser from taking locks or waiting "
					 "for "
					 "other threads, or run it at start-up, before any other "
					 "thread needs it.";
	}
	for_each_pointer(const struct open_wait, wait, waits)
		if (wait->holder.joined)
			return "Then release the lock before joining a thread that may need it.";
	if (start->holder.status != HOLDER_ALIVE)
		return "Then look for a thread that takes a lock twice, for two that take locks in "
		       "opposite orders, or for a way out of the code that skips an unlock.";
	if (start->holder.thread != start->thread)
		return "Then make every thread take these locks in the same order, or release one "
		       "before asking for the next.";
	return "Then release the lock before this call, or use a lock that the same thread may "
	       "take twice.";
}

static void tell_cycle(struct finding *finding, const struct open_wait *start, GPtrArray *waits,
		       GString *story)
{
	const struct open_wait *wait = start;

	do {
		g_ptr_array_add(waits, (void *)wait);
		add_open_wait(finding, wait, true);
		if (waits->len <= MAX_LINKS_TOLD)
			tell_link(finding, wait, story);
		wait = holders_wait(finding->process, wait);
	} while (wait != start);
	if (waits->len > MAX_LINKS_TOLD)
		g_string_append_printf(story, ", and so on round a cycle of %u", waits->len);
}

static void tell_dead_end(struct finding *finding, const struct resource *root, GPtrArray *waits,
			  GString *story)
{
	const struct process_snapshot *process = root->process;
	g_autofree char *what = describe_lock(root->lock);
	unsigned int living = 0;

	for_each_wait_for(wait, root->lock)
		add_open_wait(finding, wait, false);
	for_each_pointer(const struct resource, member, root->members)
		if (member->lock && member->lock->oldest_wait && member->view == VIEW_NOW)
			g_ptr_array_add(waits, (void *)member->lock->oldest_wait);
	for_each_element(const struct thread_snapshot, thread, process->threads)
		living += !thread->exited;
	for_each_pointer(const struct open_wait, wait, waits)
		if (wait->holder.suspects[0])
			add_suspects(finding, wait);
	finding->holder_unknown = root->lock->oldest_wait->holder.unknown_reason;
	g_string_append_printf(story, " waits for %s, and %s", what,
			       living == 1
				       ? "the process has no other thread that could release it"
				       : "no thread can release it, since each waits for a lock "
					 "or for another thread");
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const struct open_wait *start = root->cycle ?: root->lock->oldest_wait;
	struct finding *finding = finding_of_lock(root);
	g_autofree char *first = describe_thread(root->process, start->thread);
	g_autoptr(GString) story = g_string_new(first);
	g_autoptr(GPtrArray) waits = g_ptr_array_new();

	(void)graph;
	if (root->cycle)
		tell_cycle(finding, start, waits, story);
	else
		tell_dead_end(finding, root, waits, story);
	json_object_set_new(finding->evidence, "cycle", json_array());
	for_each_pointer(const struct open_wait, wait, waits)
		add_to_cycle(finding, wait);
	sum_up(finding, root);

	g_autofree char *hang = describe_hang(finding);
	const char *fix = advise(root->process, waits);

	finding->summary = g_strdup_printf("%s: %s.", hang, story->str);
	for_each_pointer(const struct open_wait, wait, waits)
		if (tell_signal_handler(finding, wait))
			return finding;
	finding->advice =
		g_strconcat(RESTART, root->cycle ? fix_for(finding, root, fix) : fix, NULL);
	return finding;
}

/* A lock that a fork left locked is an orphan, unless a handler is the likelier cause. */
static bool is_deadlocked(const struct graph *graph, const struct resource *resource)
{
	const struct open_wait *oldest = resource->lock->oldest_wait;

	(void)graph;
	return resource->cycle ||
	       (oldest && oldest->confirmed && oldest->holder.cannot_release &&
		(!oldest->holder.is_inherited || stack_signal_handler(oldest->stack)));
}

const struct detector deadlock_detector = {FINDING_DEADLOCK,
					   KIND_BIT(RESOURCE_LOCK) | KIND_BIT(RESOURCE_GLOBAL_LOCK),
					   {[VIEW_NOW] = is_deadlocked},
					   report};
