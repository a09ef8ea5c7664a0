/*
 * Sets watchpoints on a thread of its own, one request at a time. Opening one waits for a target
 * that is in an exec, which the engine must never do.
 */
#pragma once

#include "capture/line_requests.h"

struct watchpoints;

struct watch_refusal {
	uint32_t image; /* 0 for none */
	int problem;	/* an errno */
};

/* `program` is the descriptor of the BPF program that takes the hits. */
struct watchpoints *watchpoints_new(int program);

/* Ends the watch that is on, and drops those that wait. It does not wait for a stuck one. */
void watchpoints_free(struct watchpoints *watchpoints);

/* Each lasts for a few hits or a tenth of a second. It is dropped if too many are waiting. */
void watchpoints_request(struct watchpoints *watchpoints, uint32_t image,
			 const struct watch_request *request);

/* The next request that the kernel refused. */
struct watch_refusal watchpoints_refusal(struct watchpoints *watchpoints);
