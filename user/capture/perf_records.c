#include "capture/perf_records.h"

#include <string.h>

/* Turns the cycles that a sample of any operation stands for into transfers. */
#define CYCLES_PER_TRANSFER 250

/* What MEMORY_SAMPLE_TYPE selects, in the kernel's order. */
struct sample_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t address;
	uint64_t period;
	union perf_mem_data_src source;
};

static void copy_from_ring(const uint8_t *ring, size_t ring_size, uint64_t position, void *out,
			   size_t size)
{
	size_t start = position & (ring_size - 1), first = MIN(size, ring_size - start);

	memcpy(out, ring + start, first);
	memcpy((uint8_t *)out + first, ring, size - first);
}

static struct memory_sample interpret(const struct sample_record *record,
				      enum sample_meaning meaning)
{
	struct memory_sample sample = {(pid_t)record->pid,	  (pid_t)record->tid,
				       record->address,		  record->period,
				       meaning == MEANS_TRANSFER, meaning == MEANS_STORE};

	if (meaning == MEANS_ANY_OPERATION) {
		sample.is_transfer = record->source.mem_snoop & PERF_MEM_SNOOP_HITM;
		sample.period /= CYCLES_PER_TRANSFER;
		sample.is_store = record->source.mem_op & PERF_MEM_OP_STORE;
	}
	return sample;
}

void perf_records_decode(const uint8_t *ring, size_t ring_size, uint64_t tail, uint64_t head,
			 enum sample_meaning meaning, GArray *samples)
{
	struct sample_record record;

	for (; head - tail <= ring_size && head - tail >= sizeof(record.header);
	     tail += record.header.size) {
		copy_from_ring(ring, ring_size, tail, &record.header, sizeof(record.header));
		if (record.header.size < sizeof(record.header) || record.header.size > head - tail)
			return;
		/* AMD's sampling cannot leave the kernel out. */
		if (record.header.type != PERF_RECORD_SAMPLE ||
		    record.header.size < sizeof(record) ||
		    (record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
			continue;
		copy_from_ring(ring, ring_size, tail, &record, sizeof(record));

		const struct memory_sample sample = interpret(&record, meaning);

		if (sample.is_transfer || sample.is_store)
			g_array_append_val(samples, sample);
	}
}
