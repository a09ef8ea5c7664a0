/* Finds the threads that are inside the function from which a waiter asked for its lock. */
#pragma once

#include "aggregate/records.h"

/* The threads inside the function from which a waiter asked for its lock, less its waiters. */
struct company {
	unsigned int count;
	unsigned int idle_count;	 /* that wait for work */
	const struct thread_state *only; /* if there is just one */
	const struct thread_state *idle;
};

/* `companies` keeps one sweep's searches, each of which goes through every thread. */
GHashTable *companies_new(void);
struct company company_of(GHashTable *companies, GHashTable *thread_states,
			  const struct thread_state *waiter);
