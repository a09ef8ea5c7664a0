/* The frames of Python's servers, pools and clients. To add one, see docs/internals/servers.md. */
#pragma once

#include "model/frame_rules.h"

/* A WSGI application has `start_response` among this many of its first locals. */
#define WSGI_ARGUMENTS 3

/* May be NULL. */
const struct frame_rule *python_rule_for(const char *path, const char *name, bool is_coroutine,
					 bool is_wsgi);

/* For a worker's loop that calls its jobs itself: its rule while it is in one. Else NULL. */
const struct frame_rule *python_rule_in_job(const struct frame_rule *rule);

/* For a C extension's function. May be NULL. */
const struct frame_rule *python_native_rule(const struct frame *frame);

/* For Semaphore.acquire: its rule if a `with` statement calls it. Else NULL. */
const struct frame_rule *python_rule_in_with(const struct frame_rule *rule);

/* For a call to a Manager: its rule if a queue's generated `get` makes it. Else NULL. */
const struct frame_rule *python_rule_in_get(const struct frame_rule *rule);

/* True for a library's file whose polls are for one connection's next bytes. */
bool python_polls_to_read(const char *path);

/* What takes the place of a job's rule if the job is a web application's endpoint; or NULL. */
const struct frame_rule *python_rule_at_endpoint(const struct frame_rule *rule);

/* The frame's rule if a child process's own main loop has called it; or NULL. */
const struct frame_rule *python_rule_in_main_loop(const struct frame *frame);
