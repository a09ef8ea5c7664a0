/* Hands the news of cache lines to the search, and names the stacks that it asks for. */
#pragma once

#include "cacheline/search.h"
#include "resolve/source_lines.h"

/* `has_runtime` is true even for one that cannot be read. */
void resolve_cache_lines(struct line_search *search, struct process_image *image,
			 const struct source_lines *lines, const struct raw_events *raw,
			 bool has_runtime);
