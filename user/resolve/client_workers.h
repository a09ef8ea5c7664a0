/* Picks the threads that should be serving a process's waiting clients, in any program. */
#pragma once

#include "resolve/survey.h"

/* Fills the `workers` of `clients`, whose queues are set. */
void list_client_workers(const struct survey *survey, struct client_facts *clients);
