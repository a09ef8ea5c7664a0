/* A ledger, and hand-made rows and readings for it. All lasts until the test ends. */
#pragma once

#include "aggregate/ledger.h"
#include "stacks.h"

#define MS 1000000ULL
#define SECOND (1000 * MS)
/* The machine has been up for a day when the run begins. */
#define START (86400 * SECOND)
#define THE_LOCK 0xa000

struct books {
	struct ledger *ledger;
	struct account *total;	 /* of the pages that snapshots have turned */
	struct reading *reading; /* the next, which the functions below fill */
	uint64_t now;
};

struct books *books_new(void);

/* Thread N has the tid 100 + N, and thread 1 leads the process. */
struct thread_row row_of(thread_id thread, uint64_t time, uint64_t running_ns);

/* Each result moves when another record of its type is added. */

/* One wait that ended. */
struct timed_wait *books_wait(struct books *books, thread_id thread, enum wait_kind kind,
			      uint64_t ns);
struct timed_wait *books_lock_wait(struct books *books, thread_id thread, remote_addr lock,
				   const char *stack, uint64_t ns);
/* One hand-over, with the holder's stack. */
struct charge *books_charge(struct books *books, thread_id holder, remote_addr lock,
			    const char *stack, uint64_t ns);
struct sighting *books_see(struct books *books, thread_id thread, enum activity activity,
			   const char *stack);
/* `thread` has waited for THE_LOCK since the start; `ns` more of it are due. Holder 0 is unknown.
 */
struct sighting *books_see_waiter(struct books *books, thread_id thread, thread_id holder,
				  const char *stack, uint64_t ns);

/* Lets `ns` pass, and hands the reading to the ledger. */
void books_sweep(struct books *books, uint64_t ns);
void books_sweep_old_image(struct books *books, uint64_t ns);

const struct process_snapshot *books_snapshot(const struct books *books);
const struct process_snapshot *books_stale_snapshot(const struct books *books);

/* The sentences in the process's `limits`, joined. */
const char *limits_of(const struct process_snapshot *process);
