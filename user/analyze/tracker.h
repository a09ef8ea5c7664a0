/*
 * Tracks findings over time. The detectors may say yes and no from one second to the next; a
 * tracked finding opens once and closes once.
 */
#pragma once

#include "analyze/finding.h"

struct tracker;

/*
 * Told of each opening, and of each closing: then `closed_at` is set. It lasts for the call. At an
 * opening the listener may replace `id` and `opened_at`.
 */
typedef void tracker_listener(void *context, struct finding *finding);

struct tracker *tracker_new(double window_seconds, tracker_listener *listener, void *context);
void tracker_free(struct tracker *tracker);

/*
 * Takes the findings of `window`, worst first, and stamps those that it keeps.
 * `now` is in seconds on a steady clock, and `wall_time` in microseconds since 1970.
 */
void tracker_update(struct tracker *tracker, const struct snapshot *window,
		    const GPtrArray *findings, double now, int64_t wall_time);

/* The latest version of each open finding, worst first. None of them changes afterwards. */
GPtrArray *tracker_open_findings(const struct tracker *tracker);

/* How many findings the latest update had no room for. */
unsigned int tracker_left_out(const struct tracker *tracker);
