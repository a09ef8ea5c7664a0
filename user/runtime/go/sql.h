/* database/sql's pool, and the connections that a goroutine has from it. */
#pragma once

#include "runtime/go/stacks.h"

#define MAX_LOANS 4

struct sql_layout {
	bool was_sought, is_known;
	uint32_t limit, open, free, requests;
	bool has_request_list; /* in place of a map */
	uint32_t connection_pool, connection_driver, connection_in_use;
	uint32_t transaction_connection, session_connection;
	uint32_t rows_connection, rows_release, rows_closed;
};

/* `asker` is the function in which goroutines wait for a connection. */
void sql_learn_layout(const struct go_vm *vm, const struct go_function *asker,
		      struct sql_layout *layout);

struct sql_pool {
	unsigned int size, in_use, waiters;
};

/* False if it is no pool, or no longer. */
bool sql_read_pool(const struct go_vm *vm, const struct sql_layout *layout, remote_addr address,
		   struct sql_pool *out);

struct sql_loans {
	struct {
		remote_addr pool, connection;
	} all[MAX_LOANS];
	unsigned int count;
};

/* From the pools that are keys of `pools`. NULL if it has none. */
struct sql_loans *sql_find_loans(const struct go_vm *vm, const struct sql_layout *layout,
				 GHashTable *pools, const struct go_stack *stack);
