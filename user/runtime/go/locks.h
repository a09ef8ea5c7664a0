/* The locks that have waiters, from the runtime's table of semaphores. That is cheap to look at. */
#pragma once

#include "runtime/go/listing.h"

#define SEMAPHORES_PER_LOCK 3

enum go_lock_state {
	LOCK_IS_FREE,
	LOCK_IS_HELD,
	LOCK_IS_READ, /* by readers, who keep a writer waiting */
};

/* The tasks that a lock's holder was found to be, by their handles. */
struct verdict_on_holder {
	struct holder holder;
	remote_addr handle;
	remote_addr suspects[MAX_NAMED_SUSPECTS];
};

struct go_lock {
	struct lock_identity identity;
	bool is_rwlock;
	unsigned int waiters; /* at the latest look, like the next */
	enum go_lock_state state;
	unsigned int sightings; /* the looks that have found waiters */
	double usual_waiters;	/* a mean of the last ten looks or so */
	uint64_t seen_at;	/* the latest that has found any */

	/* Each changes as the first waiter of one of its semaphores does. */
	uint64_t marks[SEMAPHORES_PER_LOCK], new_marks[SEMAPHORES_PER_LOCK];
	struct goroutine *first; /* a waiter */
	uint64_t moved_at;	 /* when it was last found to have changed hands; or 0 */
	uint64_t still_since;	 /* it has been seen not to since then */

	/* As of the latest census. */
	uint64_t counted_at;
	GArray *crowds;
	GPtrArray *candidates; /* struct goroutine: those that may hold it */

	struct sighting parked_holder, running_holder;
	struct verdict_on_holder found;
	bool is_of_one_client;	/* its waiter is no more than a part of a slow client's request */
	bool is_known_harmless; /* that is proven, and its holder is read again at each look */
};

struct go_locks {
	GHashTable *by_address;
	/* The trees that had no lock's waiter, and so need not be walked until they change. */
	struct {
		remote_addr tree;
		uint32_t waiters;
	} quiet[SEMAPHORE_BUCKETS];
	unsigned int looks;
	unsigned int unfinished_looks; /* in a row */
	bool are_cut_short;
};

void go_locks_init(struct go_locks *locks);
void go_locks_clear(struct go_locks *locks);

/* Finds those that have waiters now, and forgets those that have long had none. */
void go_locks_look(struct go_locks *locks, struct go_reader *reader, struct go_census *census);

/* Or NULL. */
struct go_lock *go_find_lock(const struct go_locks *locks, remote_addr address);

/* True once its first waiter has stayed for longer than a lock that changes hands would keep it. */
bool go_lock_is_stuck(const struct go_lock *lock, uint64_t now);
/* True if it is that, or keeps having waiters. Any busy program has one now and then. */
bool go_lock_is_of_note(const struct go_lock *lock, uint64_t now);
