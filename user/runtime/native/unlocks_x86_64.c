#include "runtime/native/unlock_steps.h"

#include "symbols/instruction_x86_64.h"

#define BIT(number) (1U << (number))

const struct calling_convention CONVENTION = {
	BIT(USER_BX) | BIT(USER_FP) | BIT(USER_SP) | BIT(USER_R12) | BIT(USER_R13) | BIT(USER_R14) |
		BIT(USER_R15),
	USER_DI,
	.pushed_bytes = WORD,
};

static bool decode(const struct unlock_search *search, remote_addr address, struct instruction *out)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];

	return instruction_decode(
		bytes,
		address_space_read_code(search->context->space, address, bytes, sizeof(bytes)),
		out);
}

/* NULL for any but a general register, or a part of one. */
static uint64_t *register_in(struct path *path, ZydisRegister name)
{
	static const enum user_reg numbers[] = {USER_AX, USER_CX, USER_DX, USER_BX,
						USER_SP, USER_FP, USER_SI, USER_DI};
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_RDI)
		return &path->regs[numbers[whole - ZYDIS_REGISTER_RAX]];
	if (whole >= ZYDIS_REGISTER_R8 && whole <= ZYDIS_REGISTER_R15)
		return &path->regs[USER_R8 + (whole - ZYDIS_REGISTER_R8)];
	return NULL;
}

static remote_addr address_of(struct path *path, const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.segment == ZYDIS_REGISTER_FS)
		return 0;

	const uint64_t *base = operand->mem.base == ZYDIS_REGISTER_RIP
				       ? &path->regs[USER_PC]
				       : register_in(path, operand->mem.base);
	const uint64_t *index = register_in(path, operand->mem.index);

	if ((base && !*base) || (index && !*index))
		return 0;
	return (base ? *base : 0) + (index ? *index * operand->mem.scale : 0) +
	       (uint64_t)operand->mem.disp.value;
}

static uint64_t value_of(const struct walk *walk, struct path *path,
			 const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return operand->imm.value.u;
	if (operand->size != WORD * 8)
		return 0;
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return path_load(walk, path, address_of(path, operand));

	const uint64_t *value = register_in(path, operand->reg.value);

	return value ? *value : 0;
}

static uint64_t result_of(const struct walk *walk, struct path *path,
			  const struct instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	ZydisMnemonic mnemonic = instruction->header.mnemonic;

	if (mnemonic == ZYDIS_MNEMONIC_MOV)
		return value_of(walk, path, &operands[1]);
	if (mnemonic == ZYDIS_MNEMONIC_LEA)
		return address_of(path, &operands[1]);
	if (mnemonic != ZYDIS_MNEMONIC_ADD && mnemonic != ZYDIS_MNEMONIC_SUB)
		return 0;

	uint64_t left = value_of(walk, path, &operands[0]);
	uint64_t right = value_of(walk, path, &operands[1]);

	if (!left || !right)
		return 0;
	return mnemonic == ZYDIS_MNEMONIC_ADD ? left + right : left - right;
}

static void write_operand(struct path *path, const ZydisDecodedOperand *operand, uint64_t value)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && register_in(path, operand->reg.value))
		*register_in(path, operand->reg.value) = value;
	else if (address_of(path, operand))
		path_store(path, address_of(path, operand), value);
}

static void execute(const struct walk *walk, struct path *path,
		    const struct instruction *instruction)
{
	uint64_t *top = &path->regs[USER_SP];

	if (instruction->header.mnemonic == ZYDIS_MNEMONIC_PUSH) {
		path_store(path, *top - WORD, value_of(walk, path, &instruction->operands[0]));
		*top -= *top ? WORD : 0;
		return;
	}
	if (instruction->header.mnemonic == ZYDIS_MNEMONIC_POP) {
		write_operand(path, &instruction->operands[0], path_load(walk, path, *top));
		*top += *top ? WORD : 0;
		return;
	}

	uint64_t result = result_of(walk, path, instruction);

	for (int i = 0; i < instruction->header.operand_count; i++)
		if (instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			write_operand(path, &instruction->operands[i], i ? 0 : result);
}

/* Where the pointer is that a call or a jump which ends at `next` goes through, if it is fixed. */
static remote_addr slot_of(const struct instruction *instruction, remote_addr next)
{
	const ZydisDecodedOperand *operand = &instruction->operands[0];

	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP
		       ? next + (uint64_t)operand->mem.disp.value
		       : 0;
}

/* Of an entry of a PLT; else 0. */
static remote_addr trampolines_slot(const struct unlock_search *search, remote_addr address)
{
	struct instruction first;

	if (decode(search, address, &first) && first.header.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
		address += first.header.length;
	return decode(search, address, &first) && first.header.mnemonic == ZYDIS_MNEMONIC_JMP
		       ? slot_of(&first, address + first.header.length)
		       : 0;
}

/* Rust takes a lock with a load, or with an exchange that expects it to be free. */
static enum outcome outcome_of_rusts_access(const struct path *path,
					    const struct instruction *instruction)
{
	/* The states of parking_lot's locks while one thread has them, and none waits. */
	const uint64_t locked = 1, write_locked = 8;

	if (instruction->header.mnemonic == ZYDIS_MNEMONIC_CMPXCHG)
		return path->regs[USER_AX] == locked || path->regs[USER_AX] == write_locked
			       ? UNLOCKS
			       : LOCKS;
	return instruction->header.mnemonic == ZYDIS_MNEMONIC_XCHG ||
			       (instruction->header.attributes & ZYDIS_ATTRIB_HAS_LOCK)
		       ? UNLOCKS
		       : LOCKS;
}

/* 0 unless the instruction itself uses the lock's word. */
static unsigned int outcome_of_access(const struct unlock_search *search, struct path *path,
				      const struct instruction *instruction)
{
	if ((!search->is_static_guard && !search->is_rusts) ||
	    instruction->header.mnemonic == ZYDIS_MNEMONIC_LEA)
		return 0;
	for (int i = 0; i < instruction->header.operand_count_visible; i++)
		if (address_of(path, &instruction->operands[i]) == search->lock)
			return search->is_rusts ? outcome_of_rusts_access(path, instruction)
						: LOCKS;
	return 0;
}

remote_addr skip_padding(const struct unlock_search *search, remote_addr address)
{
	struct instruction instruction;

	for (int i = 0; i < 2 && decode(search, address, &instruction) &&
			instruction.header.mnemonic == ZYDIS_MNEMONIC_NOP;
	     i++)
		address += instruction.header.length;
	return address;
}

struct unlock_step take_unlock_step(const struct walk *walk, struct path *path)
{
	const struct unlock_search *search = walk->search;
	uint64_t *counter = &path->regs[USER_PC];
	struct instruction instruction;

	if (!decode(search, *counter, &instruction) ||
	    instruction.header.mnemonic == ZYDIS_MNEMONIC_UD2 ||
	    instruction.header.mnemonic == ZYDIS_MNEMONIC_INT3)
		return (struct unlock_step){.kind = STEP_ENDS};
	*counter += instruction.header.length;

	ZydisInstructionCategory category = instruction.header.meta.category;
	unsigned int end = category == ZYDIS_CATEGORY_RET
				   ? RETURNS
				   : outcome_of_access(search, path, &instruction);

	if (end)
		return (struct unlock_step){STEP_ENDS, .outcome = end};
	if (category == ZYDIS_CATEGORY_COND_BR)
		return (struct unlock_step){STEP_FORKS,
					    .target = instruction_target(&instruction, *counter)};
	if (category != ZYDIS_CATEGORY_CALL && category != ZYDIS_CATEGORY_UNCOND_BR) {
		execute(walk, path, &instruction);
		return (struct unlock_step){.kind = STEP_GOES_ON};
	}

	remote_addr target = instruction_target(&instruction, *counter);
	remote_addr slot =
		target ? trampolines_slot(search, target) : slot_of(&instruction, *counter);

	/* Rust calls through a table of addresses, and often keeps one in a register. */
	if (search->is_rusts && category == ZYDIS_CATEGORY_CALL && !target && !slot)
		target = value_of(walk, path, &instruction.operands[0]);
	return (struct unlock_step){category == ZYDIS_CATEGORY_CALL ? STEP_CALLS : STEP_JUMPS,
				    .target = target, .slot = slot};
}
