/* What a server's, a pool's or a client's frames say of the thread that is in them. */
#pragma once

#include "base/stack.h"
#include "base/wait.h"

enum mark_role {
	MARK_WORKER,	 /* the loop of a pool's thread */
	MARK_TASK,	 /* it runs what the pool was given, which may be an endless loop */
	MARK_PERIODIC,	 /* it runs a task again and again */
	MARK_REQUEST,	 /* a request or a job, which is meant to end */
	MARK_IDLE,	 /* it waits for work, however that looks to the kernel */
	MARK_SERVICE,	 /* the same, in a place of the pool that serves no request */
	MARK_CONNECTION, /* it asks a pool for a connection */
	MARK_CALL,	 /* it waits for `doing` */
	MARK_LOOP,	 /* it calls its block without end */
};

/* Each is a path of fields from the frame's receiver, or NULL. Spaces separate alternatives. */
struct crew_fields {
	const char *pool; /* the others start here */
	const char *size; /* the threads that it may have */
	const char *queue;
	bool may_lack_pool; /* as older versions do; then it is all the threads seen there */
};

struct mark {
	const char *pattern; /* for a frame's label, with * and ? */
	enum mark_role role;
	const char *name;    /* of the server or the library; NULL for a plain executor */
	bool serves_clients; /* someone waits for each request of this worker, or for this one */
	enum doing doing;
	struct crew_fields fields; /* of a worker; with none, its pool is the threads seen there */
};

/* The first row that matches. `table` ends with one that has no pattern. */
const struct mark *mark_for(const struct mark *table, const struct frame *frame);

enum duty_state {
	DUTY_NONE,
	DUTY_IDLE,
	DUTY_SERVICE,
	DUTY_LOOP, /* a task that shows signs of being endless */
	DUTY_TASK,
	DUTY_REQUEST,
};

struct duty {
	enum duty_state state;
	const struct frame *worker;	/* NULL outside a known pool, like the next */
	const struct frame *connection; /* that it asks for */
	enum doing call;		/* that the program's innermost frame has made */
	bool has_client;		/* someone waits for its request */
	bool is_cut;			/* its outer frames are missing */
};

struct duty stack_duty(const struct stack *stack);

/* The best word for what a thread is doing at `stack`. */
enum doing doing_of(const struct stack *stack, enum wait_kind kind, enum activity activity);
