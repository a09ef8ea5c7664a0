/* The locks on an open file, from its fdinfo. A read of /proc/locks would hold up every locker. */
#pragma once

#include "base/base.h"
#include "events.h"

/* True if `fdinfo`, which may be NULL, has a lock that keeps `request` from being granted. */
bool has_conflicting_lock(const char *fdinfo, const struct file_lock_request *request,
			  bool is_same_process);
