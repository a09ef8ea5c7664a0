/* What every part of a resolver works on: a process image, its runtimes, and the result so far. */
#pragma once

#include "database/postgres.h"
#include "model/resolved_events.h"
#include "resolve/inputs.h"
#include "runtime/runtime.h"

struct process_image {
	pid_t pid;
	uint64_t start_ns;
	struct runtime_context context; /* its process is NULL if it cannot be read */
	struct runtime native;
	struct runtime managed;
	struct postgres postgres;
	struct process_facts facts;
	unsigned int sweeps;
	struct seen_sources seen_sources;
	GArray *sampled_reads; /* since the last sweep, as leader_reads.c keeps them; or NULL */
	GHashTable *objects;   /* as wait_objects.c keeps them; or NULL */
	struct resolved_events *resolved; /* since the last sweep */
	struct sockets *sockets;	  /* only while a sweep of a living process is resolved */
};

void process_image_init(struct process_image *image, pid_t pid, uint64_t start_ns);
void process_image_clear(struct process_image *image);

/* Begins a stage of a job, which may read this many stacks. One that runs out spoils no other. */
void allow_reads(const struct process_image *image, uint64_t stacks);

static inline bool has_managed_frames(const struct process_image *image)
{
	return image->managed.ops && !image->managed.ops->traits.has_native_frames;
}

/* True if the wait may be the managed runtime's, although the kernel's cause does not say so. */
static inline bool may_be_runtimes(const struct process_image *image,
				   const struct wait_cause *cause)
{
	return knows_threads(&image->managed) ||
	       (image->managed.ops && !has_managed_frames(image) && cause->class == CAUSE_FUTEX);
}

/* Each of these asks the managed runtime, then the native one. */
struct stack *ask_stack(const struct process_image *image, const struct thread_view *thread,
			enum line_effort effort);
struct wait_meaning ask_meaning(const struct process_image *image, const struct wait_cause *cause);
enum activity ask_activity(const struct process_image *image, const struct thread_view *holder,
			   const struct stack *stack, enum activity activity);
struct holder ask_holder(const struct process_image *image, const struct wait_cause *cause);
void ask_name(const struct process_image *image, thread_id id, const struct thread_view *thread);
void show_waiter(const struct process_image *image, const struct thread_view *waiter,
		 const struct stack *stack);

/* A GArray of struct thread_descriptor. Only a managed runtime knows of any. */
GArray *ask_descriptors(const struct process_image *image, const struct user_regs *thread);

/* True if the waiter's frames show another cause, which then replaces `cause`. */
bool refine_by_frames(const struct process_image *image, const struct thread_view *waiter,
		      struct wait_cause *cause);
