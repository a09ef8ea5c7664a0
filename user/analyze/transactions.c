#include "analyze/transactions.h"

#include "base/words.h"

/* Of a finding's waiting. With less inside transactions, they are beside the point. */
static const double MIN_SHARE = 0.1;

struct held_up {
	transaction_test *test;
	GHashTable *threads; /* struct thread_snapshot, by id */
	const char *kind;    /* of their transactions */
};

static void add_thread(struct held_up *found, struct actor actor, const struct stack *stack)
{
	const char *kind = actor.thread->id ? found->test(actor, stack) : NULL;

	if (!kind)
		return;
	g_hash_table_insert(found->threads, NUMBER_KEY(actor.thread->id), (void *)actor.thread);
	found->kind = !found->kind || g_str_equal(found->kind, kind) ? kind : ANY_TRANSACTION;
}

static bool is_waiting(const struct participant *holder)
{
	return (holder->activity != ACTIVITY_UNKNOWN && holder->activity != ACTIVITY_RUNNING) ||
	       (holder->frame_activity != FRAME_ACTIVITY_UNKNOWN &&
		holder->frame_activity != FRAME_ACTIVITY_RUNNING);
}

static void add_stuck(struct held_up *found, const struct finding *finding)
{
	for_each_pointer(const struct lock_snapshot, lock, finding->locks)
		for_each_wait_for(wait, lock)
			if (wait->confirmed && lock->identity.kind != WAIT_GVL)
				add_thread(found, find_actor(finding->process, wait->thread),
					   wait->stack);
	for_each_element(const struct participant, waiter, finding->waiters)
		if (waiter->ongoing && waiter->age_seconds >= seconds_from_ns(MIN_AGREEMENT_NS))
			add_thread(found, waiter->actor, waiter->stack);
}

/* Many brief waits keep a transaction open as one long one does. */
static void add_delayed(struct held_up *found, const struct finding *finding)
{
	double seconds = 0;

	for_each_element(const struct participant, waiter, finding->waiters)
		seconds += found->test(waiter->actor, waiter->stack) ? waiter->seconds : 0;
	for_each_element(const struct participant, waiter, finding->waiters)
		if (seconds >= MIN_SHARE * finding->lost_seconds)
			add_thread(found, waiter->actor, waiter->stack);
}

static void describe_transactions(struct finding *finding, const struct held_up *found,
				  bool are_stuck)
{
	unsigned int count = g_hash_table_size(found->threads);
	g_autofree char *threads = words_count(count, are_stuck ? "stuck thread" : "thread");
	g_autofree char *sentence = g_strdup_printf("%s %s inside %s transaction.", threads,
						    !are_stuck	 ? "waited"
						    : count == 1 ? "is"
								 : "are",
						    found->kind);

	finding_add_sentences(finding, sentence,
			      "An open transaction keeps the database locks that it has taken, so "
			      "other processes may be stuck behind this one.");
}

/* The threads of the others are running, or lack only a CPU. */
static bool is_about_waits(const struct finding *finding)
{
	return finding->kind != FINDING_CPU_STARVATION && finding->kind != FINDING_GC_PRESSURE &&
	       finding->kind != FINDING_MEMORY_GROWTH && !finding_is_about_line(finding);
}

void note_transactions(struct finding *finding, transaction_test *test)
{
	g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
	struct held_up found = {test, .threads = threads};

	if (!is_about_waits(finding))
		return;
	if (!finding->is_over) {
		add_stuck(&found, finding);
		for_each_element(const struct participant, holder, finding->holders)
			if (is_waiting(holder))
				add_thread(&found, holder->actor, holder->stack);
	}

	unsigned int stuck = g_hash_table_size(threads);

	add_delayed(&found, finding);
	if (!g_hash_table_size(threads))
		return;

	g_autoptr(GPtrArray) ids = sorted_keys(threads);
	json_t *tids = json_array();

	for (guint i = 0; i < ids->len; i++)
		json_array_append_new(tids, tid_json(g_hash_table_lookup(threads, ids->pdata[i])));
	json_object_set_new(finding->evidence, "in_transaction", tids);
	describe_transactions(finding, &found,
			      stuck == ids->len && finding->kind != FINDING_LOCK_CONTENTION &&
				      finding->kind != FINDING_GVL_CONTENTION &&
				      finding->kind != FINDING_POOL_EXHAUSTION);
}
