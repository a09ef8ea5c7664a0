#include "runtime/jvm/safepoints.h"

#include <string.h>

#include "runtime/jvm/perf_data.h"

/* The default is 32 KiB, or 64 KiB in newer versions. */
#define MAX_COUNTER_BYTES (256 << 10)
/* The counters and the heap appear while the JVM starts. */
#define MAX_SEARCHES 8
/* A wait is counted at the sweep after its end, or the one after that. */
#define LATELY_POLLS 2

static const char ORDERED_CAUSE[] = "System.gc()";

enum counter {
	FREQUENCY,
	SAFEPOINTS,
	SAFEPOINT_TICKS,
	STOPPING_TICKS,
	YOUNG_TICKS,
	FULL_TICKS,
	CYCLE_TICKS,
	FULL_COLLECTIONS,
	/* These are strings. */
	CAUSE,
	LAST_CAUSE,
	COUNTER_COUNT,
};

static const char *const COUNTER_NAMES[COUNTER_COUNT] = {
	[FREQUENCY] = "sun.os.hrt.frequency",
	[SAFEPOINTS] = "sun.rt.safepoints",
	[SAFEPOINT_TICKS] = "sun.rt.safepointTime",
	[STOPPING_TICKS] = "sun.rt.safepointSyncTime",
	[YOUNG_TICKS] = "sun.gc.collector.0.time",
	[FULL_TICKS] = "sun.gc.collector.1.time",
	[CYCLE_TICKS] = "sun.gc.collector.2.time",
	[CAUSE] = "sun.gc.cause",
	[LAST_CAUSE] = "sun.gc.lastCause",
	[FULL_COLLECTIONS] = "sun.gc.collector.1.invocations",
};

static const struct {
	const char *flag;
	struct collector collector;
} COLLECTORS[] = {
	{"UseG1GC", {.name = "G1"}},
	{"UseParallelGC", {.name = "Parallel GC"}},
	{"UseConcMarkSweepGC", {.name = "CMS"}},
	{"UseSerialGC", {.name = "Serial GC"}},
	{"UseZGC", {.name = "ZGC", .is_concurrent = true}},
	{"UseShenandoahGC", {.name = "Shenandoah", .is_concurrent = true}},
};

struct look {
	int64_t time; /* microseconds; 0 before the first */
	uint64_t counters[CAUSE];
	uint32_t collections;
	bool is_collecting;
	bool was_ordered; /* the latest collection */
};

struct jvm_safepoints {
	const struct process *process;
	remote_addr heap_pointer;
	int collections_offset;
	int is_collecting_offset;
	remote_addr memory_start_pointer;
	remote_addr memory_top_pointer;
	remote_addr collector_flags[G_N_ELEMENTS(COLLECTORS)];
	remote_addr heap_limit_flag;
	bool ticks_include_stopping;

	unsigned int searches;
	remote_addr memory;
	size_t memory_size; /* as far as the last counter that is wanted */
	size_t offsets[COUNTER_COUNT];
	struct collector collector;

	struct look last;
	double advance_seconds; /* of a long collection, counted before the JVM does */
	bool is_stopping;	/* a safepoint has begun, and has yet to end */
	unsigned int quiet_polls;
	struct pause_sums sums;
};

struct jvm_safepoints *jvm_safepoints_new(const struct process *process,
					  const struct jvm_structs *structs)
{
	struct jvm_safepoints *safepoints = g_new(struct jvm_safepoints, 1);

	*safepoints = (struct jvm_safepoints){
		.process = process,
		.heap_pointer = jvm_static(structs, "Universe::_collectedHeap"),
		.collections_offset = jvm_offset(structs, "CollectedHeap::_total_collections"),
		.is_collecting_offset = jvm_offset(
			structs, "CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active"),
		.memory_start_pointer = jvm_static(structs, "PerfMemory::_start"),
		.memory_top_pointer = jvm_static(structs, "PerfMemory::_top"),
		.heap_limit_flag = jvm_flag(structs, "MaxHeapSize"),
		/* Java 13 removed this field, and began to time the stopping of threads apart. */
		.ticks_include_stopping = jvm_offset(structs, "JavaThread::_next") != JVM_ABSENT,
	};
	for (size_t i = 0; i < G_N_ELEMENTS(COLLECTORS); i++)
		safepoints->collector_flags[i] = jvm_flag(structs, COLLECTORS[i].flag);
	return safepoints;
}

void jvm_safepoints_free(struct jvm_safepoints *safepoints)
{
	g_free(safepoints);
}

static bool is_set(const struct process *process, remote_addr address)
{
	uint8_t value;

	return address && process_read(process, address, &value, sizeof(value)) && value;
}

static bool has_counters(const struct jvm_safepoints *safepoints)
{
	const size_t *offsets = safepoints->offsets;

	return offsets[FREQUENCY] && offsets[SAFEPOINTS] && offsets[SAFEPOINT_TICKS] &&
	       offsets[LAST_CAUSE];
}

static void search(struct jvm_safepoints *safepoints)
{
	const struct process *process = safepoints->process;
	remote_addr start = process_word(process, safepoints->memory_start_pointer);
	size_t size = MIN(process_word(process, safepoints->memory_top_pointer) - start,
			  MAX_COUNTER_BYTES);
	g_autofree uint8_t *memory = g_malloc(size + 1);

	for (size_t i = 0; i < G_N_ELEMENTS(COLLECTORS); i++)
		if (is_set(process, safepoints->collector_flags[i]))
			safepoints->collector = COLLECTORS[i].collector;
	safepoints->collector.heap_limit_bytes = process_word(process, safepoints->heap_limit_flag);
	jvm_find_counters(memory, process_read_some(process, start, memory, size), COUNTER_NAMES,
			  COUNTER_COUNT, safepoints->offsets);
	safepoints->memory = start;
	for (enum counter i = 0; i < COUNTER_COUNT; i++)
		safepoints->memory_size = MAX(safepoints->memory_size,
					      safepoints->offsets[i] + sizeof(ORDERED_CAUSE));
}

static bool read_counters(const struct jvm_safepoints *safepoints, struct look *look)
{
	g_autofree uint8_t *memory = g_malloc(safepoints->memory_size);

	if (!process_read(safepoints->process, safepoints->memory, memory, safepoints->memory_size))
		return false;
	for (enum counter i = 0; i < COUNTER_COUNT; i++) {
		const uint8_t *value = memory + safepoints->offsets[i];

		if (safepoints->offsets[i] && i < CAUSE)
			memcpy(&look->counters[i], value, sizeof(look->counters[i]));
		else if (safepoints->offsets[i])
			look->was_ordered |= !memcmp(value, ORDERED_CAUSE, sizeof(ORDERED_CAUSE));
	}
	return true;
}

static bool take_look(const struct jvm_safepoints *safepoints, struct look *look)
{
	const struct process *process = safepoints->process;
	remote_addr heap = process_word(process, safepoints->heap_pointer);

	*look = (struct look){.time = g_get_monotonic_time()};
	look->is_collecting = safepoints->is_collecting_offset != JVM_ABSENT &&
			      is_set(process, heap + safepoints->is_collecting_offset);
	return safepoints->collections_offset != JVM_ABSENT &&
	       process_read(process, heap + safepoints->collections_offset, &look->collections,
			    sizeof(look->collections)) &&
	       (!has_counters(safepoints) || read_counters(safepoints, look));
}

static uint64_t gain_since(const struct look *last, const struct look *now, enum counter counter)
{
	return now->counters[counter] - MIN(last->counters[counter], now->counters[counter]);
}

static double seconds_since(const struct look *last, const struct look *now, enum counter counter)
{
	return (double)gain_since(last, now, counter) / (double)now->counters[FREQUENCY];
}

/* The JVM counts a pause at its end, which for a whole heap may be a minute away. */
static void settle_advance(struct jvm_safepoints *safepoints, const struct look *now,
			   struct pause_sums *gain)
{
	const struct look *last = &safepoints->last;
	double *parts[] = {&gain->paused_seconds, &gain->collecting_seconds, &gain->full_seconds};
	bool is_same_pause = last->is_collecting && now->is_collecting &&
			     last->counters[SAFEPOINTS] == now->counters[SAFEPOINTS];
	double advance = is_same_pause ? gain->timed_seconds : -safepoints->advance_seconds;

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		*parts[i] = MAX(*parts[i] + advance, 0);
	safepoints->advance_seconds += advance;
}

static void add_times(struct jvm_safepoints *safepoints, const struct look *now)
{
	const struct look *last = &safepoints->last;
	double stopping = seconds_since(last, now, STOPPING_TICKS);
	struct pause_sums gain = {
		.timed_seconds = (double)(now->time - last->time) / G_USEC_PER_SEC,
		.paused_seconds = seconds_since(last, now, SAFEPOINT_TICKS) +
				  (safepoints->ticks_include_stopping ? 0 : stopping),
		.full_seconds = seconds_since(last, now, FULL_TICKS),
	};

	gain.collecting_seconds = seconds_since(last, now, YOUNG_TICKS) + gain.full_seconds +
				  seconds_since(last, now, CYCLE_TICKS);
	settle_advance(safepoints, now, &gain);
	/* Shenandoah's counters also cover its concurrent work. */
	gain.collecting_seconds = MIN(gain.collecting_seconds, gain.paused_seconds);
	gain.full_seconds = MIN(gain.full_seconds, gain.collecting_seconds);
	gain.ordered_seconds = now->was_ordered ? gain.collecting_seconds : 0;
	pause_sums_add(&safepoints->sums, &gain);
}

static void note_activity(struct jvm_safepoints *safepoints, const struct look *now)
{
	const struct look *last = &safepoints->last;
	bool began = now->counters[SAFEPOINTS] != last->counters[SAFEPOINTS];
	bool ended = now->counters[SAFEPOINT_TICKS] != last->counters[SAFEPOINT_TICKS];

	if (began || ended)
		safepoints->is_stopping = !ended;
	if (ended || safepoints->is_stopping || now->is_collecting ||
	    now->collections != last->collections)
		safepoints->quiet_polls = 0;
	else if (safepoints->quiet_polls < LATELY_POLLS)
		safepoints->quiet_polls++;
	/* Some versions of Shenandoah leave their cycles out of the heap's own count. */
	safepoints->sums.collections +=
		MAX(now->collections - last->collections, gain_since(last, now, FULL_COLLECTIONS));
}

void jvm_safepoints_poll(struct jvm_safepoints *safepoints)
{
	struct look now;

	if (!has_counters(safepoints) && safepoints->searches < MAX_SEARCHES) {
		safepoints->searches++;
		search(safepoints);
	}
	if (!take_look(safepoints, &now))
		return;
	if (safepoints->last.time)
		note_activity(safepoints, &now);
	if (safepoints->last.counters[FREQUENCY] && now.counters[FREQUENCY])
		add_times(safepoints, &now);
	safepoints->last = now;
}

bool jvm_has_paused_lately(const struct jvm_safepoints *safepoints)
{
	return safepoints->quiet_polls < LATELY_POLLS;
}

void jvm_safepoints_take(struct jvm_safepoints *safepoints, struct collector *collector,
			 struct pause_sums *sums)
{
	*collector = safepoints->collector;
	*sums = safepoints->sums;
	safepoints->sums = (struct pause_sums){0};
}

const char *jvm_safepoints_limit(const struct jvm_safepoints *safepoints)
{
	bool may_yet_appear = safepoints->memory && safepoints->searches < MAX_SEARCHES;

	if (has_counters(safepoints) || !safepoints->last.time || may_yet_appear)
		return NULL;
	return "It keeps no performance counters, as with -XX:-UsePerfData. Its paused time is an "
	       "estimate, and pauses that are not collections may count as unknown.";
}
