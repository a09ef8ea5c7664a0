#include "runtime/jvm/bytecodes.h"

#include <string.h>

enum {
	OP_FIRST_ARITHMETIC = 96,
	OP_FIRST_NEGATION = 116,
	OP_IINC = 132,
	OP_LAST_CONVERSION = 147,
	OP_WIDE = 196,
	OP_FIRST_INTERNAL = 203,
};

#define MAX_RECEIVER_DISTANCE 16
#define ARRAY_DATA 8

/* What the interpreter's own opcodes have replaced. Those for a pair replace only its first. */
static const uint8_t ORIGINALS[] = {
	180, 180, 180, 180, 180, 180, 180, 180, 181, 181, 181, 181, 181, 181, 181, 181, 181, 42,
	42,  42,  42,  21,  21,	 21,  182, 171, 171, 18,  19,  177, 182, 180, 181, 42,	21,
};

static const struct {
	uint8_t first, last, length;
} LONGER[] = {
	{16, 16, 2},   {17, 17, 3},   {18, 18, 2},   {19, 20, 3},   {21, 25, 2},   {54, 58, 2},
	{132, 132, 3}, {153, 168, 3}, {169, 169, 2}, {178, 184, 3}, {185, 186, 5}, {187, 187, 3},
	{188, 188, 2}, {189, 189, 3}, {192, 193, 3}, {197, 197, 4}, {198, 199, 3}, {200, 201, 5},
};

static int64_t int_at(const uint8_t *code, size_t size, size_t at)
{
	int32_t value = 0;

	if (at + sizeof(value) <= size)
		memcpy(&value, code + at, sizeof(value));
	return GINT32_FROM_BE(value);
}

static int64_t length_at(const uint8_t *code, size_t size, size_t at, uint8_t opcode)
{
	size_t table = (at + 4) & ~(size_t)3;
	int64_t padded = (int64_t)(table - at);

	if (opcode == OP_TABLESWITCH)
		return padded + 12 +
		       4 * (int_at(code, size, table + 8) - int_at(code, size, table + 4) + 1);
	if (opcode == OP_LOOKUPSWITCH)
		return padded + 8 + 8 * int_at(code, size, table + 4);
	if (opcode == OP_WIDE)
		return at + 1 < size && code[at + 1] == OP_IINC ? 6 : 4;
	for (size_t i = 0; i < G_N_ELEMENTS(LONGER); i++)
		if (opcode >= LONGER[i].first && opcode <= LONGER[i].last)
			return LONGER[i].length;
	/* A debugger's breakpoint hides the opcode. */
	return opcode < OP_FIRST_INTERNAL - 1;
}

static bool names_member(uint8_t opcode)
{
	return opcode >= OP_GETSTATIC && opcode <= OP_INVOKEINTERFACE;
}

static struct instruction decode(const uint8_t *at, uint8_t opcode, int bci)
{
	if (opcode >= OP_ICONST_0 && opcode <= OP_ICONST_5)
		return (struct instruction){bci, OP_SIPUSH, .operand = opcode - OP_ICONST_0};
	if (opcode == OP_BIPUSH || opcode == OP_SIPUSH)
		return (struct instruction){bci, OP_SIPUSH,
					    .operand = opcode == OP_BIPUSH
							       ? (int8_t)at[1]
							       : (int16_t)(at[1] << 8 | at[2])};
	if (opcode >= OP_ALOAD_0 && opcode <= OP_ALOAD_3)
		return (struct instruction){bci, OP_ALOAD, .operand = opcode - OP_ALOAD_0};
	if ((opcode >= OP_FIRST_BRANCH && opcode <= OP_GOTO) || opcode == OP_IFNULL ||
	    opcode == OP_IFNONNULL)
		return (struct instruction){bci, opcode, .jump = (int16_t)(at[1] << 8 | at[2])};
	/* Linking has put the index of a member in the processor's byte order. */
	return (struct instruction){bci, opcode,
				    .operand = opcode == OP_ALOAD     ? at[1]
					       : names_member(opcode) ? at[2] << 8 | at[1]
								      : 0};
}

GArray *jvm_decode_instructions(const uint8_t *code, size_t size)
{
	GArray *instructions = array_new(sizeof(struct instruction), NULL);

	for (size_t at = 0; at < size;) {
		size_t internal = (size_t)code[at] - OP_FIRST_INTERNAL;
		uint8_t opcode = internal < sizeof(ORIGINALS) ? ORIGINALS[internal] : code[at];
		int64_t length = length_at(code, size, at, opcode);

		if (length <= 0 || (uint64_t)length > size - at)
			break;
		*(struct instruction *)array_add(instructions) = decode(code + at, opcode, (int)at);
		at += length;
	}
	return instructions;
}

GArray *jvm_instructions_of(const struct jvm_code *code, const struct java_method *method)
{
	g_autofree uint8_t *bytes = g_malloc(method->code_size + 1);

	return jvm_decode_instructions(bytes, process_read_some(code->names->process, method->code,
								bytes, method->code_size));
}

static uint64_t word_at(const struct jvm_code *code, remote_addr address)
{
	return process_word(code->names->process, address);
}

static uint64_t constant(const struct jvm_code *code, const struct java_method *method,
			 uint16_t index)
{
	return word_at(code, method->pool + code->layout->pool_size + index * sizeof(remote_addr));
}

/* The instruction has an index into the pool's cache, whose entry has that into the pool. */
static uint16_t constant_index(const struct jvm_code *code, const struct java_method *method,
			       const struct instruction *instruction)
{
	const struct link_layout *links = instruction->opcode <= OP_PUTFIELD
						  ? &code->layout->field_links
						  : &code->layout->method_links;

	if (!method->pool_cache || links->size <= 0)
		return 0;

	remote_addr first = method->pool_cache + links->start;

	if (links->is_array)
		first = word_at(code, first) + ARRAY_DATA;
	return (uint16_t)word_at(code, first + (uint64_t)instruction->operand * links->size +
					       links->constant_index);
}

/* Up to JDK 8 the entry has the class or its tagged name; later, the index of each. */
static char *class_at(const struct jvm_code *code, const struct java_method *method, uint16_t index,
		      remote_addr *klass)
{
	const struct member classes = code->layout->pool_classes;
	uint64_t entry = constant(code, method, index);

	if (!classes.size && !(entry & 1)) {
		*klass = entry;
		return jvm_class_name(code->names, entry);
	}
	if (classes.size)
		*klass = word_at(code, word_at(code, method->pool + classes.offset) + ARRAY_DATA +
					       (uint16_t)entry * sizeof(remote_addr));

	g_autofree char *internal = jvm_symbol_text(
		code->names,
		classes.size ? constant(code, method, (uint16_t)(entry >> 16)) : entry - 1);

	return internal ? jvm_external_name(internal) : NULL;
}

static int count_arguments(const char *signature)
{
	int count = 0;

	for (const char *at = signature + (*signature == '('); *at && *at != ')'; at++) {
		count += *at != '[';
		if (*at == 'L' && !(at = strchr(at, ';')))
			break;
	}
	return count;
}

bool jvm_member_name(const struct jvm_code *code, const struct java_method *method,
		     const struct instruction *instruction, struct member_name *out)
{
	uint16_t index =
		names_member(instruction->opcode) ? constant_index(code, method, instruction) : 0;

	*out = (struct member_name){0};
	if (!index)
		return false;

	uint64_t reference = constant(code, method, index);
	uint64_t name_and_type = constant(code, method, (uint16_t)(reference >> 16));
	g_autofree char *signature = jvm_symbol_text(
		code->names, constant(code, method, (uint16_t)(name_and_type >> 16)));

	out->class = class_at(code, method, (uint16_t)reference, &out->klass);
	out->name = jvm_symbol_text(code->names, constant(code, method, (uint16_t)name_and_type));
	if (!out->class || !out->name || !signature)
		return false;
	out->full = g_strconcat(out->class, ".", out->name, NULL);
	out->arguments = count_arguments(signature);
	return true;
}

void member_name_clear(struct member_name *member)
{
	g_free(member->class);
	g_free(member->name);
	g_free(member->full);
}

/* How many values an instruction takes to make one; -1 if it is not that simple. */
static int count_inputs(const struct jvm_code *code, const struct java_method *method,
			const struct instruction *instruction)
{
	uint8_t opcode = instruction->opcode;
	auto_member struct member_name callee = {0};

	if (opcode <= OP_ALOAD_3 || opcode == OP_GETSTATIC)
		return 0;
	if (opcode >= OP_FIRST_ARITHMETIC && opcode < OP_FIRST_NEGATION)
		return 2;
	if (opcode == OP_GETFIELD || opcode == OP_CHECKCAST ||
	    (opcode > OP_IINC && opcode <= OP_LAST_CONVERSION))
		return 1;
	return opcode >= OP_INVOKEVIRTUAL && jvm_member_name(code, method, instruction, &callee)
		       ? callee.arguments + (opcode != OP_INVOKESTATIC)
		       : -1;
}

const struct instruction *jvm_receiver_of(const struct jvm_code *code,
					  const struct java_method *method,
					  const GArray *instructions,
					  const struct instruction *call)
{
	const struct instruction *first = (const void *)instructions->data;
	int above = count_inputs(code, method, call) - 1;

	for (ptrdiff_t back = 1; above >= 0 && back <= MIN(call - first, MAX_RECEIVER_DISTANCE);
	     back++) {
		if (!above)
			return call - back;

		int inputs = count_inputs(code, method, call - back);

		above = inputs < 0 ? -1 : above + inputs - 1;
	}
	return NULL;
}
