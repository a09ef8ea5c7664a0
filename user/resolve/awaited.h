/* What a blocked thread waits on, as far as it takes to look for whoever can end the wait. */
#pragma once

#include "resolve/chain_start.h"
#include "resolve/survey.h"

/* The lock that the thread keeps being refused, with a sleep after each try; or NULL. */
const struct lock_retries *retried_lock(const struct swept_thread *thread);

/* Its state is SESSION_NONE for any process but PostgreSQL's. */
struct postgres_session session_of(const struct process_image *image);

/* Its `link` is LINK_NONE if it leads nowhere. The thread must have a raw state or a descriptor. */
struct awaited awaited_by(struct process_image *image, const struct swept_thread *thread);
