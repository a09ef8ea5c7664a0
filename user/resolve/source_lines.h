/*
 * Decides which stacks get source lines and inlined functions: those that may be shown. Stacks
 * that are compared, as a waiter's is with its holder's, get the same effort.
 */
#pragma once

#include "resolve/process_image.h"
#include "resolve/raw_events.h"

struct source_lines;

struct source_lines *source_lines_new(const struct process_image *image);
void source_lines_free(struct source_lines *lines);

/* Call before naming any stack of `raw`. */
void source_lines_update(struct source_lines *lines, const struct raw_events *raw);

/* For a thread in `wait`, or with NULL for one that runs. */
enum line_effort line_effort_for(const struct source_lines *lines, const struct wait_cause *wait);

/* True if `stack`, which was named with `effort`, lacks lines that it would now get. */
bool is_owed_lines(const struct source_lines *lines, const struct stack *stack,
		   enum line_effort effort, const struct wait_cause *wait);
