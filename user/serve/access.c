#include "serve/access.h"

#include <string.h>
#include <unistd.h>

#include "options/address.h"
#include "serve/peer_user.h"

#define BEARER "Bearer "

static bool names_loopback(const char *header)
{
	g_autofree char *url = g_strconcat("http://", header, NULL);
	g_autofree char *host = NULL;

	return !strpbrk(header, "@/?#%") &&
	       g_uri_split(url, G_URI_FLAGS_NONE, NULL, NULL, &host, NULL, NULL, NULL, NULL,
			   NULL) &&
	       host && is_loopback_host(host);
}

/* By their hashes, so that the time it takes says nothing of how much of a guess was right. */
static bool is_same_secret(const char *a, const char *b)
{
	g_autofree char *left = g_compute_checksum_for_string(G_CHECKSUM_SHA256, a, -1);
	g_autofree char *right = g_compute_checksum_for_string(G_CHECKSUM_SHA256, b, -1);

	return !strcmp(left, right);
}

static bool bears(const char *authorization, const char *token)
{
	if (g_ascii_strncasecmp(authorization, BEARER, strlen(BEARER)) != 0)
		return false;

	g_autofree char *offered = g_strstrip(g_strdup(authorization + strlen(BEARER)));

	return is_same_secret(offered, token);
}

bool may_see_stacks(struct credentials credentials, const char *token)
{
	return (credentials.is_trusted_user && credentials.peer && credentials.host &&
		is_loopback_host(credentials.peer) && names_loopback(credentials.host)) ||
	       (credentials.authorization && token && bears(credentials.authorization, token));
}

bool is_from_trusted_user(int socket)
{
	uid_t user;

	return peer_user(socket, &user) &&
	       (user == 0 || user == geteuid() || user_is_in_group(user, READERS_GROUP));
}
