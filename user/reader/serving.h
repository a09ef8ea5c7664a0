/* What the reader keeps on servers, for the files that look at them. */
#pragma once

#include "reader/reader_private.h"

/* A thread that has been seen in a pool's loop. */
struct member {
	const struct mark *mark;
	remote_addr crew;    /* its id; 0 until it has been stuck */
	uint64_t wait_start; /* of its latest lasting wait in a job, like the next four */
	uint64_t first_seen_at;
	double age_seconds;
	struct occupation *stuck; /* what it waits for, once the whole crew does */
	bool awaits_own_queue;
	double longest_ended_seconds;
	uint64_t followed_at;
	unsigned int crew_size; /* when last read */
};

struct serving {
	GHashTable *members; /* struct member, by thread */
	GHashTable *mixes;   /* by thread and cause */
	GHashTable *pools;   /* struct known_pool, by address */
	bool has_marks;
	GHashTable *peers; /* from peers_read; during one sweep at most */
};

/* In a profile, what goes on for this long may be a hang. */
static const double LASTING_WAIT_SECONDS = 0.8;

/* A briefer wait may be from a burst that has passed by the time that the pool is read. */
static const double LASTING_POOL_WAIT_SECONDS = 0.4;

struct known_pool {
	struct lock_identity identity;
	struct pool_facts facts;
	unsigned int unaccounted_before; /* at the look before the latest */
	uint64_t uncharged_ns;
	struct stack *asked_at;	       /* by its latest waiter */
	struct attribution likely;     /* the latest sample of a thread that was past such a call */
	unsigned int awaited_at_sweep; /* as a stack showed */
};

/* A thread's sighting at this sweep, and its row unless it is a guest. */
struct sighted {
	struct sighting *sighting;
	const struct thread_row *row;
};

/* The threads of a sweep. */
struct survey {
	struct reader *reader;
	const struct batch *batch;
	GHashTable *threads; /* struct sighted, by id */
};

/* In serving.c. */
struct sighted sighted_at(const struct reader *reader, const struct batch *batch, guint index);
struct occupation occupation_of(const struct sighting *sighting);
/* If the thread waits for a socket, says so, and sets a new string as its peer. */
void find_peer(const struct survey *survey, const struct sighted *thread,
	       struct occupation *occupation);

/* In pools.c. The pool that a waiter with this `duty` is asking, or 0. */
remote_addr learn_pool(struct reader *reader, const struct thread_view *waiter,
		       const struct stack *stack, const struct duty *duty);
const struct lock_identity *pool_identity(const struct reader *reader, remote_addr address);
void note_pool_waiter(const struct reader *reader, remote_addr address);
unsigned int sweeps_since_pool_waiter(const struct reader *reader, remote_addr address);
void known_pool_free(void *pool);
void survey_pools(const struct survey *survey, GArray *facts);

/* In holders.c. */
bool is_at_work(const struct stack *stack);
/* Takes in any thread's stack, in case it is a holder's. */
void note_likely_holder(const struct reader *reader, thread_id thread, const struct stack *stack);
/* No release is seen, so each sweep's holders take the waiting since the last. */
void charge_holders(const struct survey *survey, struct known_pool *pool,
		    const struct pool_reading *found);

/* In crews.c. */
void member_free(void *member);
void survey_crews(const struct survey *survey, struct server_facts *facts);

/* In duties.c. */
bool depends_on_frames(struct wait_meaning meaning);
/* Refines `meaning`, which is the cause's own. */
struct wait_meaning meaning_by_frames(const struct reader *reader, thread_id thread,
				      const struct wait_cause *cause, const struct stack *stack,
				      remote_addr pool, struct wait_meaning meaning);

/* In mixes.c. */
void mix_free(void *mix);
void forget_unused_mixes(struct reader *reader);
