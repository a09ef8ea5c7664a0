#include "runtime/jvm/frame_exits.h"

#include <string.h>

#include "runtime/jvm/frame_state_x86_64.h"

#define WORD 8L
#define SUBTYPE_CHECK_SAVES 4

struct frame_exit exit_without_frame(const struct unwind_state *state)
{
	return (struct frame_exit){.top = state->regs[USER_SP] + WORD};
}

struct frame_exit exit_from_method(const struct process *process, const struct code_blob *blob,
				   const struct unwind_state *state)
{
	remote_addr pc = state->regs[USER_PC], sp = state->regs[USER_SP];
	uint8_t code[FRAME_STATE_BYTES];
	size_t size = process_read_some(process, pc, code, sizeof(code));

	switch (frame_state_at(blob, pc, code, size)) {
	case FRAME_STATE_ABSENT:
		return exit_without_frame(state);
	case FRAME_STATE_LINKED:
		return (struct frame_exit){sp + 2 * WORD, .restores_fp = true};
	case FRAME_STATE_UNSAVED:
		return (struct frame_exit){.top = sp + blob->frame_bytes};
	case FRAME_STATE_COMPLETE:
		return (struct frame_exit){sp + blob->frame_bytes, .restores_fp = true,
					   .is_in_body = true};
	default:
		return (struct frame_exit){0};
	}
}

struct frame_exit exit_from_stub(const struct process *process, const struct code_blob *stub,
				 const struct unwind_state *state, struct stack_reader stack)
{
	remote_addr sp = state->regs[USER_SP], fp = state->regs[USER_FP], address;
	const struct frame_exit ways[] = {
		exit_without_frame(state),
		{fp - sp < MAX_STUB_FRAME_BYTES ? fp + 2 * WORD : 0, .restores_fp = true},
		/* C1's slow subtype check saves four registers, and its caller pushes two classes.
		 */
		{sp + (SUBTYPE_CHECK_SAVES + 1) * WORD, .pushed_bytes = 2 * WORD},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(ways); i++)
		if (ways[i].top && stack.read(stack.context, ways[i].top - WORD, &address) &&
		    calls_stub(process, address, stub, state->regs[USER_PC]))
			return ways[i];
	return (struct frame_exit){0};
}

/* A frame has room for its calls' arguments. */
uint32_t pushed_for_call(const struct process *process, const struct code_blob *blob,
			 remote_addr pc)
{
	(void)process, (void)blob, (void)pc;
	return 0;
}

remote_addr direct_call_target(const struct process *process, remote_addr address)
{
	/* movabs r10, TARGET; call r10 */
	static const uint8_t LOAD[] = {0x49, 0xba}, CALL_LOADED[] = {0x41, 0xff, 0xd2};
	static const uint8_t CALL = 0xe8;
	uint8_t bytes[sizeof(LOAD) + sizeof(remote_addr) + sizeof(CALL_LOADED)];
	const uint8_t *end = bytes + sizeof(bytes);
	remote_addr target;
	int32_t distance;

	if (!process_read(process, address - sizeof(bytes), bytes, sizeof(bytes)))
		return 0;
	memcpy(&target, bytes + sizeof(LOAD), sizeof(target));
	if (!memcmp(bytes, LOAD, sizeof(LOAD)) &&
	    !memcmp(end - sizeof(CALL_LOADED), CALL_LOADED, sizeof(CALL_LOADED)))
		return target;
	memcpy(&distance, end - sizeof(distance), sizeof(distance));
	return *(end - sizeof(distance) - 1) == CALL ? address + distance : 0;
}
