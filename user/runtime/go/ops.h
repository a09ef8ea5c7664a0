/* A Go function's machine code, reduced to what it takes to follow its locks. */
#pragma once

#include "runtime/go/functions.h"

#define NO_REGISTER (-1)
#define REGISTER_COUNT USER_PC

enum operand_kind {
	OPERAND_NONE,
	OPERAND_REGISTER, /* `base` */
	OPERAND_NUMBER,
	OPERAND_MEMORY, /* at `base` + `index` * `scale` + `number` */
};

struct operand {
	uint8_t kind;
	uint8_t bytes;
	int8_t base, index;
	uint8_t scale;
	int64_t number;
};

enum lock_action {
	LOCK_NONE,
	LOCK_TAKE,
	LOCK_TRY,
	LOCK_RELEASE,
};

struct lock_call {
	uint8_t action;
	bool is_read;
};

enum op_kind {
	OP_OTHER, /* it spoils `to` and `spoiled` */
	OP_MOVE,
	OP_ADDRESS,
	OP_ADD,
	OP_SUBTRACT,
	OP_SHIFT_LEFT,
	OP_AND,
	OP_OR,
	OP_TEST,
	OP_PUSH,
	OP_POP,
	OP_ATOMIC, /* in an inlined Lock or Unlock, it has `lock`, and `to` is that lock */
	OP_CALL,
	OP_JUMP,
	OP_BRANCH,
	OP_BRANCH_IF_ZERO,
	OP_BRANCH_UNLESS_ZERO,
	OP_RETURN,
	OP_TRAP,
};

struct op {
	uint32_t offset; /* of its instruction, which may make several */
	uint8_t kind;
	struct lock_call lock;
	uint32_t spoiled; /* a bit for each register */
	struct operand to, from;
};

/* What the function of that name does to the lock that is its receiver. */
struct lock_call go_lock_call(const char *function);

struct go_code;

struct go_code *go_code_new(struct go_functions *functions);
void go_code_free(struct go_code *code);

/*
 * A GArray of struct op, which lasts until go_code_trim. It is empty if the code cannot be read, or
 * if the budget is spent.
 */
const GArray *go_ops_of(struct go_code *code, const struct go_function *function);
/* Frees them all if they are many, or if they will not be needed soon. */
void go_code_trim(struct go_code *code, bool is_in_use);

/* The index of the first op of the instruction at `pc`, or their count. */
guint go_op_index(const GArray *ops, const struct go_function *function, remote_addr pc);
/* The index of the next op from `index` on that calls, branches or is atomic; or their count. */
guint go_next_turn(const GArray *ops, const struct go_function *function, guint index);

enum callee_kind {
	CALLEE_PROGRAM, /* or a library */
	CALLEE_LOCK,
	CALLEE_BUILT_IN, /* it leaves every lock as it was */
	CALLEE_KEEPS_REGISTERS,
	CALLEE_ALLOCATES,
	CALLEE_DEFERS_CLOSURE,
	CALLEE_DEFERS_RECORD,
	CALLEE_ENDS_PATH, /* it panics, or is a detour that the code also has a way around */
};

enum callee_kind go_callee_kind(const char *function);

/* Each of these is about the call that returns to `pc`. */

/* True if the function can come round to it again. */
bool go_call_is_in_loop(struct go_code *code, const struct go_function *function, remote_addr pc);
/* True if its argument is what an interface's method has just returned, as in `<-ctx.Done()`. */
bool go_call_takes_method_result(struct go_code *code, const struct go_function *function,
				 remote_addr pc);

/* True if the function anywhere calls one whose name begins so. */
bool go_function_calls(struct go_code *code, const struct go_function *function,
		       const char *prefix);
