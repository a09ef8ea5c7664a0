#include "runtime/ruby/advice/transactions.h"

#include <fnmatch.h>

#include "base/words.h"

#define ADAPTERS "ActiveRecord::ConnectionAdapters::"

/* Of a finding's waiting. With less inside transactions, they are beside the point. */
static const double MIN_SHARE = 0.1;

/* From Rails 5 to 8, this opens every transaction and savepoint that has a block. */
static const char RAILS_OPENER[] = ADAPTERS "TransactionManager#within_new_transaction";
static const char *const OTHER_OPENERS[] = {"Sequel::Database#_transaction",
					    "PG::Connection#transaction",
					    "SQLite3::Database#transaction", NULL};
/* An opener also runs after_commit and after_rollback hooks. A gap in the stack may hide those. */
static const char *const AFTERMATH[] = {
	ADAPTERS "Transaction#commit_records", ADAPTERS "Transaction#rollback_records",
	"Sequel::Database#remove_transaction", LEFT_OUT_FRAME, NULL};
/* The drivers, and what their callers put around each statement. */
static const char *const QUERIES[] = {"PG::*",
				      "Mysql2::*",
				      "Trilogy#*",
				      "SQLite3::*",
				      "TinyTds::*",
				      "OCI8*",
				      "ActiveRecord::*::AbstractAdapter#log",
				      "Sequel::*#log_connection_yield",
				      NULL};

enum transaction {
	NO_TRANSACTION,
	RAILS_TRANSACTION,
	OTHER_TRANSACTION,
};

static enum transaction transaction_of(const struct stack *stack)
{
	bool has_ended = false, has_connection = false;

	for (size_t i = 1; stack && i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i], *callee = stack->frames[i - 1];
		bool is_rails = g_str_equal(frame->function, RAILS_OPENER);

		has_ended |= g_strv_contains(AFTERMATH, callee->function);
		if (!is_rails && !g_strv_contains(OTHER_OPENERS, frame->function))
			continue;
		/* Rails first takes the connection's lock, and nothing is open until it has that.
		 */
		has_connection |= !is_rails || !g_str_has_suffix(callee->function, "synchronize");
		if (frame->nesting)
			continue;
		if (has_connection && !has_ended)
			return is_rails ? RAILS_TRANSACTION : OTHER_TRANSACTION;
		has_ended = has_connection = false;
	}
	return NO_TRANSACTION;
}

static bool is_query(const struct frame *frame)
{
	for (const char *const *pattern = QUERIES; *pattern; pattern++)
		if (!fnmatch(*pattern, frame->function, 0))
			return !g_strv_contains(OTHER_OPENERS, frame->function);
	return false;
}

/* A query may call the program back for each row, or wait for the logger's lock. */
static bool is_in_own_query(const struct stack *stack)
{
	if (g_str_has_prefix(stack->frames[0]->function, "Thread::Mutex#") ||
	    g_str_has_prefix(stack->frames[0]->function, "Monitor#"))
		return false;
	for (size_t i = 0; i < stack->depth; i++) {
		if (is_query(stack->frames[i]))
			return true;
		if (stack->frames[i]->role == FRAME_OWN)
			break;
	}
	return false;
}

struct held_up {
	GHashTable *threads; /* struct thread_snapshot, by id */
	bool has_others;     /* than ActiveRecord's */
};

static bool is_held_up(const struct stack *stack)
{
	return transaction_of(stack) && !is_in_own_query(stack);
}

static void add_thread(struct held_up *found, const struct thread_snapshot *thread,
		       const struct stack *stack)
{
	if (!thread->id || !is_held_up(stack))
		return;
	g_hash_table_insert(found->threads, NUMBER_KEY(thread->id), (void *)thread);
	found->has_others |= transaction_of(stack) == OTHER_TRANSACTION;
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
				add_thread(found, find_actor(finding->process, wait->thread).thread,
					   wait->stack);
	for_each_element(const struct participant, waiter, finding->waiters)
		if (waiter->ongoing && waiter->age_seconds >= seconds_from_ns(MIN_AGREEMENT_NS))
			add_thread(found, waiter->actor.thread, waiter->stack);
}

/* Many brief waits keep a transaction open as one long one does. */
static void add_delayed(struct held_up *found, const struct finding *finding)
{
	double seconds = 0;

	for_each_element(const struct participant, waiter, finding->waiters)
		seconds += is_held_up(waiter->stack) ? waiter->seconds : 0;
	for_each_element(const struct participant, waiter, finding->waiters)
		if (seconds >= MIN_SHARE * finding->lost_seconds)
			add_thread(found, waiter->actor.thread, waiter->stack);
}

static void describe_transactions(struct finding *finding, const struct held_up *found,
				  bool are_stuck)
{
	unsigned int count = g_hash_table_size(found->threads);
	g_autofree char *threads = words_count(count, are_stuck ? "stuck thread" : "thread");
	g_autofree char *sentence =
		g_strdup_printf("%s %s inside %s transaction.", threads,
				!are_stuck   ? "waited"
				: count == 1 ? "is"
					     : "are",
				found->has_others ? "a database" : "an ActiveRecord");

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

void note_transactions(struct finding *finding)
{
	g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
	struct held_up found = {.threads = threads};

	if (!is_about_waits(finding))
		return;
	if (!finding->is_over) {
		add_stuck(&found, finding);
		for_each_element(const struct participant, holder, finding->holders)
			if (is_waiting(holder))
				add_thread(&found, holder->actor.thread, holder->stack);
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
