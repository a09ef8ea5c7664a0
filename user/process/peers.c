#include "process/peers.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#define DIGITS_PER_WORD 8

/* The kernel prints an address as 32-bit words, each as the processor reads it. */
static char *format_peer(const char *digits, uint64_t port)
{
	size_t words = strlen(digits) / DIGITS_PER_WORD;
	struct in6_addr address = {0};
	char text[INET6_ADDRSTRLEN];

	for (size_t i = 0; i < words; i++) {
		g_autofree char *word = g_strndup(digits + i * DIGITS_PER_WORD, DIGITS_PER_WORD);

		address.s6_addr32[i] = g_ascii_strtoull(word, NULL, 16);
	}
	if (words > 1 && !IN6_IS_ADDR_V4MAPPED(&address))
		return g_strdup_printf("[%s]:%u", inet_ntop(AF_INET6, &address, text, sizeof(text)),
				       (unsigned int)port);
	return g_strdup_printf(
		"%s:%u",
		inet_ntop(AF_INET, &address.s6_addr32[words > 1 ? 3 : 0], text, sizeof(text)),
		(unsigned int)port);
}

void peers_parse(GHashTable *peers, char *text)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		char address[33], port[5], inode[24];

		if (sscanf(line, "%*s %*s %32[0-9A-F]:%4s %*s %*s %*s %*s %*s %*s %23s", address,
			   port, inode) == 3 &&
		    strcmp(port, "0000") != 0)
			g_hash_table_insert(peers, g_strdup_printf("socket:[%s]", inode),
					    format_peer(address, g_ascii_strtoull(port, NULL, 16)));
	}
}

GHashTable *peers_read(const struct process *process)
{
	GHashTable *peers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autofree char *four = process_read_proc(process, "net/tcp");
	g_autofree char *six = process_read_proc(process, "net/tcp6");

	peers_parse(peers, four);
	peers_parse(peers, six);
	return peers;
}
