/*
 * The search for contended cache lines in one process: from ticks to hot sites, to lines that
 * another CPU writes, to their names and writers. One worker at a time uses it.
 */
#pragma once

#include "cacheline/input.h"
#include "capture/line_requests.h"
#include "model/resolved_events.h"

struct line_search;

/* `context` outlives it. */
struct line_search *line_search_new(const struct runtime_context *context);
void line_search_free(struct line_search *search);

/* Adds what it finds to `resolved`. */
void line_search_run(struct line_search *search, const struct line_input *input,
		     struct resolved_events *resolved);

/* What its runs want of the kernel, since these were last dropped. */
const struct line_requests *line_search_requests(const struct line_search *search);
void line_search_drop_requests(struct line_search *search);

/* True if it is off, since the process maps a device, whose registers a read could disturb. */
bool line_search_avoids_device(const struct line_search *search);
