/* The files, sockets and database connections that a thread's frames lead to. */
#pragma once

#include "runtime/python/state.h"

struct python_connections *python_connections_new(void);
void python_connections_free(struct python_connections *connections);

/* A connection that is out of its pool. */
struct python_loan {
	python_ref pool;
	python_ref connection;
	bool is_certain; /* the reference cannot be left over from an earlier use */
};

/* Appends a struct python_loan for each. */
void python_list_loans(struct python *python, uint64_t pthread, GArray *loans);

/* The runtime's operation. */
void python_list_descriptors(void *state, const struct user_regs *thread, GArray *descriptors);
