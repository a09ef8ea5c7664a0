#include "runtime/go/frames.h"

struct go_frame go_caller_of(const struct go_stack *stack, const struct go_frame *frame,
			     bool was_injected)
{
	remote_addr end = frame->sp + frame->site->frame_bytes;

	return (struct go_frame){.pc = go_stack_word(stack, end),
				 .sp = end + GO_CALL_BYTES,
				 .is_interrupted = was_injected};
}

struct go_frame go_frame_of_thread(const struct unwind_state *thread)
{
	return (struct go_frame){.pc = thread->regs[USER_PC],
				 .sp = thread->regs[USER_SP],
				 .is_interrupted = thread->interrupted};
}

/* The function that switches leaves the frame pointer as it was. */
struct go_frame go_frame_before_switch(const struct go_vm *vm, const struct go_stack *stack,
				       const struct unwind_state *thread)
{
	remote_addr frame_pointer = thread->regs[USER_FP];

	for (guint i = 0; i + 1 < stack->frames->len; i++) {
		const struct go_frame *frame = &g_array_index(stack->frames, struct go_frame, i);

		if (frame->site->frame_bytes)
			frame_pointer = go_stack_word(stack, go_locals_end(frame));
	}
	return (struct go_frame){
		.pc = process_word(vm->process, frame_pointer + sizeof(remote_addr)),
		.sp = frame_pointer + 2 * sizeof(remote_addr)};
}

int go_preemption_slot(int number)
{
	static const int saved[] = {USER_AX, USER_CX, USER_DX,	USER_BX,  USER_SI,  USER_DI,
				    USER_R8, USER_R9, USER_R10, USER_R11, USER_R12, USER_R13};

	for (size_t i = 0; i < G_N_ELEMENTS(saved); i++)
		if (saved[i] == number)
			return (int)(i * sizeof(uint64_t));
	return -1;
}
