/*
 * A Semaphore is a pool of permits or a signal, and it stores neither its size nor an owner. The
 * code that uses it shows all three. docs/internals/servers.md has the rules.
 */
#pragma once

#include "runtime/jvm/bytecodes.h"
#include "runtime/runtime.h"

struct jvm_semaphores;

struct jvm_semaphores *jvm_semaphores_new(struct jvm_methods *methods, struct jvm_code code);
void jvm_semaphores_free(struct jvm_semaphores *semaphores);

/* If `frames` wait for a Semaphore that is no signal, gives its frame the rule that says so. */
void jvm_mark_semaphore(struct jvm_semaphores *semaphores, GPtrArray *frames);

/* What identifies the Semaphore that is asked at `frame`, one of `stack`'s; or 0. */
remote_addr jvm_semaphore_at(struct jvm_semaphores *semaphores, const struct stack *stack,
			     const struct frame *frame);

/* These three take any pool's id, and give NULL or false for what is no Semaphore's. */
const char *jvm_semaphore_name(const struct jvm_semaphores *semaphores, remote_addr id);
bool jvm_read_semaphore(const struct jvm_semaphores *semaphores, remote_addr id,
			struct pool_state *out);
/* True if the stack is between a call that takes a permit and one that gives it back. */
bool jvm_has_permit(struct jvm_semaphores *semaphores, remote_addr id, const struct stack *stack);
