/*
 * What is known of one process now, across its execs: its threads, locks and open waits. Its sums
 * go on a page, which is turned at each sweep. Only the engine's thread uses it.
 */
#pragma once

#include "aggregate/account.h"
#include "aggregate/event.h"
#include "aggregate/snapshot.h"

/* For a page, or a whole profile. */
#define MAX_STACKS 20000

struct ledger;

struct process_start {
	uint32_t id;
	pid_t pid;
	pid_t parent_pid;
	double born_at; /* in seconds, on the clock of the next */
	uint64_t seen_at;
};

struct ledger *ledger_new(const struct process_start *start);
struct ledger *ledger_ref(struct ledger *ledger);
void ledger_unref(void *ledger);

void ledger_apply(struct ledger *ledger, const struct process_event *event);

/* For THREAD_SEEN and THREAD_EXITED, from the kernel's cumulative times. */
void ledger_apply_row(struct ledger *ledger, enum process_event_kind kind,
		      const struct thread_row *row);

/* For a recording. */
void ledger_keep_events(struct ledger *ledger, bool keeps);
/* A GArray of struct process_event: those since the last call. NULL unless it keeps them. */
GArray *ledger_take_events(struct ledger *ledger);

/* What makes a new ledger start where `page`, one of this one's, does. */
struct process_start ledger_start(const struct ledger *ledger, const struct account *page);

void ledger_set_parent(struct ledger *ledger, pid_t pid);

/* Counts the timelines that are being drawn of the process. */
void ledger_count_timelines(struct ledger *ledger, int change);
bool ledger_has_timeline(const struct ledger *ledger);

/* Hands over the sums since the last call, and forgets the threads and locks that are long gone. */
struct account *ledger_turn_page(struct ledger *ledger);

/*
 * The process as it is now, with the sums of `account`, which ends with the latest page.
 * With `is_stale`, the time that no reading has explained yet counts as unknown.
 */
struct process_snapshot *ledger_snapshot(const struct ledger *ledger, const struct account *account,
					 bool is_stale);

/* What is true now, with no time in it. */
struct process_snapshot *ledger_still_snapshot(const struct ledger *ledger);

pid_t ledger_parent(const struct ledger *ledger);

/* The time for which a thread has run or been preempted. */
uint64_t ledger_busy_ns(const struct ledger *ledger, thread_id id);
