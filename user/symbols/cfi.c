#include "symbols/cfi.h"

#include <dwarf.h>

/* These bound the time of one step. Compilers stay far below them. */
#define MAX_FDE_BYTES (256 << 10)
#define MAX_CIE_BYTES 256
#define MAX_REMEMBERED_STATES 8

#define PRIMARY_OPCODE 0xc0
#define POINTER_FORMAT 0x0f

/* Where the description of one function, its FDE, lies. */
struct function_entry {
	uint64_t start;
	uint32_t offset;
};

struct cfi {
	uint8_t *bytes;
	size_t size;
	uint64_t address;
	GArray *functions; /* struct function_entry, ascending */
};

/* What several functions have in common. */
struct cie {
	uint64_t code_factor;
	uint64_t data_factor;
	uint64_t return_register;
	uint8_t pointer_encoding;
	bool has_extra_data;
	bool is_signal_frame;
	struct byte_reader instructions;
};

struct fde {
	struct cie cie;
	uint64_t start;
	uint64_t size;
	struct byte_reader instructions;
};

static uint64_t read_encoded(struct byte_reader *reader, uint8_t encoding)
{
	static const uint8_t sizes[] = {[DW_EH_PE_absptr] = 8,
					[DW_EH_PE_udata2] = 2,
					[DW_EH_PE_udata4] = 4,
					[DW_EH_PE_udata8] = 8,
					[7] = 0};
	bool is_signed = encoding & DW_EH_PE_signed;
	size_t size = sizes[encoding & 7];

	if ((encoding & 7) == DW_EH_PE_uleb128)
		return read_leb128(reader, is_signed);
	if (size)
		return is_signed ? read_signed(reader, size) : read_unsigned(reader, size);
	reader->has_failed = true;
	return 0;
}

static uint64_t read_pointer(const struct cfi *cfi, struct byte_reader *reader, uint8_t encoding)
{
	uint64_t here = cfi->address + (uint64_t)(reader->at - cfi->bytes);
	int base = encoding & ~POINTER_FORMAT;

	reader->has_failed |= base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel;
	return read_encoded(reader, encoding) + (base == DW_EH_PE_pcrel ? here : 0);
}

/* The entry at `offset`, less its length. */
static struct byte_reader entry_at(const struct cfi *cfi, uint64_t offset)
{
	struct byte_reader all = {cfi->bytes, cfi->bytes + cfi->size, false};

	read_block(&all, offset);
	return read_block(&all, read_unsigned(&all, 4));
}

/* Each letter of the augmentation announces one field of `data`. */
static bool read_augmentation(const uint8_t *letters, struct byte_reader data, struct cie *out)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			out->pointer_encoding = read_unsigned(&data, 1);
		else if (*letters == 'P')
			read_encoded(&data, read_unsigned(&data, 1));
		else if (*letters == 'L')
			read_unsigned(&data, 1);
		else if (*letters == 'S')
			out->is_signal_frame = true;
	}
	return !data.has_failed;
}

static bool read_cie(struct byte_reader entry, struct cie *out)
{
	if (entry.end - entry.at > MAX_CIE_BYTES || read_unsigned(&entry, 4))
		return false;

	uint64_t version = read_unsigned(&entry, 1);
	const uint8_t *letters = entry.at;

	while (read_unsigned(&entry, 1))
		continue;
	/* The sizes of an address and of a segment. */
	read_block(&entry, version >= 4 ? 2 : 0);
	*out = (struct cie){.code_factor = read_uleb(&entry)};
	out->data_factor = read_sleb(&entry);
	out->return_register = version == 1 ? read_unsigned(&entry, 1) : read_uleb(&entry);
	if (entry.has_failed || out->return_register >= USER_REG_COUNT)
		return false;
	out->has_extra_data = *letters == 'z';
	if (*letters && (!out->has_extra_data ||
			 !read_augmentation(letters, read_block(&entry, read_uleb(&entry)), out)))
		return false;
	out->instructions = entry;
	return !entry.has_failed;
}

static bool read_fde(const struct cfi *cfi, struct byte_reader entry, struct fde *out)
{
	uint64_t offset = (uint64_t)(entry.at - cfi->bytes);
	uint64_t back_to_cie = read_unsigned(&entry, 4);

	if (!back_to_cie || entry.end - entry.at > MAX_FDE_BYTES ||
	    !read_cie(entry_at(cfi, offset - back_to_cie), &out->cie))
		return false;
	out->start = read_pointer(cfi, &entry, out->cie.pointer_encoding);
	out->size = read_encoded(&entry, out->cie.pointer_encoding);
	if (out->cie.has_extra_data)
		read_block(&entry, read_uleb(&entry));
	out->instructions = entry;
	return !entry.has_failed;
}

static int compare_functions(const void *left, const void *right)
{
	const struct function_entry *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

struct cfi *cfi_new(uint8_t *bytes, size_t size, uint64_t address)
{
	struct cfi *cfi = g_new(struct cfi, 1);
	struct fde fde;

	*cfi = (struct cfi){bytes, size, address, array_new(sizeof(struct function_entry), NULL)};
	for (uint32_t offset = 0; offset < size;) {
		const struct byte_reader entry = entry_at(cfi, offset);

		/* An empty entry ends the table. */
		if (!bytes_remain(&entry))
			break;
		if (read_fde(cfi, entry, &fde) && fde.size)
			*(struct function_entry *)array_add(cfi->functions) =
				(struct function_entry){fde.start, offset};
		offset = (uint32_t)(entry.end - bytes);
	}
	g_array_sort(cfi->functions, compare_functions);
	return cfi;
}

void cfi_free(struct cfi *cfi)
{
	if (!cfi)
		return;
	g_array_unref(cfi->functions);
	g_free(cfi->bytes);
	g_free(cfi);
}

struct interpreter {
	const struct cfi *cfi;
	const struct cie *cie;
	struct byte_reader code;
	uint64_t location;
	struct unwind_rules *rules;
	struct unwind_rules initial;
	struct unwind_rules remembered[MAX_REMEMBERED_STATES];
	size_t depth;
};

/* Those of other registers, such as the vector ones, lead to no caller. */
static void set_rule(struct interpreter *state, uint64_t number, struct unwind_rule rule)
{
	if (number < USER_REG_COUNT)
		state->rules->registers[number] = rule;
}

static void set_offset(struct interpreter *state, uint64_t number, uint64_t units, bool is_saved)
{
	set_rule(state, number,
		 (struct unwind_rule){RULE_OFFSET, is_saved,
				      .offset = units * state->cie->data_factor});
}

static void restore_rule(struct interpreter *state, uint64_t number)
{
	if (number < USER_REG_COUNT)
		set_rule(state, number, state->initial.registers[number]);
}

static struct unwind_rule read_expression(struct byte_reader *code, bool is_saved)
{
	return (struct unwind_rule){RULE_EXPRESSION, is_saved,
				    .expression = read_block(code, read_uleb(code))};
}

/* The instructions whose first operand is a register. */
static bool run_on_register(struct interpreter *state, uint8_t opcode)
{
	struct byte_reader *code = &state->code;
	struct unwind_rule *frame = &state->rules->frame_address;
	uint64_t number = read_uleb(code);

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		set_offset(state, number, read_leb128(code, opcode == DW_CFA_offset_extended_sf),
			   true);
		return true;
	case DW_CFA_GNU_negative_offset_extended:
		set_offset(state, number, -read_uleb(code), true);
		return true;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		set_offset(state, number, read_leb128(code, opcode == DW_CFA_val_offset_sf), false);
		return true;
	case DW_CFA_restore_extended:
		restore_rule(state, number);
		return true;
	case DW_CFA_undefined:
		set_rule(state, number, (struct unwind_rule){.kind = RULE_UNDEFINED});
		return true;
	case DW_CFA_same_value:
		set_rule(state, number, (struct unwind_rule){.kind = RULE_SAME});
		return true;
	case DW_CFA_register:
		set_rule(state, number,
			 (struct unwind_rule){RULE_REGISTER, .number = read_uleb(code)});
		return true;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		set_rule(state, number, read_expression(code, opcode == DW_CFA_expression));
		return true;
	case DW_CFA_def_cfa:
		frame->offset = read_uleb(code);
		break;
	case DW_CFA_def_cfa_sf:
		frame->offset = read_sleb(code) * state->cie->data_factor;
		break;
	case DW_CFA_def_cfa_register:
		break;
	default:
		return false;
	}
	frame->kind = RULE_REGISTER;
	frame->number = number;
	return true;
}

static bool run_extended(struct interpreter *state, uint8_t opcode)
{
	struct byte_reader *code = &state->code;

	switch (opcode) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* a signature is always cut off */
		return true;
	case DW_CFA_GNU_args_size:
		read_uleb(code);
		return true;
	case DW_CFA_set_loc:
		state->location = read_pointer(state->cfi, code, state->cie->pointer_encoding);
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		state->location += read_unsigned(code, 1U << (opcode - DW_CFA_advance_loc1)) *
				   state->cie->code_factor;
		return true;
	case DW_CFA_remember_state:
		if (state->depth == MAX_REMEMBERED_STATES)
			return false;
		state->remembered[state->depth++] = *state->rules;
		return true;
	case DW_CFA_restore_state:
		if (!state->depth)
			return false;
		*state->rules = state->remembered[--state->depth];
		return true;
	case DW_CFA_def_cfa_offset:
		state->rules->frame_address.offset = read_uleb(code);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		state->rules->frame_address.offset = read_sleb(code) * state->cie->data_factor;
		return true;
	case DW_CFA_def_cfa_expression:
		state->rules->frame_address = read_expression(code, false);
		return true;
	default:
		return run_on_register(state, opcode);
	}
}

static bool run_until(struct interpreter *state, struct byte_reader instructions, uint64_t address)
{
	state->code = instructions;
	while (bytes_remain(&state->code) && state->location <= address) {
		uint8_t opcode = read_unsigned(&state->code, 1);
		uint8_t operand = opcode & ~PRIMARY_OPCODE;

		if ((opcode & PRIMARY_OPCODE) == DW_CFA_advance_loc)
			state->location += operand * state->cie->code_factor;
		else if ((opcode & PRIMARY_OPCODE) == DW_CFA_offset)
			set_offset(state, operand, read_uleb(&state->code), true);
		else if ((opcode & PRIMARY_OPCODE) == DW_CFA_restore)
			restore_rule(state, operand);
		else if (!run_extended(state, opcode))
			return false;
	}
	return !state->code.has_failed;
}

static bool find_fde(const struct cfi *cfi, uint64_t address, struct fde *out)
{
	const struct function_entry *entry = last_at_or_below(cfi->functions, address);

	return entry && read_fde(cfi, entry_at(cfi, entry->offset), out) &&
	       address - out->start < out->size;
}

bool cfi_rules_at(const struct cfi *cfi, uint64_t address, struct unwind_rules *out)
{
	struct fde fde;
	/* Not zeroed: most of it is for remembered states, and this runs for every frame. */
	struct interpreter state;

	if (!cfi || !find_fde(cfi, address, &fde))
		return false;
	*out = (struct unwind_rules){.frame_address.kind = RULE_UNDEFINED,
				     .return_register = fde.cie.return_register,
				     .is_signal_frame = fde.cie.is_signal_frame};
	state.cfi = cfi;
	state.cie = &fde.cie;
	state.location = fde.start;
	state.rules = out;
	state.initial = *out;
	state.depth = 0;
	if (!run_until(&state, fde.cie.instructions, address))
		return false;
	state.initial = *out;
	return run_until(&state, fde.instructions, address);
}
