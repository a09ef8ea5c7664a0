/* A heap over the life of its process: in detail lately, and ever coarser before. Immutable. */
#pragma once

#include "model/heap_counters.h"

enum heap_series {
	SERIES_SURVIVORS, /* objects that a collection left; known only just after one */
	SERIES_LIVE,	  /* objects, garbage included */
	SERIES_MEMORY,	  /* bytes that are no file's, resident or swapped out */
	SERIES_SLOTS,
	SERIES_PAGE_BYTES,
	SERIES_UNCHECKED, /* bytes from malloc that no major collection has looked at */
	SERIES_ALLOWANCE, /* how much malloc the collector lets pile up */
	SERIES_MAJOR_RUNS,
	SERIES_IN_CGROUP, /* bytes that count towards the nearest limit; known only under one */
	SERIES_COUNT,
};

/* The stretch from `time` to the next point's. A value is NAN if it was never known in it. */
struct heap_point {
	double time;
	float least[SERIES_COUNT];
	float most[SERIES_COUNT];
};

struct heap_history {
	/* When the latest collection, and the latest major one, were found finished; or -INFINITY.
	 */
	double collected_at, fully_collected_at;
	uint64_t finished_runs[GENERATION_COUNT];
	double limit_bytes; /* 0 if no cgroup sets one */
	double room_bytes;  /* that are left under it */
	size_t count;
	struct heap_point points[];
};

struct heap_sample {
	double time;
	struct heap_counters counters;
	double memory_bytes;
	bool has_cgroup; /* the next two were read this time */
	double limit_bytes, in_cgroup_bytes;
};

/* Zeroed. */
struct heap_history *heap_history_new(size_t count);

/* Returns a new history. `before` may be NULL. */
struct heap_history *heap_history_add(const struct heap_history *before,
				      const struct heap_sample *sample);

/* These accept NULL. Any thread may call them. */
struct heap_history *heap_history_ref(struct heap_history *history);
void heap_history_unref(struct heap_history *history);

static inline double heap_history_end(const struct heap_history *history)
{
	return history->points[history->count - 1].time;
}

/*
 * The level that the series never fell below from `time` on. Garbage comes and goes above that
 * floor. NAN if the series has no value.
 */
double heap_floor(const struct heap_history *history, enum heap_series series, double time);

/* Its greatest value before `time`, or 0. */
double heap_peak(const struct heap_history *history, enum heap_series series, double time);

/* The time of its first value from `time` on, or INFINITY. */
double heap_first_known(const struct heap_history *history, enum heap_series series, double time);
