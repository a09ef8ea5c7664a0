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
void recorder_free(struct recorder *recorder);

/* Comes first. With these, a replay gives the same findings. */
void recorder_start(struct recorder *recorder, const struct detect_options *options,
		    uint32_t finding_id_seed);

/* For each of an interval's processes that belongs in it. Their process states must keep events. */
void recorder_add_process(struct recorder *recorder, const struct update *update);

/* Then this. `limits` has the run's so far, to which sentences are only ever added. */
void recorder_end_interval(struct recorder *recorder, const struct interval *interval,
			   const struct snapshot *limits, bool is_before_start);

/* For a run whose rest is missing. */
void recorder_end_early(struct recorder *recorder);

/* Returns false if it had reached `max_bytes`. */
bool recorder_finish(struct recorder *recorder);
