/*
 * What a runtime adds to the findings. Each has its own in runtime/NAME/advice/, which needs no
 * live process, and so works in a replay and on every processor.
 */
#pragma once

#include "analyze/graph.h"
#include "analyze/transactions.h"

struct runtime_advice {
	const char *runtime;
	/* Besides those that any program has: the KIND_BIT of each enum wait_kind. */
	unsigned int wait_kinds;
	const char *language; /* completes "the method runs …" */
	/* With a global lock: its name, and how C code releases it around a call. Else NULL. */
	const char *global_lock;
	const char *releasing_global_lock;
	const char *task_noun;	/* for a thread that has no tid, if that is not "thread" */
	bool has_own_threads;	/* for its housekeeping */
	bool loops_share_tasks; /* so one slow handler blocks each of its event loops in turn */

	/* The rest may be NULL. */

	/* For the findings that only it has. The list ends with NULL. */
	const struct detector *const *detectors;
	/* A static text on the lasting fix, in place of the general one; or NULL if that fits. */
	const char *(*fix)(const struct finding *finding, const struct resource *root);
	transaction_test *transaction_of;
	/* True if this call to a peer may be passing on a long poll. */
	bool (*may_relay_poll)(const struct stack *stack);
	/* Adds evidence, and whole sentences by finding_add_sentences, to a finished finding. */
	void (*annotate)(struct finding *finding, const struct resource *root);
};

/* Never NULL: native code, and a runtime that is not known, get the general advice. */
const struct runtime_advice *advice_for(const char *runtime);

/* "GIL". For a runtime that has none, "GVL". */
const char *global_lock_name(const char *runtime);

/* As a heading has it. `runtime` may be NULL. */
const char *finding_title(enum finding_kind kind, const char *runtime);

/* The fix that the finding's runtime has for it, or else `general`. */
const char *fix_for(const struct finding *finding, const struct resource *root,
		    const char *general);
