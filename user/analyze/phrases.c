#include "analyze/phrases.h"

#include "analyze/advice.h"
#include "base/words.h"

static const struct {
	const char *type;
	const char *by_name;
	const char *by_site;
} INITIALISERS[] = {
	{"static_init", "the initialiser of the static variable ",
	 "the initialiser of a static variable in "},
	{"once", "the one-time initialiser of ", "the one-time initialiser in "},
	{"autoload", "the autoload of ", "an autoload in "},
	{"require", "the require of ", "a require in "},
	{"import", "the import of ", "an import in "},
};

bool is_native_lock(const struct lock_snapshot *lock)
{
	const struct lock_identity *identity = &lock->identity;

	return g_str_equal(identity->type, "mutex") ||
	       (g_str_equal(identity->type, "rwlock") && !identity->has_common_name);
}

bool is_class_init(const struct lock_snapshot *lock)
{
	return g_str_equal(lock->identity.type, "class_init");
}

char *describe_lock(const struct lock_snapshot *lock)
{
	const struct lock_identity *identity = &lock->identity;
	const struct frame *site = common_lock_site(lock);

	if (identity->kind == WAIT_GVL)
		return g_strconcat("the ", identity->name, NULL);
	if (is_class_init(lock))
		return g_strdup_printf("the static initialiser of %s", identity->name);
	for (size_t i = 0; i < G_N_ELEMENTS(INITIALISERS); i++)
		if (g_str_equal(identity->type, INITIALISERS[i].type))
			return g_strconcat(lock->named_by_site ? INITIALISERS[i].by_site
							       : INITIALISERS[i].by_name,
					   identity->name, NULL);
	if (site)
		return g_strdup_printf("the %s %s taken in %s", identity->type, identity->name,
				       site->function);
	if (lock->named_by_site && !g_str_has_prefix(identity->name, "0x"))
		return g_strdup_printf("the %s taken in %s", identity->type, identity->name);
	return g_strdup_printf("the %s %s", identity->type, identity->name);
}

char *describe_thread(const struct process_snapshot *process, thread_id id)
{
	const struct thread_snapshot *thread = find_thread(process, id);

	return thread ? thread_label(thread) : g_strdup("an unknown thread");
}

const char *thread_noun(struct actor actor)
{
	const char *noun = advice_for(actor.process->facts.runtime)->task_noun;

	return noun && actor.thread && !actor.thread->tid ? noun : "thread";
}

char *describe_waiting(const struct process_snapshot *process, thread_id first, unsigned int count)
{
	const char *noun = thread_noun(find_actor(process, first));
	g_autofree char *thread = describe_thread(process, first);

	if (count > 1)
		return g_strdup_printf("%u %ss have", count, noun);
	return g_strconcat(g_str_equal(noun, "thread") ? "Thread " : "", thread, " has", NULL);
}

static const char *noun_for_waiters(const struct finding *finding)
{
	return finding->waiters->len
		       ? thread_noun(g_array_index(finding->waiters, struct participant, 0).actor)
		       : "thread";
}

static bool has_sum(const GArray *participants)
{
	for_each_element(const struct participant, participant, participants)
		if (participant->actor.thread->count > 1)
			return true;
	return false;
}

/* A task that waits at two places in turn is in two sums, so those cannot be added up. */
static char *count_losers(const struct finding *finding)
{
	const char *noun = noun_for_waiters(finding);

	if (g_str_equal(noun, "thread"))
		return words_count(count_threads(finding->waiters), noun);
	return g_strdup_printf("%c%ss", g_ascii_toupper(*noun), noun + 1);
}

char *describe_loss(const struct finding *finding)
{
	g_autofree char *threads = count_losers(finding);
	g_autofree char *lost = words_duration(finding->lost_seconds);

	return g_strdup_printf("%s lost %s (%.0f%% of the working time)", threads, lost,
			       percent(finding_share(finding)));
}

char *describe_blame(const struct finding *finding)
{
	if (!finding->blame->len || finding->lost_seconds <= 0)
		return g_strdup("");

	const struct blame *top = &g_array_index(finding->blame, struct blame, 0);

	return g_strdup_printf(", %.0f%% of it behind %s",
			       percent(MIN(top->seconds / finding->lost_seconds, 1)),
			       top->frame->function);
}

char *describe_hang(const struct finding *finding)
{
	g_autoptr(GArray) stuck = array_new(sizeof(struct participant), NULL);
	double oldest = 0, youngest = G_MAXDOUBLE;

	for_each_element(const struct participant, waiter, finding->waiters) {
		if (waiter->age_seconds <= 0)
			continue;
		g_array_append_val(stuck, *waiter);
		oldest = MAX(oldest, waiter->age_seconds);
		youngest = MIN(youngest, waiter->age_seconds);
	}

	unsigned int count = count_threads(stuck);
	g_autofree char *threads = words_count(count, noun_for_waiters(finding));
	bool came_together = youngest >= 0.9 * oldest && !has_sum(stuck);
	g_autofree char *age = words_duration(came_together ? youngest : oldest);
	const char *verb = finding->process->exited ? "had" : count == 1 ? "has" : "have";

	if (came_together)
		return g_strdup_printf("%s %s been stuck for at least %s", threads, verb, age);
	return g_strdup_printf("%s %s been stuck (the first for at least %s)", threads, verb, age);
}

const char *main_allocator(const struct finding *finding)
{
	/* With less of the blame than this, no one method makes the garbage. */
	const double min_share = 0.30;
	const struct blame *top = (const struct blame *)(void *)finding->blame->data;

	return finding->blame->len && top->seconds >= min_share * finding->lost_seconds
		       ? top->frame->function
		       : "the program";
}

const char *advise_on_hold(enum activity activity)
{
	switch (activity) {
	case ACTIVITY_SLEEPING:
		return "The holder sleeps with the lock held: release it before the sleep or the "
		       "retry delay.";
	case ACTIVITY_IO:
		return "The holder waits for I/O with the lock held: check the peer or the disk, "
		       "then move the I/O out of the lock and give it a timeout.";
	case ACTIVITY_RUNNING:
		return "The holder computes with the lock held: do the work first, and take the "
		       "lock only to publish the result.";
	case ACTIVITY_STOPPED:
		return "The holder is stopped by a signal, a debugger or a freezer: let it "
		       "continue.";
	case ACTIVITY_WAITING_FOR_ROOM:
		return "The holder waits for room in a full queue with the lock held: find out why "
		       "that queue's consumer is slow or stuck, and add to the queue outside the "
		       "lock.";
	case ACTIVITY_WAITING_FOR_CONNECTION:
		return "The holder waits for a connection with the lock held: take the connection "
		       "first, and check that those who have one do not need the lock.";
	case ACTIVITY_LOCKING:
	case ACTIVITY_JOINING:
	case ACTIVITY_WAITING_FOR_WORK:
		return "The holder waits for something else with the lock held: release the lock "
		       "first, and check that what it waits for does not need it.";
	default:
		return "Find what takes so long under the lock, and move it out.";
	}
}
