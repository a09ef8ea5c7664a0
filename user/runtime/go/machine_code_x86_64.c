#include "runtime/go/machine_code.h"

#include <string.h>

#include "symbols/instruction_x86_64.h"

#define OPCODE_LOAD 0x8b
#define OPCODE_ADDRESS 0x8d
#define IS_RELATIVE_TO_PC(mode) (((mode)&0xc7) == 0x05)

static int8_t register_number(ZydisRegister name)
{
	static const int8_t numbers[] = {USER_AX,  USER_CX,  USER_DX,  USER_BX, USER_SP,  USER_FP,
					 USER_SI,  USER_DI,  USER_R8,  USER_R9, USER_R10, USER_R11,
					 USER_R12, USER_R13, USER_R14, USER_R15};
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
		return NO_REGISTER;
	return numbers[whole - ZYDIS_REGISTER_RAX];
}

static struct operand operand_of(const ZydisDecodedOperand *from, remote_addr next)
{
	uint8_t bytes = (uint8_t)(from->size / 8);

	switch (from->type) {
	case ZYDIS_OPERAND_TYPE_REGISTER:
		if (register_number(from->reg.value) == NO_REGISTER)
			return (struct operand){0};
		return (struct operand){OPERAND_REGISTER, bytes,
					.base = register_number(from->reg.value)};
	case ZYDIS_OPERAND_TYPE_IMMEDIATE:
		return (struct operand){OPERAND_NUMBER,
					.number = (int64_t)(from->imm.value.u +
							    (from->imm.is_relative ? next : 0))};
	case ZYDIS_OPERAND_TYPE_MEMORY:
		if (from->mem.segment == ZYDIS_REGISTER_FS)
			return (struct operand){0};
		return (struct operand){
			OPERAND_MEMORY,
			bytes,
			register_number(from->mem.base),
			register_number(from->mem.index),
			from->mem.scale,
			(int64_t)((uint64_t)from->mem.disp.value +
				  (from->mem.base == ZYDIS_REGISTER_RIP ? next : 0))};
	default:
		return (struct operand){0};
	}
}

static enum op_kind kind_of(const ZydisDecodedInstruction *header)
{
	static const struct {
		ZydisMnemonic mnemonic;
		enum op_kind kind;
	} kinds[] = {
		{ZYDIS_MNEMONIC_MOV, OP_MOVE},
		{ZYDIS_MNEMONIC_MOVZX, OP_MOVE},
		{ZYDIS_MNEMONIC_LEA, OP_ADDRESS},
		{ZYDIS_MNEMONIC_ADD, OP_ADD},
		{ZYDIS_MNEMONIC_SUB, OP_SUBTRACT},
		{ZYDIS_MNEMONIC_SHL, OP_SHIFT_LEFT},
		{ZYDIS_MNEMONIC_AND, OP_AND},
		{ZYDIS_MNEMONIC_OR, OP_OR},
		{ZYDIS_MNEMONIC_TEST, OP_TEST},
		{ZYDIS_MNEMONIC_PUSH, OP_PUSH},
		{ZYDIS_MNEMONIC_POP, OP_POP},
		{ZYDIS_MNEMONIC_CALL, OP_CALL},
		{ZYDIS_MNEMONIC_JMP, OP_JUMP},
		{ZYDIS_MNEMONIC_JZ, OP_BRANCH_IF_ZERO},
		{ZYDIS_MNEMONIC_JNZ, OP_BRANCH_UNLESS_ZERO},
		{ZYDIS_MNEMONIC_RET, OP_RETURN},
		{ZYDIS_MNEMONIC_INT3, OP_TRAP},
		{ZYDIS_MNEMONIC_UD2, OP_TRAP},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (kinds[i].mnemonic == header->mnemonic)
			return kinds[i].kind;
	return header->meta.category == ZYDIS_CATEGORY_COND_BR ? OP_BRANCH : OP_OTHER;
}

static struct op reduce(const struct go_function *function, const struct instruction *instruction,
			uint32_t offset)
{
	const ZydisDecodedInstruction *header = &instruction->header;
	const ZydisDecodedOperand *operands = instruction->operands;
	remote_addr next = function->entry + offset + header->length;
	struct op op = {offset, .kind = kind_of(header)};

	if (header->operand_count_visible > 0 &&
	    (op.kind != OP_OTHER || (operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)))
		op.to = operand_of(&operands[0], next);
	if (header->operand_count_visible > 1)
		op.from = operand_of(&operands[1], next);
	for (int i = 0; i < header->operand_count; i++) {
		const struct operand operand = operand_of(&operands[i], next);

		if (operand.kind == OPERAND_REGISTER && operand.base >= 0 &&
		    (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			op.spoiled |= 1U << operand.base;
	}
	if (header->mnemonic == ZYDIS_MNEMONIC_XOR && op.to.kind == OPERAND_REGISTER &&
	    op.from.kind == OPERAND_REGISTER && op.to.base == op.from.base) {
		op.kind = OP_MOVE;
		op.from = (struct operand){.kind = OPERAND_NUMBER};
	}
	if (header->attributes & ZYDIS_ATTRIB_HAS_LOCK)
		op.kind = OP_ATOMIC;
	return op;
}

/* Go's compiler puts no data among its code, so one pass finds every instruction. */
void go_reduce_code(const struct go_function *function, const uint8_t *code, size_t size,
		    GArray *ops)
{
	struct instruction instruction;

	for (uint32_t at = 0; at < size && instruction_decode(code + at, size - at, &instruction);
	     at += instruction.header.length)
		*(struct op *)array_add(ops) = reduce(function, &instruction, at);
}

void go_find_addresses(const struct go_function *function, const uint8_t *code, size_t size,
		       bool also_loaded, GArray *addresses)
{
	int32_t distance;

	for (size_t end = 2 + sizeof(distance); end <= size; end++) {
		const uint8_t *at = code + end - sizeof(distance);

		memcpy(&distance, at, sizeof(distance));
		if (IS_RELATIVE_TO_PC(at[-1]) &&
		    (at[-2] == OPCODE_ADDRESS || (also_loaded && at[-2] == OPCODE_LOAD)))
			*(remote_addr *)array_add(addresses) =
				function->entry + end + (uint64_t)(int64_t)distance;
	}
}
