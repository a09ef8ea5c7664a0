/* Who may see stacks, which are every tenant's. */
#pragma once

#include "base/base.h"

#define READERS_GROUP "waitwho"

/* Any of the strings may be NULL. */
struct credentials {
	const char *peer; /* its IP address */
	const char *host; /* the request's headers */
	const char *authorization;
	bool is_trusted_user;
};

/*
 * True for the bearer of `token`, if there is one, and for a trusted user on loopback who sent a
 * loopback Host. A web page that has its own name resolve to 127.0.0.1 still sends that name.
 */
bool may_see_stacks(struct credentials credentials, const char *token);

/* True if the connection is from root, the daemon's own user, or a member of READERS_GROUP. */
bool is_from_trusted_user(int socket);
