/* How many connections wait in a listener's queue, since when, and whether it moves. */
#include "core/sockets.h"

/* Squared, the longest queue that Linux allows by default. */
#define UNIX_QUEUE_STEPS 64

/* In a register, a loop's state makes the verifier of Linux 6.1 walk each path by itself. */
static volatile __u32 clients_passed;
static struct sk_buff *volatile next_queued;

/* Inodes are numbered in sequence. It is 0 once the client has closed its end. */
static __always_inline __u64 client_mark(__u64 queued)
{
	struct sock *sock = BPF_CORE_READ((struct sk_buff *)queued, sk);
	__u64 client = (__u64)UNIX(sock, peer);

	return SOCK(client, sk_socket) ? inode_of(client) : 0;
}

static __always_inline bool is_same_client(__u64 mark, __u64 earlier_mark)
{
	return !mark || mark == earlier_mark;
}

/* Returns true if it has come to that client, or to the end. */
__noinline int walk_unix_queue(__u64 client, __u32 length)
{
	for (int i = 0; i < UNIX_QUEUE_STEPS; i++) {
		struct sk_buff *queued = next_queued;

		if (++clients_passed > length || (__u64)queued == client)
			return true;
		next_queued = BPF_CORE_READ(queued, next);
	}
	return false;
}

/* How many of those that were in a Unix listener's queue at the previous sweep still are. */
__noinline int count_remaining(struct watched_listener *listener)
{
	if (!listener || !listener->queued ||
	    !is_same_client(client_mark(listener->last), listener->last_mark))
		return 0;
	clients_passed = 0;
	next_queued = SOCK(listener->sock, sk_receive_queue.next);
	for (int i = 0; i < UNIX_QUEUE_STEPS; i++)
		if (walk_unix_queue(listener->last, listener->queued))
			return clients_passed <= listener->queued ? (int)clients_passed : 0;
	return 0;
}

/* A Unix socket keeps no times. The wait is the queue's length over the rate at which it drains. */
static __always_inline __u64 unix_wait_ns(struct watched_listener *listener, __u32 clients,
					  __u64 interval_ns)
{
	__u32 remaining = count_remaining(listener), taken = listener->queued - remaining;

	listener->last = (__u64)SOCK(listener->sock, sk_receive_queue.prev);
	listener->last_mark = client_mark(listener->last);
	if (!remaining)
		return 0;
	return taken ? later(interval_ns * clients / taken, interval_ns) : interval_ns;
}

__noinline int describe_unaccepted(struct watched_listener *listener, struct raw_queue *queue,
				   __u64 now, __u64 interval_ns)
{
	if (!listener || !queue)
		return 0;

	__u64 sock = listener->sock, first = 0, mark = 0;
	__u32 clients = queue_length(sock, listener->raw.family);

	if (clients && listener->path) {
		first = (__u64)SOCK(sock, sk_receive_queue.next);
		mark = client_mark(first);
		queue->waited_ns = unix_wait_ns(listener, clients, interval_ns);
	} else if (clients) {
		first = (__u64)INET(sock, icsk_accept_queue.rskq_accept_head, sk);
		/* Nothing has been sent on it, so this is when it was made. */
		mark = TCP(first, lsndtime);
		queue->waited_ns = first ? elapsed(time_of_jiffy(mark, now), now) : 0;
	}
	if (!first || first != listener->first || !is_same_client(mark, listener->first_mark)) {
		queue->has_moved = listener->first != 0;
		listener->still_since = now;
	}
	listener->first = first;
	listener->first_mark = mark;
	listener->queued = clients;
	/* A program may connect to itself only to have a pair of sockets. */
	if (!first || (!listener->raw.has_accepted && clients <= listener->own_connections)) {
		queue->waited_ns = 0;
		return 0;
	}
	queue->clients = clients;
	queue->is_polled = is_reported_by_epoll(sock);
	queue->still_ns = elapsed(listener->still_since, now);
	queue->waited_ns = later(queue->waited_ns, queue->still_ns);
	return 0;
}
