/*
 * Finds the clients that wait for a process: in its listeners' queues, and on accepted sockets
 * whose data is unread. Each sweep reads the known listeners and a slice of the descriptors.
 * No lock is taken, so any value may be stale.
 */
#include "core/queues.h"
#include "core/socket_types.h"

#include <bpf/bpf_endian.h>

#define FILES_PER_BATCH 64
#define MAX_BATCHES 256
/* The open files that one sweep reads. More in the first pass, and while requests lie unread. */
#define USUAL_SLICE 768
#define HURRIED_SLICE 4096
/* Between two passes in the daemon. */
#define RESTING_SWEEPS 3
/* A shorter wait is how any busy server works. */
#define MIN_WAIT_NS 100000000
#define MAX_EPOLLS 4
/* Squared, the longest queue that Linux allows by default. */
#define UNIX_QUEUE_STEPS 64
#define NO_LISTENER MAX_LISTENERS

/* Too big for the stack. Sweeps never overlap. */
static __u64 batch[FILES_PER_BATCH];
static struct listener_event event;
/* In a register, a loop's count makes the verifier of Linux 6.1 walk each path by itself. */
static volatile __u32 files_read, clients_passed;
static struct sk_buff___queues *volatile next_queued;

static __always_inline __u64 time_of_jiffy(__u32 jiffy, __u64 now)
{
	__s32 age = (__s32)((__u32)bpf_jiffies64() - jiffy);

	return age > 0 ? elapsed(age * control.jiffy_ns, now) : now;
}

static __always_inline __u64 sock_of(__u64 file)
{
	struct socket *socket = BPF_CORE_READ((struct file *)file, private_data);

	return socket && (__u64)BPF_CORE_READ(socket, file) == file
		       ? (__u64)BPF_CORE_READ(socket, sk)
		       : 0;
}

static __always_inline __u64 sock_at(const struct socket_watch *watch, __u32 descriptor)
{
	__u64 file = 0;

	if (descriptor < watch->file_count)
		bpf_probe_read_kernel(&file, sizeof(file), (__u64 *)watch->files + descriptor);
	return file ? sock_of(file) : 0;
}

static __always_inline struct file___queues *file_of(__u64 sock)
{
	return (void *)SOCK(sock, sk_socket, file);
}

static __always_inline __u64 inode_of(__u64 sock)
{
	struct file___queues *file = file_of(sock);

	return BPF_CORE_READ(file, f_inode, i_ino);
}

/* True if the socket is on the ready list of an epoll that wants its input. */
__noinline int is_reported_by_epoll(__u64 sock)
{
	struct file___queues *file = file_of(sock);
	struct hlist_head___queues *items = BPF_CORE_READ(file, f_ep);
	struct hlist_node___queues *link = items ? BPF_CORE_READ(items, first) : NULL;

	for (int i = 0; i < MAX_EPOLLS && link; i++, link = BPF_CORE_READ(link, next)) {
		struct epitem___queues *item =
			(void *)link - bpf_core_field_offset(struct epitem___queues, fllink);

		if ((BPF_CORE_READ(item, event.events) & EPOLLIN) &&
		    BPF_CORE_READ(item, rdllink.next) != (void *)&item->rdllink)
			return true;
	}
	return false;
}

static __always_inline __u32 queue_length(__u64 sock, __u16 family)
{
	return family == AF_UNIX ? SOCK(sock, sk_receive_queue.qlen) : SOCK(sock, sk_ack_backlog);
}

/* With no room, one that has clients takes the place of one that has none. */
__noinline int place_for_listener(struct socket_watch *watch, __u64 sock, __u32 has_clients)
{
	if (!watch)
		return NO_LISTENER;
	for (int i = 0; i < MAX_LISTENERS; i++)
		if (watch->listeners[i].sock == sock)
			return NO_LISTENER;
	for (int i = 0; i < MAX_LISTENERS; i++)
		if (!watch->listeners[i].sock)
			return i;
	for (int i = MAX_LISTENERS - 1; i >= 0 && has_clients; i--)
		if (!watch->listeners[i].queued)
			return i;
	return NO_LISTENER;
}

__noinline int add_listener(struct socket_watch *watch, __u64 sock, __u32 descriptor)
{
	__u16 family = COMMON(sock, skc_family);

	if (!watch || (family != AF_UNIX && ((family != AF_INET && family != AF_INET6) ||
					     SOCK(sock, sk_protocol) != IPPROTO_TCP)))
		return 0;

	__u64 place = (__u32)place_for_listener(watch, sock, queue_length(sock, family));

	barrier_var(place);
	if (place >= MAX_LISTENERS)
		return 0;

	struct watched_listener *listener = &watch->listeners[place];
	struct sock___queues *own = (void *)sock;

	__builtin_memset(listener, 0, sizeof(*listener));
	watch->listener_count = later(watch->listener_count, place + 1);
	listener->sock = sock;
	listener->raw.inode = inode_of(sock);
	listener->raw.descriptor = descriptor;
	listener->raw.network = SOCK(sock, __sk_common.skc_net.net, ns.inum);
	listener->raw.family = family;
	if (family == AF_UNIX) {
		listener->path = (__u64)UNIX(sock, addr);
		return 0;
	}
	listener->raw.port = COMMON(sock, skc_num);
	if (family == AF_INET)
		bpf_core_read(listener->raw.address, 4, &own->__sk_common.skc_rcv_saddr);
	else if (bpf_core_field_exists(own->__sk_common.skc_v6_rcv_saddr))
		bpf_core_read(listener->raw.address, 16, &own->__sk_common.skc_v6_rcv_saddr);
	return 0;
}

static __always_inline __u32 unread_bytes(__u64 sock)
{
	return TCP(sock, rcv_nxt) - TCP(sock, copied_seq);
}

/* Returns true if the connection came from that listener. Several may share a port. */
__noinline int note_connection(struct watched_listener *listener, __u64 sock, __u64 path,
			       __u32 port)
{
	if (!listener || !listener->sock)
		return false;
	if (listener->path == path && listener->raw.port == port) {
		listener->raw.has_accepted = true;
		if (!listener->raw.has_read)
			listener->raw.has_read =
				path || TCP(sock, bytes_received) > unread_bytes(sock);
		return true;
	}
	if (port && !listener->raw.has_accepted &&
	    bpf_ntohs(COMMON(sock, skc_dport)) == listener->raw.port)
		listener->own_in_pass++;
	return false;
}

/* `sock` may be of any family. */
__noinline int listener_of(struct socket_watch *watch, __u64 sock)
{
	__u16 family = COMMON(sock, skc_family);
	__u64 path = family == AF_UNIX ? (__u64)UNIX(sock, addr) : 0;
	__u32 port = family == AF_INET || family == AF_INET6 ? COMMON(sock, skc_num) : 0;
	int found = NO_LISTENER;

	if (!watch || (!path && !port) || (port && SOCK(sock, sk_protocol) != IPPROTO_TCP))
		return NO_LISTENER;
	for (__u32 i = 0; i < MAX_LISTENERS && i < watch->listener_count; i++)
		if (note_connection(&watch->listeners[i], sock, path, port))
			found = (int)i;
	return found;
}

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
	struct sk_buff___queues *first = SOCK(sock, sk_receive_queue.next);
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

__noinline int look_at_file(struct socket_watch *watch, __u64 file, __u32 descriptor)
{
	__u64 sock = sock_of(file);

	files_read++;
	if (!watch || !sock)
		return 0;

	__u8 state = COMMON(sock, skc_state);

	if (state == TCP_LISTEN)
		return add_listener(watch, sock, descriptor);
	if (!watch->listener_count || (state != TCP_ESTABLISHED && state != TCP_CLOSE_WAIT))
		return 0;

	int listener = listener_of(watch, sock);

	if (listener != NO_LISTENER && SOCK(sock, sk_receive_queue.qlen))
		note_unread(watch, sock, descriptor, listener);
	return 0;
}

/* A table's size is a multiple of a batch's. */
__noinline int look_at_batch(struct socket_watch *watch)
{
	if (!watch)
		return 0;

	__u32 first = watch->next_descriptor;

	watch->next_descriptor += FILES_PER_BATCH;
	if (first >= watch->file_count)
		return 0;
	bpf_probe_read_kernel(batch, sizeof(batch), (__u64 *)watch->files + first);
	for (int i = 0; i < FILES_PER_BATCH; i++)
		if (batch[i])
			look_at_file(watch, batch[i], first + i);
	return 0;
}

static __always_inline void end_count(struct unread_requests *requests)
{
	requests->clients = requests->clients_in_pass;
	requests->clients_in_pass = 0;
	/* All have given up, and the server may simply have leaked their sockets. */
	if (!requests->clients)
		requests->oldest.sock = requests->newest.sock = 0;
}

__noinline int end_pass(struct socket_watch *watch)
{
	if (!watch)
		return 0;
	watch->next_descriptor = 0;
	watch->resting_sweeps = RESTING_SWEEPS;
	watch->has_passed = true;
	end_count(&watch->unread);
	end_count(&watch->ambiguous);
	for (int i = 0; i < MAX_LISTENERS; i++) {
		watch->listeners[i].own_connections = watch->listeners[i].own_in_pass;
		watch->listeners[i].own_in_pass = 0;
	}
	return 0;
}

__noinline int look_at_slice(struct socket_watch *watch)
{
	if (!watch)
		return 0;
	if (watch->resting_sweeps && control.rate_limit && !watch->has_waiting) {
		watch->resting_sweeps--;
		return 0;
	}

	bool is_hurried = !watch->has_passed || (watch->has_waiting && watch->unread.oldest.sock);

	files_read = 0;
	watch->slice = is_hurried ? HURRIED_SLICE : USUAL_SLICE;
	for (int i = 0; i < MAX_BATCHES && files_read < watch->slice; i++) {
		look_at_batch(watch);
		if (watch->next_descriptor >= watch->file_count)
			return end_pass(watch);
	}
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

static __always_inline void describe_requests(const struct unread_requests *requests, __u32 place,
					      __u64 now, struct raw_queue *queue)
{
	if (!requests->oldest.sock || requests->oldest.listener != place)
		return;
	queue->clients = later(requests->clients, requests->clients_in_pass);
	queue->is_polled = requests->oldest.is_polled;
	queue->has_moved = requests->has_moved;
	queue->waited_ns = elapsed(requests->oldest.since, now);
	queue->still_ns = elapsed(requests->still_since, now);
}

/* Inodes are numbered in sequence. It is 0 once the client has closed its end. */
static __always_inline __u64 client_mark(__u64 queued)
{
	struct sock___queues *sock = BPF_CORE_READ((struct sk_buff___queues *)queued, sk);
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
		struct sk_buff___queues *queued = next_queued;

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
static __always_inline __u64 unix_wait_ns(struct watched_listener *listener, __u32 clients)
{
	__u32 remaining = count_remaining(listener), taken = listener->queued - remaining;

	listener->last = (__u64)SOCK(listener->sock, sk_receive_queue.prev);
	listener->last_mark = client_mark(listener->last);
	if (!remaining)
		return 0;
	return taken ? later(event.interval_ns * clients / taken, event.interval_ns)
		     : event.interval_ns;
}

__noinline int describe_unaccepted(struct watched_listener *listener, __u64 now)
{
	if (!listener)
		return 0;

	struct raw_queue *queue = &event.queues[QUEUE_UNACCEPTED];
	__u64 sock = listener->sock, first = 0, mark = 0;
	__u32 clients = queue_length(sock, listener->raw.family);

	if (clients && listener->path) {
		first = (__u64)SOCK(sock, sk_receive_queue.next);
		mark = client_mark(first);
		queue->waited_ns = unix_wait_ns(listener, clients);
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

/* Returns true if its clients wait. */
__noinline int report_listener(struct socket_watch *watch, __u64 place)
{
	if (!watch || place >= MAX_LISTENERS || !watch->listeners[place].sock)
		return false;

	struct watched_listener *listener = &watch->listeners[place];
	struct raw_queue *queues = event.queues;
	__u64 now = watch->looked_at;

	if (sock_at(watch, listener->raw.descriptor) != listener->sock ||
	    inode_of(listener->sock) != listener->raw.inode) {
		listener->sock = 0;
		return false;
	}
	__builtin_memset(queues, 0, sizeof(event.queues));
	describe_unaccepted(listener, now);
	describe_requests(&watch->unread, place, now, &queues[QUEUE_UNREAD]);
	describe_requests(&watch->ambiguous, place, now, &queues[QUEUE_AMBIGUOUS]);
	if (queues[QUEUE_UNACCEPTED].waited_ns < MIN_WAIT_NS &&
	    queues[QUEUE_UNREAD].waited_ns < MIN_WAIT_NS &&
	    queues[QUEUE_AMBIGUOUS].waited_ns < MIN_WAIT_NS)
		return false;

	struct unix_address___queues *path = (void *)listener->path;

	event.listener = listener->raw;
	event.path_size = 0;
	if (path) {
		__u64 size = BPF_CORE_READ(path, len) - sizeof(listener->raw.family);

		if (size <= UNIX_PATH_BYTES &&
		    !bpf_core_read(event.path, size, &path->name[0].sun_path))
			event.path_size = size;
	}
	if (!ring_has_room() || bpf_ringbuf_output(&ring, &event, sizeof(event), BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&losses.events, 1);
	return true;
}

/* After an exec, the new program has yet to serve anyone. */
static __always_inline void start_afresh(struct socket_watch *watch, __u32 image)
{
	watch->image = image;
	watch->next_descriptor = watch->resting_sweeps = watch->has_passed = 0;
	__builtin_memset(&watch->unread, 0, sizeof(watch->unread));
	__builtin_memset(&watch->ambiguous, 0, sizeof(watch->ambiguous));
	for (int i = 0; i < MAX_LISTENERS; i++)
		watch->listeners[i].sock = 0;
}

__noinline int look_at_sockets(struct socket_watch *watch, __u32 image, __u64 files, __u64 activity)
{
	if (!watch || watch->epoch == control.epoch)
		return 0;
	if (watch->image != image)
		start_afresh(watch, image);

	__u64 now = bpf_ktime_get_ns();
	__u32 waiting = 0;

	event.type = EVENT_LISTENER;
	event.image = image;
	event.interval_ns = watch->looked_at ? elapsed(watch->looked_at, now) : 0;
	watch->epoch = control.epoch;
	watch->looked_at = now;
	watch->activity = activity;
	watch->file_count = BPF_CORE_READ((struct fdtable *)files, max_fds);
	watch->files = (__u64)BPF_CORE_READ((struct fdtable *)files, fd);
	follow_requests(watch, &watch->unread);
	follow_requests(watch, &watch->ambiguous);
	look_at_slice(watch);
	for (__u32 i = 0; i < MAX_LISTENERS && i < watch->listener_count; i++)
		waiting += report_listener(watch, i);
	watch->has_waiting = waiting;
	return 0;
}
