/* Asks a daemon over HTTP. */
#pragma once

#include "base/base.h"

struct question {
	GUri *daemon;
	const char *token; /* may be NULL */
	const char *path;
	const char *query; /* escaped; may be NULL */
	double seconds;	   /* that the answer is meant to take */
	/* A signalfd, or -1. A signal gives up, but the first asks a live profile to end now. */
	int signals;
	bool is_live_profile;
};

void add_parameter(GString *query, const char *name, const char *value);

struct reply;

/* Fails unless a daemon answers with the status 200. */
struct reply *ask(const struct question *question, GError **error);
/* Accepts NULL. */
void reply_free(struct reply *reply);

GString *reply_body(const struct reply *reply);
/* The one at `index` of those with that name, or NULL. */
const char *reply_header(const struct reply *reply, const char *name, size_t index);
