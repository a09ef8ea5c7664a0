/* Tells user space when each wait and hold began and ended, while a timeline is being drawn. */
#pragma once

#include "core/state.h"

int send_span(struct watched_thread *thread, struct wait_cause *cause, __u32 sort, __u64 start,
	      __u64 end);

/* `sort` is an enum span_sort. */
static __always_inline void log_span(struct watched_thread *thread, const struct wait_cause *cause,
				     __u32 sort, __u64 start, __u64 end)
{
	if (READ_ONCE(control.logs_spans))
		send_span(thread, (struct wait_cause *)cause, sort, start, end);
}
