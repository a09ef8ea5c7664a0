/* A stack that goroutines share, and what they wait for there. */
#pragma once

#include "runtime/go/ops.h"
#include "runtime/go/stacks.h"

enum go_wait {
	GO_NO_WAIT,
	GO_MUTEX,
	GO_WRITE_LOCK,	 /* of an RWMutex, behind another writer */
	GO_LAST_READERS, /* the same, behind its readers */
	GO_READ_LOCK,
	GO_ONCE,
	GO_CONNECTION, /* of database/sql's pool */
	GO_SEND,
	GO_RECEIVE,
	GO_SELECT,
	GO_WAIT_GROUP,
	GO_CONDITION,
	GO_FILE_TURN, /* behind another reader or writer of one file */
	GO_ACCEPT,
	GO_READ,
	GO_WRITE,
	GO_SLEEP,
	GO_FOREVER,
	GO_SYSCALL,
	GO_IN_RUNTIME,
	GO_WAIT_COUNT,
};

static inline bool is_lock_wait(enum go_wait wait)
{
	return wait >= GO_MUTEX && wait <= GO_ONCE;
}

/* Completes "the goroutine is …"; or NULL where the general words fit. */
const char *go_wait_phrase(enum go_wait wait);
enum activity go_wait_activity(enum go_wait wait);
/* From a lock's start to the semaphore that is waited on. */
unsigned int go_semaphore_offset(enum go_wait wait);

struct place {
	uint64_t key;
	struct stack *stack;
	remote_addr creator; /* the return address of the `go` statement's call */
	const char *starter; /* the function that its goroutines were started with */
	enum go_wait wait;
	enum frame_activity call; /* of a known library */
	bool is_in_request;
	bool repeats;	     /* a loop comes back to this wait, within any request */
	bool awaits_context; /* it only waits to be cancelled */
	bool may_be_in_job;  /* of a loop that receives from a channel */
	bool is_in_job;	     /* and that loop is the first around it, and a worker's */
	bool is_awaited;     /* by a WaitGroup, which its creator adds to */
	bool sends_to_client;
	bool has_followed_sender; /* a lone waiter here was behind one that sent to its client */
	unsigned int users;
	uint64_t left_at; /* by a goroutine that had stayed */
};

struct places;

struct places *places_new(struct go_code *code, struct go_functions *functions);
void places_free(struct places *places);

/* NULL if there are too many, or if the budget is spent. */
struct place *place_of(struct places *places, const struct go_stack *stack, const struct g_copy *g);

/* A place that is in no slot lasts only until this. */
void places_trim(struct places *places);
/* `place` may be NULL. */
void place_replace(struct place **slot, struct place *place);
