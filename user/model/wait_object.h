/* What a blocked thread waits on, where that is no lock or pool. Immutable and counted. */
#pragma once

#include "base/base.h"

enum object_kind {
	OBJECT_KERNEL, /* something that only its kernel function names */
	OBJECT_FILE,
	OBJECT_FILE_LOCK,
	OBJECT_PIPE,
	OBJECT_SOCKET,
	OBJECT_LISTENER,
	OBJECT_CHILD,
	OBJECT_QUEUE,
	OBJECT_SEMAPHORE,
	OBJECT_DEVICE,
	OBJECT_EVENTS, /* several descriptors at once, or one that only brings news */
	OBJECT_SIGNAL,
	OBJECT_PAGE,
	OBJECT_KIND_COUNT,
};

struct wait_object {
	enum object_kind kind;
	/* Each of these four may be NULL. */
	char *name;	       /* a path, a peer or a child's name: the same in another run */
	char *call;	       /* "flock" */
	char *kernel_function; /* only if the wait is uninterruptible, like the next */
	char *device;
	pid_t child;
	bool is_output; /* the thread has something to put in, and there is no room */
	bool is_client; /* a connection that the process has accepted */
	/* A file lock that may be how a server's processes take turns at accepting. */
	bool may_guard_accept;
	bool is_uninterruptible;
};

/* Copies `model`, whose strings may be any bytes. */
struct wait_object *wait_object_new(const struct wait_object *model);
/* These two accept NULL. */
struct wait_object *wait_object_ref(struct wait_object *object);
void wait_object_unref(void *object);

/* As a subject's kind: "file_lock", "disk". */
const char *wait_object_kind_name(const struct wait_object *object);

/* Completes "the thread is …": "in flock on /var/lock/backup". */
char *wait_object_phrase(const struct wait_object *object);
