/* Which CPUs a process may use, how busy those are, and what its CPU limits cost it. */
#pragma once

#include "process/node.h"
#include "resolve/process_image.h"
#include "resolve/raw_events.h"

/* Zero it at first. */
struct cpu_facts {
	double throttled_so_far;
	cpu_set_t wanted;  /* by the threads that lately wanted any */
	cpu_set_t allowed; /* the same or, while none does, as it was before */
};

/* Call once the process is open. */
void cpu_facts_start(struct cpu_facts *last, struct process_image *image, const struct node *node);

/* Brings the image's facts up to this sweep. */
void note_cpu_facts(struct cpu_facts *last, struct process_image *image, const struct node *node,
		    const struct raw_events *raw);
