#include "serve/dial.h"

#include <errno.h>
#include <math.h>
#include <netdb.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "options/address.h"

/* Shared with the thread that resolves it, which may outlive the wait. */
struct lookup {
	char *host;
	char *service;
	int event_fd; /* readable once the two below are set */
	int problem;
	struct addrinfo *found;
};

bool await_descriptor(int descriptor, short events, struct patience patience, bool *is_interrupted,
		      GError **error)
{
	struct pollfd waited[] = {{descriptor, events, 0}, {patience.signals, POLLIN, 0}};
	struct signalfd_siginfo received;

	for (double left; (left = patience.until - monotonic_seconds()) > 0;) {
		if (poll(waited, G_N_ELEMENTS(waited), (int)MIN(ceil(left * 1000), INT_MAX)) <= 0)
			continue;
		if (waited[1].revents && read(patience.signals, &received, sizeof(received)) > 0) {
			if (is_interrupted)
				*is_interrupted = true;
			return fail(error, "interrupted");
		}
		if (waited[0].revents)
			return true;
	}
	return fail(error, "timed out");
}

static void lookup_clear(void *data)
{
	struct lookup *lookup = data;

	g_free(lookup->host);
	g_free(lookup->service);
	close_descriptor(&lookup->event_fd);
	if (lookup->found)
		freeaddrinfo(lookup->found);
}

static void *resolve(void *data)
{
	struct lookup *lookup = data;

	lookup->problem = getaddrinfo(
		lookup->host, lookup->service,
		&(struct addrinfo){.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM},
		&lookup->found);
	eventfd_write(lookup->event_fd, 1);
	g_atomic_rc_box_release_full(lookup, lookup_clear);
	return NULL;
}

static bool look_up(struct lookup *lookup, struct patience patience, bool *is_interrupted,
		    GError **error)
{
	if (lookup->event_fd < 0)
		return fail(error, "%s", g_strerror(errno));
	g_thread_unref(g_thread_new("resolve", resolve, g_atomic_rc_box_acquire(lookup)));
	if (await_descriptor(lookup->event_fd, POLLIN, patience, is_interrupted, error) &&
	    (!lookup->problem || fail(error, "%s", gai_strerror(lookup->problem))))
		return true;
	g_prefix_error(error, "cannot resolve %s: ", lookup->host);
	return false;
}

static int connect_to(const struct addrinfo *address, struct patience patience,
		      bool *is_interrupted, GError **error)
{
	int connection = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int problem = 0;

	if (connection < 0 || connect(connection, address->ai_addr, address->ai_addrlen))
		problem = errno;
	if (problem == EINPROGRESS &&
	    await_descriptor(connection, POLLOUT, patience, is_interrupted, error))
		getsockopt(connection, SOL_SOCKET, SO_ERROR, &problem,
			   &(socklen_t){sizeof(problem)});
	if (!problem)
		return connection;
	if (problem != EINPROGRESS)
		fail(error, "%s", g_strerror(problem));
	close_descriptor(&connection);
	return -1;
}

static int connect_to_any(const struct addrinfo *address, struct patience patience,
			  bool *is_interrupted, GError **error)
{
	int connection = -1;

	for (; address && connection < 0 && !*is_interrupted; address = address->ai_next) {
		struct patience share = patience;

		/* An address that never answers must leave time for the next. */
		if (address->ai_next)
			share.until = (monotonic_seconds() + patience.until) / 2;
		g_clear_error(error);
		connection = connect_to(address, share, is_interrupted, error);
	}
	return connection;
}

static int dial_name(const char *host, int port, struct patience patience, bool *is_interrupted,
		     GError **error)
{
	struct lookup *lookup = g_atomic_rc_box_new(struct lookup);

	*lookup = (struct lookup){g_strdup(host), g_strdup_printf("%d", port),
				  .event_fd = eventfd(0, EFD_CLOEXEC)};

	int connection = look_up(lookup, patience, is_interrupted, error)
				 ? connect_to_any(lookup->found, patience, is_interrupted, error)
				 : -1;

	g_atomic_rc_box_release_full(lookup, lookup_clear);
	return connection;
}

int dial(const char *host, int port, struct patience patience, GError **error)
{
	/* A host need not have localhost in /etc/hosts. */
	bool is_localhost = !g_hostname_is_ip_address(host) && is_loopback_host(host);
	bool is_interrupted = false;
	int connection = dial_name(is_localhost ? "127.0.0.1" : host, port, patience,
				   &is_interrupted, error);

	if (connection >= 0 || !is_localhost || is_interrupted)
		return connection;
	connection = dial_name("::1", port, patience, &is_interrupted, NULL);
	if (connection >= 0)
		g_clear_error(error);
	return connection;
}
