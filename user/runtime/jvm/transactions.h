/* Threads that are blocked while a pooled JDBC connection of theirs is in a transaction. */
#pragma once

#include "runtime/jvm/objects.h"
#include "runtime/jvm/threads.h"

/* A new GArray of thread_id, or NULL for none. Call at each sweep: it searches each block once. */
GArray *jvm_list_transactions(struct jvm_objects *objects, const struct jvm_threads *threads);
