/* Which locks a goroutine has. A Mutex records no holder, so its code tells: it will unlock it. */
#pragma once

#include "runtime/go/paths.h"

#define MAX_HOLDS 8

enum hold_proof {
	HOLD_TAKEN, /* it has no code left to release it, but another goroutine may have */
	HOLD_POSSIBLE,
	HOLD_PROVEN,
};

struct go_hold {
	remote_addr address; /* 0 if it no longer has that */
	bool is_read;
	uint8_t proof;
};

struct go_holds {
	struct go_hold all[MAX_HOLDS];
	unsigned int count;
	bool are_incomplete;
};

struct hold_search;

struct hold_search *hold_search_new(const struct go_vm *vm, struct go_code *code);
void hold_search_free(struct hold_search *search);

/*
 * `awaited` is the lock that it is parked on, or 0. `place` is equal for equal stacks.
 * Returns NULL if it has none for certain.
 */
struct go_holds *find_holds(struct hold_search *search, const struct go_stack *stack,
			    remote_addr awaited, uint64_t place);
