#include "runtime/native/libc.h"

#include "symbols/instruction_arm64.h"

#define GLIBC_MUTEX_GROWTH 8
#define JMP_BUF_GROWTH 112
#define MAX_INSTRUCTIONS 8

/* It differs between releases, but pthread_self does nothing else than subtract it. */
static uint16_t pthread_distance(const struct runtime_context *context)
{
	remote_addr next = address_space_function(context->space, "pthread_self");

	for (int i = 0; next && i < MAX_INSTRUCTIONS; i++, next += INSTRUCTION_BYTES) {
		struct instruction_arm64 instruction = arm64_read(context->process, next);

		if (instruction.operation == OPERATION_ADD && instruction.target == USER_X0)
			return (uint16_t)-instruction.value;
	}
	return 0;
}

struct libc_layout libc_layout_of(const struct runtime_context *context)
{
	return (struct libc_layout){address_space_uses_musl(context->space) ? 0
									    : GLIBC_MUTEX_GROWTH,
				    JMP_BUF_GROWTH, pthread_distance(context)};
}

/* The address of the table of thread-local blocks lies there in glibc, and just below in musl. */
bool is_thread_pointer(const struct process *process, remote_addr address)
{
	uint64_t word;

	return address % 8 == 0 &&
	       (process_read(process, process_word(process, address), &word, sizeof(word)) ||
		process_read(process, process_word(process, address - 8), &word, sizeof(word)));
}
