#include "serve/peer_user.h"

#include <grp.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "process/tcp_table.h"

#define ENTRY_BYTES 65536

union address {
	struct sockaddr any;
	struct sockaddr_in four;
	struct sockaddr_in6 six;
};

static void put_address(const union address *from, __be32 *words, __be16 *port)
{
	*port = from->four.sin_port;
	if (from->any.sa_family == AF_INET)
		words[0] = from->four.sin_addr.s_addr;
	else
		memcpy(words, &from->six.sin6_addr, sizeof(from->six.sin6_addr));
}

/* The kernel answers within the call that asks. */
static bool ask_kernel(const struct inet_diag_req_v2 *question, struct inet_diag_msg *out)
{
	const struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {{sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0}, *question};
	struct {
		struct nlmsghdr header;
		struct inet_diag_msg body;
	} reply;
	auto_close int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);

	if (send(kernel, &request, sizeof(request), 0) < 0 ||
	    recv(kernel, &reply, sizeof(reply), MSG_DONTWAIT) != sizeof(reply) ||
	    reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return false;
	*out = reply.body;
	return true;
}

static bool is_end(const struct tcp_end *end, const union address *address)
{
	struct tcp_end its = tcp_end_of_ipv4(address->four.sin_addr, ntohs(address->four.sin_port));

	if (address->any.sa_family == AF_INET6)
		its.address = address->six.sin6_addr;
	return end->port == its.port && IN6_ARE_ADDR_EQUAL(&end->address, &its.address);
}

static bool find_in_table(const char *path, const union address *own, const union address *peer,
			  uid_t *user)
{
	FILE *table = fopen(path, "re");
	struct tcp_socket socket;
	bool is_found = false;
	char line[256];

	while (table && !is_found && fgets(line, sizeof(line), table))
		is_found = tcp_socket_parse(line, &socket) && socket.inode &&
			   is_end(&socket.local, peer) && is_end(&socket.remote, own);
	if (is_found)
		*user = socket.user;
	if (table)
		fclose(table);
	return is_found;
}

static bool read_ends(int socket, union address *own, union address *peer)
{
	return !getsockname(socket, &own->any, &(socklen_t){sizeof(*own)}) &&
	       !getpeername(socket, &peer->any, &(socklen_t){sizeof(*peer)});
}

bool peer_user_in_tables(int socket, uid_t *user)
{
	union address own = {0}, peer = {0};

	return read_ends(socket, &own, &peer) &&
	       (find_in_table("/proc/self/net/tcp", &own, &peer, user) ||
		find_in_table("/proc/self/net/tcp6", &own, &peer, user));
}

bool peer_user(int socket, uid_t *user)
{
	union address own = {0}, peer = {0};
	struct inet_diag_req_v2 question = {
		.sdiag_protocol = IPPROTO_TCP,
		.id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
	struct inet_diag_msg found;

	if (!read_ends(socket, &own, &peer))
		return false;
	question.sdiag_family = peer.any.sa_family;
	put_address(&peer, question.id.idiag_src, &question.id.idiag_sport);
	put_address(&own, question.id.idiag_dst, &question.id.idiag_dport);
	/* That takes the module tcp_diag, which some nodes cannot load. */
	if (!ask_kernel(&question, &found))
		return peer_user_in_tables(socket, user);
	*user = found.idiag_uid;
	/* A closed socket shows as root's, and a listener on its port would answer in its place. */
	return found.idiag_inode && found.idiag_state != TCP_LISTEN;
}

bool user_is_in_group(uid_t user, const char *group_name)
{
	g_autofree char *group_text = g_malloc(ENTRY_BYTES), *user_text = g_malloc(ENTRY_BYTES);
	struct group group, *has_group;
	struct passwd account, *has_account;
	int count = 0;

	getgrnam_r(group_name, &group, group_text, ENTRY_BYTES, &has_group);
	getpwuid_r(user, &account, user_text, ENTRY_BYTES, &has_account);
	if (!has_group || !has_account)
		return false;
	getgrouplist(account.pw_name, account.pw_gid, NULL, &count);

	g_autofree gid_t *groups = g_new(gid_t, count);

	count = getgrouplist(account.pw_name, account.pw_gid, groups, &count);
	for (int i = 0; i < count; i++)
		if (groups[i] == group.gr_gid)
			return true;
	return false;
}
