#include "process/sockets.h"

#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

#include "process/tcp_table.h"

#define SOCKET_PREFIX "socket:["
/* As /proc/net prints them. */
#define UNIX_LISTENING "00010000"
#define UNIX_STREAM "0001"
#define UNIX_DATAGRAM "0002"

/* The kernel gives a client a port from here on, by default. */
#define FIRST_EPHEMERAL_PORT 32768

/* A program opens its listeners, and a simple client its connection, early. */
#define EARLY_DESCRIPTORS 64

struct sockets {
	const struct process *process;
	GArray *tcp;		  /* struct tcp_socket; NULL until it is read, like the next two */
	GHashTable *tcp_by_inode; /* the same */
	GHashTable *served_ports;
	GArray *udp;		/* as `tcp` */
	GHashTable *unix_roles; /* by inode; NULL until it is read, like the next */
	GHashTable *unix_datagram_servers;
};

struct sockets *sockets_new(const struct process *process)
{
	return g_memdup2(&(struct sockets){.process = process}, sizeof(struct sockets));
}

void sockets_free(struct sockets *sockets)
{
	g_clear_pointer(&sockets->tcp, g_array_unref);
	g_clear_pointer(&sockets->tcp_by_inode, g_hash_table_unref);
	g_clear_pointer(&sockets->served_ports, g_hash_table_unref);
	g_clear_pointer(&sockets->udp, g_array_unref);
	g_clear_pointer(&sockets->unix_roles, g_hash_table_unref);
	g_clear_pointer(&sockets->unix_datagram_servers, g_hash_table_unref);
	g_free(sockets);
}

/* 0 if `name` is no socket's. */
static uint64_t inode_of(const char *name)
{
	return name && g_str_has_prefix(name, SOCKET_PREFIX)
		       ? g_ascii_strtoull(name + strlen(SOCKET_PREFIX), NULL, 10)
		       : 0;
}

/* The tables of TCP and UDP have one format. */
static void add_table(const struct sockets *sockets, const char *file, GArray *table)
{
	g_autofree char *text = process_read_proc(sockets->process, file);
	struct tcp_socket socket;

	for (char *line, *rest = text; (line = strsep(&rest, "\n"));)
		if (tcp_socket_parse(line, &socket) && socket.inode)
			g_array_append_val(table, socket);
}

static void read_tcp(struct sockets *sockets)
{
	if (sockets->tcp)
		return;
	sockets->tcp = array_new(sizeof(struct tcp_socket), NULL);
	sockets->tcp_by_inode = g_hash_table_new(NULL, NULL);
	sockets->served_ports = g_hash_table_new(NULL, NULL);
	add_table(sockets, "net/tcp", sockets->tcp);
	add_table(sockets, "net/tcp6", sockets->tcp);
	for_each_element(struct tcp_socket, socket, sockets->tcp) {
		g_hash_table_insert(sockets->tcp_by_inode, NUMBER_KEY(socket->inode), socket);
		if (socket->state == TCP_LISTEN)
			g_hash_table_add(sockets->served_ports, NUMBER_KEY(socket->local.port));
	}
}

static const struct tcp_socket *find_tcp(struct sockets *sockets, const char *name)
{
	read_tcp(sockets);
	return g_hash_table_lookup(sockets->tcp_by_inode, NUMBER_KEY(inode_of(name)));
}

static enum socket_role tcp_role(const struct sockets *sockets, const struct tcp_socket *socket)
{
	if (socket->state == TCP_LISTEN)
		return SOCKET_LISTENER;
	return g_hash_table_contains(sockets->served_ports, NUMBER_KEY(socket->local.port))
		       ? SOCKET_ACCEPTED
		       : SOCKET_OUTBOUND;
}

static void set_role(GHashTable *roles, const char *inode, enum socket_role role)
{
	g_hash_table_insert(roles, NUMBER_KEY(g_ascii_strtoull(inode, NULL, 10)),
			    GINT_TO_POINTER(role));
}

/* An accepted socket has its listener's path. */
static void read_unix(struct sockets *sockets)
{
	if (sockets->unix_roles)
		return;

	GHashTable *roles = sockets->unix_roles = g_hash_table_new(NULL, NULL);
	g_autofree char *text = process_read_proc(sockets->process, "net/unix");

	sockets->unix_datagram_servers = g_hash_table_new(NULL, NULL);
	for (char *line, *rest = text; (line = strsep(&rest, "\n"));) {
		char flags[16], type[8], inode[24], path;
		int fields =
			sscanf(line, "%*s %*s %*s %15s %7s %*s %23s %c", flags, type, inode, &path);

		if (fields >= 3 && !strcmp(flags, UNIX_LISTENING))
			set_role(roles, inode, SOCKET_LISTENER);
		else if (fields >= 3 && !strcmp(type, UNIX_STREAM))
			set_role(roles, inode, fields > 3 ? SOCKET_ACCEPTED : SOCKET_LOCAL);
		else if (fields > 3 && !strcmp(type, UNIX_DATAGRAM))
			set_role(sockets->unix_datagram_servers, inode, SOCKET_LISTENER);
	}
}

enum socket_role socket_role(struct sockets *sockets, const char *name)
{
	if (!inode_of(name))
		return SOCKET_OTHER;

	const struct tcp_socket *tcp = find_tcp(sockets, name);

	if (tcp)
		return tcp_role(sockets, tcp);
	read_unix(sockets);
	return GPOINTER_TO_INT(
		g_hash_table_lookup(sockets->unix_roles, NUMBER_KEY(inode_of(name))));
}

char *socket_peer(struct sockets *sockets, const char *name)
{
	const struct tcp_socket *tcp = find_tcp(sockets, name);

	return tcp && tcp->remote.port ? tcp_end_text(&tcp->remote) : NULL;
}

unsigned int socket_local_port(struct sockets *sockets, const char *name)
{
	const struct tcp_socket *tcp = find_tcp(sockets, name);

	return tcp ? tcp->local.port : 0;
}

static enum datagram_role udp_role(const struct tcp_socket *socket)
{
	struct tcp_end any_ipv4 = tcp_end_of_ipv4((struct in_addr){INADDR_ANY}, 0);
	bool has_any_address = IN6_IS_ADDR_UNSPECIFIED(&socket->local.address) ||
			       IN6_ARE_ADDR_EQUAL(&socket->local.address, &any_ipv4.address);

	if (socket->remote.port)
		return DATAGRAM_OTHER;
	return has_any_address && socket->local.port >= FIRST_EPHEMERAL_PORT ? DATAGRAM_UNCONNECTED
									     : DATAGRAM_SERVER;
}

enum datagram_role datagram_role(struct sockets *sockets, const char *name)
{
	if (!sockets->udp) {
		sockets->udp = array_new(sizeof(struct tcp_socket), NULL);
		add_table(sockets, "net/udp", sockets->udp);
		add_table(sockets, "net/udp6", sockets->udp);
	}
	for_each_element(const struct tcp_socket, socket, sockets->udp)
		if (socket->inode == inode_of(name))
			return udp_role(socket);
	read_unix(sockets);
	return g_hash_table_contains(sockets->unix_datagram_servers, NUMBER_KEY(inode_of(name)))
		       ? DATAGRAM_SERVER
		       : DATAGRAM_OTHER;
}

static GHashTable *early_tcp_sockets(const struct process *process)
{
	GHashTable *inodes = g_hash_table_new(NULL, NULL);

	for (int descriptor = 0; descriptor < EARLY_DESCRIPTORS; descriptor++) {
		g_autofree char *name = socket_name(process, descriptor);

		if (name && process_socket_is_tcp(process, descriptor))
			g_hash_table_add(inodes, NUMBER_KEY(inode_of(name)));
	}
	return inodes;
}

struct own_sockets own_sockets(struct sockets *sockets)
{
	g_autoptr(GHashTable) inodes = early_tcp_sockets(sockets->process);
	struct own_sockets own = {0};

	if (!g_hash_table_size(inodes))
		return own;
	read_tcp(sockets);
	for_each_element(const struct tcp_socket, socket, sockets->tcp) {
		enum socket_role role = tcp_role(sockets, socket);

		if (!g_hash_table_contains(inodes, NUMBER_KEY(socket->inode)))
			continue;
		own.serves |= role != SOCKET_OUTBOUND;
		if (role == SOCKET_OUTBOUND && !own.outbound &&
		    (socket->state == TCP_ESTABLISHED || socket->state == TCP_SYN_SENT))
			own.outbound = g_strdup_printf(SOCKET_PREFIX "%" PRIu64 "]", socket->inode);
	}
	return own;
}

char *descriptor_name(const struct process *process, int descriptor)
{
	g_autofree char *link = g_strdup_printf("fd/%d", descriptor);

	return process_read_link(process, link);
}

char *socket_name(const struct process *process, int descriptor)
{
	g_autofree char *name = descriptor_name(process, descriptor);

	return name && g_str_has_prefix(name, SOCKET_PREFIX) ? g_steal_pointer(&name) : NULL;
}
