/*
 * A PostgreSQL backend, read through its exported symbols. Its locks are in memory that all the
 * server's processes share, and change meanwhile.
 */
#pragma once

#include "symbols/address_space.h"

/* Where its variables are. The processes of one server all have them at the same place. */
struct postgres {
	remote_addr proc; /* 0 for any other program */
	remote_addr pid, port;
	remote_addr status, proc_number; /* from 14, and from 17 */
	remote_addr lock_timeout, statement_timeout;
	remote_addr lock_type_names;
};

bool is_postgres_name(const char *executable);
struct postgres postgres_find(const struct address_space *space);

enum session_state {
	SESSION_NONE,	    /* the postmaster, or a backend that is starting */
	SESSION_UNREADABLE, /* it fits no layout that is known */
	SESSION_BUSY,
	SESSION_IDLE,
	SESSION_BLOCKED,
};

struct postgres_session {
	enum session_state state;
	int client;		    /* its socket's descriptor; -1 for a background process */
	double transaction_seconds; /* 0 outside one; negative if the version does not tell */
	double state_seconds;	    /* the same */
	uint64_t state_start;	    /* tells one query from the next; or 0 */

	/* If it is blocked. */
	const char *lock; /* static: "row lock" */
	uint64_t lock_key;
	bool ends_with_transaction; /* no other transaction will ever have that key */
	bool has_timeout;
};

struct postgres_session postgres_session(const struct postgres *postgres,
					 const struct process *backend);

/*
 * As pg_blocking_pids(): a GArray of pid_t, in the server's namespace, with 0 for a prepared
 * transaction. The holders come first. It is empty if the lock was changing hands.
 */
GArray *postgres_blockers(const struct postgres *postgres, const struct process *backend);
