/* The decoders of x86-64 code, other than the unwinder's. */
#include "cacheline/sites.h"
#include "fuzz.h"
#include "runtime/jvm/frame_exits.h"
#include "runtime/jvm/frame_state_x86_64.h"
#include "symbols/loads.h"
#include "target.h"

HARNESS(instructions)
{
	struct code_excerpt code = {.before = take_number(input, 1) % (CODE_BYTES_BEFORE + 1)};
	struct code_blob blob = {.kind = BLOB_COMPILED, .code = MEMORY_START};
	uint64_t seed = take_number(input, 8);
	struct user_regs regs = {.thread_pointer = seed};

	blob.frame_bytes = take_number(input, 1) * 8;
	blob.frame_complete = MEMORY_START + take_number(input, 1);
	blob.loop_entry = MEMORY_START + take_number(input, 1);
	for (size_t i = 0; i < USER_REG_COUNT; i++)
		regs.value[i] = seed * i;
	target = (struct target){input->bytes, input->size, .file = -1};
	target_ask();
	code.pc = regs.value[USER_PC] = MEMORY_START + code.before;
	code.size = MIN(input->size, code.before + CODE_BYTES_AFTER);
	memcpy(code.bytes, input->bytes, code.size);
	if (code.size >= code.before) {
		site_decode(&code, &regs);
		site_previous_store(&code, &regs);
	}
	frame_state_at(&blob, code.pc, input->bytes, MIN(input->size, FRAME_STATE_BYTES));
	direct_call_target(target_process(), code.pc);
	g_array_unref(function_loads(target_process(), MEMORY_START));
	target = (struct target){.file = -1};
}
