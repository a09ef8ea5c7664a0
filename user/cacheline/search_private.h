/* The search's state, for the files that implement it. */
#pragma once

#include "cacheline/search.h"
#include "cacheline/sites_x86_64.h"

/* Bit N stands for byte N of a line. */
typedef uint64_t byte_mask;

/* When a line's writers may next be looked for. */
struct watch_timer {
	unsigned int ticks; /* on the line, since the last time */
	unsigned int fruitless_watches;
	uint64_t not_before;
};

struct line_search {
	const struct runtime_context *context;
	GHashTable *stand_ins; /* the latest struct stack, by site, and by thread and site */
	GHashTable *activity;  /* struct activity_of_thread, by thread */
	struct busy_lines *busy;
	struct type_caches *type_caches;
	GHashTable *pmu_lines; /* struct pmu_line, by line */
	bool avoids_device;

	/* These last for one run. */
	const struct line_input *input;
	struct resolved_events *resolved;
	struct line_requests *requests;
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

/* In search.c. */
/* True for code of Ruby, the JVM or their C library: a program cannot pad or shard their data. */
bool search_is_in_runtime(const struct line_search *search, const struct line_event *event);
/* The instruction that an event is about, with the value if it is a store that is certain. */
struct store search_access(const struct line_search *search, const struct line_event *event);
/* The event's stack, or one like it. It lasts until the next call. */
struct stack *search_stack(struct line_search *search, const struct line_event *event,
			   struct store access);
void search_add_cost(struct line_search *search, remote_addr key, thread_id thread,
		     struct stack *stack, uint64_t stalled_ns, uint64_t writing_ns);

/* In watches.c. Returns the CPU seconds that the threads used since the last sweep. */
double note_activity(struct line_search *search, const GArray *raw_states);
/* Counts a tick on a line. True if a watch is due, which `request_watch` then requests. */
bool watch_is_due(struct line_search *search, struct watch_timer *timer,
		  const struct thread_identity *who);
void request_watch(struct line_search *search, remote_addr line, byte_mask bytes);

/* In busy_lines.c. */
struct busy_lines *busy_lines_new(void);
void busy_lines_free(struct busy_lines *busy);
void busy_lines_sweep(struct line_search *search);
void busy_line_tick(struct line_search *search, const struct line_event *event);
void busy_line_write(struct line_search *search, const struct line_event *event);

/* In type_caches.c. The last two return false if the event is about no such cache. */
struct type_caches *type_caches_new(void);
void type_caches_free(struct type_caches *caches);
/* True if hot code that has this operand is a slow type check. Its class becomes a suspect. */
bool type_cache_is_searched(struct line_search *search, const struct site_operand *operand,
			    const struct user_regs *regs);
void type_caches_poll(struct line_search *search, double cpu_seconds);
bool type_cache_tick(struct line_search *search, const struct line_event *event);
bool type_cache_write(struct line_search *search, const struct line_event *event);

/* What other CPUs did to a line, as far as one tick there can tell. */
struct line_traffic {
	byte_mask changed;
	uint64_t changes;
	uint64_t observed_ns;
	unsigned int proofs;
};

/* In pmu_lines.c. */
GHashTable *pmu_lines_new(void);
void pmu_lines_update(struct line_search *search);
/* Adds what the latest burst showed of the event's line. */
void pmu_lines_add_traffic(const struct line_search *search, const struct line_event *event,
			   struct line_traffic *traffic);
