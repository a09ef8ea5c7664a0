/* What the detectors share while they look at one process. */
#pragma once

#include "analyze/detect.h"
#include "base/words.h"

struct detection {
	const struct process_snapshot *process;
	const struct detect_options *options;
	/* One cause gives one finding: the locks whose waits an earlier detector accounted for. */
	GHashTable *explained;
	GPtrArray *findings; /* about this process */
};

/* In multiples of --long-wait. By then, requests that came later have missed their deadlines too.
 */
#define STUCK_LONG_WAITS 2

/* All that the detectors find in one process, proven or not, ignored or not. */
GPtrArray *detect_in(const struct process_snapshot *process, const struct detect_options *options);
bool is_ignored(const struct detect_options *options, const struct finding *finding);

/* In doubts.c. Adds a new sentence for each way in which a finding could have been missed. */
void add_doubts(const struct process_snapshot *process, const struct detect_options *options,
		GPtrArray *reasons);
/* Only the stalls that lack proof, which another finding must not hide. */
void add_suspicions(const struct process_snapshot *process, const struct detect_options *options,
		    GPtrArray *sentences);

/* In the order in which they run, the most specific first. */
void detect_deadlocks(struct detection *detection);
void detect_orphaned_locks(struct detection *detection);
void detect_cpu_starvation(struct detection *detection);
void detect_gc_pressure(struct detection *detection);
void detect_ruby_gc_pressure(struct detection *detection);
void detect_long_waits(struct detection *detection);
void detect_pool_exhaustion(struct detection *detection);
void detect_stalled_workers(struct detection *detection);
void detect_memory_growth(struct detection *detection);
void detect_gvl_contention(struct detection *detection);
void detect_lock_contention(struct detection *detection);
void detect_secondary_super_cache(struct detection *detection);
void detect_cache_line_contention(struct detection *detection);

/* Points out the stuck waiters of a finished finding that are inside a database transaction. */
void note_transactions(struct finding *finding);

bool is_explained(const struct detection *detection, remote_addr lock);
void mark_explained(struct detection *detection, struct finding *finding, remote_addr lock);

/* True if `seconds` is at least `share` of the working time, and enough to matter in itself. */
bool is_real_share(const struct process_snapshot *process, double seconds, double share);

/* It uses a good part of a CPU, so even brief waits are more than those of an idle pool. */
bool is_busy(const struct process_snapshot *process);

/* The same for `seconds` spent in `waits` waits for a lock or the GVL. */
bool is_real_contention(const struct process_snapshot *process, double seconds, uint64_t waits,
			double share);

/* An estimate of the waiting for `lock` that fell while the whole program was paused. */
double seconds_in_pauses(const struct process_snapshot *process, const struct lock_snapshot *lock);

/* Starts a finding about `lock`, which it marks as explained, and adds it to the results. */
struct finding *report_lock(struct detection *detection, enum finding_kind kind,
			    const struct lock_snapshot *lock);

/* Adds the lock's waits and hand-overs, and what the on-demand probe saw of it, to the evidence so
 * far. */
void add_lock_counts(struct finding *finding, const struct lock_snapshot *lock);

/* Adds the lock's waiters, holders and counts over the whole run. */
void add_lock_history(struct finding *finding, const struct lock_snapshot *lock);

/* Adds an open wait's thread as a waiter and, `with_holder`, its holder as a holder. */
void add_open_wait(struct finding *finding, const struct open_wait *wait, bool with_holder);

/* The confirmed wait in which the holder of `wait`'s lock is stuck in turn, or NULL. */
const struct open_wait *holders_wait(const struct process_snapshot *process,
				     const struct open_wait *wait);

/* Adds the threads that are stuck behind the finding's waiters, and explains their locks. */
void add_bystanders(struct detection *detection, struct finding *finding);

/* For a lock whose name is a common class: where waiting for it costs most. Else NULL. */
const struct frame *common_lock_site(const struct lock_snapshot *lock);

/* Phrases for summaries. Each returns a new string. */

/* "the mutex index_lock", "the mutex taken in f (f.c:3)", "the GVL". */
char *describe_lock(const struct lock_snapshot *lock);
/* "\"worker\" (tid 12)". */
char *describe_thread(const struct process_snapshot *process, thread_id thread);
/* "3 threads lost 8.7 s (72% of the working time)". */
char *describe_loss(const struct finding *finding);
/* ", 95% of it behind Report#build", or an empty string. */
char *describe_blame(const struct finding *finding);
/* "3 threads have been stuck for at least 10 s". */
char *describe_hang(const struct finding *finding);

/* The method with enough of the blame to be named in advice, else "the program". Not a new string.
 */
const char *main_allocator(const struct finding *finding);

/* A static sentence on what to do about a holder that is doing this. */
const char *advise_on_hold(enum activity activity);

/* In wait_groups.c. The threads that wait for one thing at one place. */
struct wait_group {
	const struct thread_activity *first;
	const struct frame *place;
	unsigned int threads;
	double youngest_seconds;
};

/* The `most` largest, largest first. They point into `activities`. */
GArray *group_waits(const GArray *activities, unsigned int most);
/* "in an HTTP call to 10.0.0.7:80 in Shop#quote (shop.rb:7)". */
char *describe_wait_group(const struct wait_group *group);

/* In cache_lines.c. */
bool is_costly_line(const struct process_snapshot *process, const struct line_snapshot *line);
/* Adds a finding with the line's writers, its stalled threads and its evidence, but no words. */
struct finding *report_line(struct detection *detection, enum finding_kind kind,
			    const struct line_snapshot *line, struct subject subject);
/* "2 threads spent 8.7 s (72% of the CPU time)". */
char *describe_stalls(const struct finding *finding, const struct line_snapshot *line);
/* " \"worker\" only reads the line.", or an empty string. */
char *describe_readers(const struct finding *finding);

/* In line_advice.c. `is_librarys`: the data is inside one of a library's objects, or an array. */
const char *advise_on_line(const struct finding *finding, enum sharing sharing, bool is_librarys);

/* In java.c. */
bool is_java_lock(const struct process_snapshot *process, const struct lock_snapshot *lock);
bool is_class_init(const struct lock_snapshot *lock);
/* For the cycle through `start`; NULL if the usual advice fits. */
const char *java_deadlock_fix(const struct finding *finding, const struct open_wait *start);
/* Adds to a finding about Java's locks what only Java has: pinned carriers, initialisers. */
void note_java(struct finding *finding);
