/* What the parts of a search share while it runs. */
#pragma once

#include "cacheline/input.h"
#include "cacheline/sites.h"
#include "capture/line_requests.h"
#include "model/resolved_events.h"

/* Bit N stands for byte N of a line. */
typedef uint64_t byte_mask;

struct line_run {
	const struct runtime_context *context;
	GHashTable *fallback_stacks; /* the latest struct stack, by site, and by thread and site */
	struct line_requests requests;

	/* These last for one run. */
	const struct line_input *input;
	struct resolved_events *resolved;
	uint64_t now;
};

static inline byte_mask bytes_at(remote_addr address, unsigned int size)
{
	return (size < LINE_BYTES ? (1ULL << size) - 1 : UINT64_MAX) << address % LINE_BYTES;
}

static inline void note_line_write(struct line_facts *facts, const struct line_event *event,
				   unsigned int size)
{
	line_facts_add_write(
		facts, (struct line_write){event->who.serial, event->address % LINE_BYTES, size});
}

struct code_excerpt read_code(const struct process *process, remote_addr pc);

/* True for code of a runtime or its C library: a program cannot pad or shard its data. */
bool run_is_in_runtime(const struct line_run *run, const struct line_event *event);
/* The instruction that an event is about, with the value if it is a store that is certain. */
struct store run_access(const struct line_run *run, const struct line_event *event);
/* The event's stack, or one like it. It lasts until the next call. */
struct stack *run_stack(struct line_run *run, const struct line_event *event, struct store access);
void run_add_cost(struct line_run *run, remote_addr key, thread_id thread, struct stack *stack,
		  uint64_t stalled_ns, uint64_t writing_ns);
