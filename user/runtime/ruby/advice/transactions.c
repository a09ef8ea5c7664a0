#include "runtime/ruby/advice/transactions.h"

#include <fnmatch.h>

#define ADAPTERS "ActiveRecord::ConnectionAdapters::"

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

const char *ruby_transaction_of(struct actor actor, const struct stack *stack)
{
	enum transaction transaction = transaction_of(stack);

	(void)actor;
	if (!transaction || is_in_own_query(stack))
		return NULL;
	return transaction == RAILS_TRANSACTION ? "an ActiveRecord" : ANY_TRANSACTION;
}
