/* Reads a connection of a database's C client library, which drivers of any language wrap. */
#pragma once

#include "symbols/address_space.h"

struct database_client {
	int descriptor;	      /* -1 if it is closed, or cannot be read */
	unsigned int backend; /* PostgreSQL's pid, or 0 */
	bool is_in_transaction;
};

struct database_client read_pgconn(const struct process *process, const struct address_space *space,
				   remote_addr connection);

/* It does not tell of a transaction. */
struct database_client read_mysql(const struct process *process, remote_addr connection);
