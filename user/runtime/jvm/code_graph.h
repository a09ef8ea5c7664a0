/* How control flows through a compiled method. Each processor has a file that decodes it. */
#pragma once

#include "base/base.h"

#define NOWHERE UINT32_MAX

/*
 * An instruction. The calls are only the slow paths of locking and unlocking. A monitor is surely
 * taken or released where such a path joins the fast one again.
 */
struct node {
	uint32_t next, target;
	uint8_t entries; /* how many instructions lead here, up to 2 */
	int8_t nesting_change;
	uint8_t seen_at; /* a bit for each depth of nesting */
};

struct call {
	uint32_t start;
	uint32_t end; /* where it returns to */
	remote_addr target;
};

struct graph {
	struct node *nodes; /* by offset */
	uint32_t size;
	GArray *calls;
};

static inline uint32_t graph_inside(const struct graph *graph, uint64_t offset)
{
	return offset < graph->size ? offset : NOWHERE;
}

/* Links the nodes, which begin by leading NOWHERE, and lists the calls. `code` is from `start`. */
void graph_decode(struct graph *graph, const uint8_t *code, remote_addr start);
