/* Open waits that form a cycle. */
#include "analyze/detection.h"

/* In the summary. The evidence has them all. */
#define MAX_LINKS_TOLD 8

/* A wait with a timeout will break the cycle by itself. */
static const struct open_wait *next_in_cycle(const struct process_snapshot *process,
					     const struct open_wait *wait)
{
	const struct open_wait *next = holders_wait(process, wait);

	return next && !next->timed ? next : NULL;
}

/* A wait leads to one other at most, so a walk that meets its own steps has found a cycle. */
static GHashTable *waits_on_cycles(const struct process_snapshot *process)
{
	g_autoptr(GHashTable) walks = g_hash_table_new(NULL, NULL);
	GHashTable *on_cycle = g_hash_table_new(NULL, NULL);

	for_each_element(struct open_wait, start, process->open_waits) {
		const struct open_wait *wait = start;

		for (; wait && !g_hash_table_contains(walks, wait);
		     wait = next_in_cycle(process, wait))
			g_hash_table_insert(walks, (void *)wait, start);
		if (!wait || g_hash_table_lookup(walks, wait) != start)
			continue;
		while (g_hash_table_add(on_cycle, (void *)wait))
			wait = next_in_cycle(process, wait);
	}
	return on_cycle;
}

static void tell_link(const struct finding *finding, const struct open_wait *wait, GString *story)
{
	g_autofree char *what = describe_lock(find_lock(finding->process, wait->lock));
	g_autofree char *holder = describe_thread(finding->process, wait->holder.thread);

	if (wait->holder.thread == wait->thread)
		g_string_append_printf(story, " waits for %s, which it holds itself", what);
	else
		g_string_append_printf(story, "%s waits for %s, held by %s",
				       finding->waiters->len > 1 ? ", which" : "", what, holder);
}

static void add_link(struct finding *finding, const struct open_wait *wait, GString *story)
{
	const struct process_snapshot *process = finding->process;
	const struct lock_snapshot *lock = find_lock(process, wait->lock);

	add_open_wait(finding, wait, true);
	if (finding->waiters->len <= MAX_LINKS_TOLD)
		tell_link(finding, wait, story);
	json_array_append_new(json_object_get(finding->evidence, "cycle"),
			      json_pack("{so ss so}", "tid",
					tid_json(find_thread(process, wait->thread)), "waits_for",
					lock->identity.name, "held_by",
					tid_json(find_thread(process, wait->holder.thread))));
}

static bool is_in_ruby_lock(const struct stack *waiter)
{
	return waiter && (g_str_has_prefix(waiter->frames[0]->function, "Thread::Mutex#") ||
			  g_str_has_prefix(waiter->frames[0]->function, "Monitor#"));
}

static const char *advise(const struct open_wait *start)
{
	if (start->holder.thread != start->thread)
		return "Then make every thread take these locks in the same order, or release one "
		       "before asking for the next.";
	/* Within one Fiber, Ruby would have raised an error or let it in. */
	if (is_in_ruby_lock(start->stack))
		return "The lock belongs to another Fiber of this thread, as when an Enumerator's "
		       "`next` is called with it held. Call that outside the lock, or iterate with "
		       "`each`.";
	return "Then release the lock before this call, or use a lock that the same thread may "
	       "take twice.";
}

static void report_cycle(struct detection *detection, const struct open_wait *start)
{
	const struct process_snapshot *process = detection->process;
	struct finding *finding =
		report_lock(detection, FINDING_DEADLOCK, find_lock(process, start->lock));
	g_autofree char *first = describe_thread(process, start->thread);
	g_autoptr(GString) story = g_string_new(first);
	const struct open_wait *wait = start;

	json_object_set_new(finding->evidence, "cycle", json_array());
	do {
		add_link(finding, wait, story);
		mark_explained(detection, finding, wait->lock);
		wait = next_in_cycle(process, wait);
	} while (wait != start);
	if (finding->waiters->len > MAX_LINKS_TOLD)
		g_string_append_printf(story, ", and so on round a cycle of %u",
				       finding->waiters->len);
	add_bystanders(detection, finding);
	finding_total(finding);

	g_autofree char *hang = describe_hang(finding);

	finding->summary = g_strdup_printf("%s: %s.", hang, story->str);
	finding->advice = g_strconcat("It will not recover: restart the process. ",
				      java_deadlock_fix(finding, start) ?: advise(start), NULL);
}

void detect_deadlocks(struct detection *detection)
{
	const struct process_snapshot *process = detection->process;
	g_autoptr(GHashTable) on_cycle = waits_on_cycles(process);

	for_each_element(const struct open_wait, wait, process->open_waits)
		if (g_hash_table_contains(on_cycle, wait) && !is_explained(detection, wait->lock))
			report_cycle(detection, wait);
}
