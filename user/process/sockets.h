/* What each of a process's stream sockets is for. */
#pragma once

#include "process/process.h"

enum socket_role {
	SOCKET_OTHER, /* a datagram socket, or no socket */
	SOCKET_LISTENER,
	SOCKET_ACCEPTED,
	SOCKET_OUTBOUND, /* TCP */
	SOCKET_LOCAL,	 /* a Unix socket that has connected, or one of a pair */
};

/* Reads its network namespace's tables, which are long on a busy machine. */
GHashTable *socket_roles_read(const struct process *process);

/* What the TCP sockets among a process's first descriptors say of it. */
struct own_sockets {
	bool serves;		 /* it has a listener, or a connection from one */
	unsigned int unaccepted; /* in the longest of its listeners' queues */
	unsigned int port;	 /* of that listener */
	char *outbound;		 /* the name of a connection that it has made; NULL if none */
};

/* As dear as socket_roles_read, if it has any. */
struct own_sockets own_sockets_read(const struct process *process);

/* `name` is from socket_name(), and may be NULL. */
enum socket_role socket_role(GHashTable *roles, const char *name);

/* What /proc calls the descriptor: "pipe:[7]", "/var/log/app.log". NULL if it is closed. */
char *descriptor_name(const struct process *process, int descriptor);

/* The same if it is a socket; else NULL. */
char *socket_name(const struct process *process, int descriptor);
