/* What the parts of `targets` share. */
#pragma once

#include "engine/backoff.h"
#include "engine/targets.h"
#include "engine/workers.h"

static const double JOB_DEADLINE_SECONDS = 2;
/* For as long as the daemon's window has that time. */
static const double SKIP_NOTED_SECONDS = 25;

/* One image of a process: from its start or an exec, to its exit or the next exec. */
struct target {
	uint32_t image;
	pid_t pid;
	struct process_state *process_state;
	struct resolver *resolver;
	struct raw_events *pending;
	struct job *job; /* NULL unless one is out */
	double job_started;
	double cost_bytes; /* the memory that reading it has lately taken */
	double cost_noted_at;
	double unread_until; /* 0 unless it cost too much */
	double probe_at;     /* 0 once no more are due */
	double probe_interval;
	double task_poll_at;	 /* 0 unless it has tasks */
	struct backoff *backoff; /* NULL unless it is backed off, like the next */
	struct process_snapshot *still;
	struct quiet_process *quiet; /* the kernel's news of it meanwhile */
	uint64_t blocks;	     /* that have ended in this interval */
	bool is_worth_skipping;
	bool is_skipped;
	double skipped_at; /* 0 if it never was */
	unsigned int resolved_count;
	unsigned int threads;	  /* at the latest sweep that listed them all */
	bool has_just_backed_off; /* for its full length */
	bool has_runtime;
	bool has_only_carriers;
	bool expects_job;
	struct runtime_config config; /* as BPF then has it */
	bool has_ended;
	bool was_listed;	  /* by the current sweep */
	unsigned int sweeps_over; /* since it ended; its last kernel counters come within two */
	unsigned int missed_sweeps;
};

struct targets {
	GHashTable *images;   /* struct target, by image */
	GPtrArray *expecting; /* those that have a job out, or may need one before the next sweep */
	GPtrArray *process_states;
	GHashTable *with_findings; /* the latest interval's */
	struct workers *workers;
	struct chain_walker *walker;
	struct binary_cache *binaries;
	struct node *node;
	struct walk_budget *walks;
	uint64_t sweep_start; /* by the kernel's clock, as near as its raw thread states tell */
	uint64_t latest_time;
	unsigned int threads;	     /* in the latest sweep */
	unsigned int partial_sweeps; /* since the last of all threads */
	double allowed_bytes;
	unsigned int blocked_jobs;
	double counted_blocked_at;
	bool is_skipping;
	bool is_shedding;
	bool wants_detail;
	bool is_dump;
	bool searches_lines;
	bool is_ending;
	bool all_have_timeline;
	bool keeps_events;
	/* Since the last interval. */
	uint64_t dropped_samples;
	uint64_t dropped_processes;
};

/* In targets_memory.c. The resident memory that waitwho may have. */
double memory_allowance(const struct node *node);
void note_memory_cost(struct target *target, const struct job *job);
/* Call at each sweep. */
void limit_memory(struct targets *targets);

static inline struct target *find_target(const struct targets *targets, uint32_t image)
{
	return g_hash_table_lookup(targets->images, NUMBER_KEY(image));
}

static inline void expect_job(struct targets *targets, struct target *target)
{
	if (!target->expects_job)
		g_ptr_array_add(targets->expecting, target);
	target->expects_job = true;
}

static inline bool was_skipped_lately(const struct target *target, double now)
{
	return target->is_skipped ||
	       (target->skipped_at > 0 && now < target->skipped_at + SKIP_NOTED_SECONDS);
}

static inline bool has_timeline(const struct targets *targets, const struct target *target)
{
	return targets->all_have_timeline || process_state_has_timeline(target->process_state);
}

static inline bool is_overdue(const struct target *target, double now)
{
	return target->job && now - target->job_started > JOB_DEADLINE_SECONDS;
}

static inline bool is_behind(const struct target *target)
{
	return target->pending->has_sweep || (target->job && target->job->raw->has_sweep);
}
