/* What a runtime's collector counts, and what it did in a stretch of time. */
#pragma once

#include "base/base.h"

/* The smallest object. */
#define SLOT_BYTES 40

enum generation {
	GENERATION_MINOR,
	GENERATION_MAJOR,
	GENERATION_COUNT,
};

enum gc_trigger {
	TRIGGER_ALLOCATION, /* no slot was free */
	TRIGGER_MALLOC,
	TRIGGER_EXPLICIT,
	TRIGGER_STRESS,
	/* These make a collection a major one. */
	TRIGGER_FULL_HEAP,
	TRIGGER_OLD_OBJECTS,
	TRIGGER_OLD_MALLOC,
	TRIGGER_UNPROTECTED, /* objects that lack a write barrier */
	TRIGGER_COUNT,
};

struct gc_cause {
	enum generation generation;
	enum gc_trigger trigger;
};

static inline const char *generation_name(enum generation generation)
{
	return generation == GENERATION_MAJOR ? "major" : "minor";
}

/* At one moment. Counts and time are since the process started. */
struct heap_counters {
	uint64_t runs[GENERATION_COUNT];
	uint64_t collecting_ns; /* stands still if the runtime does not time itself */
	struct gc_cause latest_cause;
	bool is_collecting;
	bool is_marking; /* then `marked_slots` is unfinished */
	uint64_t marked_slots;
	uint64_t live_slots; /* with the garbage that has yet to be swept */
	uint64_t slots;
	uint64_t old_objects;
	uint64_t pages;
	uint64_t page_bytes;
	/* Net bytes from malloc since the last collection and the last major one, and what starts
	 * the next. */
	uint64_t malloc_increase, malloc_limit;
	uint64_t old_malloc_increase, old_malloc_limit;
	uint64_t names; /* of methods, constants and variables: it rises as code is loaded */
};

struct gc_sums {
	uint64_t runs[GENERATION_COUNT];
	double seconds;
	bool is_sampled; /* `seconds` comes from the tick, at least in part */
	/* Sampled, so only their proportions count. */
	double weights[GENERATION_COUNT][TRIGGER_COUNT];
};

static inline void gc_sums_add(struct gc_sums *to, const struct gc_sums *more)
{
	to->seconds += more->seconds;
	to->is_sampled |= more->is_sampled;
	for (enum generation generation = 0; generation < GENERATION_COUNT; generation++) {
		to->runs[generation] += more->runs[generation];
		for (enum gc_trigger trigger = 0; trigger < TRIGGER_COUNT; trigger++)
			to->weights[generation][trigger] += more->weights[generation][trigger];
	}
}
