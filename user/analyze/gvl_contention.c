/* Threads that are ready to run lose a real share of their time to their runtime's global lock. */
#include "analyze/advice.h"
#include "analyze/detector.h"

#include <string.h>

/* Of the loss. Less is not worth a sentence. */
static const double MIN_TOLD_SHARE = 0.10;
/* With less of the blame than this, no one method is the hog. */
static const double MIN_HOG_SHARE = 0.30;

static char *advise(const struct finding *finding, const struct lock_snapshot *gvl)
{
	const struct blame *top =
		finding->blame->len ? &g_array_index(finding->blame, struct blame, 0) : NULL;
	const struct runtime_advice *advice = advice_for(finding->process->facts.runtime);
	const char *name = gvl->identity.name;

	if (is_held_asleep(gvl))
		return g_strdup_printf(
			"%s calls C code that blocks without releasing the %s, so every other "
			"thread stands still. Have the extension release it (%s), or move the "
			"call to another process. More threads will not help.",
			top ? top->frame->function : "The holder", name,
			advice->releasing_global_lock ?: "around the call");
	if (!top)
		return g_strdup_printf(
			"The code that holds the %s was not seen. Find what runs %s for "
			"long stretches, or run more processes, with fewer threads in each.",
			name, advice->language);
	if (top->seconds < MIN_HOG_SHARE * finding->lost_seconds)
		return g_strdup_printf(
			"No one method stands out: this process has more %s to run than "
			"one %s allows. Run more processes, with fewer threads in each.",
			advice->language, name);
	if (!strcmp(top->frame->function, GARBAGE_COLLECTION_FRAME))
		return g_strdup_printf(
			"The collector keeps the %s while it runs. Allocate less in the "
			"methods under it, or run more processes, with fewer threads in each.",
			name);
	return g_strdup_printf("%s runs %s %s, and only one thread can at a time. "
			       "Make it cheaper, cache it, or move it to a background job. More "
			       "processes with fewer threads also help; more threads do not.",
			       top->frame->function, advice->language,
			       2 * gvl->brief_seconds > gvl->wait_seconds && !is_hogged(gvl)
				       ? "very often"
				       : "for long stretches");
}

/* A lock that is slow for lack of the global one is this finding's symptom, not a second cause. */
static char *describe_mutexes(struct finding *finding, double seconds)
{
	g_autofree char *lost = words_duration(seconds);

	if (seconds > 0)
		json_object_set_new(finding->evidence, "behind_holder_seconds", json_real(seconds));
	if (seconds < MIN_TOLD_SHARE * finding->lost_seconds)
		return g_strdup("");
	return g_strdup_printf(" That also slows the passing of locks, which costs %s more.", lost);
}

/* A running holder may be one of several that take turns. */
static bool is_frozen(const struct graph *graph, const struct resource *resource)
{
	const struct open_wait *wait = resource->lock->oldest_wait;

	return is_stuck(graph, resource) && wait->holder.status == HOLDER_ALIVE &&
	       (wait->holder_activity != ACTIVITY_RUNNING || is_held_asleep(resource->lock)) &&
	       is_contended(resource);
}

static bool is_busy(const struct graph *graph, const struct resource *resource)
{
	(void)graph;
	return is_contended(resource);
}

static char *describe_freeze(const struct resource *root)
{
	const struct open_wait *wait = root->lock->oldest_wait;

	if (root->view != VIEW_NOW)
		return g_strdup("");

	g_autofree char *holder = describe_thread(root->process, wait->holder.thread);
	g_autofree char *age = words_duration(wait->age_seconds);

	return g_strdup_printf(" %s is still blocked with it, and a thread has waited at least %s.",
			       holder, age);
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	struct finding *finding = finding_of_lock(root);

	(void)graph;
	add_lock_history(finding, root->lock);
	sum_up(finding, root);

	g_autofree char *mutexes = describe_mutexes(finding, root->passed_on_seconds);
	g_autofree char *loss = describe_loss(finding);
	g_autofree char *what = describe_lock(root->lock);
	g_autofree char *freeze = describe_freeze(root);
	g_autofree char *blame = describe_blame(finding);

	finding->summary =
		g_strdup_printf("%s waiting for %s%s.%s%s", loss, what, blame, freeze, mutexes);
	finding->advice = advise(finding, root->lock);
	return finding;
}

const struct detector gvl_contention_detector = {FINDING_GVL_CONTENTION,
						 KIND_BIT(RESOURCE_GLOBAL_LOCK),
						 {[VIEW_NOW] = is_frozen, [VIEW_WINDOW] = is_busy},
						 report};
