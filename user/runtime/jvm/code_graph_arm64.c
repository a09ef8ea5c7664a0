#include "runtime/jvm/code_graph.h"

#include <string.h>

#include "runtime/jvm/generated_arm64.h"

static remote_addr callee_of(const struct graph *graph, const uint8_t *code, remote_addr start,
			     remote_addr target)
{
	uint64_t at = target - start;

	return at < graph->size && graph->size - at >= TRAMPOLINE_BYTES
		       ? past_trampoline(code + at, target)
		       : target;
}

void graph_decode(struct graph *graph, const uint8_t *code, remote_addr start)
{
	/* The constants that have been loaded since the last jump or call. */
	uint64_t registers[ARM64_REGISTERS] = {0};

	for (uint32_t at = 0; at + INSTRUCTION_BYTES <= graph->size; at += INSTRUCTION_BYTES) {
		const struct instruction_arm64 instruction = instruction_in(code + at, start + at);
		enum operation operation = instruction.operation;
		remote_addr target = arm64_sum(&instruction, registers);
		struct node *node = &graph->nodes[at];
		/* C1 calls the stub that unlocks by setting the return address, and jumping. */
		bool is_call = operation == OPERATION_CALL ||
			       (operation == OPERATION_JUMP && registers[ARM64_LR]);

		if (operation == OPERATION_JUMP && is_call)
			node->next = graph_inside(graph, registers[ARM64_LR] - start);
		else if (operation == OPERATION_JUMP || operation == OPERATION_BRANCH)
			node->target = graph_inside(graph, target - start);
		if (operation != OPERATION_JUMP && operation != OPERATION_RETURN &&
		    operation != OPERATION_TRAP)
			node->next = graph_inside(graph, at + INSTRUCTION_BYTES);
		if (is_call && target)
			*(struct call *)array_add(graph->calls) = (struct call){
				at, node->next, callee_of(graph, code, start, target)};
		if (is_call || operation == OPERATION_JUMP || operation == OPERATION_RETURN)
			memset(registers, 0, sizeof(registers));
		else
			execute_without_memory(&instruction, registers);
	}
}
