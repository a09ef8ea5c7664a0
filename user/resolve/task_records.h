/* What the task poll keeps of each task. */
#pragma once

#include "resolve/sampled_splits.h"

/* The kernel counts its serials up from 1. */
#define FIRST_TASK_ID 0x80000000U
#define TASK_IDS 0x7fffffffU

struct task_record {
	struct task latest; /* without its stack and its name */
	char *name;	    /* as the runtime listed it; or NULL */
	unsigned int number;
	uint64_t met_at;
	uint64_t listed_at;
	uint64_t running_ns; /* since the last sweep, like the next */
	unsigned int most_tasks;

	struct wait_cause cause;   /* the latest's, refined */
	struct thread_state state; /* of its present wait, as a sweep reports it */
	remote_addr pool;
	uint64_t uncounted_ns;
	uint64_t uncounted_span_ns; /* the same for any one of its tasks */
	uint64_t moved_at;	    /* when it was last found to have run */
	bool has_stack;		    /* it was read, if to no avail */
	bool has_restarted;	    /* the latest poll found a sum of tasks in a new wait */
};

struct task_poll {
	struct process_image *image;
	struct request_states *requests;
	struct sampled_splits *splits;
	unsigned int tasks_met;
	uint32_t id_base; /* random, since the process state outlasts an exec */
	uint64_t polled_at;
	double cost_seconds;
	bool wants_more;
	bool is_stopped;
	uint64_t stopped_at;		   /* the latest poll at which it was */
	struct thread_times carrier_times; /* summed at the last sweep */
	uint64_t running_ns;		   /* of all tasks, since then */
	GHashTable *records;		   /* by id */
};

/* Or NULL. */
struct task_record *find_record(const struct task_poll *poll, thread_id id);

/* How many tasks its time counts for. */
static inline unsigned int tasks_in(const struct task_record *record)
{
	return record->state.task.is_summed ? record->state.task.count : 1;
}

/* Sets its state's kind, activity and lock. */
void explain_task(struct task_poll *poll, struct task_record *record);
/* Reads it, once for each wait. */
struct stack *stack_of_task(struct task_poll *poll, struct task_record *record);
/* Adds its uncounted time to the resolved events. */
void count_wait(struct task_poll *poll, struct task_record *record, bool has_ended);
