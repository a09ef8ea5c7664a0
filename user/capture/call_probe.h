/*
 * Keeps a breakpoint on a runtime's lock function in each thread of a few processes. Each allows a
 * few hits and is replaced before they run out, so a stopped waitwho soon has none.
 */
#pragma once

#include "acquisitions.h"
#include "base/base.h"

struct call_probe;

struct call_target {
	uint32_t image; /* 0 after the last */
	pid_t pid;
	remote_addr function;
};

struct call_targets {
	struct call_target processes[MAX_PROBED_PROCESSES];
};

struct call_probe *call_probe_new(int program);
void call_probe_free(struct call_probe *probe);

/* Arms new threads and renews the others, within its budget. Appends struct lock_probe_result. */
void call_probe_step(struct call_probe *probe, const struct call_targets *targets, GArray *news);
