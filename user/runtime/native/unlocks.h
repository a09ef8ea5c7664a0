/* Whether a function is going to release a lock, by the code that it has yet to run. */
#pragma once

#include "runtime/runtime.h"

struct unlock_search {
	const struct runtime_context *context;
	remote_addr lock;
	bool is_static_guard;	    /* with neither this nor `is_rusts`, it is a rwlock */
	GHashTable *callees;	    /* a cache, made with g_direct_hash */
	unsigned int *instructions; /* that may still be followed */
	bool is_rusts;		    /* and so is taken and released by inlined instructions */
};

/*
 * True if the code from `frame` on reaches the call that releases the lock, and cannot reach one
 * that takes it first.
 */
bool frame_will_unlock(const struct unlock_search *search, const struct stack_copy *stack,
		       const struct unwind_state *frame);
