#include "runtime/jvm/frame_state_x86_64.h"

#include "symbols/instruction_x86_64.h"

#define WORD 8L
#define LOOP_PROLOGUE_BYTES 32
/* From the last change of the stack pointer to the return. */
#define EPILOGUE_INSTRUCTIONS 5

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

/* By how much it adds to or subtracts from the stack pointer, as `mnemonic` says; or 0. */
static uint64_t adjustment(const struct instruction *instruction, ZydisMnemonic mnemonic)
{
	const ZydisDecodedOperand *operands = instruction->operands;

	return instruction->header.mnemonic == mnemonic &&
			       is_register(&operands[0], ZYDIS_REGISTER_RSP) &&
			       operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE
		       ? operands[1].imm.value.u
		       : 0;
}

static bool saves_frame_pointer(const struct instruction *instruction, uint32_t frame_bytes)
{
	const ZydisDecodedOperand *to = &instruction->operands[0];

	return instruction->header.mnemonic == ZYDIS_MNEMONIC_MOV &&
	       to->type == ZYDIS_OPERAND_TYPE_MEMORY && to->mem.base == ZYDIS_REGISTER_RSP &&
	       to->mem.disp.value == frame_bytes - 2 * WORD &&
	       is_register(&instruction->operands[1], ZYDIS_REGISTER_RBP);
}

/* The first step that is still to come tells which have been made. */
static enum frame_state in_prologue(uint32_t frame_bytes, const uint8_t *code, size_t size,
				    size_t prologue_size)
{
	struct instruction next;

	for (size_t at = 0; at < prologue_size; at += next.header.length) {
		if (!instruction_decode(code + at, size - at, &next))
			return FRAME_STATE_UNKNOWN;

		uint64_t taken = adjustment(&next, ZYDIS_MNEMONIC_SUB);

		if (next.header.mnemonic == ZYDIS_MNEMONIC_PUSH)
			return is_register(&next.operands[0], ZYDIS_REGISTER_RBP)
				       ? FRAME_STATE_ABSENT
				       : FRAME_STATE_UNKNOWN;
		if (taken)
			return taken + WORD == frame_bytes	 ? FRAME_STATE_ABSENT
			       : taken + 2 * WORD == frame_bytes ? FRAME_STATE_LINKED
								 : FRAME_STATE_UNKNOWN;
		if (saves_frame_pointer(&next, frame_bytes))
			return FRAME_STATE_UNSAVED;
	}
	return FRAME_STATE_COMPLETE;
}

static enum frame_state in_body(const struct code_blob *blob, remote_addr pc, const uint8_t *code,
				size_t size)
{
	struct instruction next;

	for (size_t at = 0, i = 0; i < EPILOGUE_INSTRUCTIONS; i++) {
		if (!instruction_decode(code + at, size - at, &next))
			return FRAME_STATE_UNKNOWN;
		at += next.header.length;

		uint64_t freed = adjustment(&next, ZYDIS_MNEMONIC_ADD);
		remote_addr target = instruction_target(&next, pc + at);

		if (freed)
			return freed + 2 * WORD == blob->frame_bytes ? FRAME_STATE_COMPLETE
								     : FRAME_STATE_UNKNOWN;
		switch (next.header.mnemonic) {
		case ZYDIS_MNEMONIC_RET:
			return FRAME_STATE_ABSENT;
		case ZYDIS_MNEMONIC_POP:
			return is_register(&next.operands[0], ZYDIS_REGISTER_RBP)
				       ? FRAME_STATE_LINKED
				       : FRAME_STATE_UNKNOWN;
		case ZYDIS_MNEMONIC_JMP:
			/* Code leaves by a jump both before and after it has given up its frame. */
			return target && (target < blob->code || target >= blob->end)
				       ? FRAME_STATE_UNKNOWN
				       : FRAME_STATE_COMPLETE;
		case ZYDIS_MNEMONIC_CALL:
		case ZYDIS_MNEMONIC_PUSH:
		case ZYDIS_MNEMONIC_LEAVE:
			return FRAME_STATE_COMPLETE;
		default:
			break;
		}
	}
	return FRAME_STATE_COMPLETE;
}

enum frame_state frame_state_at(const struct code_blob *blob, remote_addr pc, const uint8_t *code,
				size_t size)
{
	if (blob->frame_bytes < 2 * WORD)
		return FRAME_STATE_UNKNOWN;
	if (pc < blob->frame_complete)
		return in_prologue(blob->frame_bytes, code, size, blob->frame_complete - pc);
	if (blob->loop_entry > blob->frame_complete && pc - blob->loop_entry < LOOP_PROLOGUE_BYTES)
		return in_prologue(blob->frame_bytes, code, size,
				   blob->loop_entry + LOOP_PROLOGUE_BYTES - pc);
	return in_body(blob, pc, code, size);
}
