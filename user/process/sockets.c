#include "process/sockets.h"

#include <stdio.h>
#include <string.h>

/* As /proc/net prints them. */
#define TCP_LISTENING "0A"
#define TCP_CONNECTED "01"
#define TCP_CONNECTING "02"
#define UNIX_LISTENING "00010000"
#define UNIX_STREAM "0001"

/* A program opens its listeners, and a simple client its connection, early. */
#define EARLY_DESCRIPTORS 64

struct tcp_socket {
	char port[5];
	char peer_port[5];
	char state[3];
	char unread[9]; /* of a listener: the connections that wait to be accepted */
	char inode[24];
};

static void set_role(GHashTable *roles, const char *inode, enum socket_role role)
{
	g_hash_table_insert(roles, g_strdup_printf("socket:[%s]", inode), GINT_TO_POINTER(role));
}

static void read_tcp(const struct process *process, const char *file, GArray *sockets)
{
	g_autofree char *text = process_read_proc(process, file);
	struct tcp_socket socket;

	for (char *line, *rest = text; (line = strsep(&rest, "\n"));)
		if (sscanf(line,
			   "%*s %*[0-9A-F]:%4s %*[0-9A-F]:%4s %2s %*[0-9A-F]:%8s %*s %*s %*s %*s "
			   "%23s",
			   socket.port, socket.peer_port, socket.state, socket.unread,
			   socket.inode) == 5)
			g_array_append_val(sockets, socket);
}

/* Returns every struct tcp_socket. */
static GArray *add_tcp(const struct process *process, GHashTable *roles)
{
	GArray *sockets = array_new(sizeof(struct tcp_socket), NULL);
	g_autoptr(GHashTable) served = g_hash_table_new(g_str_hash, g_str_equal);

	read_tcp(process, "net/tcp", sockets);
	read_tcp(process, "net/tcp6", sockets);
	for_each_element(struct tcp_socket, socket, sockets)
		if (!strcmp(socket->state, TCP_LISTENING))
			g_hash_table_add(served, socket->port);
	for_each_element(const struct tcp_socket, socket, sockets)
		set_role(roles, socket->inode,
			 !strcmp(socket->state, TCP_LISTENING)	       ? SOCKET_LISTENER
			 : g_hash_table_contains(served, socket->port) ? SOCKET_ACCEPTED
								       : SOCKET_OUTBOUND);
	return sockets;
}

/* An accepted socket has its listener's path. */
static void add_unix(const struct process *process, GHashTable *roles)
{
	g_autofree char *text = process_read_proc(process, "net/unix");

	for (char *line, *rest = text; (line = strsep(&rest, "\n"));) {
		char flags[16], type[8], inode[24], path;
		int fields =
			sscanf(line, "%*s %*s %*s %15s %7s %*s %23s %c", flags, type, inode, &path);

		if (fields >= 3 && !strcmp(flags, UNIX_LISTENING))
			set_role(roles, inode, SOCKET_LISTENER);
		else if (fields >= 3 && !strcmp(type, UNIX_STREAM))
			set_role(roles, inode, fields > 3 ? SOCKET_ACCEPTED : SOCKET_LOCAL);
	}
}

GHashTable *socket_roles_read(const struct process *process)
{
	GHashTable *roles = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	g_array_unref(add_tcp(process, roles));
	add_unix(process, roles);
	return roles;
}

static GHashTable *early_tcp_sockets(const struct process *process)
{
	GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (int descriptor = 0; descriptor < EARLY_DESCRIPTORS; descriptor++) {
		g_autofree char *name = socket_name(process, descriptor);

		if (name && process_socket_is_tcp(process, descriptor))
			g_hash_table_add(names, g_steal_pointer(&name));
	}
	return names;
}

/* A process's connections to itself are no clients. */
static unsigned int unaccepted_clients(const struct tcp_socket *listener, const GArray *own)
{
	unsigned int clients = strcmp(listener->state, TCP_LISTENING) != 0
				       ? 0
				       : g_ascii_strtoull(listener->unread, NULL, 16);

	for_each_element(const struct tcp_socket, socket, own)
		clients -= clients && !strcmp(socket->peer_port, listener->port);
	return clients;
}

struct own_sockets own_sockets_read(const struct process *process)
{
	g_autoptr(GHashTable) names = early_tcp_sockets(process);
	struct own_sockets own = {0};

	if (!g_hash_table_size(names))
		return own;

	g_autoptr(GHashTable) roles = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) all = add_tcp(process, roles);
	g_autoptr(GArray) its = array_new(sizeof(struct tcp_socket), NULL);

	for_each_element(const struct tcp_socket, socket, all) {
		g_autofree char *name = g_strdup_printf("socket:[%s]", socket->inode);
		enum socket_role role = socket_role(roles, name);

		if (!g_hash_table_contains(names, name))
			continue;
		g_array_append_vals(its, socket, 1);
		own.serves |= role != SOCKET_OUTBOUND;
		if (role == SOCKET_OUTBOUND && !own.outbound &&
		    (!strcmp(socket->state, TCP_CONNECTED) ||
		     !strcmp(socket->state, TCP_CONNECTING)))
			own.outbound = g_steal_pointer(&name);
	}
	for_each_element(const struct tcp_socket, socket, its) {
		unsigned int clients = unaccepted_clients(socket, its);

		if (clients > own.unaccepted) {
			own.unaccepted = clients;
			own.port = g_ascii_strtoull(socket->port, NULL, 16);
		}
	}
	return own;
}

enum socket_role socket_role(GHashTable *roles, const char *name)
{
	return name ? GPOINTER_TO_INT(g_hash_table_lookup(roles, name)) : SOCKET_OTHER;
}

char *descriptor_name(const struct process *process, int descriptor)
{
	g_autofree char *link = g_strdup_printf("fd/%d", descriptor);

	return process_read_link(process, link);
}

char *socket_name(const struct process *process, int descriptor)
{
	g_autofree char *name = descriptor_name(process, descriptor);

	return name && g_str_has_prefix(name, "socket:") ? g_steal_pointer(&name) : NULL;
}
