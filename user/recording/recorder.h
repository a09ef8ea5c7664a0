/* Turns rounds into the bytes of a recording. */
#pragma once

#include "aggregate/round.h"
#include "detect/detect.h"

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

/* For each of a round's processes that belongs in it. Their ledgers must keep events. */
void recorder_add_process(struct recorder *recorder, const struct update *update);

/* Then this. `limits` has the run's so far, to which sentences are only ever added. */
void recorder_end_round(struct recorder *recorder, const struct round *round,
			const struct snapshot *limits, bool is_before_start);

/* For a run whose rest is missing. */
void recorder_end_early(struct recorder *recorder);

/* Returns false if it had reached `max_bytes`. */
bool recorder_finish(struct recorder *recorder);
