/*
 * Attaches probes for a fixed time. A child process holds their descriptors, and a kernel timer
 * kills it, so they end on time even if waitwho is stopped or starved.
 */
#pragma once

#include "base/base.h"

#define LEASE_DESCRIPTORS 2

struct lease;

struct lease_terms {
	double seconds;
	/*
	 * Opens the probes and returns an errno, or 0. It runs in the child, which shares the
	 * caller's memory and may be killed at any point, so it may only make system calls.
	 */
	int (*attach)(void *context);
	void *context;
	int descriptors[LEASE_DESCRIPTORS]; /* all that it uses; -1 for none */
};

/*
 * Returns once `attach` has, and puts its result in `problem`. Whatever it opened stays.
 * Returns NULL if there was no child to run it, which may pass.
 */
struct lease *lease_start(const struct lease_terms *terms, int *problem);

/* Closes the probes, if the kernel has not. The thread that started the lease must call it. */
void lease_end(struct lease *lease);
