/* The far ends of a process's sockets. */
#pragma once

#include "process/process.h"

/* By socket_name(). Reads its network namespace's TCP tables, which are long on a busy machine. */
GHashTable *peers_read(const struct process *process);

/* Adds the connections in the text of /proc/net/tcp or tcp6 to such a table. */
void peers_parse(GHashTable *peers, char *text);
