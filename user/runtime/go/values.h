/* What is known of the registers and the memory on a path through a function's code. */
#pragma once

#include "runtime/go/ops.h"
#include "runtime/go/stacks.h"

/* Where no process has memory. */
#define IMAGINED_STACK 0xf000000000000000ULL
#define IMAGINED_HEAP 0xf100000000000000ULL

struct value {
	uint64_t number;
	bool is_known;
	bool is_literal; /* a 0 or a 1 from the code itself, and never yet in memory */
};

/* Shared by the paths of one walk. */
struct path_memory {
	const struct go_vm *vm;
	const struct go_stack *stack; /* NULL for any call of the function */
	GArray *stores;		      /* each linked to the one before it on its path */
};

struct path_values {
	struct value registers[REGISTER_COUNT];
	guint latest_store; /* its index, plus one */
};

static const struct value UNKNOWN = {0};

static inline struct value known(uint64_t number)
{
	return (struct value){number, .is_known = true};
}

GArray *stores_new(void);

/* As it is in the target now. */
struct value read_value(const struct path_memory *memory, remote_addr address, size_t bytes);
/* As the path has left it. */
struct value load_value(const struct path_memory *memory, const struct path_values *values,
			struct value address, size_t bytes);

struct value operand_address(const struct path_values *values, const struct operand *operand);
struct value get_operand(const struct path_memory *memory, const struct path_values *values,
			 const struct operand *operand);
void set_operand(const struct path_memory *memory, struct path_values *values,
		 const struct operand *operand, struct value value);
struct value calculate_value(enum op_kind kind, struct value a, struct value b);

/* `registers` has a bit for each. */
void spoil_registers(struct path_values *values, unsigned int registers);
/* Go's functions keep no register for their callers. */
void spoil_by_call(struct path_values *values);
