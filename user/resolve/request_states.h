/* Gives a wait the kind that a server's or a pool's frames show. */
#pragma once

#include "resolve/known_pools.h"

struct request_states;

struct request_states *request_states_new(const struct process_image *image,
					  struct known_pools *pools);
void request_states_free(struct request_states *requests);

/* Takes in a thread's stack. With a `waiter`, returns the connection pool that it asks, or 0. */
remote_addr note_request_state(struct request_states *requests, thread_id thread,
			       const struct thread_view *waiter, const struct stack *stack);

/* True once any of its frames has been a server's or a pool's. */
bool is_server(const struct request_states *requests);

/* The rule for the pool's loop in which the thread has been seen; or NULL. */
const struct frame_rule *worker_rule(const struct request_states *requests, thread_id thread);
unsigned int count_workers(const struct request_states *requests, const struct frame_rule *rule);
/* Forgets the workers whose ids are not keys of `threads`. */
void keep_workers(struct request_states *requests, GHashTable *threads);

bool depends_on_frames(struct wait_meaning meaning);
/* Refines `meaning`, which is the cause's own. */
struct wait_meaning meaning_by_frames(const struct request_states *requests, thread_id thread,
				      const struct wait_cause *cause, const struct stack *stack,
				      remote_addr pool, struct wait_meaning meaning);
