/*
 * The lock probe's two kinds of breakpoint, which threads of its own set. One is on the owner word
 * of a contended lock, so other locks cost nothing. The other is on the function that takes any.
 */
#pragma once

#include "capture/call_probe.h"
#include "model/lock_probe_result.h"

/* Under the time between two sweeps. */
static const double OWNER_WATCH_SECONDS = 0.7;
/* For each thread: eight takes and their releases. All of them may fall in one request. */
#define OWNER_WATCH_HITS 16

struct lock_probe;

struct owner_request {
	uint32_t image;
	remote_addr lock;
	remote_addr word;
	pid_t tids[MAX_PROBED_THREADS]; /* 0 after the last */
	bool lacks_threads;		/* others may take the lock too */
};

/* The descriptors of the BPF program and of its map. */
struct lock_probe *lock_probe_new(int program, int watches);

/* Ends all that is armed. It does not wait for a thread that is stuck. */
void lock_probe_free(struct lock_probe *probe);

/* It is dropped if too many are under way. */
void lock_probe_watch_owner(struct lock_probe *probe, const struct owner_request *request);

/* Sees every call in these processes, as far as its budget goes, until it is given others. */
void lock_probe_watch_calls(struct lock_probe *probe, const struct call_targets *targets);

/* Appends the struct lock_probe_result that have come since the last call. */
void lock_probe_news(struct lock_probe *probe, GArray *news);

/* One thread's acquisitions a second, in a watch of `since` to `until`; negative if too fast to
 * tell. */
double owner_watch_rate(const struct owner_watch *watch, uint64_t since, uint64_t until);
