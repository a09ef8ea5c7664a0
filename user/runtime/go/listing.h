/* Turns goroutines into tasks: one for all that share a place, unless one of them matters by
 * itself. */
#pragma once

#include "runtime/go/census.h"

struct listing {
	struct go_reader *reader;
	GArray *tasks;		/* struct task */
	GHashTable *handles;	/* of those */
	GPtrArray *singled_out; /* struct goroutine */
	bool shows_creators;
};

/* A goroutine as it was once seen. */
struct sighting {
	struct place *place; /* NULL for none */
	enum g_status status;
	remote_addr object;
	uint64_t time;
};

void sighting_set(struct sighting *sighting, const struct goroutine *goroutine, uint64_t time);
void sighting_clear(void *sighting);

/* The goroutines that wait at one place for one lock or pool. */
struct crowd {
	struct place *place;
	unsigned int count;
	uint64_t since; /* of the first */
	uint64_t id;	/* likewise */
};

/* A GArray of them. */
GArray *crowds_new(void);
void crowds_add(GArray *crowds, const struct goroutine *goroutine);

/* Appends a task with the stack and the wait of `place`. It moves when another is added. */
struct task *list_place(struct listing *listing, remote_addr handle, const struct place *place,
			enum g_status status, remote_addr object);
/* A task that is one goroutine goes by its number. */
void name_by_id(struct task *task, uint64_t id);

/* Each of these returns the task's handle. */

/* It only shows who had something, and none of its time is counted. */
remote_addr list_sighting(struct listing *listing, const struct sighting *sighting);
/* Call it before listing any group that the goroutine is in. */
remote_addr single_out(struct listing *listing, struct goroutine *goroutine);

/*
 * Shares out `waiters` among the crowds, which may have been counted earlier. No wait counts as
 * older than `moved_at`.
 */
void list_crowds(struct listing *listing, const GArray *crowds, remote_addr object,
		 unsigned int waiters, uint64_t moved_at);
