/* Which local user is at the other end of a connection. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

/* False if the kernel has no open socket there, as for a client on another machine. */
bool peer_user(int socket, uid_t *user);
/* Its fallback, which reads through every socket, but needs no kernel module. */
bool peer_user_in_tables(int socket, uid_t *user);

/* By the user database, so a change counts at once, with no new login. */
bool user_is_in_group(uid_t user, const char *group_name);
