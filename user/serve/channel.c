#include "serve/channel.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

struct channel {
	int socket;
	BIO *stream;
	sigset_t old_mask;
};

/* OpenSSL knows only the place of the distribution that built it. */
static void trust_this_machines_authorities(SSL_CTX *context)
{
	static const char *const bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
					      "/etc/pki/tls/certs/ca-bundle.crt",
					      "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

	if (g_getenv("SSL_CERT_FILE") || g_getenv("SSL_CERT_DIR")) {
		SSL_CTX_set_default_verify_paths(context);
		return;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(bundles); i++)
		if (SSL_CTX_load_verify_locations(context, bundles[i], NULL))
			return;
}

/* Call after an operation on the stream did nothing. Returns true when it is worth another try. */
static bool await_retry(const struct channel *channel, struct patience patience,
			bool *is_interrupted, GError **error)
{
	if (BIO_should_retry(channel->stream))
		return await_descriptor(channel->socket,
					BIO_should_write(channel->stream) ? POLLOUT : POLLIN,
					patience, is_interrupted, error);

	const char *reason = ERR_reason_error_string(ERR_peek_last_error());

	if (reason)
		return fail(error, "TLS failed: %s", reason);
	return fail(error, "%s", errno ? g_strerror(errno) : "the connection closed");
}

static SSL *add_tls(struct channel *channel)
{
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());
	SSL *session = NULL;

	if (!context)
		return NULL;
	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	trust_this_machines_authorities(context);

	BIO *filter = BIO_new_ssl(context, true);

	SSL_CTX_free(context);
	if (!filter)
		return NULL;
	channel->stream = BIO_push(filter, channel->stream);
	BIO_get_ssl(filter, &session);
	return session;
}

static bool expect_host(SSL *session, const char *host)
{
	if (g_hostname_is_ip_address(host))
		return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host);
	return SSL_set1_host(session, host) && SSL_set_tlsext_host_name(session, host);
}

static bool start_tls(struct channel *channel, const char *host, struct patience patience,
		      GError **error)
{
	SSL *session = add_tls(channel);

	if (!session || !expect_host(session, host))
		return fail(error, "cannot start TLS");
	ERR_clear_error();
	for (errno = 0; BIO_do_handshake(channel->stream) <= 0; errno = 0) {
		long doubt = SSL_get_verify_result(session);

		if (doubt != X509_V_OK)
			return fail(error, "its certificate is not trusted (%s)",
				    X509_verify_cert_error_string(doubt));
		if (!await_retry(channel, patience, NULL, error))
			return false;
	}
	return true;
}

static sigset_t broken_pipe(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGPIPE);
	return set;
}

struct channel *channel_open(const char *host, int port, bool has_tls, struct patience patience,
			     GError **error)
{
	const sigset_t blocked = broken_pipe();
	int socket = dial(host, port, patience, error);

	if (socket < 0)
		return NULL;

	struct channel *channel = g_new(struct channel, 1);

	*channel = (struct channel){socket, .stream = BIO_new_socket(socket, BIO_NOCLOSE)};
	/* OpenSSL writes without MSG_NOSIGNAL. */
	pthread_sigmask(SIG_BLOCK, &blocked, &channel->old_mask);
	if (has_tls && !start_tls(channel, host, patience, error))
		g_clear_pointer(&channel, channel_close);
	return channel;
}

void channel_close(struct channel *channel)
{
	const sigset_t blocked = broken_pipe();

	if (!channel)
		return;
	BIO_free_all(channel->stream);
	close_descriptor(&channel->socket);
	sigtimedwait(&blocked, NULL, &(struct timespec){0});
	pthread_sigmask(SIG_SETMASK, &channel->old_mask, NULL);
	g_free(channel);
}

bool channel_write(struct channel *channel, const char *text, struct patience patience,
		   GError **error)
{
	while (*text) {
		int count = BIO_write(channel->stream, text, (int)strlen(text));

		if (count > 0)
			text += count;
		else if (!await_retry(channel, patience, NULL, error))
			return false;
	}
	return true;
}

int channel_read(struct channel *channel, char *out, int size, struct patience patience,
		 bool *is_interrupted, GError **error)
{
	/* A server that never pauses must not outlast the deadline or a signal. */
	if (!BIO_pending(channel->stream) &&
	    !await_descriptor(channel->socket, POLLIN, patience, is_interrupted, error))
		return -1;
	do {
		int count = BIO_read(channel->stream, out, size);

		if (count >= 0)
			return count;
	} while (await_retry(channel, patience, is_interrupted, error));
	return -1;
}
