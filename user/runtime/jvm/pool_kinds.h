/* Where each library's pool keeps its size and its connections. */
#pragma once

#include "base/base.h"

/* A path is fields with dots between, and spaces separate alternatives. Any may be NULL. */
struct pool_kind {
	const char *name;  /* as its RULE_CONNECTION has it */
	const char *class; /* of an object that a waiter's frames refer to; a pattern */
	const char *pool;  /* the path from there, from which the others start */
	const char *label; /* a String, or an object whose class tells this pool from others */

	/* A pool may have a part for each route or key, each with a limit of its own. */
	struct {
		const char *map;
		const char *route; /* from `class`, if a waiter does not refer to its part */
		const char *size;  /* from the part */
		const char *sizes; /* a map with the same keys, of those that differ from `size` */
		const char *total_size, *total_in_use;
	} parts;

	const char *size;
	const char *in_use; /* a count, for a pool that has no `entries` */

	struct {
		const char *all; /* an array, a set or a map; from the part, if there are any */
		bool are_values; /* of the map, and not its keys */
		const char
			*state;	  /* an int that is 1 while it is in use; NULL if all of them are */
		const char *loan; /* a long that changes between two loans */
		const char *lent; /* what the borrower gets, or has a wrapper of */
		bool is_wrapped;  /* always, in something that lets go of it when it is closed */
	} entries;
};

/* It ends with one that has no name. */
extern const struct pool_kind POOL_KINDS[];
