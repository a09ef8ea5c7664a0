/* Finds the running processes that a selector names. */
#pragma once

#include "process/node.h"
#include "process/selector.h"

/* A GArray of pid_t. It reads all of /proc, which may block. */
GArray *search_once(struct selector *selector, struct node *node);

/* Keeps searching in a thread of its own, since a command line is in its process's memory. */
struct search;

/* Has a first result when it returns. From then on only the search may match with `selector`. */
struct search *search_start(struct selector *selector, struct node *node, double every_seconds);
void search_stop(struct search *search);

/* The latest result, as a new reference. */
GArray *search_pids(struct search *search);
