/*
 * A frame ends in a record of its caller's frame pointer and the return address. Until that is
 * stored, and once it is loaded again, both are in registers. The code ahead tells which holds.
 */
#include "runtime/jvm/frame_exits.h"

#include "runtime/jvm/generated_arm64.h"

#define WORD 8L
#define RECORD_BYTES (2 * WORD)
/* Enough for any prologue, and for the registers that code saves around a call. */
#define BYTES_AHEAD 192
#define LOOP_PROLOGUE_BYTES 32
/* A far call builds its target in up to three instructions. */
#define CALL_INSTRUCTIONS 4
/* Stands for a stack pointer whose changes alone matter. */
#define ANY_STACK (1ULL << 32)

struct path {
	uint8_t code[BYTES_AHEAD];
	remote_addr start, end;
	uint64_t registers[ARM64_REGISTERS];
	/* The highest stack pointer so far, apart from an epilogue's. */
	remote_addr frame;
	remote_addr record; /* that has been loaded */
};

enum path_end {
	PATH_GOES_ON,
	PATH_RETURNS,
	PATH_LEAVES
};

static void start_path(struct path *path, const struct process *process, remote_addr pc,
		       const uint64_t *registers)
{
	*path = (struct path){.start = pc, .frame = registers[ARM64_SP]};
	path->end = pc + process_read_some(process, pc, path->code, sizeof(path->code));
	memcpy(path->registers, registers, sizeof(path->registers));
}

static bool fetch(const struct path *path, remote_addr pc, struct instruction_arm64 *out)
{
	if (pc < path->start || pc >= path->end || path->end - pc < INSTRUCTION_BYTES)
		return false;
	*out = instruction_in(path->code + (pc - path->start), pc);
	return true;
}

static bool moves_record(const struct instruction_arm64 *instruction, enum operation operation)
{
	return instruction->operation == operation && instruction->base == ARM64_SP &&
	       instruction->target == ARM64_FP && instruction->second == ARM64_LR;
}

/* The jumps in a prologue are for failed checks, so it is read straight through. */
static struct frame_exit exit_from_prologue(struct path *path, const struct code_blob *blob,
					    remote_addr end)
{
	remote_addr link = path->registers[ARM64_LR];
	struct instruction_arm64 next;

	for (remote_addr pc = path->start; pc < end; pc += INSTRUCTION_BYTES) {
		if (!fetch(path, pc, &next) || !path->registers[ARM64_SP])
			return (struct frame_exit){0};
		if (moves_record(&next, OPERATION_STORE))
			return (struct frame_exit){
				link ? arm64_sum(&next, path->registers) + RECORD_BYTES : 0,
				.pc = link};
		execute_without_memory(&next, path->registers);
	}
	return (struct frame_exit){path->registers[ARM64_SP] + blob->frame_bytes,
				   .restores_fp = true};
}

/* Takes no branch, and jumps only forwards, so it ends. */
static enum path_end follow(struct path *path, const struct code_blob *blob)
{
	struct instruction_arm64 next;
	bool has_called = false;

	for (remote_addr pc = path->start; fetch(path, pc, &next) && path->registers[ARM64_SP];) {
		bool is_jump = next.operation == OPERATION_JUMP;

		if (moves_record(&next, OPERATION_LOAD))
			path->record = arm64_sum(&next, path->registers);
		path->frame = MAX(path->frame,
				  path->record ? path->record + RECORD_BYTES - blob->frame_bytes
					       : path->registers[ARM64_SP]);
		/* A call may never return, and then what follows it is unrelated. */
		if (next.operation == OPERATION_RETURN)
			return has_called ? PATH_GOES_ON : PATH_RETURNS;
		if (is_jump && (next.value < blob->code || next.value >= blob->end))
			return has_called ? PATH_GOES_ON : PATH_LEAVES;
		if (next.operation == OPERATION_TRAP || (is_jump && next.value <= pc))
			break;
		has_called |= next.operation == OPERATION_CALL;
		execute_without_memory(&next, path->registers);
		pc = is_jump ? next.value : pc + INSTRUCTION_BYTES;
	}
	return PATH_GOES_ON;
}

struct frame_exit exit_without_frame(const struct unwind_state *state)
{
	remote_addr link = state->regs[ARM64_LR];

	return (struct frame_exit){link ? state->regs[ARM64_SP] : 0, .pc = link};
}

static struct frame_exit exit_from_body(struct path *path, const struct code_blob *blob,
					const struct unwind_state *state)
{
	enum path_end end = follow(path, blob);
	struct frame_exit way = {path->frame + blob->frame_bytes, .restores_fp = true,
				 .is_in_body = true};

	if (end != PATH_GOES_ON && path->record) {
		way.top = path->record + RECORD_BYTES;
	} else if (end == PATH_RETURNS) {
		way = exit_without_frame(state);
		way.top = way.top ? path->registers[ARM64_SP] : 0;
	} else if (end == PATH_LEAVES) {
		/* Code leaves by a jump both before and after it has given up its frame. */
		way = (struct frame_exit){0};
	}
	return way;
}

struct frame_exit exit_from_method(const struct process *process, const struct code_blob *blob,
				   const struct unwind_state *state)
{
	remote_addr pc = state->regs[USER_PC];
	struct path path;

	if (blob->frame_bytes < RECORD_BYTES)
		return (struct frame_exit){0};
	start_path(&path, process, pc, state->regs);
	if (pc < blob->frame_complete)
		return exit_from_prologue(&path, blob, blob->frame_complete);
	if (blob->loop_entry > blob->frame_complete && pc - blob->loop_entry < LOOP_PROLOGUE_BYTES)
		return exit_from_prologue(&path, blob, blob->loop_entry + LOOP_PROLOGUE_BYTES);
	return exit_from_body(&path, blob, state);
}

/* The link register still has the return address after a record is made, so that is tried first. */
struct frame_exit exit_from_stub(const struct process *process, const struct code_blob *stub,
				 const struct unwind_state *state, struct stack_reader stack)
{
	remote_addr pc = state->regs[USER_PC], fp = state->regs[ARM64_FP], saved;
	struct path path;

	if (fp - state->regs[ARM64_SP] < MAX_STUB_FRAME_BYTES &&
	    stack.read(stack.context, fp + WORD, &saved) &&
	    calls_stub(process, code_address(saved), stub, pc))
		return (struct frame_exit){fp + RECORD_BYTES, .restores_fp = true};
	if (!state->interrupted ||
	    !calls_stub(process, code_address(state->regs[ARM64_LR]), stub, pc))
		return (struct frame_exit){0};
	start_path(&path, process, pc, state->regs);

	bool returns = follow(&path, stub) == PATH_RETURNS;

	return (struct frame_exit){returns ? path.registers[ARM64_SP] : path.frame,
				   .pc = state->regs[ARM64_LR]};
}

uint32_t pushed_for_call(const struct process *process, const struct code_blob *blob,
			 remote_addr pc)
{
	const uint64_t registers[ARM64_REGISTERS] = {[ARM64_SP] = ANY_STACK};
	struct path path;

	start_path(&path, process, pc, registers);
	follow(&path, blob);
	return MIN(path.frame - ANY_STACK, MAX_STUB_FRAME_BYTES);
}

remote_addr direct_call_target(const struct process *process, remote_addr address)
{
	uint8_t code[CALL_INSTRUCTIONS * INSTRUCTION_BYTES], trampoline[TRAMPOLINE_BYTES];
	uint64_t registers[ARM64_REGISTERS] = {0};
	remote_addr start = address - sizeof(code), target = 0;

	if (!process_read(process, start, code, sizeof(code)))
		return 0;
	for (size_t at = 0; at < sizeof(code); at += INSTRUCTION_BYTES) {
		const struct instruction_arm64 next = instruction_in(code + at, start + at);

		target = next.operation == OPERATION_CALL ? arm64_sum(&next, registers) : 0;
		execute_without_memory(&next, registers);
	}
	return target && process_read(process, target, trampoline, sizeof(trampoline))
		       ? past_trampoline(trampoline, target)
		       : target;
}
