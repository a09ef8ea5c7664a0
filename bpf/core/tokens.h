/* A bucket of tokens is one word: the time at which it would be full again. */
#pragma once

#include "core/state.h"

static __always_inline bool take_token(__u64 *full_at, __u64 interval, __u64 burst, __u64 now)
{
	if (*full_at > now + burst * interval)
		return false;
	*full_at = later(*full_at, now) + interval;
	return true;
}
