/* The loop: drains the kernel's data, sweeps, has workers read, and arms on-demand probes. */
#pragma once

#include "engine/governor.h"
#include "engine/lock_probing.h"
#include "process/node.h"
#include "process/selector.h"

struct engine;

struct engine_options {
	/* With none of these four, the whole node. Descendants are included. */
	const GArray *pids;	   /* pid_t */
	const char *cgroup;	   /* a directory, or NULL */
	const char *pod;	   /* NAMESPACE/NAME, or NULL */
	struct selector *selector; /* or NULL */
	struct node *node;
	/* Trades the first moments of each new process, most stacks and most on-demand probes for a
	 * lower cost. */
	bool is_continuous;
	enum probe_mode mutex_probe;
	enum probe_mode heap_walk;
	bool searches_lines;
	bool has_timeline; /* of every process, from its first moment */
	bool keeps_events; /* the same */
	bool is_dump;	   /* it lists every thread, and arms no on-demand probe */
	/* Called once the resolved events of a sweep are in. The interval lasts for the call. */
	void (*on_interval)(void *context, const struct interval *interval);
	void *context;
	double cpu_budget; /* of a continuous engine, in CPUs */
};

struct engine_health {
	bool has_tick;
	bool has_futex;
	bool has_pmu;
	double futex_armed_seconds;
	struct governor governor;
};

/* Attaches, and starts the clock. What `options` points to must outlive the engine. */
struct engine *engine_start(struct engine_options options, GError **error);
void engine_free(struct engine *engine);

/* Does what is due, then sleeps briefly: until `descriptor` is readable, or `until` seconds in. */
bool engine_step(struct engine *engine, int descriptor, double until, GError **error);

/* A continuous engine keeps few stacks, unless someone is taking a profile. */
void engine_want_detail(struct engine *engine, bool wants_detail);

/* For the processes that have a timeline. */
void engine_want_spans(struct engine *engine, bool wants_spans);

/* Asks for a sweep soon, which adopts processes however young. Returns the number it will have. */
unsigned int engine_request_sweep(struct engine *engine);

/* Gives the last interval, and detaches. */
bool engine_finish(struct engine *engine, bool was_interrupted, GError **error);

double engine_elapsed(const struct engine *engine);
unsigned int engine_live_processes(const struct engine *engine);
struct engine_health engine_health(const struct engine *engine);
