/* Virtual threads that wait without leaving their carriers. */
#pragma once

#include "runtime/jvm/objects.h"
#include "runtime/jvm/threads.h"

#define MAX_PINNING_SITES 4

struct pinning_site {
	struct frame *frame;
	unsigned int times_seen;
};

struct jvm_pinning {
	struct frame *mark;
	struct pinning_site sites[MAX_PINNING_SITES];
};

void jvm_pinning_init(struct jvm_pinning *pinning);
void jvm_pinning_clear(struct jvm_pinning *pinning);

/* Puts PINNED_FRAME on top of `frames`, if `view` is of such a wait. */
void jvm_mark_pinned(const struct jvm_pinning *pinning, const struct thread_view *view,
		     GPtrArray *frames);

/* Remembers where a carrier was pinned, if `stack` is marked. */
void jvm_note_pinned(const struct jvm_pinning *pinning, struct java_thread *carrier,
		     const struct stack *stack);

/* Call at each sweep. */
void jvm_count_pinned(struct jvm_pinning *pinning, const struct jvm_threads *threads);

/* Adds a limit for each place where sweeps keep finding carriers pinned. */
void jvm_describe_pinning(const struct jvm_pinning *pinning, struct process_facts *facts);

/* Sets `pinned_carriers`, and says so if no virtual thread can run. */
void jvm_describe_carriers(struct jvm_objects *objects, const struct jvm_threads *threads,
			   struct process_facts *facts);
