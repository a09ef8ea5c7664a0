/* Unwinding by a function's own code. It is built for each processor. */
#include "fuzz.h"
#include "symbols/code.h"

#define CODE_START 0x1000
#define STACK_START 0x8000
#define STACK_WORDS 16
#define MAX_STEPS 8

#ifdef PROCESSOR_arm64
#define EPILOGUE_HARNESS HARNESS(epilogue_arm64)
#else
#define EPILOGUE_HARNESS HARNESS(epilogue)
#endif

static size_t read_code(void *context, remote_addr address, void *out, size_t size)
{
	const struct input *code = context;
	uint64_t at = address - CODE_START;

	if (at >= code->size)
		return 0;
	size = MIN(size, code->size - at);
	memcpy(out, code->bytes + at, size);
	return size;
}

/* From one byte: an address in the code or in the stack, or one near either end of the range. */
static uint64_t take_value(struct input *input)
{
	uint64_t byte = take_number(input, 1);

	if (byte < 0xc0)
		return CODE_START + byte;
	return byte < 0xe0 ? STACK_START + (byte - 0xc0) * 8 : (byte - 0xf0) * 8;
}

EPILOGUE_HARNESS
{
	uint64_t words[STACK_WORDS];
	const struct stack_copy stack = {STACK_START, (const uint8_t *)words, sizeof(words)};
	const struct code_source code = {read_code, input};
	struct unwind_state state = {.interrupted = take_number(input, 1) & 1};
	uint64_t others = take_value(input);
	remote_addr called;

	for (size_t i = 0; i < USER_REG_COUNT; i++)
		state.regs[i] = others;
	state.regs[USER_PC] = take_value(input);
	state.regs[USER_FP] = take_value(input);
	state.regs[USER_SP] = STACK_START;
	for (size_t i = 0; i < STACK_WORDS; i++)
		words[i] = take_value(input);
	code_is_trampoline(&code, state.regs[USER_PC]);
	code_ends_signal(&code, state.regs[USER_PC]);
	code_follows_call(&code, state.regs[USER_PC], &called);
	for (int i = 0; i < MAX_STEPS; i++)
		if (step_by_epilogue(&code, &stack, &state) != STEP_DONE &&
		    step_by_frame_pointer(&code, &stack, &state) != STEP_DONE)
			break;
}
