/* What a search is given. */
#pragma once

#include "capture/perf_records.h"
#include "lines.h"
#include "runtime/runtime.h"

/* What has come in since the last call. */
struct line_input {
	const GArray *events;	      /* struct line_event */
	const GArray *memory_samples; /* struct memory_sample, of a whole burst */
	double burst_seconds;
	const GArray *raw_states; /* struct raw_thread_state; NULL unless there was a sweep */
	bool wants_detail;

	struct runtime managed;
	bool has_runtime; /* also if it cannot be read */
	/* The stack that was sampled with `event`, unwound from `pc`; or NULL. See struct
	 * thread_view. */
	struct stack *(*stack_of)(void *context, const struct line_event *event, remote_addr pc,
				  remote_addr checked_type);
	void *context;
};
