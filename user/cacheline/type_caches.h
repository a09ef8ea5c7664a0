/* Confirms that a class's cache of type checks keeps flipping, and finds who flips it. */
#pragma once

#include "cacheline/pmu_lines.h"
#include "cacheline/watches.h"

struct type_caches;

struct type_caches *type_caches_new(struct line_run *run, struct line_watches *watches,
				    const struct pmu_lines *pmu);
void type_caches_free(struct type_caches *caches);

/* True if hot code that has this operand is a slow type check. Its class becomes a suspect. */
bool type_cache_is_searched(struct type_caches *caches, const struct site_operand *operand,
			    const struct user_regs *regs);
void type_caches_poll(struct type_caches *caches, double cpu_seconds);
/* These two return false if the event is about no such cache. */
bool type_cache_tick(struct type_caches *caches, const struct line_event *event);
bool type_cache_write(struct type_caches *caches, const struct line_event *event);
