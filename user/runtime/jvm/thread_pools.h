/* Java's pools of threads, found from a worker's stack. */
#pragma once

#include "runtime/jvm/objects.h"

/* `thread` is the JavaThread of a blocked worker. */
bool jvm_read_thread_pool(struct jvm_objects *objects, remote_addr thread,
			  const struct request_state *request, struct thread_pool_state *out);
