/* Makes a TCP connection, in such a way that a deadline or a signal ends every wait. */
#pragma once

#include "base/base.h"

struct patience {
	double until; /* by monotonic_seconds */
	int signals;  /* a signalfd, or -1 */
};

/* Waits for poll's `events`. Fails with `*is_interrupted` set, if given, when it takes a signal. */
bool await_descriptor(int descriptor, short events, struct patience patience, bool *is_interrupted,
		      GError **error);

/* Returns a socket that does not block, or -1. */
int dial(const char *host, int port, struct patience patience, GError **error);
