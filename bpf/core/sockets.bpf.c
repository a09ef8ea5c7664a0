/*
 * Walks a process's descriptors for its listeners and their connections, and reports those whose
 * clients wait. Each sweep reads the known listeners and a slice of the descriptors.
 * No lock is taken, so any value may be stale.
 */
#include "core/sockets.h"

#include <bpf/bpf_endian.h>

#define FILES_PER_BATCH 64
#define MAX_BATCHES 256
/* The open files that one sweep reads. More in the first pass, and while requests lie unread. */
#define USUAL_SLICE 768
#define HURRIED_SLICE 4096
/* Between two passes in the daemon. */
#define RESTING_SWEEPS 3
#define MAX_EPOLLS 4
#define NO_LISTENER MAX_LISTENERS

/* Too big for the stack. Sweeps never overlap. */
static __u64 batch[FILES_PER_BATCH];
static struct listener_event event;
/* In a register, a loop's count makes the verifier of Linux 6.1 walk each path by itself. */
static volatile __u32 files_read;

/* True if the socket is on the ready list of an epoll that wants its input. */
__noinline int is_reported_by_epoll(__u64 sock)
{
	struct file *file = file_of(sock);
	struct hlist_head *items = BPF_CORE_READ(file, f_ep);
	struct hlist_node *link = items ? BPF_CORE_READ(items, first) : NULL;

	for (int i = 0; i < MAX_EPOLLS && link; i++, link = BPF_CORE_READ(link, next)) {
		struct epitem *item = (void *)link - bpf_core_field_offset(struct epitem, fllink);

		if ((BPF_CORE_READ(item, event.events) & EPOLLIN) &&
		    BPF_CORE_READ(item, rdllink.next) != (void *)&item->rdllink)
			return true;
	}
	return false;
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
	struct sock *own = (void *)sock;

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

__noinline int look_at_file(struct socket_watch *watch, __u64 file, __u32 descriptor)
{
	__u64 sock = (__u64)socket_of((struct file *)file);

	files_read++;
	if (!watch || !sock)
		return 0;

	__u8 state = COMMON(sock, skc_state);

	if (state == TCP_LISTEN)
		return add_listener(watch, sock, descriptor);
	if (!watch->listener_count || (state != TCP_ESTABLISHED && state != TCP_CLOSE_WAIT))
		return 0;

	int listener = listener_of(watch, sock);

	if (listener == NO_LISTENER)
		return 0;
	if (SOCK(sock, sk_receive_queue.qlen))
		note_unread(watch, sock, descriptor, listener);
	note_unanswered(watch, sock, listener);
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

static __always_inline void forget_unanswered(struct raw_unanswered *requests)
{
	requests->count = requests->awaiting = requests->streams = 0;
	requests->answered_at = requests->neglected = 0;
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
	watch->unanswered = watch->unanswered_in_pass;
	forget_unanswered(&watch->unanswered_in_pass);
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
	describe_unaccepted(listener, &queues[QUEUE_UNACCEPTED], now, event.interval_ns);
	describe_requests(&watch->unread, place, now, &queues[QUEUE_UNREAD]);
	describe_requests(&watch->ambiguous, place, now, &queues[QUEUE_AMBIGUOUS]);
	forget_unanswered(&event.unanswered);
	if (watch->unanswered.listener == place)
		event.unanswered = watch->unanswered;

	bool has_waiting = queues[QUEUE_UNACCEPTED].waited_ns >= MIN_WAIT_NS ||
			   queues[QUEUE_UNREAD].waited_ns >= MIN_WAIT_NS ||
			   queues[QUEUE_AMBIGUOUS].waited_ns >= MIN_WAIT_NS;

	if (!has_waiting && !event.unanswered.count && !event.unanswered.streams &&
	    !event.unanswered.neglected)
		return false;

	struct unix_address *path = (void *)listener->path;

	event.listener = listener->raw;
	event.has_waiting = has_waiting;
	event.path_size = 0;
	if (path) {
		__u64 size = BPF_CORE_READ(path, len) - sizeof(listener->raw.family);

		if (size <= UNIX_PATH_BYTES &&
		    !bpf_core_read(event.path, size, &path->name[0].sun_path))
			event.path_size = size;
	}
	if (!ring_has_room() || bpf_ringbuf_output(&ring, &event, sizeof(event), BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&losses.events, 1);
	return has_waiting;
}

/* After an exec, the new program has yet to serve anyone. */
static __always_inline void start_afresh(struct socket_watch *watch, __u32 image)
{
	watch->image = image;
	watch->next_descriptor = watch->resting_sweeps = watch->has_passed = 0;
	forget_unanswered(&watch->unanswered);
	forget_unanswered(&watch->unanswered_in_pass);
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
	follow_unread(watch);
	look_at_slice(watch);
	for (__u32 i = 0; i < MAX_LISTENERS && i < watch->listener_count; i++)
		waiting += report_listener(watch, i);
	watch->has_waiting = waiting;
	return 0;
}
