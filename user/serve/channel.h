/* A client's connection, with or without TLS. */
#pragma once

#include "serve/dial.h"

struct channel;

/* With TLS, the server needs a certificate for `host` that this machine trusts. */
struct channel *channel_open(const char *host, int port, bool has_tls, struct patience patience,
			     GError **error);
/* Accepts NULL. Call it from the thread that opened it. */
void channel_close(struct channel *channel);

bool channel_write(struct channel *channel, const char *text, struct patience patience,
		   GError **error);

/* Returns how many bytes it read, 0 at the end, or -1. After a signal, it may be called again. */
int channel_read(struct channel *channel, char *out, int size, struct patience patience,
		 bool *is_interrupted, GError **error);
