/* The records in a perf event's ring buffer, as perf_event_open(2) lays them out. */
#pragma once

#include <linux/perf_event.h>

#include "base/base.h"

#define MEMORY_SAMPLE_TYPE \
	(PERF_SAMPLE_TID | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | PERF_SAMPLE_DATA_SRC)

/* What each of an event's samples is. */
enum sample_meaning {
	MEANS_TRANSFER, /* a load that found its line modified in another core's cache: a HITM */
	MEANS_STORE,
	MEANS_ANY_OPERATION, /* one in so many cycles; its data source tells */
};

struct memory_sample {
	pid_t pid;
	pid_t tid;
	remote_addr address; /* 0 if the event gives none */
	uint64_t period;     /* the events that it stands for */
	bool is_transfer;
	bool is_store;
};

/*
 * Appends a struct memory_sample for each transfer and store in user code, from the records between
 * the positions `tail` and `head`. The ring's size is a power of two.
 */
void perf_records_decode(const uint8_t *ring, size_t ring_size, uint64_t tail, uint64_t head,
			 enum sample_meaning meaning, GArray *samples);
