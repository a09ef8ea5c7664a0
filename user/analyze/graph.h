/*
 * The wait graph of a snapshot. An edge leads from a resource to the one that its holders wait
 * for, and a wait's root is the last resource in trouble along its edges.
 * docs/internals/graph.md explains it.
 */
#pragma once

#include "analyze/blockers.h"
#include "analyze/cpu_shortage.h"
#include "analyze/options.h"
#include "analyze/waiting_clients.h"

/* A resource has at most one edge in each. What has a root in one is left alone after. */
enum graph_view {
	VIEW_NOW,     /* the open waits, at the latest sweep */
	VIEW_WINDOW,  /* the totals */
	VIEW_CLIENTS, /* the sockets, whose clients may wait behind any root of the other two */
	GRAPH_VIEW_COUNT,
};

enum edge_kind {
	EDGE_HOLDER, /* its holders wait for the other */
	EDGE_PEER,   /* the two are judged as one */
	EDGE_EFFECT, /* the other makes its waiters queue here */
};

struct edge {
	struct resource *to; /* NULL if there is none */
	enum edge_kind kind;
	const struct open_wait *wait; /* the holder's, in VIEW_NOW */
};

#define NO_TROUBLE FINDING_KIND_COUNT

struct resource {
	struct resource_id id;
	const struct process_snapshot *process; /* NULL in MACHINE_SCOPE */
	/* As its kind has it; else NULL. */
	const struct lock_snapshot *lock;
	const struct thread_pool_facts *thread_pool;
	const struct line_snapshot *line;
	const struct cpu_shortage *shortage;
	GArray *waits; /* struct thread_activity, which borrow from the process */
	const struct server *server;
	const struct blocker *blocker;

	struct edge edges[GRAPH_VIEW_COUNT];
	/* On one lock of each cycle that cannot end: that cycle's wait for it. */
	const struct open_wait *cycle;
	/* On the first of the locks that are judged as one: all of them. Else NULL. */
	GPtrArray *peers;
	/* The waiting for other resources that fell while their holders waited for this one. */
	double passed_on_seconds;
	bool stalls_clients; /* the edge of a stalled server leads here */

	enum finding_kind trouble; /* or NO_TROUBLE */
	const struct detector *detector;

	/* graph_follow sets the rest. */
	struct resource *root; /* NULL if its edges lead to no trouble */
	enum graph_view view;  /* in which it got that */
	unsigned int depth;    /* the edges from here to there */
	GPtrArray *members;    /* of a root: itself, then all that lead to it, the nearest first */
};

struct graph {
	const struct detect_options *options;
	const GPtrArray *processes;
	GPtrArray *resources; /* each process's locks come costliest first */
	GHashTable *by_id;
	GArray *shortages;	     /* struct cpu_shortage */
	GHashTable *lacking;	     /* the shortage that each process suffers, if any */
	GArray *servers;	     /* struct server */
	GArray *blockers;	     /* struct blocker */
	GHashTable *blocked_threads; /* a blocker's resource, by struct thread_snapshot */
};

/* With no edges yet. It borrows `processes`, a GPtrArray of struct process_snapshot. */
struct graph *graph_new(const GPtrArray *processes, const struct detect_options *options);
void graph_free(struct graph *graph);

/* Gives each resource that lacks a root the one that its edges in `view` lead to. Linear. */
void graph_follow(struct graph *graph, enum graph_view view);

/* Adds one that is known to have the detector's trouble, and leads nowhere. */
struct resource *graph_add_root(struct graph *graph, const struct process_snapshot *process,
				struct resource_id id, const struct detector *detector);

/* Adds the root's like in another process. */
struct resource *graph_add_peer(struct graph *graph, const struct process_snapshot *process,
				struct resource *root);

/* These return NULL if there is none. */
struct resource *graph_find(const struct graph *graph, struct resource_id id);
struct resource *graph_lock(const struct graph *graph, const struct process_snapshot *process,
			    remote_addr address);
const struct cpu_shortage *graph_shortage(const struct graph *graph,
					  const struct process_snapshot *process);
