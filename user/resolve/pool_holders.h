/* What a connection's holder is doing. It must be seen there while it has the connection. */
#pragma once

#include "resolve/survey.h"

/* A briefer wait may be from a burst that has passed by the time that the pool is read. */
static const double LASTING_POOL_WAIT_SECONDS = 0.4;

/* No release is seen, so each sweep's holders take the waiting since the last. */
void blame_pool_holders(const struct survey *survey, struct known_pool *pool,
			const struct pool_state *found);
