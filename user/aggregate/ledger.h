/*
 * What is known of one process now, across its execs: its threads, locks and open waits. Its sums
 * go on a page, which is turned at each sweep. Only the engine's thread uses it.
 */
#pragma once

#include "aggregate/account.h"
#include "aggregate/snapshot.h"
#include "events.h"

/* For a page, or a whole profile. */
#define MAX_STACKS 20000

struct ledger;

/* `age_seconds` is how long the process had lived by the time of that row. */
struct ledger *ledger_new(uint32_t id, const struct thread_row *first, double age_seconds);
struct ledger *ledger_ref(struct ledger *ledger);
void ledger_unref(void *ledger);

/* Takes a thread's identity and its time on and around the CPU. */
void ledger_add_row(struct ledger *ledger, const struct thread_row *row);
void ledger_end_thread(struct ledger *ledger, const struct thread_row *row);
void ledger_end_process(struct ledger *ledger, uint64_t time);

void ledger_set_parent(struct ledger *ledger, pid_t pid);

/* Ends the threads that the sweep at `time` did not list, in case their exits were lost. */
void ledger_end_missing_threads(struct ledger *ledger, uint64_t time);

/* Notes blocked time as it leaves the kernel, so that totals hold even if no reading comes. */
void ledger_expect_wait(struct ledger *ledger, thread_id thread, uint64_t ns);

/* Takes blocked time that no reading is going to explain. */
void ledger_add_unread_wait(struct ledger *ledger, thread_id thread, uint64_t ns);

/*
 * Gives the waits their kinds, for good. A reading of an image that has since ended adds its time,
 * but what it says of open waits is ignored.
 */
void ledger_add_reading(struct ledger *ledger, const struct reading *reading, bool is_current);

/* What the lock probe did in a process between two rounds. */
struct lock_probe_spell {
	unsigned int burst; /* counted from 1 */
	double armed_seconds;
	bool is_armed; /* still */
	int problem;   /* an errno, if it could not attach */
};

void ledger_add_lock_probe(struct ledger *ledger, struct lock_probe_spell spell);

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
