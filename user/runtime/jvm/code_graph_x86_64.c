#include "runtime/jvm/code_graph.h"

#include "symbols/instruction_x86_64.h"

static bool goes_on(const struct instruction *instruction)
{
	ZydisMnemonic mnemonic = instruction->header.mnemonic;

	return mnemonic != ZYDIS_MNEMONIC_JMP && mnemonic != ZYDIS_MNEMONIC_RET &&
	       mnemonic != ZYDIS_MNEMONIC_HLT && mnemonic != ZYDIS_MNEMONIC_UD2 &&
	       mnemonic != ZYDIS_MNEMONIC_INT3;
}

void graph_decode(struct graph *graph, const uint8_t *code, remote_addr start)
{
	struct instruction instruction;
	remote_addr loaded = 0; /* a far call loads its target just before */

	for (uint32_t at = 0, end; at < graph->size; at = end) {
		end = at + 1;
		if (!instruction_decode(code + at, graph->size - at, &instruction))
			continue;
		end = at + instruction.header.length;

		ZydisInstructionCategory category = instruction.header.meta.category;
		remote_addr target = instruction_target(&instruction, start + end);

		if (goes_on(&instruction))
			graph->nodes[at].next = graph_inside(graph, end);
		if (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR)
			graph->nodes[at].target = graph_inside(graph, target - start);
		if (category == ZYDIS_CATEGORY_CALL && (target || loaded))
			*(struct call *)array_add(graph->calls) =
				(struct call){at, end, target ?: loaded};
		loaded =
			instruction.header.mnemonic == ZYDIS_MNEMONIC_MOV &&
					instruction.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE
				? instruction.operands[1].imm.value.u
				: 0;
	}
}
