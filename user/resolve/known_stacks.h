/* The stacks that samples and sweeps have shown of a process's waits and threads. */
#pragma once

#include "resolve/process_image.h"

/* One wait whose stack is known. Its kernel counters may come at later sweeps. */
struct known_wait {
	struct stack *stack;
	enum line_effort line_effort; /* with which that was named */
	double stands_for;	      /* this many waits */
	/* Set if BPF did not see it begin with the runtime's help, and the sweep knows better. */
	bool refined;
	bool inspected;
	bool was_lock; /* then; a runtime with too many locks may forget */
	bool is_away;  /* from the poll that its thread lives in */
	bool poll_checked;
	bool polls_listener;
	struct wait_cause cause;
	remote_addr pool; /* that its frames show it to be asking for a connection, or 0 */
	unsigned int needed_at_sweep;
	/* With CAUSE_BEGAN_LATER: when it was first seen, and the time counted since. */
	uint64_t began_at;
	unsigned int began_at_sweep;
	uint64_t certain_ns;
};

/* A thread's latest sample of its own running or blocking. */
struct recent_stack {
	struct stack *stack;
	uint64_t time;
	uint32_t wait; /* 0 if it was running */
};

struct known_stacks;

struct known_stacks *known_stacks_new(const struct process_image *image);
void known_stacks_free(struct known_stacks *stacks);

/* For when they were read without a runtime or a file that is now known. */
void known_stacks_forget(struct known_stacks *stacks);
/* Call last at each sweep. */
void known_stacks_expire(struct known_stacks *stacks, uint64_t now);

struct known_wait *find_known_wait(const struct known_stacks *stacks, thread_id thread,
				   uint32_t wait);
/* Finds or adds one, and keeps it for another sweep. */
struct known_wait *add_known_wait(struct known_stacks *stacks, thread_id thread, uint32_t wait);

/* The latest stack at which the thread was seen to run; or NULL. */
struct stack *running_stack(const struct known_stacks *stacks, thread_id thread);
void note_running_stack(struct known_stacks *stacks, thread_id thread, struct stack *stack);
/* Forgets those of the threads that a sweep did not list. */
void keep_running_stacks(struct known_stacks *stacks, const GArray *raw_states);

const struct recent_stack *recent_stack(const struct known_stacks *stacks, thread_id thread);
void note_recent_stack(struct known_stacks *stacks, const struct sample_header *header,
		       struct stack *stack);

/* A fallback stack is a thread's latest for a cause, and stands for time that has no sample. */
void note_fallback_stack(struct known_stacks *stacks, const struct sample_header *header,
			 struct stack *stack);
/* Gives `of` that stack, if it has none. */
void use_fallback_stack(const struct known_stacks *stacks, const struct counter_key *key,
			struct attribution *of);
