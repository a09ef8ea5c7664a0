/* What findings say of Java's locks that they say of no others. */
#include "analyze/detector.h"

#include <string.h>

bool is_java_lock(const struct process_snapshot *process, const struct lock_snapshot *lock)
{
	const struct lock_identity *identity = &lock->identity;

	/* A JNI library's mutexes and rwlocks are native ones. */
	return !g_strcmp0(process->facts.runtime, "jvm") && !g_str_equal(identity->type, "mutex") &&
	       (!g_str_equal(identity->type, "rwlock") || identity->has_common_name);
}

const char *java_deadlock_fix(const struct finding *finding, const struct open_wait *start)
{
	const struct open_wait *wait = start;
	const struct lock_snapshot *lock = find_lock(finding->process, start->lock);

	if (start->holder.thread == start->thread && is_java_lock(finding->process, lock) &&
	    g_str_equal(lock->identity.type, "rwlock"))
		return "Then release the read lock before asking for the write lock: it cannot be "
		       "upgraded.";
	do {
		if (is_class_init(find_lock(finding->process, wait->lock)))
			return "The JVM's own detector misses this, and jstack shows a thread that "
			       "waits for an initialiser as runnable. Then keep static "
			       "initialisers "
			       "from using each other's classes or taking locks, or initialise "
			       "these classes on one thread at start-up.";
		wait = holders_wait(finding->process, wait);
	} while (wait != start);
	return NULL;
}

static bool is_pinned(const struct stack *stack)
{
	return stack && g_str_equal(stack->frames[0]->function, PINNED_FRAME);
}

static void add_pinned(json_t *tids, GHashTable *seen, const GArray *participants)
{
	for_each_element(const struct participant, participant, participants)
		if (is_pinned(participant->stack) &&
		    g_hash_table_add(seen, (void *)participant->actor.thread))
			json_array_append_new(tids, json_integer(participant->actor.thread->tid));
}

static void append_advice(struct finding *finding, const char *more)
{
	g_autofree char *advice = finding->advice;

	finding->advice = g_strconcat(advice, " ", more, NULL);
}

static void note_pinned_carriers(struct finding *finding)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	json_auto_t *tids = json_array();

	add_pinned(tids, seen, finding->waiters);
	add_pinned(tids, seen, finding->holders);
	if (!json_array_size(tids))
		return;

	g_autofree char *summary = finding->summary;
	g_autofree char *carriers = words_count(json_array_size(tids), "carrier");

	json_object_set(finding->evidence, "pinned_carriers", tids);
	finding->summary =
		g_strdup_printf("%s Virtual threads pinned %s meanwhile.", summary, carriers);
	append_advice(finding,
		      "A pinned carrier runs no other virtual thread, not even the one that would "
		      "release the lock. Before JDK 24 synchronized pins: use a ReentrantLock "
		      "there, or upgrade. Native code and static initialisers always pin.");
}

void note_java(struct finding *finding)
{
	const struct lock_snapshot *lock = find_lock(finding->process, finding->subject.address);

	if (!lock || !is_java_lock(finding->process, lock))
		return;
	if (finding->kind == FINDING_LONG_WAIT && is_class_init(lock)) {
		g_free(finding->advice);
		finding->advice = g_strdup(
			"Every thread that uses the class waits until its static initialiser "
			"returns. Move slow work out of that, and never let it wait for a thread, "
			"a parallel stream or a future that runs the class's code.");
	}
	note_pinned_carriers(finding);
}
