/*
 * Reads one process image on a worker: names its samples, asks its runtimes the four questions,
 * and turns the kernel's raw causes into a reading. It keeps caches, and no totals.
 */
#pragma once

#include "aggregate/reading.h"
#include "cacheline/orders.h"
#include "cacheline/perf_records.h"
#include "control.h"
#include "events.h"
#include "heap/walk_budget.h"
#include "process/node.h"
#include "symbols/binary.h"

struct raw_tally {
	struct tally_key key;
	union tally value;
};

/* A sample, without the unused parts of its event. */
struct sample {
	struct sample_header header;
	uint64_t data[]; /* the runtime's copy, then the stack */
};

/* Why a process that went unread for some sweeps is read now. */
enum doze_end {
	DOZE_NONE,
	DOZE_RAN_OUT, /* it was quiet throughout */
	DOZE_STIRRED,
};

/* What the kernel has said of a process since its last job. */
struct batch {
	GPtrArray *samples; /* struct sample */
	bool is_probe;	    /* the image is young: look again at what it has loaded */
	bool is_roll_call;
	bool has_sweep;
	enum doze_end doze_end;
	uint64_t sweep_time;
	GArray *rows;	 /* struct thread_row, of the latest sweep */
	GArray *tallies; /* struct raw_tally */
	bool has_ended;	 /* by exit or exec: its pid may be another's now */
	bool is_last;	 /* the report waits for it */
	bool wants_detail;
	bool has_finding; /* the latest round gave it one, so its stacks will be shown */
	bool is_shedding; /* the daemon is over its budget: no close-ups */
	bool has_timeline;
	GArray *intervals; /* struct interval_event; only with a sweep */

	bool searches_lines;
	GArray *line_events;	/* struct line_event */
	GArray *memory_samples; /* struct memory_sample, of the latest burst */
	double burst_seconds;
	int watch_problem; /* an errno, if a watchpoint was refused */
};

struct batch *batch_new(void);
void batch_free(struct batch *batch);
struct sample *batch_add_sample(struct batch *batch, const struct sample_event *event);

struct reader;

/* Touches nothing of the target, so the engine's own thread may call it. `walks` may be NULL. */
struct reader *reader_new(pid_t pid, uint64_t start_ns, struct binary_cache *binaries,
			  struct node *node, struct walk_budget *walks);
/* A fresh one for the same process. One that `skips` it gives only totals, and says why. */
struct reader *reader_successor(const struct reader *reader, bool skips);
void reader_free(struct reader *reader);

/* Returns a reading if the batch has a sweep. Until then, what the samples showed is kept. */
struct reading *reader_read(struct reader *reader, const struct batch *batch);

/* What the BPF programs need for this process, or NULL while no runtime has been recognised. */
const struct runtime_config *reader_runtime_config(const struct reader *reader);

/* What its latest job wants of the kernel, in the search for cache lines. */
const struct line_orders *reader_line_orders(const struct reader *reader);

/* The CPU seconds that a look at all its guests takes; negative if it has none. */
double reader_roll_call_cost(const struct reader *reader);
