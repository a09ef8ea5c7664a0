/* Answers the requests that are about the past. */
#pragma once

#include "monitor/monitor.h"
#include "serve/request.h"

/* Sets the request's status. It reads the store, and so may block. */
void look_up_past(struct request *request, struct store *store, const struct status *status);
