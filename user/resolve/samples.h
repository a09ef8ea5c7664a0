/* Names the stacks that BPF copied, and passes each to where it is needed. */
#pragma once

#include "resolve/known_stacks.h"
#include "resolve/request_states.h"
#include "resolve/source_lines.h"

struct sample_resolver;

struct sample_resolver *sample_resolver_new(struct process_image *image,
					    struct known_stacks *stacks,
					    const struct source_lines *lines,
					    struct request_states *requests);
void sample_resolver_free(struct sample_resolver *samples);

/* All but those for the search for cache lines. */
void resolve_samples(struct sample_resolver *samples, const struct raw_events *raw);
