/* What the kernel has said of one process, before anything is named. */
#pragma once

#include "kernel_counters.h"
#include "listeners.h"
#include "runtime/runtime.h"

struct raw_counter {
	struct counter_key key;
	union kernel_counter value;
};

/* A sample, without the unused parts of its event. */
struct sample {
	struct sample_header header;
	uint64_t data[]; /* the runtime's copy, then the stack */
};

/* Why a process that went unread for some sweeps is read now. */
enum backoff_end {
	BACKOFF_NONE,
	BACKOFF_RAN_OUT, /* it was quiet throughout */
	BACKOFF_ENDED_EARLY,
};

/* Since its last job. */
struct raw_events {
	GPtrArray *samples; /* struct sample */
	bool is_probe;	    /* the image is young: look again at what it has loaded */
	bool is_task_poll;
	bool has_sweep;
	enum backoff_end backoff_end;
	uint64_t sweep_time;
	GArray *raw_states; /* struct raw_thread_state, of the latest sweep */
	GArray *listeners;  /* struct listener_event, of the same */
	GArray *counters;   /* struct raw_counter */
	bool has_ended;	    /* by exit or exec: its pid may be another's now */
	bool is_last;	    /* the report waits for it */
	bool wants_detail;
	bool is_dump;	  /* every thread is shown, idle or not */
	bool has_finding; /* the latest interval gave it one, so its stacks will be shown */
	bool was_skipped; /* lately, some of its blocks were only timed */
	bool is_shedding; /* the daemon is over its budget: no on-demand probes */
	bool has_timeline;
	GArray *spans; /* struct span_event; only with a sweep */

	bool searches_lines;
	GArray *line_events;	/* struct line_event */
	GArray *memory_samples; /* struct memory_sample, of the latest burst */
	double burst_seconds;
	int watch_problem; /* an errno, if a watchpoint was refused */
};

struct raw_events *raw_events_new(void);
void raw_events_free(struct raw_events *raw);
struct sample *raw_events_add_sample(struct raw_events *raw, const struct sample_event *event);

/* It points into `sample`. */
struct thread_view view_of_sample(const struct sample *sample);
