#include "runtime/jvm/advice/jdbc_transactions.h"

#include <fnmatch.h>
#include <string.h>

#include "model/frame_rules.h"

/* Each begins a transaction, calls the program, and ends it. */
static const char *const OPENERS[] = {
	"org.springframework.transaction.*.TransactionAspectSupport.invokeWithinTransaction",
	"org.springframework.transaction.support.TransactionTemplate.execute",
	"org.hibernate.*.manageTransaction",
	"org.hibernate.*.inTransaction",
	"org.hibernate.*.fromTransaction",
	"org.jooq.impl.DefaultDSLContext.transactionResult0",
	"org.jdbi.*.Handle.inTransaction",
	"org.jetbrains.exposed.*.inTopLevelTransaction",
	"io.micronaut.transaction.*Operations.execute",
	"*.invokeInOurTx",
	NULL,
};
/* Under one of these, the program is called before the beginning or after the end. */
static const char *const EDGES[] = {
	"get*transaction", "begin*", "*commit*", "*rollback*", "*aftercompletion*", NULL,
};

static bool is_opener(const struct frame *frame)
{
	for (const char *const *opener = OPENERS; *opener; opener++)
		if (!fnmatch(*opener, frame->function, 0))
			return true;
	return false;
}

static unsigned int count_open(const struct stack *stack)
{
	unsigned int count = 0;
	bool is_inside = false;

	for (size_t i = 0; i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];
		/* Most frames are neither, and patterns are slow. */
		bool may_matter = is_inside && (strstr(frame->function, "ransaction") ||
						strstr(frame->function, "Tx"));
		bool opens = may_matter && is_opener(frame);

		count += opens;
		if (opens || g_str_equal(frame->function, LEFT_OUT_FRAME))
			is_inside = false;
		else if (frame->role == FRAME_OWN)
			is_inside = true;
		else if (may_matter)
			is_inside = !frame_is_named(frame, EDGES);
	}
	return count;
}

/* A driver's classes may pass for the program's, so any frame counts. */
static bool is_in_query(const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (stack->frames[i]->rule &&
		    stack->frames[i]->rule->frame_activity == FRAME_ACTIVITY_QUERY)
			return true;
	return false;
}

static bool has_open_connection(const struct actor *actor)
{
	const GArray *threads = actor->process->facts.in_transaction;

	for (guint i = 0; threads && i < threads->len; i++)
		if (g_array_index(threads, thread_id, i) == actor->thread->id)
			return true;
	return false;
}

static bool may_ask_for_database(const struct stack *stack)
{
	const struct request_state request = stack_request_state(stack);

	return request.connection && request.call != FRAME_ACTIVITY_HTTP &&
	       !g_str_has_prefix(request.connection->function, "java.");
}

const char *jdbc_transaction_of(struct actor actor, const struct stack *stack)
{
	if (!stack || is_in_query(stack))
		return NULL;
	/* The innermost transaction may only now be getting its connection. */
	return has_open_connection(&actor) ||
			       count_open(stack) > (unsigned int)may_ask_for_database(stack)
		       ? ANY_TRANSACTION
		       : NULL;
}
