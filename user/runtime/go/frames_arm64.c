/* A frame has its return address at its bottom. Without a frame, that is in the link register. */
#include "runtime/go/frames.h"

/* A signal's handler saves the link register in this much stack, before it injects a call. */
#define INJECTED_BYTES 16
#define UNUSED_REGISTER 18

struct go_frame go_caller_of(const struct go_stack *stack, const struct go_frame *frame,
			     bool was_injected)
{
	remote_addr end = frame->sp + frame->site->frame_bytes;

	return (struct go_frame){.pc = frame->site->frame_bytes ? go_stack_word(stack, frame->sp)
								: frame->link,
				 .sp = end + (was_injected ? INJECTED_BYTES : 0),
				 .link = was_injected ? go_stack_word(stack, end) : 0,
				 .is_interrupted = was_injected};
}

struct go_frame go_frame_of_thread(const struct unwind_state *thread)
{
	return (struct go_frame){.pc = thread->regs[USER_PC],
				 .sp = thread->regs[USER_SP],
				 .link = thread->interrupted ? thread->regs[USER_LR] : 0,
				 .is_interrupted = thread->interrupted};
}

/* The switch replaces the frame pointer too, so the way leads through the thread's own record. */
struct go_frame go_frame_before_switch(const struct go_vm *vm, const struct go_stack *stack,
				       const struct unwind_state *thread)
{
	remote_addr record =
		process_word(vm->process, thread->regs[GO_GOROUTINE] + vm->layout.thread);
	const struct g_copy g =
		go_read_g(vm, process_word(vm->process, record + vm->layout.thread_goroutine));

	(void)stack;
	return g.thread == record ? (struct go_frame){.pc = g.pc, .sp = g.sp}
				  : (struct go_frame){0};
}

int go_preemption_slot(int number)
{
	if (number == UNUSED_REGISTER || number > GO_CLOSURE)
		return -1;
	return (number + (number < UNUSED_REGISTER)) * (int)sizeof(uint64_t);
}
