/* Java's pools store no owner, so a connection's holder is a thread whose frames refer to it. */
#pragma once

#include "runtime/jvm/objects.h"
#include "runtime/jvm/threads.h"

enum loan_age {
	LOAN_NEW = 1,
	LOAN_LASTING, /* an earlier sweep saw it too */
};

struct borrower_search {
	struct jvm_objects *objects;
	const struct jvm_threads *threads;
	GHashTable *raw_states; /* those of a runtime_context */
	const GArray *waiters;	/* thread_id */
	bool needs_wrapper;	/* a reference to the connection itself does not count */
};

/*
 * `loans` has an enum loan_age for each connection. Takes out those whose holder it finds, and
 * appends that to `holders`. False if it ran out of time.
 */
bool find_borrowers(const struct borrower_search *search, GHashTable *loans, GArray *holders);

unsigned int count_lasting_loans(GHashTable *loans);

/* What a statement, a response, a transaction or a proxy leads to, on the way to its connection. */
remote_addr jvm_unwrap(struct jvm_objects *objects, remote_addr object);
#define MAX_WRAPPERS 8
