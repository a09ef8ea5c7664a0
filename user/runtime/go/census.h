/* Goes through all the goroutines. That is dear, so it is done only as often as a budget allows. */
#pragma once

#include "runtime/go/goroutine.h"

#define MAX_GOROUTINES 262144

struct go_census {
	GPtrArray *all; /* struct goroutine, by address; they stay where they are */
	GPtrArray *blocks;
	bool is_cut_short;
	uint64_t taken_at; /* 0 before the first, like the rest */
	double cost_seconds;
	bool is_finished;      /* it had time for all its readings */
	unsigned int failures; /* how many in a row could not read some goroutine */
	unsigned int runnable;
	/* What locks each goroutine has had since then is known: its `holds` at least once. */
	uint64_t holds_known_since;
	guint next; /* where the readings go on */
};

void census_init(struct go_census *census);
void census_clear(struct go_census *census);

/* Or NULL. */
struct goroutine *census_find(struct go_census *census, const struct go_vm *vm,
			      remote_addr address);

/*
 * Updates each goroutine, and makes the `readings` for at most `seconds`. With none, it reads the
 * places of those that have stayed in a wait, and of a few others.
 */
void census_take(struct go_census *census, struct go_reader *reader, unsigned int readings,
		 double seconds);
