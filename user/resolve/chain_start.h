/* What a resolver hands over, for a wait to be followed into other processes. */
#pragma once

#include "events.h"
#include "model/chain.h"

struct awaited {
	enum link_kind link;
	/*
	 * A descriptor; a child, or 0 for any; a System V semaphore's set; a shared mutex's owner;
	 * or the serial of a lock's holder. Pids are as the thread's own process knows them.
	 */
	int id;
	remote_addr address;	/* of a lock, or of a POSIX semaphore */
	unsigned int semaphore; /* in that set */
	struct file_lock_request lock;
	bool is_output;
	bool is_retried;
	bool has_timeout;
};

struct chain_start {
	struct chained_wait wait; /* with no chain yet */
	pid_t pid, tid;
	struct awaited awaited;
	bool is_only_for_database; /* it is not stuck, unless on a database's lock */
};
