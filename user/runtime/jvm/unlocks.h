/*
 * The compilers do not say which inlined method a call that releases a monitor belongs to. They do
 * for a call that takes one, so this pairs the two by following the code.
 */
#pragma once

#include "runtime/jvm/code_cache.h"

/*
 * The calls that may have taken the monitor that the call returning to `unlock` releases: a GArray
 * of their return addresses, as uint32_t offsets into the code. Empty if none is found.
 */
GArray *find_matching_locks(const struct process *process, const struct code_cache *cache,
			    const struct code_blob *blob, remote_addr unlock);
