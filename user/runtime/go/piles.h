/* Goroutines that stay blocked at one place, where that does not look like waiting for work. */
#pragma once

#include "runtime/go/listing.h"

struct piles;

struct piles *piles_new(void);
void piles_free(struct piles *piles);

/* After a census. */
void piles_gather(struct piles *piles, const struct go_census *census);

/* True if any is worth listing, and may have changed by the next census. */
bool piles_need_census(const struct piles *piles);

/* With `wants_all`, it lists every goroutine that does not wait for a lock or a pool. */
void piles_list(struct piles *piles, const struct go_census *census, struct listing *listing,
		bool wants_all);
