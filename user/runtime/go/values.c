#include "runtime/go/values.h"

#include <string.h>

#define MAX_STORES_SEARCHED 512

struct store {
	remote_addr address;
	struct value value;
	uint8_t bytes;
	guint previous; /* its index, plus one */
};

GArray *stores_new(void)
{
	return array_new(sizeof(struct store), NULL);
}

struct value read_value(const struct path_memory *memory, remote_addr address, size_t bytes)
{
	const struct go_vm *vm = memory->vm;
	const struct go_segments *segments = go_segments_of(vm->functions);
	const struct stack_copy *copy = memory->stack ? &memory->stack->copy : NULL;
	uint64_t number = 0;

	if (copy && address - copy->base < copy->size &&
	    copy->size - (address - copy->base) >= bytes)
		memcpy(&number, copy->bytes + (address - copy->base), bytes);
	else if (address >= segments->text && address < segments->variables)
		go_read_constant(vm->functions, address, &number, bytes);
	/* Of the heap, only pointers are likely to be the same when the code gets there. */
	else if (!copy || bytes != sizeof(remote_addr) || address >= IMAGINED_STACK ||
		 process_maps_device(vm->process) ||
		 !process_read(vm->process, address, &number, bytes))
		return UNKNOWN;
	return known(number);
}

struct value load_value(const struct path_memory *memory, const struct path_values *values,
			struct value address, size_t bytes)
{
	guint index = values->latest_store;

	if (!address.is_known || bytes > sizeof(uint64_t))
		return UNKNOWN;
	for (int searched = 0; index; searched++) {
		const struct store *store = &g_array_index(memory->stores, struct store, index - 1);

		if (searched == MAX_STORES_SEARCHED)
			return UNKNOWN;
		if (address.number - store->address < store->bytes ||
		    store->address - address.number < bytes)
			return address.number == store->address && bytes == store->bytes
				       ? store->value
				       : UNKNOWN;
		index = store->previous;
	}
	return read_value(memory, address.number, bytes);
}

static void store_value(const struct path_memory *memory, struct path_values *values,
			struct value address, size_t bytes, struct value value)
{
	if (!address.is_known)
		return;
	value.is_literal = false;
	*(struct store *)array_add(memory->stores) =
		(struct store){address.number, value, (uint8_t)bytes, values->latest_store};
	values->latest_store = memory->stores->len;
}

struct value operand_address(const struct path_values *values, const struct operand *operand)
{
	const struct value base =
		operand->base == NO_REGISTER ? known(0) : values->registers[operand->base];
	const struct value index =
		operand->index == NO_REGISTER ? known(0) : values->registers[operand->index];

	return (struct value){
		base.number + index.number * operand->scale + (uint64_t)operand->number,
		.is_known = operand->kind == OPERAND_MEMORY && base.is_known && index.is_known};
}

static struct value cut(struct value value, size_t bytes)
{
	if (bytes < sizeof(uint64_t))
		value.number &= (1ULL << 8 * bytes) - 1;
	return value;
}

struct value get_operand(const struct path_memory *memory, const struct path_values *values,
			 const struct operand *operand)
{
	if (operand->kind == OPERAND_REGISTER)
		return cut(values->registers[operand->base], operand->bytes);
	if (operand->kind == OPERAND_MEMORY)
		return load_value(memory, values, operand_address(values, operand), operand->bytes);
	return (struct value){(uint64_t)operand->number, operand->kind == OPERAND_NUMBER,
			      operand->kind == OPERAND_NUMBER && (uint64_t)operand->number <= 1};
}

void set_operand(const struct path_memory *memory, struct path_values *values,
		 const struct operand *operand, struct value value)
{
	if (operand->kind == OPERAND_REGISTER)
		values->registers[operand->base] = cut(value, operand->bytes);
	else if (operand->kind == OPERAND_MEMORY)
		store_value(memory, values, operand_address(values, operand), operand->bytes,
			    cut(value, operand->bytes));
}

struct value calculate_value(enum op_kind kind, struct value a, struct value b)
{
	uint64_t number = kind == OP_ADD	  ? a.number + b.number
			  : kind == OP_SUBTRACT	  ? a.number - b.number
			  : kind == OP_SHIFT_LEFT ? a.number << b.number % 64
			  : kind == OP_OR	  ? a.number | b.number
						  : a.number & b.number;

	return (struct value){number, .is_known = a.is_known && b.is_known};
}

void spoil_registers(struct path_values *values, unsigned int registers)
{
	for (int i = 0; i < REGISTER_COUNT; i++)
		if (registers >> i & 1)
			values->registers[i] = UNKNOWN;
}

void spoil_by_call(struct path_values *values)
{
	spoil_registers(values, ~(1U << USER_SP));
}
