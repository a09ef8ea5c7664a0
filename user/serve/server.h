/*
 * HTTP. One thread does all the network I/O without blocking, and answers the open routes from the
 * latest status. The others go to a pool, by way of the engine's request queue if they need it.
 */
#pragma once

#include "serve/request_queue.h"

struct server;

struct server_options {
	int listener;	   /* the server closes it */
	int event_fd;	   /* an eventfd that wakes the engine's thread */
	const char *token; /* may be NULL */
	const struct detect_options *detect;
	struct node *node;
	struct store *store;
};

/* Consumes `status`, the one from before the first sweep. What `options` points to must outlive it.
 */
struct server *server_start(struct server_options options, struct status *status, GError **error);

/* Call from the engine's thread. */
void server_stop(struct server *server);

/* Consumes `status`. */
void server_publish(struct server *server, struct status *status);

struct request_queue *server_request_queue(const struct server *server);
