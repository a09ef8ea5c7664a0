/* A process state, and hand-made raw thread states and resolved events for it. All lasts until the
 * test ends. */
#pragma once

#include "aggregate/process_state.h"
#include "stacks.h"

#define MS 1000000ULL
#define SECOND (1000 * MS)
/* The machine has been up for a day when the run begins. */
#define START (86400 * SECOND)
#define THE_LOCK 0xa000

struct state_builder {
	struct process_state *process_state;
	struct totals *total;		  /* of the intervals that snapshots have covered */
	struct resolved_events *resolved; /* the next, which the functions below fill */
	uint64_t now;
};

struct state_builder *builder_new(void);

/* Thread N has the tid 100 + N, and thread 1 leads the process. */
struct raw_thread_state raw_state_of(thread_id thread, uint64_t time, uint64_t running_ns);

/* Each result moves when another record of its type is added. */

/* One wait that ended. */
struct timed_wait *builder_wait(struct state_builder *builder, thread_id thread,
				enum wait_kind kind, uint64_t ns);
struct timed_wait *builder_lock_wait(struct state_builder *builder, thread_id thread,
				     remote_addr lock, const char *stack, uint64_t ns);
/* One hand-over, with the holder's stack. */
struct blame_event *builder_blame(struct state_builder *builder, thread_id holder, remote_addr lock,
				  const char *stack, uint64_t ns);
struct thread_state *builder_see(struct state_builder *builder, thread_id thread,
				 enum activity activity, const char *stack);
/* `thread` has waited for THE_LOCK since the start; `ns` more of it are due. Holder 0 is unknown.
 */
struct thread_state *builder_see_waiter(struct state_builder *builder, thread_id thread,
					thread_id holder, const char *stack, uint64_t ns);

/* Lets `ns` pass, and hands the resolved events to the process state. */
void builder_sweep(struct state_builder *builder, uint64_t ns);
void builder_sweep_old_image(struct state_builder *builder, uint64_t ns);

const struct process_snapshot *builder_snapshot(const struct state_builder *builder);
const struct process_snapshot *builder_stale_snapshot(const struct state_builder *builder);

/* The sentences in the process's `limits`, joined. */
const char *limits_of(const struct process_snapshot *process);
