/* A thread that waits inside a database transaction holds up the database too. */
#pragma once

#include "analyze/finding.h"

#define ANY_TRANSACTION "a database"

/*
 * Completes "inside … transaction", if the thread waits in one for anything but its own query.
 * Else NULL. `stack` may be NULL.
 */
typedef const char *transaction_test(struct actor actor, const struct stack *stack);

/* Points out the threads of a finished finding that pass its runtime's test. */
void note_transactions(struct finding *finding, transaction_test *test);
