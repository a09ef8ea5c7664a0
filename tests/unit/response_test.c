#include "serve/response.h"

#include <string.h>

#include "testing.h"

#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED OK "transfer-encoding: Chunked\r\n\r\n"

/* Returns the body, or the error. The connection closes only if the response asks for more. */
static char *read_in_pieces(const char *text, size_t piece)
{
	g_autoptr(GError) error = NULL;
	struct response response;

	response_init(&response);
	while (!error && response.expects != RESPONSE_COMPLETE) {
		size_t size = strnlen(text, piece);

		response_add(&response, text, size, &error);
		text += size;
	}

	char *result = g_strdup(error ? error->message : response.body->str);

	response_clear(&response);
	return result;
}

static void expect(const char *text, const char *wanted)
{
	for (size_t piece = 1; piece <= 4096; piece *= 4) {
		g_autofree char *result = read_in_pieces(text, piece);

		assert_string_equal(result, wanted);
	}
}

TEST(a_body_ends_by_its_length_its_last_chunk_or_the_connection)
{
	expect(OK "Content-Length: 5\r\n\r\na\r\nbcdef", "a\r\nbc");
	expect(OK "Content-Length: 0\r\n\r\n", "");
	expect(CHUNKED "2;x=y\r\nab\r\nA\r\n01234\r\n789\r\n0\r\n\r\n", "ab01234\r\n789");
	expect("HTTP/1.0 200\n\nall of it", "all of it");
	expect("HTTP/1.1 103 Early Hints\r\nContent-Length: 1\r\n\r\n" OK "\r\nlate", "late");
}

TEST(a_body_that_is_cut_short_is_refused)
{
	const char *const cut[] = {"", OK, OK "Content-Length: 5\r\n\r\nabcd",
				   CHUNKED "2\r\nab\r\n", CHUNKED "ffffffffffffffff\r\nab"};

	for (size_t i = 0; i < G_N_ELEMENTS(cut); i++)
		expect(cut[i], "the connection closed before the whole answer had come");
}

TEST(what_is_not_http_is_refused)
{
	g_autofree char *endless = g_strnfill(20000, 'x');
	const char *const wrong[] = {"SSH-2.0-OpenSSH\r\n",	      OK "no colon\r\n",
				     OK "Content-Length: -1\r\n\r\n", CHUNKED "zz\r\n",
				     CHUNKED "1\r\nab\r\n",	      endless};

	for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
		expect(wrong[i], "the answer is not HTTP");
}

TEST(a_repeated_header_keeps_each_value)
{
	const char text[] = OK "Note: one: 1\r\nOther: x\r\nNOTE:  two \r\n\r\n";
	struct response response;

	response_init(&response);
	assert_true(response_add(&response, text, strlen(text), NULL));
	assert_string_equal(response_header(&response, "note", 0), "one: 1");
	assert_string_equal(response_header(&response, "note", 1), "two");
	assert_null(response_header(&response, "note", 2));
	response_clear(&response);
}
