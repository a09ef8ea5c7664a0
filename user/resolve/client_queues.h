/* Names the queues in which a process's clients wait, and tells whether it is their server. */
#pragma once

#include "resolve/survey.h"

struct client_queues;

struct client_queues *client_queues_new(void);
void client_queues_free(struct client_queues *queues);

/* Sets the facts' `clients` and `client_sums`. */
void survey_client_queues(struct client_queues *queues, const struct survey *survey);
