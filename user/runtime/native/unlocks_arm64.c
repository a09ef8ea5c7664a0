#include "runtime/native/unlocks.h"

bool frame_will_unlock(const struct unlock_search *search, const struct stack_copy *stack,
		       const struct unwind_state *frame)
{
	(void)search, (void)stack, (void)frame;
	return false;
}
