/* Tells which accepted connections hold a request, and follows whether the server gets to it. */
#include "core/sockets.h"

/* A request seldom comes in this many pieces. */
#define MIN_STREAM_SEGMENTS 4
/* A pong or an acknowledgement is under the first, and with TLS under the second. */
#define MIN_SHORT_REQUEST_BYTES 32
#define MIN_REQUEST_BYTES 100

/*
 * A client that has never been answered, and sends more, was not waiting. A Unix socket counts
 * nothing, and its buffers' addresses recur, so the process's own activity stands in.
 */
static __always_inline __u64 mark_of(const struct socket_watch *watch, __u64 sock)
{
	if (COMMON(sock, skc_family) == AF_UNIX)
		return mix((__u64)SOCK(sock, sk_receive_queue.next), watch->activity);
	return mix((__u64)TCP(sock, copied_seq) << 32 | TCP(sock, write_seq),
		   TCP(sock, bytes_sent) ? 0 : INET(sock, icsk_ack.lrcvtime));
}

static __always_inline bool is_partly_read(__u64 sock)
{
	struct sk_buff *first = SOCK(sock, sk_receive_queue.next);
	__u32 sequence = 0;

	bpf_core_read(&sequence, sizeof(sequence), &first->cb);
	return sequence != TCP(sock, copied_seq);
}

/* The queue in which a TCP connection's unread data counts; QUEUE_KIND_COUNT if it is no request.
 */
__noinline int queue_for_tcp(__u64 sock, __u32 is_polled)
{
	__u32 unread = unread_bytes(sock);
	__u32 window = TCP(sock, rcv_wup) + TCP(sock, rcv_wnd) - TCP(sock, rcv_nxt);
	bool has_answered = TCP(sock, bytes_sent);
	bool has_read = TCP(sock, bytes_received) > unread;
	bool is_closed = COMMON(sock, skc_state) == TCP_CLOSE_WAIT;

	/* The close counts as a byte. */
	if (is_closed && (!is_polled || unread <= 1))
		return QUEUE_KIND_COUNT;
	/* A stream, in one direction or the other. */
	if (has_read != has_answered && !(is_polled && has_answered))
		return QUEUE_KIND_COUNT;
	/* Back-pressure on the client, or from it. */
	if (unread > window || TCP(sock, write_seq) != TCP(sock, snd_una))
		return QUEUE_KIND_COUNT;
	if (is_polled || !has_read)
		return QUEUE_UNREAD;
	/* Data that came with a request, or before the latest answer, has been left on purpose. */
	if (is_partly_read(sock))
		return QUEUE_KIND_COUNT;
	return (__s32)(TCP(sock, lsndtime) - INET(sock, icsk_ack.lrcvtime)) > 0 ? QUEUE_KIND_COUNT
										: QUEUE_AMBIGUOUS;
}

__noinline int queue_for_unix(__u64 sock)
{
	__u64 client = (__u64)UNIX(sock, peer);
	bool is_held_back = SOCK(client, sk_wmem_alloc.refs.counter) > SOCK(client, sk_sndbuf) >> 2;
	/* The count starts at 1. */
	bool has_unread_answer = SOCK(sock, sk_wmem_alloc.refs.counter) > 1;

	return !SOCK(client, sk_socket) || is_held_back || has_unread_answer ? QUEUE_KIND_COUNT
									     : QUEUE_AMBIGUOUS;
}

__noinline int note_unread(struct socket_watch *watch, __u64 sock, __u32 descriptor, __u32 listener)
{
	bool is_unix = COMMON(sock, skc_family) == AF_UNIX;
	bool is_polled = is_reported_by_epoll(sock);
	int queue = is_unix ? queue_for_unix(sock) : queue_for_tcp(sock, is_polled);

	if (!watch || queue == QUEUE_KIND_COUNT)
		return 0;

	struct unread_requests *requests =
		queue == QUEUE_UNREAD ? &watch->unread : &watch->ambiguous;
	__u64 now = watch->looked_at;
	__u64 since = is_unix ? now : time_of_jiffy(INET(sock, icsk_ack.lrcvtime), now);
	const struct unread_socket found = {
		sock, mark_of(watch, sock), since, descriptor, listener, is_polled};

	requests->clients_in_pass++;
	if (!requests->still_since)
		requests->still_since = now;
	if (!requests->oldest.sock ||
	    (since < requests->oldest.since && sock != requests->oldest.sock))
		requests->oldest = found;
	else if (since + MIN_WAIT_NS < now &&
		 (!requests->newest.sock || since > requests->newest.since))
		requests->newest = found;
	return 0;
}

/* A Unix socket keeps no times. But a server that is done with a request listens for the next. */
__noinline int note_neglected(struct socket_watch *watch, __u64 sock, __u32 listener)
{
	struct socket_wq *waiters = SOCK(sock, sk_wq);

	if (!watch || !waiters || SOCK(sock, sk_receive_queue.qlen) ||
	    SOCK(sock, sk_wmem_alloc.refs.counter) > 1 ||
	    BPF_CORE_READ(waiters, wait.head.next) != (void *)&waiters->wait.head)
		return 0;

	struct raw_unanswered *requests = &watch->unanswered_in_pass;
	__u64 place = requests->neglected++;

	requests->listener = listener;
	barrier_var(place);
	if (place < MAX_DATED_REQUESTS)
		requests->neglected_inodes[place] = inode_of(sock);
	return 0;
}

/*
 * The client's latest segment holds a request, and no mere reply to the server. An ACK of an answer
 * would have moved snd_wl1 to the end of it. Quick ACKs run out only in a long, steady exchange.
 */
static __always_inline bool has_asked_last(__u64 sock)
{
	__u32 bytes = TCP(sock, rcv_nxt) - TCP(sock, snd_wl1);

	return TCP(sock, write_seq) == TCP(sock, snd_una) &&
	       bytes >= (INET(sock, icsk_ack.quick) ? MIN_REQUEST_BYTES : MIN_SHORT_REQUEST_BYTES);
}

/* A client that has given up counts too, since the thread that has its request is still stuck. */
__noinline int note_unanswered(struct socket_watch *watch, __u64 sock, __u32 listener)
{
	if (!watch)
		return 0;
	if (COMMON(sock, skc_family) == AF_UNIX)
		return control.rate_limit ? 0 : note_neglected(watch, sock, listener);

	struct raw_unanswered *requests = &watch->unanswered_in_pass;
	__u32 came = INET(sock, icsk_ack.lrcvtime), sent = TCP(sock, lsndtime);
	bool has_answered = TCP(sock, bytes_sent), has_asked = has_asked_last(sock);

	if (has_answered) {
		requests->answered_at =
			later(requests->answered_at, time_of_jiffy(sent, watch->looked_at));
		if ((__s32)(came - sent) < !has_asked)
			return 0;
	}

	__u32 unread = unread_bytes(sock);
	__u64 came_at = time_of_jiffy(came, watch->looked_at), place = requests->count;
	bool is_stream = !has_answered && TCP(sock, data_segs_in) >= MIN_STREAM_SEGMENTS;

	if (TCP(sock, bytes_received) <= unread)
		return 0;
	requests->listener = listener;
	requests->streams += is_stream;
	if (came_at + MIN_WAIT_NS > watch->looked_at)
		return 0;
	requests->count++;
	if (place >= MAX_DATED_REQUESTS)
		return 0;
	barrier_var(place);
	requests->came_at[place % MAX_DATED_REQUESTS] = came_at;
	if (!unread && !is_stream && COMMON(sock, skc_state) == TCP_ESTABLISHED)
		requests->awaiting |= 1 << place;
	requests->surely_asked |= (__u32)has_asked << place;
	return 0;
}

/* Forgets it, and returns true, if the server has got to it. */
__noinline int was_served(struct socket_watch *watch, struct unread_socket *unread)
{
	if (!watch || !unread || !unread->sock)
		return false;
	if (sock_at(watch, unread->descriptor) == unread->sock &&
	    SOCK(unread->sock, sk_receive_queue.qlen) &&
	    mark_of(watch, unread->sock) == unread->mark) {
		unread->is_polled = is_reported_by_epoll(unread->sock);
		return false;
	}
	unread->sock = 0;
	return true;
}

static __always_inline void follow_requests(struct socket_watch *watch,
					    struct unread_requests *requests)
{
	int served = was_served(watch, &requests->oldest) + was_served(watch, &requests->newest);

	requests->has_moved = served;
	if (served || !requests->oldest.sock)
		requests->still_since = requests->oldest.sock ? watch->looked_at : 0;
}

__noinline int follow_unread(struct socket_watch *watch)
{
	if (!watch)
		return 0;
	follow_requests(watch, &watch->unread);
	follow_requests(watch, &watch->ambiguous);
	return 0;
}
