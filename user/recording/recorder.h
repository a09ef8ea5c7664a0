/* Turns intervals into the bytes of a recording. */
#pragma once

#include "aggregate/interval.h"
#include "analyze/detect.h"

struct recorder;

/*
 * Appends to `out`, which its owner may empty between calls. Once that is past `max_bytes`, the
 * recording ends early, and says so.
 */
struct recorder *recorder_new(GString *out, size_t max_bytes);
/* For a daemon's history, where any interval may be the first that is read. */
struct recorder *recorder_new_for_history(GString *out);
void recorder_free(struct recorder *recorder);

/* Comes first. With these, a replay gives the same findings. */
void recorder_start(struct recorder *recorder, const struct detect_options *options,
		    uint32_t finding_id_seed);

/* For each of an interval's processes that belongs in it. Their process states must keep events. */
void recorder_add_process(struct recorder *recorder, const struct update *update);

struct recorded_process {
	struct process_start start; /* that makes a new process state begin where `events` do */
	GArray *events; /* struct process_event; they must last until the interval ends */
	bool is_stale, is_last, has_exited;
	struct cpu_split cpu_split;
	const GArray *cpu_users; /* may be NULL */
};

/* The same, for events that are not an update's own. */
void recorder_add_events(struct recorder *recorder, const struct recorded_process *process);

/* Then this. `limits` has the run's so far, to which sentences are only ever added. For a history
 * it has the interval's own. */
void recorder_end_interval(struct recorder *recorder, const struct interval *interval,
			   const struct snapshot *limits, bool is_before_start);

/* For a run whose rest is missing. */
void recorder_end_early(struct recorder *recorder);

/* Returns false if it had reached `max_bytes`. */
bool recorder_finish(struct recorder *recorder);
