/* What a server's, a pool's or a client's frames say of the thread that is in them. */
#pragma once

#include "model/stack.h"
#include "model/wait.h"

enum rule_role {
	RULE_WORKER,	 /* the loop of a pool's thread */
	RULE_TASK,	 /* it runs what the pool was given, which may be an endless loop */
	RULE_PERIODIC,	 /* it runs a task again and again */
	RULE_REQUEST,	 /* a request or a job, which is meant to end */
	RULE_IDLE,	 /* it waits for work, however that looks to the kernel */
	RULE_SERVICE,	 /* the same, in a place of the pool that serves no request */
	RULE_CONNECTION, /* it asks a pool for a connection */
	RULE_CALL,	 /* it waits for `frame_activity` */
	RULE_LOOP,	 /* it calls its block without end */
	RULE_EVENT_LOOP, /* it runs one */
	RULE_HANDLER,	 /* an event loop has called it */
	RULE_ROLE_COUNT,
};

/* Each is a path of fields from the frame's receiver, or NULL. Spaces separate alternatives. */
struct thread_pool_fields {
	const char *pool; /* the others start here */
	const char *size; /* the threads that it may have */
	const char *queue;
	bool may_lack_pool; /* as older versions do; then it is all the threads seen there */
};

struct frame_rule {
	const char *pattern; /* for a frame's label, with * and ? */
	enum rule_role role;
	const char *name;    /* of the server or the library; NULL for a plain executor */
	bool serves_clients; /* someone waits for each request of this worker, or for this one */
	bool lends_permits;  /* the pool is a semaphore */
	enum frame_activity frame_activity;
	struct thread_pool_fields
		fields; /* of a worker; with none, its pool is the threads seen there */
};

/* The first row that matches. `table` ends with one that has no pattern. */
const struct frame_rule *frame_rule_for(const struct frame_rule *table, const struct frame *frame);

enum work_kind {
	WORK_NONE,
	WORK_IDLE,
	WORK_SERVICE,
	WORK_LOOP, /* a task that shows signs of being endless */
	WORK_TASK,
	WORK_REQUEST,
};

struct request_state {
	enum work_kind state;
	const struct frame *worker;	/* NULL outside a known pool, like the next */
	const struct frame *connection; /* that it asks for */
	enum frame_activity call;	/* that the program's innermost frame has made */
	bool has_client;		/* someone waits for its request */
	bool is_cut;			/* its outer frames are missing */
};

struct request_state stack_request_state(const struct stack *stack);

/* True inside a request for which a client waits, as no one does for a job. */
bool is_client_request(const struct stack *stack);

/* The best word for what a thread is doing at `stack`. */
enum frame_activity frame_activity_of(const struct stack *stack, enum wait_kind kind,
				      enum activity activity);

/* `stack` may be NULL. */
bool stack_has_role(const struct stack *stack, enum rule_role role);
