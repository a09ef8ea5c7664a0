#include "process/tcp_table.h"

#include <netinet/tcp.h>

#include "testing.h"

static struct tcp_socket parsed(const char *line)
{
	struct tcp_socket socket;

	assert_true(tcp_socket_parse(line, &socket));
	return socket;
}

static char *peer_in(const char *line)
{
	const struct tcp_socket socket = parsed(line);

	return tcp_end_text(&socket.remote);
}

TEST(peers_are_read_from_both_tables)
{
	assert_new_text(peer_in(" 0: 0100007F:9C40 0700000A:1538 01 0:0 00:0 0 0 0 11 1"),
			"10.0.0.7:5432");
	assert_new_text(
		peer_in(" 2: 0:9C41 0000000000000000FFFF00000700000A:0050 01 0:0 00:0 0 0 0 13 1"),
		"10.0.0.7:80");
	assert_new_text(
		peer_in(" 3: 0:9C42 B80D0120000000000000000001000000:01BB 02 0:0 00:0 0 0 0 14 1"),
		"[2001:db8::1]:443");
}

TEST(a_listener_has_its_queue_its_user_and_its_inode)
{
	const struct tcp_socket socket =
		parsed("1: 0100007F:1F90 00000000:0000 0A 00000080:0000001A 00:00000000 00000000 "
		       "4294967294 0 12 1");

	assert_new_text(tcp_end_text(&socket.local), "127.0.0.1:8080");
	assert_int_equal(socket.remote.port, 0);
	assert_int_equal(socket.state, TCP_LISTEN);
	assert_int_equal(socket.unread, 26);
	assert_int_equal(socket.user, 4294967294);
	assert_int_equal(socket.inode, 12);
}

TEST(the_heading_and_a_cut_line_are_no_sockets)
{
	struct tcp_socket socket;

	assert_false(tcp_socket_parse(
		"sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt uid",
		&socket));
	assert_false(tcp_socket_parse(" 4: 0100007F:9C40 0700000A:1538 01 0:0 00:0 0 0", &socket));
}
