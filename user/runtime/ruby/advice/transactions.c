#include "runtime/ruby/advice/transactions.h"

#include "base/words.h"

#define ADAPTERS "ActiveRecord::ConnectionAdapters::"

/* From Rails 5 to 8, this opens every transaction and savepoint that has a block. */
static const char OPENER[] = ADAPTERS "TransactionManager#within_new_transaction";
/* It also runs after_commit and after_rollback callbacks. A gap in the stack may hide those. */
static const char *const AFTERMATH[] = {ADAPTERS "Transaction#commit_records",
					ADAPTERS "Transaction#rollback_records", LEFT_OUT_FRAME,
					NULL};

static bool is_in_transaction(const struct stack *stack)
{
	bool has_ended = false, has_connection = false;

	for (size_t i = 1; stack && i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i], *callee = stack->frames[i - 1];

		has_ended |= g_strv_contains(AFTERMATH, callee->function);
		if (!g_str_equal(frame->function, OPENER))
			continue;
		/* It first takes the connection's lock, and nothing is open until it has that. */
		has_connection |= !g_str_has_suffix(callee->function, "synchronize");
		if (frame->nesting)
			continue;
		if (has_connection && !has_ended)
			return true;
		has_ended = has_connection = false;
	}
	return false;
}

static void describe_transactions(struct finding *finding, unsigned int count)
{
	g_autofree char *threads = words_count(count, "stuck thread");
	g_autofree char *sentence = g_strdup_printf("%s %s inside an ActiveRecord transaction.",
						    threads, count == 1 ? "is" : "are");

	finding_add_sentences(finding, sentence,
			      "An open transaction keeps the database locks that it has taken, so "
			      "other processes may be stuck behind this one.");
}

void note_transactions(struct finding *finding)
{
	const struct process_snapshot *process = finding->process;

	if (finding->is_over || !(finding_is_hang(finding) || finding->kind == FINDING_LONG_WAIT))
		return;

	json_auto_t *tids = json_array();

	for_each_pointer(const struct lock_snapshot, lock, finding->locks)
		for_each_wait_for(wait, lock)
			if (wait->confirmed && is_in_transaction(wait->stack))
				json_array_append_new(tids,
						      tid_json(find_thread(process, wait->thread)));
	if (!json_array_size(tids))
		return;
	json_object_set(finding->evidence, "in_transaction", tids);
	describe_transactions(finding, json_array_size(tids));
}
