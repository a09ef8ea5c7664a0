/* What each of a process's sockets is for, and where it leads. */
#pragma once

#include "process/process.h"

enum socket_role {
	SOCKET_OTHER, /* a datagram socket, or no socket */
	SOCKET_LISTENER,
	SOCKET_ACCEPTED,
	SOCKET_OUTBOUND, /* TCP */
	SOCKET_LOCAL,	 /* a Unix socket that has connected, or one of a pair */
};

/*
 * Its network namespace's tables, as of their first use. They are long on a busy machine, so each
 * is read only when needed. `process` outlives it.
 */
struct sockets;

struct sockets *sockets_new(const struct process *process);
void sockets_free(struct sockets *sockets);

/* `name` is from socket_name(), and may be NULL. */
enum socket_role socket_role(struct sockets *sockets, const char *name);

/* The far end of a TCP connection, as "10.0.0.7:5432"; or NULL. */
char *socket_peer(struct sockets *sockets, const char *name);

/* 0 unless it is a TCP socket. */
unsigned int socket_local_port(struct sockets *sockets, const char *name);

enum datagram_role {
	DATAGRAM_OTHER, /* it is connected, or no datagram socket */
	DATAGRAM_SERVER,
	DATAGRAM_UNCONNECTED, /* at an address that the kernel may have chosen, as for a client */
};

enum datagram_role datagram_role(struct sockets *sockets, const char *name);

/* What the TCP sockets among a process's first descriptors say of it. */
struct own_sockets {
	bool serves;	/* it has a listener, or a connection from one */
	char *outbound; /* the name of a connection that it has made; NULL if none */
};

struct own_sockets own_sockets(struct sockets *sockets);

/* What /proc calls the descriptor: "pipe:[7]", "/var/log/app.log". NULL if it is closed. */
char *descriptor_name(const struct process *process, int descriptor);

/* The same if it is a socket; else NULL. */
char *socket_name(const struct process *process, int descriptor);
