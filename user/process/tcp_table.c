#include "process/tcp_table.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#define DIGITS_PER_WORD 8

struct tcp_end tcp_end_of_ipv4(struct in_addr address, unsigned int port)
{
	return (struct tcp_end){{.s6_addr32 = {0, 0, htonl(0xffff), address.s_addr}}, port};
}

static uint32_t from_hex(const char *digits)
{
	return g_ascii_strtoull(digits, NULL, 16);
}

/* The kernel prints an address as 32-bit words, each as the processor reads it. */
static struct tcp_end parse_end(const char *digits, const char *port)
{
	size_t words = strlen(digits) / DIGITS_PER_WORD;
	struct tcp_end end = {.port = from_hex(port)};

	for (size_t i = 0; i < words; i++) {
		char word[DIGITS_PER_WORD + 1] = "";

		memcpy(word, digits + i * DIGITS_PER_WORD, DIGITS_PER_WORD);
		end.address.s6_addr32[i] = from_hex(word);
	}
	return words > 1 ? end
			 : tcp_end_of_ipv4((struct in_addr){end.address.s6_addr32[0]}, end.port);
}

bool tcp_socket_parse(const char *line, struct tcp_socket *out)
{
	char local[33], port[5], remote[33], remote_port[5], state[3], unread[9], user[12],
		inode[24];

	if (sscanf(line,
		   "%*s %32[0-9A-F]:%4s %32[0-9A-F]:%4s %2s %*[0-9A-F]:%8s %*s %*s %11s %*s %23s",
		   local, port, remote, remote_port, state, unread, user, inode) != 8)
		return false;
	*out = (struct tcp_socket){
		.local = parse_end(local, port),
		.remote = parse_end(remote, remote_port),
		.state = from_hex(state),
		.unread = from_hex(unread),
		.user = (uid_t)g_ascii_strtoull(user, NULL, 10),
		.inode = g_ascii_strtoull(inode, NULL, 10),
	};
	return true;
}

char *tcp_end_text(const struct tcp_end *end)
{
	char text[INET6_ADDRSTRLEN];

	if (IN6_IS_ADDR_V4MAPPED(&end->address))
		return g_strdup_printf(
			"%s:%u", inet_ntop(AF_INET, &end->address.s6_addr32[3], text, sizeof(text)),
			end->port);
	return g_strdup_printf("[%s]:%u", inet_ntop(AF_INET6, &end->address, text, sizeof(text)),
			       end->port);
}
