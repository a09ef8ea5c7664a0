/* Carries out requests on the engine's thread. It copies and counts, and formats nothing. */
#pragma once

#include "engine/engine.h"
#include "monitor/monitor.h"
#include "serve/request.h"

#define MAX_PROFILES_AT_ONCE 4

struct request_queue;

/* A request is announced on `event_fd`, and comes back through `finished` with a status. */
struct request_queue *request_queue_new(int event_fd, struct node *node,
					void (*finished)(void *context, struct request *request),
					void *context);

/* Refuses the requests that it has, and any that come later. */
void request_queue_close(struct request_queue *queue);
void request_queue_free(struct request_queue *queue);

/* The only call that other threads may make. */
void request_queue_submit(struct request_queue *queue, struct request *request);

/* Call after each step of the engine. Returns when, by its clock, the next profile is to end. */
double request_queue_work(struct request_queue *queue, struct engine *engine,
			  const struct monitor *monitor);

void request_queue_add_interval(struct request_queue *queue, const struct interval *interval);
