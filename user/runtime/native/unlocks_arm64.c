#include "runtime/native/unlock_steps.h"

#include "symbols/instruction_arm64.h"

#define NOP 0xd503201f
#define MAX_PADDING 15
#define MAX_TRAMPOLINE 6
/* From a load-exclusive to its store-exclusive. */
#define MAX_EXCLUSIVE_SPAN 8
/* Only the linker's own code sets x16 and x17 in order to jump. */
#define LINKERS_REGISTERS (3U << 16)

const struct calling_convention CONVENTION = {
	0x7ffULL << 19 | 1ULL << USER_SP,
	USER_X0,
	.has_stale_arguments = true,
};

/* Gives a trap where there is no code. */
static uint32_t fetch(const struct unlock_search *search, remote_addr address)
{
	uint32_t word;

	return address_space_read_code(search->context->space, address, &word, sizeof(word)) ==
			       sizeof(word)
		       ? word
		       : 0;
}

static struct instruction_arm64 decode(const struct unlock_search *search, remote_addr address)
{
	return arm64_decode(fetch(search, address), address);
}

remote_addr skip_padding(const struct unlock_search *search, remote_addr address)
{
	for (int i = 0; i < MAX_PADDING && fetch(search, address) == NOP; i++)
		address += INSTRUCTION_BYTES;
	return address;
}

/* Looks through an entry of a PLT, or the linker's way to a far function. */
static void pass_trampoline(const struct unlock_search *search, struct unlock_step *step)
{
	uint64_t registers[ARM64_REGISTERS] = {0};
	remote_addr slot = 0;

	for (remote_addr i = 0; i < MAX_TRAMPOLINE; i++) {
		const struct instruction_arm64 next =
			decode(search, step->target + i * INSTRUCTION_BYTES);

		if (next.operation == OPERATION_JUMP && next.base < ARM64_REGISTERS) {
			step->slot = slot;
			step->target = registers[next.base] ?: step->target;
			return;
		}
		if (next.operation != OPERATION_HINT &&
		    (!next.written || next.written & ~LINKERS_REGISTERS))
			return;
		if (next.operation == OPERATION_LOAD)
			slot = arm64_sum(&next, registers);
		arm64_execute(&next, (uint64_t[2]){0}, registers);
	}
}

/* Rust's locks are taken in acquiring order, and only their release is in releasing order alone. */
static bool is_release(const struct unlock_search *search, struct instruction_arm64 access,
		       remote_addr next)
{
	if (access.acquires || access.atomic == ATOMIC_NONE)
		return false;
	if (access.operation != OPERATION_LOAD)
		return access.releases;
	for (remote_addr i = 0; i < MAX_EXCLUSIVE_SPAN; i++) {
		const struct instruction_arm64 store = decode(search, next + i * INSTRUCTION_BYTES);

		if (store.atomic == ATOMIC_EXCLUSIVE)
			return store.operation == OPERATION_STORE && store.base == access.base &&
			       store.releases;
	}
	return false;
}

static void execute(const struct walk *walk, struct path *path,
		    const struct instruction_arm64 *instruction, remote_addr address)
{
	const uint8_t names[] = {instruction->target, instruction->second};
	uint64_t loaded[2] = {0};

	for (size_t i = 0; address && i < (instruction->second == ARM64_NONE ? 1 : 2); i++) {
		bool is_word = instruction->size == WORD && names[i] < ARM64_REGISTERS;
		remote_addr at = address + i * instruction->size;

		if (instruction->operation == OPERATION_STORE)
			path_store(path, at, is_word ? path->regs[names[i]] : 0);
		else if (instruction->operation == OPERATION_LOAD && is_word)
			loaded[i] = path_load(walk, path, at);
	}
	if (address && instruction->operation == OPERATION_ATOMIC)
		path_store(path, address, 0);
	arm64_execute(instruction, loaded, path->regs);
}

static struct unlock_step access_memory(const struct walk *walk, struct path *path,
					const struct instruction_arm64 *instruction)
{
	const struct unlock_search *search = walk->search;
	remote_addr address = arm64_sum(instruction, path->regs);

	if (address == search->lock && (search->is_static_guard || search->is_rusts))
		return (struct unlock_step){
			STEP_ENDS, .outcome = search->is_rusts && is_release(search, *instruction,
									     path->regs[USER_PC])
						      ? UNLOCKS
						      : LOCKS};
	execute(walk, path, instruction, address);
	return (struct unlock_step){.kind = STEP_GOES_ON};
}

struct unlock_step take_unlock_step(const struct walk *walk, struct path *path)
{
	const struct instruction_arm64 instruction = decode(walk->search, path->regs[USER_PC]);
	struct unlock_step step = {.kind = STEP_GOES_ON};

	path->regs[USER_PC] += INSTRUCTION_BYTES;
	switch (instruction.operation) {
	case OPERATION_TRAP:
		return (struct unlock_step){.kind = STEP_ENDS};
	case OPERATION_RETURN:
		return (struct unlock_step){STEP_ENDS, .outcome = RETURNS};
	case OPERATION_BRANCH:
		return (struct unlock_step){STEP_FORKS, .target = instruction.value};
	case OPERATION_JUMP:
	case OPERATION_CALL:
		step.kind = instruction.operation == OPERATION_CALL ? STEP_CALLS : STEP_JUMPS;
		step.target = instruction.base < ARM64_REGISTERS ? path->regs[instruction.base]
								 : instruction.value;
		pass_trampoline(walk->search, &step);
		return step;
	case OPERATION_LOAD:
	case OPERATION_STORE:
	case OPERATION_ATOMIC:
		return access_memory(walk, path, &instruction);
	default:
		execute(walk, path, &instruction, 0);
		return step;
	}
}
