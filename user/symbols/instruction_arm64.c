/* The encodings are those of the Arm Architecture Reference Manual, chapter C4. */
#include "symbols/instruction_arm64.h"

#define WORD 8
#define PAGE_BITS 12

static bool is(uint32_t word, uint32_t mask, uint32_t bits)
{
	return (word & mask) == bits;
}

static uint32_t field(uint32_t word, int lowest, int width)
{
	return word >> lowest & ((1U << width) - 1);
}

static uint64_t signed_field(uint32_t word, int lowest, int width)
{
	uint64_t sign = 1ULL << (width - 1);

	return (field(word, lowest, width) ^ sign) - sign;
}

/* Number 31 is the stack pointer in some places, and zero in the others. */
static uint8_t register_or_sp(uint32_t word, int lowest)
{
	return field(word, lowest, 5);
}

static uint8_t register_or_zero(uint32_t word, int lowest)
{
	return field(word, lowest, 5) == ARM64_SP ? ARM64_ZERO : field(word, lowest, 5);
}

static uint32_t bit_of(uint8_t number)
{
	return number < ARM64_REGISTERS ? 1U << number : 0;
}

/* A run of ones, rotated within an element, which repeats across the word. */
static uint64_t bit_pattern(uint32_t word)
{
	uint32_t sizes = field(word, 22, 1) << 6 | (~field(word, 10, 6) & 0x3f);
	unsigned int size = sizes > 1 ? 1U << (31 - __builtin_clz(sizes)) : 2;
	unsigned int ones = (field(word, 10, 6) & (size - 1)) + 1;
	unsigned int rotation = field(word, 16, 6) & (size - 1);
	uint64_t pattern = UINT64_MAX >> (64 - ones);

	for (; size < 64; size *= 2)
		pattern |= pattern << size;
	return rotation ? pattern >> rotation | pattern << (64 - rotation) : pattern;
}

/* A move of a field of bits. Only one that starts at the lowest bit scales an index. */
static void decode_low_bits(uint32_t word, struct instruction_arm64 *out)
{
	uint32_t rotation = field(word, 16, 6), highest = field(word, 10, 6);

	if (rotation && rotation <= highest)
		return;
	out->operation = OPERATION_AND;
	out->base = register_or_zero(word, 5);
	out->value = UINT64_MAX >> (63 - highest);
	out->shift = -rotation % (8U * out->size);
}

static void decode_with_constant(uint32_t word, remote_addr address, struct instruction_arm64 *out)
{
	bool sets_flags = field(word, 29, 1);

	out->target = register_or_zero(word, 0);
	if (is(word, 0x1f000000, 0x10000000)) {
		uint64_t distance = signed_field(word, 5, 19) << 2 | field(word, 29, 2);

		out->operation = OPERATION_SET;
		out->size = WORD;
		out->value = field(word, 31, 1) ? ((address >> PAGE_BITS) + distance) << PAGE_BITS
						: address + distance;
	} else if (is(word, 0x1f800000, 0x11000000)) {
		uint64_t amount = (uint64_t)field(word, 10, 12) << (12 * field(word, 22, 1));

		out->operation = OPERATION_ADD;
		out->target = sets_flags ? out->target : register_or_sp(word, 0);
		out->base = register_or_sp(word, 5);
		out->value = field(word, 30, 1) ? -amount : amount;
	} else if (is(word, 0x7f8003e0, 0x320003e0)) {
		out->operation = OPERATION_SET;
		out->target = register_or_sp(word, 0);
		out->value = bit_pattern(word);
	} else if (is(word, 0x1f800000, 0x12000000) && field(word, 29, 2) != 3) {
		out->target = register_or_sp(word, 0);
		if (!field(word, 30, 1)) {
			out->operation = field(word, 29, 1) ? OPERATION_OR : OPERATION_AND;
			out->base = register_or_zero(word, 5);
			out->value = bit_pattern(word);
		}
	} else if (is(word, 0x7f800000, 0x53000000)) {
		decode_low_bits(word, out);
	} else if (is(word, 0x7f800000, 0x72800000)) {
		out->operation = OPERATION_INSERT;
		out->shift = 16 * field(word, 21, 2);
		out->value = field(word, 5, 16);
	} else if (is(word, 0x3f800000, 0x12800000)) {
		uint64_t bits = (uint64_t)field(word, 5, 16) << (16 * field(word, 21, 2));

		out->operation = OPERATION_SET;
		out->value = field(word, 30, 1) ? bits : ~bits;
	}
	if (out->operation == OPERATION_SET && out->size < WORD)
		out->value = (uint32_t)out->value;
	out->written = bit_of(out->target);
}

static void decode_with_registers(uint32_t word, struct instruction_arm64 *out)
{
	bool is_extended = is(word, 0x1fe00000, 0x0b200000);

	out->target = is_extended && !field(word, 29, 1) ? register_or_sp(word, 0)
							 : register_or_zero(word, 0);
	/* A conditional comparison has flags where the others have their target. */
	if (is(word, 0x1fe00000, 0x1a400000))
		out->target = ARM64_NONE;
	out->written = bit_of(out->target);
	if (is(word, 0x7fe0ffe0, 0x2a0003e0)) {
		out->operation = OPERATION_ADD;
		out->base = register_or_zero(word, 16);
	} else if (is_extended || is(word, 0x1fe00000, 0x0b000000)) {
		out->operation = OPERATION_ADD;
		out->base = is_extended ? register_or_sp(word, 5) : register_or_zero(word, 5);
		out->index = register_or_zero(word, 16);
		out->shift = field(word, 10, is_extended ? 3 : 6);
		out->subtracts_index = field(word, 30, 1);
	}
}

static void decode_flow(uint32_t word, remote_addr address, struct instruction_arm64 *out)
{
	if (is(word, 0x7c000000, 0x14000000)) {
		out->operation = field(word, 31, 1) ? OPERATION_CALL : OPERATION_JUMP;
		out->value = address + signed_field(word, 0, 26) * INSTRUCTION_BYTES;
	} else if (is(word, 0xff000000, 0x54000000) || is(word, 0x7c000000, 0x34000000)) {
		bool tests_bit = is(word, 0x7e000000, 0x36000000);

		out->operation = OPERATION_BRANCH;
		out->target = field(word, 29, 1) ? register_or_zero(word, 0) : ARM64_NONE;
		out->value =
			address + signed_field(word, 5, tests_bit ? 14 : 19) * INSTRUCTION_BYTES;
		out->branches_if_zero = !field(word, 24, 1);
		out->tested_bits = tests_bit
					   ? 1ULL << (field(word, 31, 1) << 5 | field(word, 19, 5))
					   : UINT64_MAX >> (64 - 8 * out->size);
	} else if (is(word, 0xfedff000, 0xd61f0000)) {
		/* These cover the forms that check a signature. */
		out->operation = field(word, 21, 1) ? OPERATION_CALL : OPERATION_JUMP;
		out->base = register_or_zero(word, 5);
	} else if (is(word, 0xfffff000, 0xd65f0000)) {
		out->operation = OPERATION_RETURN;
		out->base = field(word, 11, 1) ? ARM64_LR : register_or_zero(word, 5);
	} else if (is(word, 0xffe0001f, 0xd4000001)) {
		out->operation = OPERATION_SYSTEM_CALL;
		out->written = bit_of(0);
	} else if (is(word, 0xff000000, 0xd4000000)) {
		out->operation = OPERATION_TRAP;
	} else if (is(word, 0xffffe01f, 0xd503201f)) {
		out->operation = OPERATION_HINT;
	} else if (is(word, 0xffe00000, 0xd5200000)) {
		if (is(word, 0xffffffe0, 0xd53bd040))
			out->operation = OPERATION_THREAD_POINTER;
		out->target = register_or_zero(word, 0);
		out->written = bit_of(out->target);
	}
}

/* Those that acquire or release, the exclusive ones, and compare-and-swap. */
static void decode_ordered(uint32_t word, struct instruction_arm64 *out)
{
	bool is_exclusive = !field(word, 23, 1), is_pair = field(word, 21, 1);
	uint8_t other = register_or_zero(word, 16);

	*(out->operation == OPERATION_LOAD ? &out->acquires : &out->releases) = field(word, 15, 1);
	if (is_pair && (!is_exclusive || !field(word, 31, 1))) {
		out->operation = OPERATION_ATOMIC;
		out->acquires = field(word, 22, 1);
		out->releases = field(word, 15, 1);
		out->atomic = is_exclusive ? ATOMIC_OTHER : ATOMIC_COMPARE;
		out->second = out->target;
		out->target = other;
		out->written = is_exclusive ? bit_of(other + 1) : 0;
	} else if (is_exclusive) {
		out->atomic = ATOMIC_EXCLUSIVE;
		out->second = is_pair ? register_or_zero(word, 10) : ARM64_NONE;
		out->written = out->operation == OPERATION_STORE ? bit_of(other) : 0;
	}
}

static void decode_atomic(uint32_t word, struct instruction_arm64 *out)
{
	const uint32_t add = 0, swap = 8, load_and_acquire = 12;
	uint32_t kind = field(word, 12, 4);

	out->operation = kind == load_and_acquire ? OPERATION_LOAD : OPERATION_ATOMIC;
	if (kind == load_and_acquire)
		return;
	out->acquires = field(word, 23, 1);
	out->releases = field(word, 22, 1);
	out->atomic = kind == add ? ATOMIC_ADD : kind == swap ? ATOMIC_SWAP : ATOMIC_OTHER;
	out->second = register_or_zero(word, 16);
}

static void decode_pair(uint32_t word, bool is_vector, struct instruction_arm64 *out)
{
	out->size = 4 << (is_vector ? field(word, 30, 2) : field(word, 31, 1));
	out->second = is_vector ? ARM64_NONE : register_or_zero(word, 10);
	out->value = signed_field(word, 15, 7) * out->size;
	out->moves_base = field(word, 23, 1);
	out->moves_base_last = out->moves_base && !field(word, 24, 1);
	if (is_vector)
		out->size *= 2;
}

static void decode_single(uint32_t word, bool is_vector, struct instruction_arm64 *out)
{
	if (field(word, 23, 1) && is_vector)
		out->size = 16;
	else if (field(word, 23, 1))
		out->operation = out->size == WORD ? OPERATION_HINT : OPERATION_LOAD;
	if (field(word, 24, 1) && field(word, 29, 1)) {
		out->value = (uint64_t)field(word, 10, 12) * out->size;
	} else if (field(word, 21, 1)) {
		out->index = register_or_zero(word, 16);
		out->shift = field(word, 12, 1) ? __builtin_ctz(out->size) : 0;
	} else {
		out->value = signed_field(word, 12, 9);
		out->moves_base = field(word, 10, 1);
		out->moves_base_last = out->moves_base && !field(word, 11, 1);
	}
}

static void decode_access(uint32_t word, remote_addr address, struct instruction_arm64 *out)
{
	bool is_vector = field(word, 26, 1);

	out->operation = field(word, 22, 1) ? OPERATION_LOAD : OPERATION_STORE;
	out->target = is_vector ? ARM64_NONE : register_or_zero(word, 0);
	out->base = register_or_sp(word, 5);
	out->size = 1 << field(word, 30, 2);
	if (is(word, 0x3f000000, 0x08000000)) {
		decode_ordered(word, out);
	} else if (is(word, 0x3b000000, 0x18000000)) {
		out->operation = field(word, 30, 2) == 3 ? OPERATION_HINT : OPERATION_LOAD;
		out->base = ARM64_NONE;
		out->size = field(word, 30, 1) ? WORD : 4;
		out->value = address + signed_field(word, 5, 19) * INSTRUCTION_BYTES;
	} else if (is(word, 0x3a000000, 0x28000000)) {
		decode_pair(word, is_vector, out);
	} else if (is(word, 0x3f200c00, 0x38200000)) {
		decode_atomic(word, out);
	} else if (is(word, 0x3a000000, 0x38000000) || is(word, 0x3f200c00, 0x19000000)) {
		decode_single(word, is_vector, out);
	} else {
		/* Such as the vectors' structures, which may move their base. */
		out->operation = OPERATION_OTHER;
		out->written = bit_of(out->target) | (field(word, 23, 1) ? bit_of(out->base) : 0);
	}
	if (out->operation == OPERATION_LOAD)
		out->written |= bit_of(out->second);
	if (out->operation == OPERATION_LOAD || out->operation == OPERATION_ATOMIC)
		out->written |= bit_of(out->target);
	if (out->moves_base)
		out->written |= bit_of(out->base);
}

/* Conversions to an integer, and moves out of a vector. */
static bool leaves_vectors(uint32_t word)
{
	const uint32_t into_vectors = 1 << 2 | 1 << 3 | 1 << 7;

	return is(word, 0xbfe0ec00, 0x0e002c00) ||
	       ((is(word, 0x7f20fc00, 0x1e200000) || is(word, 0x7f200000, 0x1e000000)) &&
		!(into_vectors >> field(word, 16, 3) & 1));
}

struct instruction_arm64 arm64_decode(uint32_t word, remote_addr address)
{
	struct instruction_arm64 out = {.target = ARM64_NONE,
					.second = ARM64_NONE,
					.base = ARM64_NONE,
					.index = ARM64_NONE,
					.size = field(word, 31, 1) ? WORD : 4};

	if (is(word, 0xffff0000, 0))
		out.operation = OPERATION_TRAP;
	else if (is(word, 0x1c000000, 0x10000000))
		decode_with_constant(word, address, &out);
	else if (is(word, 0x1c000000, 0x14000000))
		decode_flow(word, address, &out);
	else if (is(word, 0x0a000000, 0x08000000))
		decode_access(word, address, &out);
	else if (is(word, 0x0e000000, 0x0a000000))
		decode_with_registers(word, &out);
	else if (leaves_vectors(word))
		out.written = bit_of(register_or_zero(word, 0));
	return out;
}

uint64_t arm64_sum(const struct instruction_arm64 *instruction,
		   const uint64_t registers[ARM64_REGISTERS])
{
	bool has_base = instruction->base < ARM64_REGISTERS;
	bool has_index = instruction->index < ARM64_REGISTERS;
	uint64_t base = has_base ? registers[instruction->base] : 0;
	uint64_t index = has_index ? registers[instruction->index] << instruction->shift : 0;

	if ((has_base && !base) || (has_index && !index))
		return 0;
	return base + (instruction->moves_base_last ? 0 : instruction->value) +
	       (instruction->subtracts_index ? -index : index);
}

static uint64_t result_of(const struct instruction_arm64 *instruction,
			  const uint64_t registers[ARM64_REGISTERS])
{
	switch (instruction->operation) {
	case OPERATION_SET:
		return instruction->value;
	case OPERATION_INSERT:
		return (registers[instruction->target] & ~(0xffffULL << instruction->shift)) |
		       instruction->value << instruction->shift;
	case OPERATION_ADD:
		return arm64_sum(instruction, registers);
	default:
		return 0;
	}
}

void arm64_execute(const struct instruction_arm64 *instruction, const uint64_t loaded[2],
		   uint64_t registers[ARM64_REGISTERS])
{
	bool has_target = instruction->written & bit_of(instruction->target);
	bool loads_words = instruction->operation == OPERATION_LOAD && instruction->size == WORD;
	uint64_t result = has_target ? result_of(instruction, registers) : 0;
	uint64_t base = instruction->moves_base ? registers[instruction->base] : 0;

	for (int number = 0; number < ARM64_REGISTERS; number++)
		if (instruction->written & bit_of(number))
			registers[number] = 0;
	if (base)
		registers[instruction->base] = base + instruction->value;
	if (has_target)
		registers[instruction->target] = loads_words		     ? loaded[0]
						 : instruction->size == WORD ? result
									     : (uint32_t)result;
	if (loads_words && instruction->second < ARM64_REGISTERS)
		registers[instruction->second] = loaded[1];
}
