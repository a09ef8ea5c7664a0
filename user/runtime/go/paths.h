/*
 * Follows every path through a function's code, with the values that are known, and notes which
 * locks each path takes and releases.
 */
#pragma once

#include "runtime/go/lock_list.h"
#include "runtime/go/ops.h"
#include "runtime/go/stacks.h"

struct path_result {
	/* Without taking them first. They are in doubt unless every path does. */
	struct lock_list released;
	/* On return, by the path that has the most. */
	struct lock_list taken;
	bool is_lost; /* some path could not be followed */
};

struct go_paths;

struct go_paths *go_paths_new(const struct go_vm *vm, struct go_code *code);
void go_paths_free(struct go_paths *paths);

/*
 * From where `frame` stands until it returns, as if it had just taken `taken`. It leaves out the
 * calls of the closures in `deferred`, a GArray of remote_addr.
 */
struct path_result go_follow_frame(struct go_paths *paths, const struct go_stack *stack,
				   const struct go_frame *frame, const GArray *deferred,
				   const struct lock_list *taken);

struct path_result go_follow_closure(struct go_paths *paths, const struct go_stack *stack,
				     remote_addr closure, const struct lock_list *taken);

/* The locks that every path from its function's start to `frame` takes and keeps. */
struct lock_list go_locks_before(struct go_paths *paths, const struct go_frame *frame);
