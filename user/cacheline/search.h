/*
 * The search for contended cache lines in one process: from ticks to hot sites, to lines that
 * another CPU writes, to their names and writers. One worker at a time uses it.
 */
#pragma once

#include "cacheline/perf_records.h"
#include "cacheline/requests.h"
#include "model/resolved_events.h"
#include "runtime/runtime.h"

struct line_search;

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

/* `context` outlives it. */
struct line_search *line_search_new(const struct runtime_context *context);
void line_search_free(struct line_search *search);

/* Adds what it finds to `resolved`, and what it wants of the kernel to `requests`. */
void line_search_run(struct line_search *search, const struct line_input *input,
		     struct resolved_events *resolved, struct line_requests *requests);

/* True if it is off, since the process maps a device, whose registers a read could disturb. */
bool line_search_avoids_device(const struct line_search *search);
