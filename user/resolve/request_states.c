#include "resolve/request_states.h"

#include <sys/syscall.h>

struct request_states {
	const struct process_image *image;
	struct known_pools *pools;
	bool is_server;
	GHashTable *workers; /* the struct frame_rule of its pool's loop, by thread */
};

struct request_states *request_states_new(const struct process_image *image,
					  struct known_pools *pools)
{
	struct request_states *requests = g_new(struct request_states, 1);

	*requests = (struct request_states){
		.image = image,
		.pools = pools,
		.workers = g_hash_table_new(NULL, NULL),
	};
	return requests;
}

void request_states_free(struct request_states *requests)
{
	g_hash_table_unref(requests->workers);
	g_free(requests);
}

remote_addr note_request_state(struct request_states *requests, thread_id thread,
			       const struct thread_view *waiter, const struct stack *stack)
{
	const struct request_state request = stack_request_state(stack);

	requests->is_server |= request.state || request.connection;
	if (request.worker && !worker_rule(requests, thread))
		g_hash_table_insert(requests->workers, NUMBER_KEY(thread),
				    (void *)request.worker->rule);
	note_likely_holder(requests->pools, thread, waiter, stack);
	return request.connection && waiter &&
			       ask_meaning(requests->image, waiter->cause).kind == WAIT_IDLE
		       ? learn_pool(requests->pools, waiter, stack, &request)
		       : 0;
}

bool is_server(const struct request_states *requests)
{
	return requests->is_server;
}

const struct frame_rule *worker_rule(const struct request_states *requests, thread_id thread)
{
	return g_hash_table_lookup(requests->workers, NUMBER_KEY(thread));
}

unsigned int count_workers(const struct request_states *requests, const struct frame_rule *rule)
{
	unsigned int count = 0;

	for_each_value(const struct frame_rule, its, requests->workers)
		count += its == rule;
	return count;
}

static gboolean has_ended(void *id, void *rule, void *threads)
{
	(void)rule;
	return !g_hash_table_contains(threads, id);
}

void keep_workers(struct request_states *requests, GHashTable *threads)
{
	g_hash_table_foreach_remove(requests->workers, has_ended, threads);
}

static enum work_kind state_of(const struct request_states *requests, thread_id thread,
			       const struct request_state *request)
{
	const struct frame_rule *rule = worker_rule(requests, thread);

	/* A server's worker has so deep a stack only in a request. */
	return !request->state && request->is_cut && rule && rule->name ? WORK_REQUEST
									: request->state;
}

/* A runtime may also sleep in a poll, of one descriptor or none. */
static bool polls_sockets(const struct wait_cause *cause, enum activity activity)
{
	return activity == ACTIVITY_IO ||
	       (activity == ACTIVITY_WAITING_FOR_WORK && cause->syscall != SYS_futex &&
		!(cause->flags & (CAUSE_ONE_CONNECTION | CAUSE_NO_DESCRIPTOR)));
}

bool depends_on_frames(struct wait_meaning meaning)
{
	return !meaning.lock && (meaning.kind == WAIT_IDLE || meaning.kind == WAIT_IO);
}

struct wait_meaning meaning_by_frames(const struct request_states *requests, thread_id thread,
				      const struct wait_cause *cause, const struct stack *stack,
				      remote_addr pool, struct wait_meaning meaning)
{
	const struct request_state request = stack_request_state(stack);
	const struct lock_identity *identity = pool_identity(requests->pools, pool);
	enum work_kind state = state_of(requests, thread, &request);

	if (identity && meaning.kind == WAIT_IDLE && meaning.activity != ACTIVITY_IO &&
	    meaning.activity != ACTIVITY_SLEEPING)
		return (struct wait_meaning){WAIT_POOL, ACTIVITY_WAITING_FOR_CONNECTION, identity,
					     true};
	if (state == WORK_IDLE && cause->class != CAUSE_PAGE_FAULT)
		meaning.kind = WAIT_IDLE;
	/* With no request around it, only a wait for a result shows that a loop is at work. */
	if (meaning.kind != WAIT_IDLE || state < WORK_LOOP ||
	    (state == WORK_LOOP && !is_remote_call(request.call) &&
	     request.call != FRAME_ACTIVITY_FUTURE))
		return meaning;
	if (state == WORK_TASK && meaning.activity == ACTIVITY_WAITING_FOR_WORK &&
	    polls_sockets(cause, meaning.activity) && !request.call)
		return meaning;
	meaning.kind = polls_sockets(cause, meaning.activity) ? WAIT_IO : WAIT_AWAIT;
	if (state == WORK_REQUEST && meaning.activity == ACTIVITY_WAITING_FOR_WORK)
		meaning.activity = meaning.kind == WAIT_IO ? ACTIVITY_IO : ACTIVITY_JOINING;
	return meaning;
}
