/* What findings say of Ruby's locks that they say of no others. */
#include "runtime/ruby/advice/advice.h"

#include "runtime/ruby/advice/detectors.h"
#include "runtime/ruby/advice/transactions.h"

#define EAGER_LOAD "before any thread starts, as Rails' eager_load does"

static bool is_loading_lock(const struct lock_snapshot *lock)
{
	return g_str_equal(lock->identity.type, "autoload") ||
	       g_str_equal(lock->identity.type, "require");
}

static bool is_in_ruby_lock(const struct stack *waiter)
{
	return waiter && (g_str_has_prefix(waiter->frames[0]->function, "Thread::Mutex#") ||
			  g_str_has_prefix(waiter->frames[0]->function, "Monitor#"));
}

/* Within one Fiber, Ruby would have raised an error or let it in. */
static const char *fix_deadlock(const struct open_wait *start)
{
	if (start->holder.thread != start->thread || !is_in_ruby_lock(start->stack))
		return NULL;
	return "The lock belongs to another Fiber of this thread, as when an Enumerator's `next` "
	       "is "
	       "called with it held. Call that outside the lock, or iterate with `each`.";
}

static bool has_bug_17669(const struct resource *lock)
{
	const char *version = lock->process->facts.runtime_version;

	return version && g_str_equal(lock->lock->identity.type, "monitor") &&
	       (g_str_has_prefix(version, "2.5.") || g_str_has_prefix(version, "2.6."));
}

static const char *fix_orphan(const struct resource *root)
{
	const struct holder *holder = &root->lock->oldest_wait->holder;

	if (has_bug_17669(root))
		return "The likely cause is Ruby bug 17669: on 2.5 and 2.6, Timeout or "
		       "Thread#raise "
		       "can interrupt a Monitor between its lock and its ensure. Upgrade Ruby; "
		       "until "
		       "then, let a timeout end the process rather than raise in a thread.";
	if (holder->status != HOLDER_ALIVE)
		return NULL;
	if (holder->place == PLACE_LEFT)
		return "Then find where that thread leaves the lock held: a missing unlock, or a "
		       "Fiber or Enumerator that is suspended inside it.";
	return "Then find the early return or exception that skips the unlock, and release the "
	       "lock on every path, as synchronize does.";
}

static bool has_loading_lock(const struct finding *finding, const struct open_wait *start)
{
	const struct open_wait *wait = start;

	do {
		if (is_loading_lock(find_lock(finding->process, wait->lock)))
			return true;
		wait = holders_wait(finding->process, wait);
	} while (wait != start);
	return false;
}

static const char *fix(const struct finding *finding, const struct resource *root)
{
	if (finding->kind == FINDING_DEADLOCK && has_loading_lock(finding, root->cycle))
		return "Then load these files " EAGER_LOAD
		       ". Or keep them from naming each other's "
		       "constants, taking locks or waiting for threads while they load.";
	if (finding->kind == FINDING_LONG_WAIT && is_loading_lock(root->lock))
		return "Every thread that needs this file waits until it has loaded. Load "
		       "it " EAGER_LOAD ", or move the slow work out of its top level.";
	if (finding->kind == FINDING_DEADLOCK)
		return fix_deadlock(root->cycle);
	return finding->kind == FINDING_ORPHANED_LOCK ? fix_orphan(root) : NULL;
}

static void annotate(struct finding *finding, const struct resource *root)
{
	if (finding->kind == FINDING_LONG_WAIT && root->view == VIEW_NOW &&
	    root->lock->oldest_wait->holder.place == PLACE_NO_BLOCK)
		finding_add_sentences(
			finding, NULL,
			"It is in no synchronize block for this lock: if none of its "
			"frames is going to unlock it, the lock has leaked, and only a "
			"restart helps.");
}

static const struct detector *const DETECTORS[] = {&ruby_gc_pressure_detector,
						   &ruby_memory_growth_detector, NULL};

const struct runtime_advice ruby_advice = {
	.runtime = "ruby",
	.wait_kinds = KIND_BIT(WAIT_GVL) | KIND_BIT(WAIT_POOL) | KIND_BIT(WAIT_AWAIT),
	.language = "Ruby",
	.has_own_threads = true,
	.global_lock = "GVL",
	.releasing_global_lock = "rb_thread_call_without_gvl, or `blocking: true` in FFI",
	.detectors = DETECTORS,
	.fix = fix,
	.transaction_of = ruby_transaction_of,
	.annotate = annotate,
};
