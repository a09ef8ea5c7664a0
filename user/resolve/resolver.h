/*
 * Reads one process image on a worker: names its samples, asks its runtimes the four questions,
 * and turns the kernel's raw causes into resolved events. It keeps caches, and no totals.
 */
#pragma once

#include "cacheline/perf_records.h"
#include "cacheline/requests.h"
#include "control.h"
#include "events.h"
#include "heap/walk_budget.h"
#include "model/resolved_events.h"
#include "process/node.h"
#include "symbols/binary.h"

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

/* What the kernel has said of a process since its last job. */
struct raw_events {
	GPtrArray *samples; /* struct sample */
	bool is_probe;	    /* the image is young: look again at what it has loaded */
	bool is_task_poll;
	bool has_sweep;
	enum backoff_end backoff_end;
	uint64_t sweep_time;
	GArray *raw_states; /* struct raw_thread_state, of the latest sweep */
	GArray *counters;   /* struct raw_counter */
	bool has_ended;	    /* by exit or exec: its pid may be another's now */
	bool is_last;	    /* the report waits for it */
	bool wants_detail;
	bool has_finding; /* the latest interval gave it one, so its stacks will be shown */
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

struct resolver;

/* Touches nothing of the target, so the engine's own thread may call it. `walks` may be NULL. */
struct resolver *resolver_new(pid_t pid, uint64_t start_ns, struct binary_cache *binaries,
			      struct node *node, struct walk_budget *walks);
/* A fresh one for the same process. One that `skips` it gives only totals, and says why. */
struct resolver *resolver_successor(const struct resolver *resolver, bool skips);
void resolver_free(struct resolver *resolver);

/* Returns resolved events if the raw events have a sweep. Until then, what the samples showed is
 * kept. */
struct resolved_events *resolver_resolve(struct resolver *resolver, const struct raw_events *raw);

/* What the BPF programs need for this process, or NULL while no runtime has been recognised. */
const struct runtime_config *resolver_runtime_config(const struct resolver *resolver);

/* What its latest job wants of the kernel, in the search for cache lines. */
const struct line_requests *resolver_line_requests(const struct resolver *resolver);

/* The CPU seconds that a look at all its tasks takes; negative if it has none. */
double resolver_task_poll_cost(const struct resolver *resolver);
