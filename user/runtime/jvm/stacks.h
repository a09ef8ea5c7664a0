/* A Java thread's stack, from a copy of its machine stack. */
#pragma once

#include "runtime/jvm/semaphores.h"
#include "runtime/jvm/vm.h"

struct jvm_stacks;

/*
 * Call it once the JVM has started. `context` must outlive the result, and `structs` need not.
 * Returns NULL if this JVM's frames cannot be read.
 */
struct jvm_stacks *jvm_stacks_new(const struct runtime_context *context,
				  const struct jvm_structs *structs);
void jvm_stacks_free(struct jvm_stacks *stacks);

/* True if some thread's frames, as they are now, lead all the way to its first. */
bool jvm_stacks_fit(struct jvm_stacks *stacks, const struct jvm_vm *vm);

/* Those that its stacks have been seen to wait for. */
struct jvm_semaphores *jvm_stacks_semaphores(const struct jvm_stacks *stacks);

/*
 * Appends the thread's Java frames to its native ones, and drops those that are the JVM's plumbing.
 * `thread` must have a struct jvm_raw_stack. One with no Java frame keeps its own.
 */
void jvm_add_frames(struct jvm_stacks *stacks, const struct thread_view *thread, GPtrArray *frames);

/* The part of a blocked thread's copy that has Java frames. Native ones are full of stale words. */
struct stack_copy jvm_java_frames(const struct thread_view *thread);
