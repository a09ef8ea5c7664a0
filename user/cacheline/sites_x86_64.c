/*
 * A tick nearly always lands one instruction past the one that stalled. But a store stalls later,
 * as at the fence after it, and a load may have overwritten its own address. So its neighbours
 * count.
 */
#include "cacheline/sites.h"

#include <string.h>

#include "symbols/instruction_x86_64.h"

#define NEAR_BEFORE 4
#define NEAR_AFTER 3
/* Spans a runtime's search of a class's interfaces, from wherever in it a tick lands. */
#define FAR_BEFORE 8
#define FAR_AFTER 6
/* A decoding that starts closer than this has had no time to fall into step. */
#define MIN_RUN_UP_BYTES 16
#define TEST_REACH 4

/* The instructions that lead to the tick and follow it. Number `tick` has yet to run. */
struct window {
	struct instruction all[FAR_BEFORE + FAR_AFTER];
	remote_addr starts[FAR_BEFORE + FAR_AFTER + 1];
	int first, tick, end;
};

/* A register at the tick, or the word that is `slot` from it; plus a constant. */
struct value {
	uint8_t reg;
	bool is_indirect;
	int64_t slot;
	int64_t constant;
};

/* Fills `previous`: for each offset, where the instruction that ends there most likely starts. */
static void vote_on_boundaries(const struct code_excerpt *code, int *previous)
{
	unsigned int votes[CODE_BYTES_BEFORE + 1] = {0};
	ZydisDecodedInstruction header;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, true);
	for (size_t at = 0; at <= code->before; at++)
		previous[at] = -1;
	for (size_t at = 0; at < code->before; at++) {
		votes[at] += at == 0 || at + MIN_RUN_UP_BYTES < code->before;
		if (!votes[at] ||
		    !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code->bytes + at,
								code->before - at, &header)))
			continue;

		size_t next = at + header.length;

		if (previous[next] < 0 || votes[at] > votes[previous[next]])
			previous[next] = (int)at;
		votes[next] += votes[at];
	}
}

/* Control does not simply pass through these. Time at a pause is a spin, and no stall. */
static bool is_boundary(const struct instruction *instruction)
{
	switch (instruction->header.meta.category) {
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_RET:
	case ZYDIS_CATEGORY_UNCOND_BR:
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_INTERRUPT:
		return true;
	default:
		return instruction->header.mnemonic == ZYDIS_MNEMONIC_PAUSE;
	}
}

static bool decode_at(const struct code_excerpt *code, size_t at, struct instruction *out)
{
	return instruction_decode(code->bytes + at, code->size - at, out) && !is_boundary(out);
}

static void fill_window(const struct code_excerpt *code, struct window *window)
{
	remote_addr start = code->pc - code->before;
	int previous[CODE_BYTES_BEFORE + 1];

	vote_on_boundaries(code, previous);
	window->first = window->tick = window->end = FAR_BEFORE;
	window->starts[window->tick] = code->pc;
	for (int at = previous[code->before]; at >= 0 && window->first; at = previous[at]) {
		struct instruction *before = &window->all[window->first - 1];

		if (!decode_at(code, at, before)) {
			if (window->first == window->tick &&
			    before->header.mnemonic == ZYDIS_MNEMONIC_PAUSE)
				return;
			break;
		}
		window->starts[--window->first] = start + at;
	}
	for (size_t at = code->before; window->end < FAR_BEFORE + FAR_AFTER &&
				       decode_at(code, at, &window->all[window->end]);) {
		at += window->all[window->end].header.length;
		window->starts[++window->end] = start + at;
	}
}

static ZydisRegister whole(ZydisRegister name)
{
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
}

static bool overwrites(const struct instruction *instruction, ZydisRegister name)
{
	for (int i = 0; i < instruction->header.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
		    whole(operand->reg.value) == name)
			return true;
	}
	return false;
}

/* True if the register is the same before instruction `at` as at the tick. */
static bool is_kept(const struct window *window, int at, ZydisRegister name)
{
	for (int i = MIN(at, window->tick); i < MAX(at, window->tick); i++)
		if (overwrites(&window->all[i], name))
			return false;
	return true;
}

static uint8_t register_number(ZydisRegister name)
{
	static const uint8_t first_eight[] = {USER_AX, USER_CX, USER_DX, USER_BX,
					      USER_SP, USER_FP, USER_SI, USER_DI};
	unsigned int id = name - ZYDIS_REGISTER_RAX;

	if (id >= USER_PC)
		return NO_REGISTER;
	return id < G_N_ELEMENTS(first_eight) ? first_eight[id] : id;
}

static bool is_plain_memory(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       operand->mem.segment != ZYDIS_REGISTER_FS &&
	       operand->mem.segment != ZYDIS_REGISTER_GS;
}

static bool value_before(const struct window *window, int at, ZydisRegister name,
			 struct value *out);

/* NOLINTBEGIN(misc-no-recursion): each step goes to an earlier instruction of the window */

/* What a register holds after instruction `at`, which writes it. */
static bool value_after(const struct window *window, int at, struct value *out)
{
	const struct instruction *instruction = &window->all[at];
	const ZydisDecodedOperand *to = &instruction->operands[0], *from = to + 1;
	ZydisMnemonic mnemonic = instruction->header.mnemonic;

	if (instruction->header.operand_count_visible != 2 ||
	    to->type != ZYDIS_OPERAND_TYPE_REGISTER || to->size != 64)
		return false;
	if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		*out = (struct value){.reg = NO_REGISTER};
		if (mnemonic != ZYDIS_MNEMONIC_MOV &&
		    (mnemonic != ZYDIS_MNEMONIC_ADD ||
		     !value_before(window, at, to->reg.value, out)))
			return false;
		out->constant = (int64_t)((uint64_t)out->constant + from->imm.value.u);
		return true;
	}
	if (mnemonic != ZYDIS_MNEMONIC_MOV && mnemonic != ZYDIS_MNEMONIC_LEA)
		return false;
	if (from->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return value_before(window, at, from->reg.value, out);
	if (!is_plain_memory(from) || from->mem.index ||
	    !value_before(window, at, from->mem.base, out))
		return false;
	out->constant = (int64_t)((uint64_t)out->constant + from->mem.disp.value);
	if (mnemonic == ZYDIS_MNEMONIC_LEA)
		return true;
	/* Unoptimised code keeps its pointers in variables. Any other load may be a list's next. */
	if (out->is_indirect ||
	    (out->reg != USER_FP && out->reg != USER_SP && out->reg != NO_REGISTER))
		return false;
	*out = (struct value){out->reg, true, out->constant, 0};
	return true;
}

static bool value_before(const struct window *window, int at, ZydisRegister name, struct value *out)
{
	*out = (struct value){.reg = NO_REGISTER};
	if (name == ZYDIS_REGISTER_RIP)
		out->constant = (int64_t)window->starts[at + 1];
	if (name == ZYDIS_REGISTER_RIP || name == ZYDIS_REGISTER_NONE)
		return true;
	if (name < ZYDIS_REGISTER_RAX || name > ZYDIS_REGISTER_R15)
		return false;
	if (is_kept(window, at, name)) {
		out->reg = register_number(name);
		return true;
	}
	while (--at >= window->first)
		if (overwrites(&window->all[at], name))
			return window->all[at].operands[0].reg.value == name &&
			       value_after(window, at, out);
	return false;
}

/* NOLINTEND(misc-no-recursion) */

static const ZydisDecodedOperand *accessed_memory(const struct instruction *instruction)
{
	ZydisInstructionCategory category = instruction->header.meta.category;

	if (category == ZYDIS_CATEGORY_WIDENOP || category == ZYDIS_CATEGORY_NOP ||
	    category == ZYDIS_CATEGORY_PREFETCH || category == ZYDIS_CATEGORY_STRINGOP)
		return NULL;
	for (int i = 0; i < instruction->header.operand_count_visible; i++)
		if (is_plain_memory(&instruction->operands[i]) &&
		    instruction->operands[i].mem.type == ZYDIS_MEMOP_TYPE_MEM)
			return &instruction->operands[i];
	return NULL;
}

static bool is_comparison(const struct instruction *instruction)
{
	return instruction->header.mnemonic == ZYDIS_MNEMONIC_CMP ||
	       instruction->header.mnemonic == ZYDIS_MNEMONIC_TEST;
}

static bool is_tested(const struct window *window, int at)
{
	const ZydisDecodedOperand *loaded = &window->all[at].operands[0];

	if (loaded->type != ZYDIS_OPERAND_TYPE_REGISTER || is_comparison(&window->all[at]) ||
	    (loaded->actions & ZYDIS_OPERAND_ACTION_MASK_READ))
		return is_comparison(&window->all[at]);
	for (int next = at + 1; next < MIN(window->end, at + 1 + TEST_REACH); next++)
		for (int i = 0; i < 2 && is_comparison(&window->all[next]); i++)
			if (window->all[next].operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
			    whole(window->all[next].operands[i].reg.value) ==
				    whole(loaded->reg.value))
				return true;
	return false;
}

/* The whole register that a move stores, or none. */
static ZydisRegister stored_register(const struct instruction *instruction)
{
	const ZydisDecodedOperand *from = &instruction->operands[1];

	return instruction->header.mnemonic == ZYDIS_MNEMONIC_MOV &&
			       from->type == ZYDIS_OPERAND_TYPE_REGISTER && from->size == 64
		       ? from->reg.value
		       : ZYDIS_REGISTER_NONE;
}

static bool describe_access(const struct window *window, int at, struct site_operand *out)
{
	const struct instruction *instruction = &window->all[at];
	const ZydisDecodedOperand *memory = accessed_memory(instruction);
	ZydisRegister stored = stored_register(instruction);
	struct value base, index;

	if (!memory || !value_before(window, at, memory->mem.base, &base) ||
	    !value_before(window, at, memory->mem.index, &index) || index.is_indirect)
		return false;
	*out = (struct site_operand){
		.displacement = (int64_t)((uint64_t)memory->mem.disp.value + base.constant +
					  (uint64_t)index.constant * memory->mem.scale),
		.slot = base.slot,
		.base = base.reg,
		.index = index.reg,
		.scale = memory->mem.scale,
		.size = MIN(memory->size / 8U, LINE_BYTES),
		.is_indirect = base.is_indirect,
		.writes = (memory->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0,
		.is_atomic = (instruction->header.attributes & ZYDIS_ATTRIB_HAS_LOCK) ||
			     instruction->header.mnemonic == ZYDIS_MNEMONIC_XCHG,
		.is_tested = is_tested(window, at),
		.to_store = stored && at >= window->tick && is_kept(window, at, stored)
				    ? register_number(stored)
				    : NO_REGISTER,
	};
	/* A stack is unwound from there, with the tick's registers. */
	if (is_kept(window, at, ZYDIS_REGISTER_RSP) && is_kept(window, at, ZYDIS_REGISTER_RBP))
		out->distance = (int8_t)(window->starts[at] - window->starts[window->tick]);
	return true;
}

static bool is_near(const struct window *window, int at)
{
	for (int i = window->tick; i < at; i++)
		if (window->all[i].header.meta.category == ZYDIS_CATEGORY_COND_BR)
			return false;
	return at >= window->tick - NEAR_BEFORE && at < window->tick + NEAR_AFTER;
}

static void add_access(struct line_site *site, const struct window *window, int at,
		       const struct user_regs *regs)
{
	struct site_operand operand;

	if (at < window->first || at >= window->end || !describe_access(window, at, &operand))
		return;
	operand.is_near = is_near(window, at);
	site_add(site, operand, regs);
}

struct line_site site_decode(const struct code_excerpt *code, const struct user_regs *regs)
{
	g_autofree struct window *window = g_new0(struct window, 1);
	struct line_site site = {0};

	fill_window(code, window);
	for (int distance = 0; distance < FAR_BEFORE; distance++) {
		add_access(&site, window, window->tick - distance - 1, regs);
		add_access(&site, window, window->tick + distance, regs);
	}
	return site;
}

struct store site_previous_store(const struct code_excerpt *code, const struct user_regs *regs)
{
	int previous[CODE_BYTES_BEFORE + 1];
	struct instruction store;

	vote_on_boundaries(code, previous);

	int start = previous[code->before];

	if (start < 0 || !decode_at(code, start, &store))
		return (struct store){code->pc, 0};

	return (struct store){code->pc - store.header.length,
			      register_value(regs, register_number(stored_register(&store)))};
}
