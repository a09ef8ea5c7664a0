/* A profile of a past stretch, from a daemon's history. */
#pragma once

#include "engine/profile.h"
#include "history/store.h"

struct past_query {
	int64_t from, until; /* in microseconds since 1970 */
	/* Its `cgroup` is not used. A pid counts whenever it appears. */
	struct profile_scope scope;
	/* Asked now and then, since a day takes long to read. It may be NULL. */
	bool (*is_abandoned)(const void *context);
	const void *context;
};

struct past;

/* Fails if the history has nothing of that stretch and target. It may block. */
struct past *past_read(struct store *store, const struct past_query *query, GError **error);
/* Accepts NULL. Nothing that is made of its profile may outlive it. */
void past_free(struct past *past);

const struct profile *past_profile(const struct past *past);
