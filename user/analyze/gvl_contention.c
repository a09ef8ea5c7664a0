/* Threads that are ready to run Ruby lose a real share of their time to the GVL. */
#include "analyze/detection.h"

#include <string.h>

/* Below this, the GVL costs less than the noise in a request's latency. */
static const double MIN_GVL_SHARE = 0.10;
/* With less of the blame than this, no one method is the hog. */
static const double MIN_HOG_SHARE = 0.30;

static bool is_held_asleep(const struct lock_snapshot *gvl)
{
	return 2 * gvl->blocked_holder_seconds > gvl->wait_seconds;
}

static char *advise(const struct finding *finding, const struct lock_snapshot *gvl)
{
	const struct blame *top =
		finding->blame->len ? &g_array_index(finding->blame, struct blame, 0) : NULL;

	if (is_held_asleep(gvl))
		return g_strdup_printf(
			"%s calls C code that blocks without releasing the GVL, so every other "
			"thread stands still. Have the extension release it "
			"(rb_thread_call_without_gvl, or `blocking: true` in FFI), or move the "
			"call to another process. More threads will not help.",
			top ? top->frame->function : "The holder");
	if (!top)
		return g_strdup(
			"The code that holds the GVL was not seen. Find what runs Ruby for long "
			"stretches, or run more processes, with fewer threads in each.");
	if (top->seconds < MIN_HOG_SHARE * finding->lost_seconds)
		return g_strdup("No one method stands out: this process has more Ruby to run than "
				"one GVL allows. Run more processes, with fewer threads in each.");
	if (!strcmp(top->frame->function, GARBAGE_COLLECTION_FRAME))
		return g_strdup(
			"The collector keeps the GVL while it runs. Allocate less in the "
			"methods under it, or run more processes, with fewer threads in each.");
	return g_strdup_printf("%s runs Ruby %s, and only one thread can at a time. "
			       "Make it cheaper, cache it, or move it to a background job. More "
			       "processes with fewer threads also help; more threads do not.",
			       top->frame->function,
			       2 * gvl->brief_seconds > gvl->wait_seconds ? "very often"
									  : "for long stretches");
}

static double seconds_behind_mutexes(const struct detection *detection)
{
	double seconds = 0;

	for_each_element(const struct lock_snapshot, lock, detection->process->locks)
		if (is_behind_gvl(lock) && !is_explained(detection, lock->identity.address))
			seconds += lock->behind_gvl_seconds;
	return seconds;
}

/* A Mutex that is slow for lack of the GVL is this finding's symptom, not a second cause. */
static char *explain_mutexes(struct detection *detection, struct finding *finding)
{
	double seconds = seconds_behind_mutexes(detection);
	g_autofree char *lost = words_duration(seconds);

	for_each_element(const struct lock_snapshot, lock, detection->process->locks)
		if (is_behind_gvl(lock))
			mark_explained(detection, finding, lock->identity.address);
	if (seconds > 0)
		json_object_set_new(finding->evidence, "behind_holder_seconds", json_real(seconds));
	if (seconds < MIN_GVL_SHARE * finding->lost_seconds)
		return g_strdup("");
	return g_strdup_printf(" That also slows the passing of locks, which costs %s more.", lost);
}

/* A running holder may be one of several that take turns. */
static char *describe_freeze(const struct detection *detection, const struct lock_snapshot *gvl)
{
	const struct open_wait *wait = gvl->oldest_wait;

	if (!wait || !wait->confirmed || wait->holder.status != HOLDER_ALIVE ||
	    wait->age_seconds < detection->options->long_wait_seconds ||
	    (wait->holder_activity == ACTIVITY_RUNNING && !is_held_asleep(gvl)))
		return g_strdup("");

	g_autofree char *holder = describe_thread(detection->process, wait->holder.thread);
	g_autofree char *age = words_duration(wait->age_seconds);

	return g_strdup_printf(" %s is still blocked with it, and a thread has waited at least %s.",
			       holder, age);
}

static bool is_contended(const struct detection *detection, const struct lock_snapshot *gvl)
{
	double excused_seconds = gvl->starved_seconds;
	uint64_t waits = gvl->waits;

	/* Threads that wake together queue briefly even for a GVL that is mostly free. */
	if (!is_busy(detection->process) && !is_held_asleep(gvl)) {
		excused_seconds = MAX(excused_seconds, gvl->brief_seconds);
		waits -= MIN(gvl->brief_waits, waits);
	}
	return is_real_contention(detection->process,
				  gvl->wait_seconds - excused_seconds +
					  seconds_behind_mutexes(detection),
				  waits, MIN_GVL_SHARE);
}

void detect_gvl_contention(struct detection *detection)
{
	const struct process_snapshot *process = detection->process;

	for_each_element(const struct lock_snapshot, gvl, process->locks) {
		if (gvl->identity.kind != WAIT_GVL ||
		    is_explained(detection, gvl->identity.address) || !is_contended(detection, gvl))
			continue;

		struct finding *finding = report_lock(detection, FINDING_GVL_CONTENTION, gvl);

		add_lock_history(finding, gvl);
		finding_total(finding);

		g_autofree char *mutexes = explain_mutexes(detection, finding);
		g_autofree char *loss = describe_loss(finding);
		g_autofree char *what = describe_lock(gvl);
		g_autofree char *freeze = describe_freeze(detection, gvl);
		g_autofree char *blame = describe_blame(finding);

		finding->summary = g_strdup_printf("%s waiting for %s%s.%s%s", loss, what, blame,
						   freeze, mutexes);
		finding->advice = advise(finding, gvl);
	}
}
