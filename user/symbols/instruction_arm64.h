/* One arm64 instruction, decoded as far as is needed to follow addresses through code. */
#pragma once

#include "process/process.h"

#define INSTRUCTION_BYTES 4

/* x0 to x30 have their own numbers. The first three here equal those of enum user_reg. */
enum {
	ARM64_FP = 29,
	ARM64_LR,
	ARM64_SP,
	ARM64_REGISTERS,
	ARM64_ZERO = ARM64_REGISTERS,
	/* Also for a vector register. */
	ARM64_NONE,
};

enum operation {
	OPERATION_OTHER,
	OPERATION_HINT, /* or a barrier: it changes nothing */
	OPERATION_TRAP,
	OPERATION_SYSTEM_CALL,
	/* To the address in `value`, or else to that in `base`. */
	OPERATION_JUMP,
	OPERATION_CALL,
	OPERATION_RETURN,
	/* To `value`, or on. It tests `target`, or with ARM64_NONE the flags. */
	OPERATION_BRANCH,
	/* Puts `value` in `target`. It may be an address. */
	OPERATION_SET,
	/* Puts `value` in the 16 bits of `target` that begin at bit `shift`. */
	OPERATION_INSERT,
	/* Puts the sum of `base`, `value` and the shifted `index` in `target`. So does a move. */
	OPERATION_ADD,
	/* Each joins `base` and `value`, shifts that left by `shift`, and puts it in `target`. */
	OPERATION_AND,
	OPERATION_OR,
	OPERATION_THREAD_POINTER,
	/* These three use the memory at that same sum, where `base` may be ARM64_NONE. */
	OPERATION_LOAD,
	OPERATION_STORE,
	/* Loads into `target`, and stores `second` or something made of it. */
	OPERATION_ATOMIC,
};

enum atomic_kind {
	ATOMIC_NONE,
	ATOMIC_EXCLUSIVE, /* a load or a store that is half of an atomic change */
	ATOMIC_COMPARE,	  /* it stores only if the memory equals `target` */
	ATOMIC_SWAP,
	ATOMIC_ADD,
	ATOMIC_OTHER,
};

struct instruction_arm64 {
	enum operation operation;
	enum atomic_kind atomic;
	/* A bit for each register that it may change. A call's are left to the convention. */
	uint32_t written;
	uint8_t target;
	uint8_t second; /* of a pair, which follows `target` in memory */
	uint8_t base;
	uint8_t index;
	uint8_t shift;
	uint8_t size; /* the bytes of each value that it sets, loads or stores */
	bool subtracts_index;
	bool acquires, releases; /* the order that an exclusive or atomic access keeps */
	/* A branch on a register is taken if these bits are all 0, or else if one is not. */
	bool branches_if_zero;
	uint64_t tested_bits;
	/* A load or a store may leave the sum in `base`, and then may use the old `base` itself. */
	bool moves_base;
	bool moves_base_last;
	uint64_t value; /* in two's complement */
};

/* `word` is the instruction at `address`. */
struct instruction_arm64 arm64_decode(uint32_t word, remote_addr address);

/* Gives a trap where there is nothing to read. */
static inline struct instruction_arm64 arm64_read(const struct process *process,
						  remote_addr address)
{
	return arm64_decode((uint32_t)process_word(process, address), address);
}

/* The address that it uses, or an addition's result. 0 if it needs a register that is 0 there. */
uint64_t arm64_sum(const struct instruction_arm64 *instruction,
		   const uint64_t registers[ARM64_REGISTERS]);

/*
 * Does to `registers` what the instruction does, with 0 for a value that is not known.
 * `loaded` has the words that a load finds at its address.
 */
void arm64_execute(const struct instruction_arm64 *instruction, const uint64_t loaded[2],
		   uint64_t registers[ARM64_REGISTERS]);
