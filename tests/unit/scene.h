/* Hand-made snapshots, for the detectors and the reports. All lasts until the test ends. */
#pragma once

#include "analyze/verdict.h"
#include "stacks.h"

/* The locks are named a_lock, b_lock and so on. */
enum {
	LOCK_A = 0xa000,
	LOCK_B = 0xb000,
	LOCK_C = 0xc000,
	LOCK_D = 0xd000,
	THE_GVL = 0xf000,
};

#define FIRST_PID 4242
/* Thread N has this tid plus N, the inner tid N and the name "tN". */
#define TID_BASE 100

struct scene {
	struct snapshot *snapshot;
	struct process_snapshot *process; /* the latest, which the functions below change */
	struct detect_options options;	  /* --long-wait is 1 s */
	GPtrArray *findings;
};

/* One process, whose threads are numbered from 1 and have done nothing yet. */
struct scene *scene_new(unsigned int threads, double seconds);
/* The same, in a managed runtime. */
struct scene *scene_in(const char *runtime, unsigned int threads, double seconds);
void scene_add_process(struct scene *scene, unsigned int threads);

struct thread_snapshot *scene_thread(struct scene *scene, thread_id id);

/* Finds or adds a lock. The result moves when another is added. */
struct lock_snapshot *scene_lock(struct scene *scene, remote_addr address);

void scene_run(struct scene *scene, thread_id thread, double seconds);
void scene_wait(struct scene *scene, thread_id thread, enum wait_kind kind, double seconds);

/* A hundred short waits that ended, all behind `holder` at `holder_stack`. */
void scene_contend(struct scene *scene, thread_id waiter, remote_addr lock, thread_id holder,
		   const char *holder_stack, double seconds);

/* A confirmed open wait behind a sleeping holder, or an unknown one for 0. Add them by waiter. */
struct open_wait *scene_stick(struct scene *scene, thread_id waiter, remote_addr lock,
			      thread_id holder, double age_seconds);

/* Runs the detectors, and returns the kinds that they found, in order, with spaces between. */
const char *scene_detect(struct scene *scene);
#define assert_findings(scene, kinds) assert_text(scene_detect(scene), kinds)

/* Of the latest findings. */
const struct verdicts *scene_judge(const struct scene *scene);

const struct finding *scene_finding(const struct scene *scene, guint index);
const char *evidence_text(const struct finding *finding, const char *key);

/* The names of the threads in a GArray of struct participant, each once, in the order of ids. */
const char *names_of(const GArray *participants);

static inline const struct participant *participant_at(const GArray *participants, guint index)
{
	assert_true(index < participants->len);
	return &g_array_index(participants, struct participant, index);
}
