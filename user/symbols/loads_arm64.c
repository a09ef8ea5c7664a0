#include "symbols/loads.h"

#include "symbols/instruction_arm64.h"

#define MAX_INSTRUCTIONS 64
#define MAX_ACCESSOR_INSTRUCTIONS 16

GArray *function_loads(const struct process *process, remote_addr function)
{
	GArray *loads = array_new(sizeof(struct load), NULL);
	uint64_t registers[ARM64_REGISTERS] = {0};
	remote_addr next = function, return_to = 0;

	for (int i = 0; i < MAX_INSTRUCTIONS && next; i++) {
		struct instruction_arm64 instruction = arm64_read(process, next);
		struct load load = {arm64_sum(&instruction, registers), 0};

		next += INSTRUCTION_BYTES;
		if (instruction.operation == OPERATION_TRAP)
			break;
		if (instruction.operation == OPERATION_RETURN) {
			next = return_to;
			return_to = 0;
		}
		/* An unoptimised build calls the accessors that others inline. */
		if (instruction.operation == OPERATION_CALL)
			return_to = next;
		if (instruction.operation == OPERATION_CALL ||
		    instruction.operation == OPERATION_JUMP)
			next = instruction.value;
		if (instruction.operation == OPERATION_LOAD && load.address &&
		    process_read(process, load.address, &load.value, sizeof(load.value)))
			g_array_append_val(loads, load);
		arm64_execute(&instruction, (uint64_t[2]){load.value}, registers);
	}
	return loads;
}

int field_read_by(const struct process *process, remote_addr function, int skipped)
{
	/* The result goes where the argument came, so a copy of it may serve as the base. */
	uint32_t arguments = 1;

	for (int i = 0; function && i < MAX_ACCESSOR_INSTRUCTIONS; i++) {
		struct instruction_arm64 next = arm64_read(process, function);
		bool has_argument = next.base < ARM64_REGISTERS && arguments >> next.base & 1;

		function += INSTRUCTION_BYTES;
		if (has_argument && next.operation == OPERATION_LOAD && !skipped--)
			return (int)next.value;
		if (has_argument && next.operation == OPERATION_ADD && !next.value &&
		    next.index == ARM64_NONE)
			arguments |= next.written;
	}
	return -1;
}
