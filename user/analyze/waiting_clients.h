/* Groups the processes whose clients wait into servers, and judges each server's queues. */
#pragma once

#include "analyze/options.h"

/* Processes that share listeners. It points into them. */
struct server {
	uint64_t key;
	GPtrArray *processes; /* those that have workers, and so not a master */
	/* The queue that has stalled or, failing that, whose first client has waited longest. */
	const struct client_queue *queue;
	enum finding_kind trouble; /* FINDING_KIND_COUNT for none */
	unsigned int clients;	   /* that wait now; for a saturated server, on average */
	unsigned int unaccepted;   /* of those that wait now */
	double still_seconds;	   /* for which `queue` has stalled */
	struct client_sums sums;   /* of the process whose clients waited for most of the time */
};

/* A GArray of struct server, with only those in trouble. `processes` has struct process_snapshot.
 */
GArray *find_troubled_servers(const GPtrArray *processes, const struct detect_options *options);

/* "12 clients wait on 0.0.0.0:80, the first for at least 30 s", or the delay if it is saturated. */
char *describe_clients(const struct server *server);

/* Adds the clients' number, wait and address to the evidence. */
void add_client_counts(struct finding *finding, const struct server *server);

/* Adds a sentence if clients have waited unserved, but not in a way that proves a stall. */
void doubt_waiting_clients(const struct process_snapshot *process,
			   const struct detect_options *options, GPtrArray *reasons);
