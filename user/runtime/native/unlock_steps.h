/* The steps of unlocks.c through single instructions, which each processor has a file for. */
#pragma once

#include "runtime/native/unlocks.h"

#define WORD 8
#define MAX_STORES 16

/* What the paths through a function come to, as a set. */
enum outcome {
	RETURNS = 1,
	LOCKS = 2,
	UNLOCKS = 4,
};

/* 0 is a value that is not known. */
struct path {
	uint64_t regs[USER_REG_COUNT];
	struct {
		remote_addr address;
		uint64_t value;
	} stores[MAX_STORES];
	unsigned int store_count;
};

struct walk {
	const struct unlock_search *search;
	const struct stack_copy *stack;
	unsigned int depth; /* of wrappers */
	unsigned int *left; /* of the instructions that this function and its callees may take */
};

enum step_kind {
	STEP_GOES_ON,
	STEP_ENDS, /* with `outcome`, which may be none */
	STEP_FORKS,
	STEP_JUMPS,
	STEP_CALLS,
};

struct unlock_step {
	enum step_kind kind;
	unsigned int outcome;
	remote_addr target; /* or 0 */
	remote_addr slot;   /* of the fixed pointer that a call or a jump goes through; or 0 */
};

struct calling_convention {
	uint64_t kept_registers; /* a bit for each */
	enum user_reg first_argument;
	unsigned int pushed_bytes; /* by a call */
	/* That register may be left with a variable's address, as the base of its neighbours. */
	bool has_stale_arguments;
};

extern const struct calling_convention CONVENTION;

/* Moves the path past its next instruction, and does all of that but a branch, a jump or a call. */
struct unlock_step take_unlock_step(const struct walk *walk, struct path *path);

/* The address after any padding that begins at `address`. */
remote_addr skip_padding(const struct unlock_search *search, remote_addr address);

/* The memory as the path has left it. These two are the same on every processor. */
uint64_t path_load(const struct walk *walk, const struct path *path, remote_addr address);
void path_store(struct path *path, remote_addr address, uint64_t value);
