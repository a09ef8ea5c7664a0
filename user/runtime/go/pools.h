/* The pools of database/sql that have lately had waiters. */
#pragma once

#include "runtime/go/listing.h"

/* A table of them by address. */
GHashTable *go_pools_new(void);

/* Counts their waiters. True if any has some. */
bool go_pools_look(GHashTable *pools, struct go_reader *reader);

/* After a census. */
void go_gather_pools(GHashTable *pools, struct go_reader *reader, const struct go_census *census);

void go_list_pools(GHashTable *pools, struct listing *listing);

/* Its holders are as of the latest listing. */
bool go_read_pool(GHashTable *pools, const struct go_vm *vm, remote_addr address,
		  struct pool_state *out);
