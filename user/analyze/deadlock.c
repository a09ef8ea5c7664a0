/* Open waits that form a cycle. */
#include "analyze/advice.h"
#include "analyze/detector.h"

/* In the summary. The evidence has them all. */
#define MAX_LINKS_TOLD 8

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

static const char *advise(const struct open_wait *start)
{
	if (start->holder.thread != start->thread)
		return "Then make every thread take these locks in the same order, or release one "
		       "before asking for the next.";
	return "Then release the lock before this call, or use a lock that the same thread may "
	       "take twice.";
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const struct process_snapshot *process = root->process;
	const struct open_wait *start = root->cycle;
	struct finding *finding = finding_of_lock(root);
	g_autofree char *first = describe_thread(process, start->thread);
	g_autoptr(GString) story = g_string_new(first);
	const struct open_wait *wait = start;

	(void)graph;
	json_object_set_new(finding->evidence, "cycle", json_array());
	do {
		add_link(finding, wait, story);
		wait = holders_wait(process, wait);
	} while (wait != start);
	if (finding->waiters->len > MAX_LINKS_TOLD)
		g_string_append_printf(story, ", and so on round a cycle of %u",
				       finding->waiters->len);
	sum_up(finding, root);

	g_autofree char *hang = describe_hang(finding);

	finding->summary = g_strdup_printf("%s: %s.", hang, story->str);
	finding->advice = g_strconcat("It will not recover: restart the process. ",
				      fix_for(finding, root, advise(start)), NULL);
	return finding;
}

static bool is_deadlocked(const struct graph *graph, const struct resource *resource)
{
	(void)graph;
	return resource->cycle != NULL;
}

const struct detector deadlock_detector = {FINDING_DEADLOCK,
					   KIND_BIT(RESOURCE_LOCK) | KIND_BIT(RESOURCE_GLOBAL_LOCK),
					   {[VIEW_NOW] = is_deadlocked},
					   report};
