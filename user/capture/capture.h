/* The BPF programs: loading, draining, and arming on-demand probes. One thread uses it. */
#pragma once

#include "base/base.h"
#include "capture/inspection.h"
#include "capture/iterators.h"
#include "capture/lock_probe.h"
#include "capture/watchpoints.h"
#include "control.h"
#include "cpu_uses.h"
#include "events.h"
#include "kernel_counters.h"
#include "listeners.h"

struct capture;

/* Where the data goes. Each pointer lasts for the call. */
struct capture_sink {
	void (*lifecycle)(void *context, const struct lifecycle_event *event);
	void (*sample)(void *context, const struct sample_event *event);
	void (*line)(void *context, const struct line_event *event);
	void (*span)(void *context, const struct span_event *event);
	void (*listener)(void *context, const struct listener_event *event);
	void (*raw_state)(void *context, const struct raw_thread_state *raw_state);
	void (*counter)(void *context, const struct counter_key *key,
			const union kernel_counter *counter);
	void *context;
};

struct capture_scope {
	bool whole_node; /* every process in waitwho's pid namespace, itself excepted */
	/* New processes are watched from a sweep that finds them old enough, not from their fork.
	 */
	bool defers_processes;
	bool searches_lines;
};

/*
 * Loads and attaches the always-on programs, which watch nothing until the first sweep.
 * File descriptors own all of it, so it goes when waitwho does, however that happens.
 */
struct capture *capture_open(const struct capture_sink *sink, struct capture_scope scope,
			     GError **error);
void capture_close(struct capture *capture);

/* NULL if the tick runs; else why it does not. */
const char *capture_tick_problem(const struct capture *capture);

/* Has each process give only a few stacks a second, so that the ring seldom needs a drain. */
void capture_limit_samples(struct capture *capture, enum rate_limit rate_limit);

void capture_log_spans(struct capture *capture, bool logs);

struct counted_cpu_use {
	struct cpu_use_key key;
	struct cpu_use use;
};

/* A GArray of them, since the last call. The tick counts only if that one said to go on. */
GArray *capture_take_cpu_uses(struct capture *capture, bool goes_on);

/* While samples are rate-limited, readable when the ring is filling up all the same. */
int capture_flood_descriptor(const struct capture *capture);

/* Delivers the events in the ring buffer. */
void capture_drain(struct capture *capture);

/* Takes the descriptor that the next sweep needs. Returns false for as long as there is none. */
bool capture_prepare_sweep(struct capture *capture);

/*
 * Starts watching `roots`, a GArray of pid_t, and their descendants. Then delivers pending events,
 * a raw thread state for every watched thread, and the kernel counters since the last sweep, open
 * waits included. With `is_last`, also the kernel counters of waits that ended during this sweep.
 * With `processes`, a GArray of struct listed_process, it may leave out the threads of any other.
 */
bool capture_sweep(struct capture *capture, const GArray *roots, const GArray *processes,
		   bool is_last, GError **error);

/*
 * Returns the place in which the kernel keeps news of it, until the caller clears the image there;
 * or NULL if there is no room. Meanwhile sweeps leave out its threads that have not run.
 */
struct quiet_process *capture_back_off(struct capture *capture, uint32_t image);

/* How old a process must be for the next sweeps to start watching it. */
void capture_set_min_age(struct capture *capture, double seconds);

bool capture_set_runtime(struct capture *capture, uint32_t image,
			 const struct runtime_config *config);
void capture_forget_runtime(struct capture *capture, uint32_t image);

enum arming {
	ARMED,
	ARMING_PUT_OFF, /* for want of a descriptor or a process, which may pass */
	ARMING_REFUSED,
};

/* The futex tracepoints slow every system call on the machine. The kernel ends them on time. */
enum arming capture_arm_futex(struct capture *capture, const uint32_t images[MAX_FUTEX_PROBES],
			      double seconds);
/* True once the burst has met a program that makes little but system calls. */
bool capture_futex_is_costly(const struct capture *capture);
void capture_disarm_futex(struct capture *capture);

struct lock_probe *capture_lock_probe(const struct capture *capture);
struct inspection *capture_inspection(const struct capture *capture);

/* Teaches the tick a process's hot sites and known lines, and queues its watch. */
void capture_apply_requests(struct capture *capture, uint32_t image,
			    const struct line_requests *requests);
struct watch_refusal capture_watch_refusal(struct capture *capture);

/* An estimate of the time for which the scheduler's programs and the tick have run. */
double capture_run_seconds(const struct capture *capture);

/* While `skips`, most of the process's blocks are only timed, and count as unknown. */
void capture_skip(struct capture *capture, uint32_t image, bool skips);

struct losses capture_losses(const struct capture *capture);

/* From the next sweep, the first thread counts as that epoll set's. */
void capture_hint_loop(struct capture *capture, struct loop_hint hint);
