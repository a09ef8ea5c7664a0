/* Phrases for summaries. Each returns a new string, unless it says otherwise. */
#pragma once

#include "analyze/finding.h"

/* "the mutex index_lock", "the mutex taken in f (f.c:3)", "the GVL". */
char *describe_lock(const struct lock_snapshot *lock);
/* "\"worker\" (tid 12)". */
char *describe_thread(const struct process_snapshot *process, thread_id thread);
/* "3 threads lost 8.7 s (72% of the working time)". */
char *describe_loss(const struct finding *finding);
/* ", 95% of it behind Report#build", or an empty string. */
char *describe_blame(const struct finding *finding);
/* "3 threads have been stuck for at least 10 s". */
char *describe_hang(const struct finding *finding);

/* The method with enough of the blame to be named in advice, else "the program". Not a new string.
 */
const char *main_allocator(const struct finding *finding);

/* A static sentence on what to do about a holder that is doing this. */
const char *advise_on_hold(enum activity activity);

/* Of the C library's kinds, which a managed program has too, in its native code. */
bool is_native_lock(const struct lock_snapshot *lock);
bool is_class_init(const struct lock_snapshot *lock);

/* "thread", or its runtime's word for a task. */
const char *thread_noun(struct actor actor);
/* `Thread "worker" (tid 12) has`, or "3 threads have". */
char *describe_waiting(const struct process_snapshot *process, thread_id first, unsigned int count);
