/* Reads an HTTP/1 response, in whatever pieces it arrives. */
#pragma once

#include "base/base.h"

enum response_part {
	RESPONSE_STATUS,
	RESPONSE_HEADERS,
	RESPONSE_BODY,
	RESPONSE_BODY_UNTIL_CLOSED,
	RESPONSE_CHUNK_SIZE,
	RESPONSE_CHUNK,
	RESPONSE_CHUNK_END,
	RESPONSE_COMPLETE,
};

struct response {
	enum response_part expects;
	int status;
	GString *body;

	GPtrArray *headers; /* each name, then its value */
	GString *line;	    /* as far as it has come */
	guint64 bytes_left; /* of the body, or of the chunk */
};

void response_init(struct response *response);
void response_clear(struct response *response);

/* A `size` of 0 says that the connection has closed. Fails unless it is HTTP, and whole. */
bool response_add(struct response *response, const char *bytes, size_t size, GError **error);

/* The one at `index` of those with that name, or NULL. */
const char *response_header(const struct response *response, const char *name, size_t index);
