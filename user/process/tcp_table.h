/* The lines of /proc/net/tcp and tcp6. */
#pragma once

#include <netinet/in.h>

#include "base/base.h"

struct tcp_end {
	struct in6_addr address; /* an IPv4 address is mapped */
	unsigned int port;
};

struct tcp_socket {
	struct tcp_end local;
	struct tcp_end remote; /* its port is 0 for a listener */
	unsigned int state;    /* TCP_LISTEN and the others of <netinet/tcp.h> */
	unsigned int unread;   /* of a listener: the connections that wait to be accepted */
	uid_t user;
	uint64_t inode; /* 0 once it is closed */
};

/* False for the heading, or any other line that is no socket. */
bool tcp_socket_parse(const char *line, struct tcp_socket *out);

struct tcp_end tcp_end_of_ipv4(struct in_addr address, unsigned int port);

/* "10.0.0.7:5432", "[2001:db8::1]:443". */
char *tcp_end_text(const struct tcp_end *end);
