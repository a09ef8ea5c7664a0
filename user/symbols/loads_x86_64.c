#include "symbols/loads.h"

#include "symbols/instruction_x86_64.h"

#define MAX_INSTRUCTIONS 48
#define REGISTERS 16
#define MAX_ACCESSOR_BYTES 48

struct machine {
	const struct process *process;
	remote_addr next;
	uint64_t registers[REGISTERS]; /* 0 if unknown */
	GArray *loads;
};

static uint64_t *register_named(struct machine *machine, ZydisRegister name)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
		       ? &machine->registers[whole - ZYDIS_REGISTER_RAX]
		       : NULL;
}

static remote_addr address_of(struct machine *machine, const ZydisDecodedOperandMem *memory)
{
	const uint64_t *base = register_named(machine, memory->base);

	if (memory->index != ZYDIS_REGISTER_NONE || memory->segment == ZYDIS_REGISTER_FS)
		return 0;
	if (memory->base == ZYDIS_REGISTER_RIP)
		return machine->next + memory->disp.value;
	if (memory->base == ZYDIS_REGISTER_NONE)
		return memory->disp.value;
	return base && *base ? *base + memory->disp.value : 0;
}

static uint64_t read_operand(struct machine *machine, const ZydisDecodedOperand *operand)
{
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		const uint64_t *value = register_named(machine, operand->reg.value);

		return value ? *value : 0;
	}
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
		return 0;

	struct load load = {address_of(machine, &operand->mem), 0};

	if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
		return load.address;
	if (load.address && process_read(machine->process, load.address, &load.value, 8))
		g_array_append_val(machine->loads, load);
	return load.value;
}

static void execute(struct machine *machine, const ZydisDecodedInstruction *instruction,
		    const ZydisDecodedOperand *operands)
{
	bool copies = instruction->mnemonic == ZYDIS_MNEMONIC_MOV ||
		      instruction->mnemonic == ZYDIS_MNEMONIC_LEA;
	uint64_t source = 0;

	if (instruction->mnemonic == ZYDIS_MNEMONIC_NOP || !instruction->operand_count_visible)
		return;
	for (int i = 0; i < instruction->operand_count_visible; i++)
		if (i || operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_READ)
			source = read_operand(machine, &operands[i]);
	if (operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) {
		uint64_t *target = register_named(machine, operands[0].reg.value);

		if (target)
			*target = copies ? source : 0;
	}
}

GArray *function_loads(const struct process *process, remote_addr function)
{
	struct machine machine = {process, function, .loads = array_new(sizeof(struct load), NULL)};
	remote_addr return_to = 0;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	for (int i = 0; i < MAX_INSTRUCTIONS && machine.next; i++) {
		uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
		size_t size = process_read_some(process, machine.next, bytes, sizeof(bytes));
		ZydisDecodedInstruction instruction;
		ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

		if (!ZYAN_SUCCESS(
			    ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction, operands)))
			break;
		machine.next += instruction.length;
		if (instruction.mnemonic == ZYDIS_MNEMONIC_RET) {
			machine.next = return_to;
			return_to = 0;
		} else if (instruction.mnemonic == ZYDIS_MNEMONIC_CALL ||
			   instruction.mnemonic == ZYDIS_MNEMONIC_JMP) {
			/* An unoptimised build calls the accessors that others inline. */
			if (operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
				break;
			if (instruction.mnemonic == ZYDIS_MNEMONIC_CALL)
				return_to = machine.next;
			machine.next += operands[0].imm.value.u;
		} else {
			execute(&machine, &instruction, operands);
		}
	}
	return machine.loads;
}

int field_read_by(const struct process *process, remote_addr function, int skipped)
{
	uint8_t code[MAX_ACCESSOR_BYTES];
	size_t size = function ? process_read_some(process, function, code, sizeof(code)) : 0;
	struct instruction next;

	for (size_t at = 0; at < size && instruction_decode(code + at, size - at, &next);
	     at += next.header.length) {
		for (int i = 0; i < next.header.operand_count_visible; i++) {
			const ZydisDecodedOperand *operand = &next.operands[i];

			if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
			    operand->mem.base == ZYDIS_REGISTER_RDI && !skipped--)
				return (int)operand->mem.disp.value;
		}
	}
	return -1;
}
