/* Reading HotSpot's generated code on arm64. */
#pragma once

#include <string.h>

#include "symbols/instruction_arm64.h"

/* A call that is out of reach goes through a load, a jump, and the address that is loaded. */
#define TRAMPOLINE_BYTES 16

static inline struct instruction_arm64 instruction_in(const uint8_t *code, remote_addr address)
{
	uint32_t word;

	memcpy(&word, code, sizeof(word));
	return arm64_decode(word, address);
}

static inline void execute_without_memory(const struct instruction_arm64 *instruction,
					  uint64_t registers[ARM64_REGISTERS])
{
	arm64_execute(instruction, (const uint64_t[2]){0}, registers);
}

/* Where a call of `address` ends up, which may be there. `code` is a copy of what is there. */
static inline remote_addr past_trampoline(const uint8_t code[TRAMPOLINE_BYTES], remote_addr address)
{
	const size_t slot = TRAMPOLINE_BYTES - sizeof(remote_addr);
	const struct instruction_arm64 load = instruction_in(code, address);
	const struct instruction_arm64 jump = instruction_in(code + INSTRUCTION_BYTES, 0);

	if (load.operation == OPERATION_LOAD && load.base == ARM64_NONE &&
	    load.value == address + slot && jump.operation == OPERATION_JUMP &&
	    jump.base == load.target)
		memcpy(&address, code + slot, sizeof(address));
	return address;
}
