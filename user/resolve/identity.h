/* What a process is: its name, its runtime, its pod, and what limits its CPU. */
#pragma once

#include "process/node.h"
#include "resolve/process_image.h"
#include "resolve/raw_events.h"

struct identity;

/* One that `skips` the process never opens it, and says why. */
struct identity *identity_new(struct process_image *image, struct binary_cache *binaries,
			      struct node *node, bool skips);
void identity_free(struct identity *identity);

struct identity_changes {
	bool found_runtime;
	bool found_file; /* that could not be read before */
};

/* Call first in each job. Opens the process, and looks for a runtime until it finds one. */
struct identity_changes identity_update(struct identity *identity, const struct raw_events *raw);

/* Call last at each sweep. Completes the image's facts, and copies them to its resolved events. */
void identity_report(struct identity *identity, const struct raw_events *raw);

/* True even if that runtime cannot be read. */
bool identity_has_runtime(const struct identity *identity);
/* NULL unless it can. */
const struct runtime_config *identity_runtime_config(const struct identity *identity);
