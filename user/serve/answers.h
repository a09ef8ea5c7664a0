/* The responses. The caller destroys each. */
#pragma once

#include <microhttpd.h>

#include "monitor/monitor.h"
#include "serve/request.h"

/* `text` may quote the request: it is made harmless, line by line. */
struct MHD_Response *answer_text(const char *text);

struct MHD_Response *answer_live_page(void);
struct MHD_Response *answer_metrics(const struct status *status);

/* For a request whose status is set. This is where the time goes. */
struct MHD_Response *answer_request(struct request *request, struct status *status);
