/* Too big to be weak like the other globals: the linker keeps every copy's space. */
#include "core/lock_queue.h"

struct lock_state lock_states[LOCK_SLOTS];
