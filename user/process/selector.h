/* A target that outlives its processes: a name, a unit, a container or a cgroup's path. */
#pragma once

#include "model/container.h"

enum selector_kind {
	SELECT_NAME,
	SELECT_UNIT,
	SELECT_CONTAINER,
	SELECT_CGROUP,
	SELECTOR_KIND_COUNT,
};

/* Only one thread at a time may match with it, since it learns a container's names. */
struct selector;

/* "name", "unit", "container" or "cgroup": the option and the query parameter. */
const char *selector_kind_name(enum selector_kind kind);

/* `option` is for the error. */
struct selector *selector_new(enum selector_kind kind, const char *option, const char *text,
			      GError **error);
void selector_free(struct selector *selector);

enum selector_kind selector_kind(const struct selector *selector);
const char *selector_text(const struct selector *selector);

/* What is known of a process. Any part may be NULL. */
struct process_names {
	const char *names[4];
	const char *cgroups; /* as cgroup_paths gives them */
	const struct container *container;
};

bool selector_matches(struct selector *selector, const struct process_names *process);

/* Says that no process matches `where`, such as "here", and how to check. Returns false. */
bool selector_refuse(const struct selector *selector, const char *where, GError **error);
