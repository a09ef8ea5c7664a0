/* The clients that wait for a process, as its sockets show them. Immutable once shared. */
#pragma once

#include "listeners.h"
#include "model/servers.h"

struct client_queue {
	enum queue_kind kind;
	char *address;	   /* of its listener: "0.0.0.0:8080", "/run/app.sock" */
	uint64_t listener; /* equal for sockets at one address in one network */
	uint64_t socket;   /* equal in the processes that share the listener */
	unsigned int clients;
	double waited_seconds;	      /* by the first of them, at least */
	double still_seconds;	      /* since one last left it, at least */
	double longest_still_seconds; /* of such spells that have lately ended */
	bool is_served;		      /* the process takes clients from it, or has done */
	bool is_polled;		      /* an epoll has reported it, and nobody has acted on that */
};

/* As of the latest sweep at which clients waited. If none does now, each queue is empty. */
struct client_facts {
	GArray *queues;	 /* struct client_queue */
	GArray *workers; /* struct thread_activity: the threads that should serve them */
};

struct client_facts *client_facts_new(void);
/* These three accept NULL. */
struct client_facts *client_facts_ref(struct client_facts *facts);
void client_facts_unref(struct client_facts *facts);
bool has_waiting_clients(const struct client_facts *facts);

/* Of the time in which clients waited for a process that serves them. */
struct client_sums {
	double delayed_seconds;
	double delay_sum;      /* the first client's wait, times that */
	double client_seconds; /* their number, times that */
	uint64_t moves;	       /* the sweeps by which one of them had been served */
};

void client_sums_add(struct client_sums *to, const struct client_sums *more);
