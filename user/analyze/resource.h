/* What can be waited for, and who waits. Both are unique on the machine. */
#pragma once

#include "aggregate/snapshot.h"

enum resource_kind {
	RESOURCE_LOCK,
	RESOURCE_GLOBAL_LOCK, /* which a thread needs in order to run its runtime's code */
	RESOURCE_CONNECTION_POOL,
	RESOURCE_THREAD_POOL,
	RESOURCE_EVENT_LOOP,
	RESOURCE_WAIT_OBJECT, /* a file, a pipe, a peer, a child, a queue or a device */
	RESOURCE_SERVER,      /* the processes that share listeners, for which clients wait */
	RESOURCE_BLOCKER,     /* a lock between processes, or a cycle through them */
	RESOURCE_COLLECTOR,
	RESOURCE_MEMORY,
	RESOURCE_CACHE_LINE,
	RESOURCE_RUN_QUEUE,
	RESOURCE_CPU_LIMIT,
};

/* For a set of the kinds of any enum. */
#define KIND_BIT(kind) (1U << (kind))

/* The scope of a resource that belongs to no one process. */
#define MACHINE_SCOPE 0

struct resource_id {
	enum resource_kind kind;
	uint32_t scope; /* a process's id, or MACHINE_SCOPE */
	uint64_t key;	/* tells it from the others of its kind in that scope, as an address does */
};

static inline uint64_t resource_id_hash(struct resource_id id)
{
	return hash_mix(hash_mix(id.kind, id.scope), id.key);
}

/* A thread, or a runtime's task. */
struct actor {
	const struct process_snapshot *process;
	const struct thread_snapshot *thread;
};
