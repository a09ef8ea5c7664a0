/* What the sweep says of a listener whose clients wait, or have had no answer. */
#pragma once

#include <linux/types.h>

#define UNIX_PATH_BYTES 108
#define MAX_DATED_REQUESTS 16

enum queue_kind {
	QUEUE_UNACCEPTED,
	/* TCP requests that are their connection's first, or of which an epoll has news. */
	QUEUE_UNREAD,
	/* Other unread data. It may be a request, or be queued behind one that is in progress. */
	QUEUE_AMBIGUOUS,
	QUEUE_KIND_COUNT,
};

struct raw_queue {
	__u32 clients;
	__u16 is_polled; /* an epoll has reported it, and nobody has acted on that */
	__u16 has_moved; /* a client has left it since the previous sweep */
	__u64 waited_ns; /* by its first client, at least */
	__u64 still_ns;	 /* since a client last left it, as far as the sweeps saw */
};

/* What a process's accepted connections show of the answers that it owes. */
struct raw_unanswered {
	__u32 listener; /* of one of those below, as its place in the process's list */
	/* The TCP connections whose latest data came from the client, and has been read. */
	__u32 count;
	__u64 came_at[MAX_DATED_REQUESTS]; /* of the first so many */
	/* A bit for each of those that is open, is no stream, and has no more data. */
	__u16 awaiting;
	__u16 surely_asked; /* and one for each whose data was no mere reply, such as a pong */
	__u32 streams;	    /* those that have sent again and again, and never had an answer */
	__u64 answered_at;  /* the latest, on any TCP connection; 0 if none has had one */
	/* The Unix connections that have nothing to read, and that nobody reads or polls. */
	__u64 neglected;
	__u32 neglected_inodes[MAX_DATED_REQUESTS];
};

struct raw_listener {
	__u64 inode;
	__u32 descriptor;
	__u32 network; /* the inode of its namespace */
	__u16 family;
	__u16 port;
	/* This process has had a connection from it; and has read from one. */
	__u16 has_accepted;
	__u16 has_read;
	__u8 address[16]; /* four bytes for IPv4 */
};

struct listener_event {
	__u32 type;
	__u32 image;
	__u64 interval_ns; /* since the previous sweep */
	struct raw_listener listener;
	/* A process's unread requests all count with the listener of the oldest. */
	struct raw_queue queues[QUEUE_KIND_COUNT];
	struct raw_unanswered unanswered; /* with only one of the listeners */
	__u32 has_waiting;		  /* else the queues are of no account */
	__u32 path_size;
	char path[UNIX_PATH_BYTES];
};
