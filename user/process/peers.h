/* The far ends of a process's sockets. */
#pragma once

#include "process/process.h"

/* Reads its network namespace's TCP tables, which are long on a busy machine. */
GHashTable *peers_read(const struct process *process);

/* Adds the connections in the text of /proc/net/tcp or tcp6 to such a table. */
void peers_parse(GHashTable *peers, char *text);

/* What /proc calls the descriptor, if it is a socket: the key of such a table. Else NULL. */
char *socket_name(const struct process *process, int descriptor);
