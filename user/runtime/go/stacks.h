/* Copies and unwinds the stacks of goroutines, and of the threads that run them. */
#pragma once

#include "runtime/go/sites.h"
#include "runtime/go/vm.h"

struct go_frame {
	const struct go_site *site;
	remote_addr pc, sp;
	remote_addr link;    /* the link register, if the processor has one and it is known */
	bool is_interrupted; /* `pc` is no return address, and registers may hold its values */
};

struct go_stack {
	struct stack_copy copy;
	uint8_t *own_bytes; /* or NULL */
	GArray *frames;	    /* struct go_frame, innermost first */
	bool is_whole;
	const struct user_regs *regs; /* of the first frame, or NULL */
	remote_addr defers;
};

/* False if the goroutine has moved meanwhile. Clear `stack` either way. */
bool go_copy_stack(const struct go_vm *vm, struct go_sites *sites, const struct g_copy *g,
		   struct go_stack *stack);

/* Appends all of a thread's frames to `frames`. `stack` gets the Go frames in its copy. */
void go_unwind_thread(const struct go_vm *vm, struct go_sites *sites,
		      const struct thread_view *thread, struct go_stack *stack, GPtrArray *frames);

void go_stack_clear(struct go_stack *stack);
#define auto_stack __attribute__((cleanup(go_stack_clear)))

/* With the frames that runtime.Stack shows. */
struct stack *go_stack_named(const struct go_stack *stack);

/* The innermost frame that has the function, inlined or not; or NULL. */
const struct go_frame *go_find_frame(const struct go_stack *stack, const char *function);

/* Gives 0 outside the copy. */
uint64_t go_stack_word(const struct go_stack *stack, remote_addr address);

/* Just above its local variables. */
static inline remote_addr go_locals_end(const struct go_frame *frame)
{
	return frame->sp + frame->site->frame_bytes - sizeof(remote_addr);
}

/* It is there only if the function still needs it. `frame` may be NULL. */
uint64_t go_first_argument(const struct go_stack *stack, const struct go_frame *frame);

/* Appends each pointer that the frame will still use, as a remote_addr. */
void go_live_pointers(const struct go_vm *vm, const struct go_stack *stack,
		      const struct go_frame *frame, GArray *pointers);
