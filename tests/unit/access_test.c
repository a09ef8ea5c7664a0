/* Addresses, token files, and who may see stacks. */
#include <netinet/in.h>
#include <unistd.h>

#include "options/address.h"
#include "options/token.h"
#include "serve/access.h"
#include "serve/peer_user.h"
#include "testing.h"

static const char *address_of(const char *text)
{
	g_autoptr(GUri) address = parse_address("--listen", text, NULL);

	return address ? scoped_text(g_uri_to_string(address)) : NULL;
}

TEST(addresses_as_people_type_them)
{
	assert_text(address_of(" 10.0.0.1:80\n"), "http://10.0.0.1:80");
	assert_text(address_of("9000"), "http://127.0.0.1:9000");
	assert_text(address_of(":9000"), "http://:9000");
	assert_text(address_of("localhost"), "http://localhost:19788");
	assert_text(address_of("::1"), "http://[::1]:19788");
	assert_text(address_of("[::]:1"), "http://[::]:1");
	assert_text(address_of("HTTP://node:1/"), "http://node:1");
	assert_text(address_of("https://node/waitwho/"), "https://node:443/waitwho");
}

TEST(what_is_no_address_is_refused)
{
	static const char *const texts[] = {"",		  ":",	       "node:",	     "node:http",
					    "node:65536", "70000",     "[::1",	     "a b:1",
					    "ftp://node", "me@node:1", "1.2.3.4:5:6"};

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		GError *error = NULL;

		assert_null(parse_address("--listen", texts[i], &error));
		assert_refusal(&error, "is not an address");
	}
}

static const char *token_in(const char *text, GError **error)
{
	return scoped_text(read_token_file(put_file(temporary_directory(), "token", text), error));
}

TEST(a_token_is_the_same_however_it_was_saved)
{
	static const char *const texts[] = {"s3cr/et=", "s3cr/et=\n", "s3cr/et=\r\n\r\n",
					    "\xef\xbb\xbf s3cr/et= \r\n"};

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		assert_text(token_in(texts[i], NULL), "s3cr/et=");
}

TEST(a_file_that_holds_no_one_token_is_refused_with_the_cause)
{
	GError *error = NULL;

	assert_null(token_in(" \r\n", &error));
	assert_refusal(&error, "is empty");
	assert_null(token_in("one\ntwo\n", &error));
	assert_refusal(&error, "more than one line");
	assert_null(token_in("\xff\xfes", &error));
	assert_refusal(&error, "not plain ASCII");
	assert_null(token_in(repeated("x", 5000), &error));
	assert_refusal(&error, "over 4096 bytes");
	assert_null(read_token_file(temporary_directory(), &error));
	assert_refusal(&error, "Is a directory");
}

static bool lets_in(const char *peer, const char *host, const char *authorization)
{
	return may_see_stacks((struct credentials){peer, host, authorization, true}, "secret");
}

TEST(without_the_token_both_the_peer_and_the_host_must_be_loopback)
{
	assert_true(lets_in("127.0.0.1", "LocalHost:8080", NULL));
	assert_true(lets_in("::1", "[::1]:19788", NULL));
	assert_true(lets_in("::ffff:127.0.0.1", "127.0.0.2", "Bearer wrong"));
	assert_false(lets_in("192.0.2.1", "localhost", NULL));
	assert_false(lets_in("::ffff:192.0.2.1", "127.0.0.1", NULL));
	assert_false(lets_in("127.0.0.1", NULL, NULL));
	assert_false(lets_in("127.0.0.1", "", NULL));
	assert_false(lets_in("127.0.0.1", "localhost.example", NULL));
	assert_false(lets_in("127.0.0.1", "127.0.0.1.example", NULL));
	assert_false(lets_in("127.0.0.1", "example@localhost", NULL));
}

TEST(only_the_whole_token_lets_others_in)
{
	assert_true(lets_in("192.0.2.1", "node", "Bearer secret"));
	assert_true(lets_in("192.0.2.1", NULL, "bearer  secret "));
	assert_false(lets_in("192.0.2.1", "node", "Bearer secre"));
	assert_false(lets_in("192.0.2.1", "node", "Bearer secrets"));
	assert_false(lets_in("192.0.2.1", "node", "secret"));
	assert_false(
		may_see_stacks((struct credentials){"192.0.2.1", "node", "Bearer ", true}, NULL));
}

TEST(another_local_user_needs_the_token)
{
	assert_false(may_see_stacks((struct credentials){"127.0.0.1", "localhost", NULL, false},
				    "secret"));
	assert_true(may_see_stacks(
		(struct credentials){"127.0.0.1", "localhost", "Bearer secret", false}, "secret"));
}

TEST(the_kernel_names_a_peers_user_only_while_its_socket_is_open)
{
	struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	auto_close int listener = socket(AF_INET, SOCK_STREAM, 0);
	int client = socket(AF_INET, SOCK_STREAM, 0);
	uid_t user = 4242;

	assert_int_equal(bind(listener, &address, sizeof(address)), 0);
	assert_int_equal(listen(listener, 1), 0);
	getsockname(listener, &address, &(socklen_t){sizeof(address)});
	assert_int_equal(connect(client, &address, sizeof(address)), 0);

	auto_close int served = accept(listener, NULL, NULL);

	assert_true(peer_user(served, &user));
	assert_int_equal(user, geteuid());
	user++;
	assert_true(peer_user_in_tables(served, &user));
	assert_int_equal(user, geteuid());
	close(client);
	assert_false(peer_user(served, &user));
	assert_false(peer_user_in_tables(served, &user));
}
