#include "serve/response.h"

#include <string.h>

/* Each is far beyond what a daemon sends. */
#define MAX_LINE_BYTES 16384
#define MAX_HEADERS 4096
#define MAX_BODY_BYTES (1UL << 30)

#define FIRST_FINAL_STATUS 200
#define NOT_HTTP "the answer is not HTTP"
#define TOO_LARGE "the answer is too large"

void response_init(struct response *response)
{
	*response = (struct response){.body = g_string_new(""),
				      .headers = g_ptr_array_new_with_free_func(g_free),
				      .line = g_string_new("")};
}

void response_clear(struct response *response)
{
	g_string_free(response->body, true);
	g_ptr_array_unref(response->headers);
	g_string_free(response->line, true);
}

const char *response_header(const struct response *response, const char *name, size_t index)
{
	for (guint i = 0; i < response->headers->len; i += 2)
		if (!g_ascii_strcasecmp(response->headers->pdata[i], name) && !index--)
			return response->headers->pdata[i + 1];
	return NULL;
}

static bool take_status(struct response *response, const char *line, GError **error)
{
	if (!g_regex_match_simple("^HTTP/1\\.\\d \\d{3}( |$)", line, G_REGEX_RAW, 0))
		return fail(error, NOT_HTTP);
	response->status = (int)g_ascii_strtoll(strchr(line, ' '), NULL, 10);
	response->expects = RESPONSE_HEADERS;
	g_ptr_array_set_size(response->headers, 0);
	return true;
}

static bool take_header(struct response *response, const char *line, GError **error)
{
	const char *colon = strchr(line, ':');

	if (!colon)
		return fail(error, NOT_HTTP);
	if (response->headers->len / 2 == MAX_HEADERS)
		return fail(error, TOO_LARGE);
	g_ptr_array_add(response->headers, g_strndup(line, (size_t)(colon - line)));
	g_ptr_array_add(response->headers, g_strstrip(g_strdup(colon + 1)));
	return true;
}

static bool take_size(struct response *response, const char *text, unsigned int base,
		      enum response_part next, GError **error)
{
	if (!g_ascii_string_to_unsigned(text, base, 0, G_MAXUINT64, &response->bytes_left, NULL))
		return fail(error, NOT_HTTP);
	response->expects = response->bytes_left ? next : RESPONSE_COMPLETE;
	return true;
}

/* The daemon gives a length, but a proxy need not. */
static bool end_headers(struct response *response, GError **error)
{
	const char *coding = response_header(response, "Transfer-Encoding", 0);
	const char *length = response_header(response, "Content-Length", 0);

	if (response->status < FIRST_FINAL_STATUS)
		response->expects = RESPONSE_STATUS;
	else if (coding && g_ascii_strcasecmp(coding, "chunked") != 0)
		return fail(error, "the answer has an unknown Transfer-Encoding");
	else if (coding)
		response->expects = RESPONSE_CHUNK_SIZE;
	else if (length)
		return take_size(response, length, 10, RESPONSE_BODY, error);
	else
		response->expects = RESPONSE_BODY_UNTIL_CLOSED;
	return true;
}

static bool take_line(struct response *response, char *line, GError **error)
{
	switch (response->expects) {
	case RESPONSE_STATUS:
		return take_status(response, line, error);
	case RESPONSE_HEADERS:
		return *line ? take_header(response, line, error) : end_headers(response, error);
	case RESPONSE_CHUNK_SIZE:
		line[strcspn(line, "; \t")] = '\0';
		return take_size(response, line, 16, RESPONSE_CHUNK, error);
	default:
		response->expects = RESPONSE_CHUNK_SIZE;
		return !*line || fail(error, NOT_HTTP);
	}
}

static bool add_to_line(struct response *response, char byte, GError **error)
{
	if (byte != '\n')
		return g_string_append_c(response->line, byte)->len <= MAX_LINE_BYTES ||
		       fail(error, NOT_HTTP);

	g_autofree char *line = g_strchomp(g_strdup(response->line->str));

	g_string_truncate(response->line, 0);
	return take_line(response, line, error);
}

/* Returns how many bytes it took, which is 0 if a line is due. */
static size_t add_to_body(struct response *response, const char *bytes, size_t size)
{
	if (response->expects == RESPONSE_BODY || response->expects == RESPONSE_CHUNK) {
		size = MIN(size, response->bytes_left);
		response->bytes_left -= size;
		if (!response->bytes_left)
			response->expects = response->expects == RESPONSE_BODY ? RESPONSE_COMPLETE
									       : RESPONSE_CHUNK_END;
	} else if (response->expects != RESPONSE_BODY_UNTIL_CLOSED) {
		return 0;
	}
	g_string_append_len(response->body, bytes, (gssize)size);
	return size;
}

bool response_add(struct response *response, const char *bytes, size_t size, GError **error)
{
	if (!size && response->expects == RESPONSE_BODY_UNTIL_CLOSED)
		response->expects = RESPONSE_COMPLETE;
	if (!size && response->expects != RESPONSE_COMPLETE)
		return fail(error, "the connection closed before the whole answer had come");
	for (size_t at = 0; at < size && response->expects != RESPONSE_COMPLETE;) {
		size_t taken = add_to_body(response, bytes + at, size - at);

		if (!taken && !add_to_line(response, bytes[at++], error))
			return false;
		at += taken;
	}
	return response->body->len <= MAX_BODY_BYTES || fail(error, TOO_LARGE);
}
