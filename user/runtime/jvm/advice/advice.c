/* What findings say of Java's locks and objects that they say of no others. */
#include "runtime/jvm/advice/advice.h"

#include "analyze/cache_lines.h"
#include "analyze/line_advice.h"
#include "runtime/jvm/advice/detectors.h"
#include "runtime/jvm/advice/jdbc_transactions.h"
#include "runtime/jvm/advice/pinned_carriers.h"

static const char *fix_deadlock(const struct resource *root)
{
	const struct open_wait *start = root->cycle, *wait = start;

	if (start->holder.thread == start->thread && !is_native_lock(root->lock) &&
	    g_str_equal(root->lock->identity.type, "rwlock"))
		return "Then release the read lock before asking for the write lock: it cannot be "
		       "upgraded.";
	do {
		if (is_class_init(find_lock(root->process, wait->lock)))
			return "The JVM's own detector misses this, and jstack shows a thread that "
			       "waits for an initialiser as runnable. Then keep static "
			       "initialisers "
			       "from using each other's classes or taking locks, or initialise "
			       "these classes on one thread at start-up.";
		wait = holders_wait(root->process, wait);
	} while (wait != start);
	return NULL;
}

static const char *fix_line(const struct finding *finding, const struct line_snapshot *line)
{
	const struct line_field *field = line_main_field(line);
	const struct frame *user = line_main_user(line);
	/* The data is inside one of a library's objects, or an array. */
	bool is_librarys = field && field->place.has_common_name;
	bool is_true_sharing = line_main_sharing(line) == SHARING_TRUE;

	if (is_true_sharing && stalls_inside(finding, "java.util.concurrent.locks."))
		return LOCK_LINE_ADVICE;
	if (is_true_sharing && stalls_inside(finding, "java.util.Random."))
		return "The line is the seed of a Random that the threads share. Shard it: use "
		       "ThreadLocalRandom.";
	if (!is_librarys && !(user && user->is_managed))
		return NULL;
	if (!is_true_sharing && is_librarys)
		return "The threads use different data, so padding ends it: keep the elements that "
		       "they write 128 bytes apart, or use a subclass with unused fields, or a "
		       "LongAdder.";
	if (!is_true_sharing)
		return "The threads use different data, so padding ends it: keep 128 bytes between "
		       "the fields that they write, as with @Contended and -XX:-RestrictContended, "
		       "or count in a local variable.";
	if (has_one_writer(finding))
		return NULL;
	return "The threads use the same data, so padding cannot help. Shard it: use a LongAdder "
	       "for a counter, ThreadLocalRandom for a Random, or a copy for each thread that is "
	       "combined on reading.";
}

static const char *fix(const struct finding *finding, const struct resource *root)
{
	if (finding->kind == FINDING_DEADLOCK)
		return fix_deadlock(root);
	if (finding->kind == FINDING_CACHE_LINE_CONTENTION)
		return fix_line(finding, root->line);
	if (finding->kind == FINDING_LONG_WAIT && is_class_init(root->lock))
		return "Every thread that uses the class waits until its static initialiser "
		       "returns. "
		       "Move slow work out of that, and never let it wait for a thread, a parallel "
		       "stream or a future that runs the class's code.";
	if (finding->kind == FINDING_ORPHANED_LOCK && !is_native_lock(root->lock))
		return "Then find the return or the exception that skips unlock(), and call it in "
		       "the finally clause of a try that begins right after lock().";
	return NULL;
}

static void annotate(struct finding *finding, const struct resource *root)
{
	if (finding->kind == FINDING_POOL_EXHAUSTION &&
	    g_str_has_prefix(finding->subject.name, "Apache HttpClient"))
		finding_add_sentences(finding, NULL,
				      "A response keeps its connection until it is closed, or read "
				      "to its end.");
	note_pinned_carriers(finding, root);
}

static const struct detector *const DETECTORS[] = {
	&jvm_gc_pressure_detector, &jvm_type_cache_detector, &jvm_pinned_carriers_detector, NULL};

const struct runtime_advice jvm_advice = {
	.runtime = "jvm",
	.wait_kinds = KIND_BIT(WAIT_GC) | KIND_BIT(WAIT_POOL) | KIND_BIT(WAIT_AWAIT),
	.language = "Java",
	.has_own_threads = true,
	.detectors = DETECTORS,
	.fix = fix,
	.transaction_of = jdbc_transaction_of,
	.annotate = annotate,
};
