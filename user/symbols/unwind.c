#include "symbols/unwind.h"

#include <inttypes.h>
#include <string.h>

#include "symbols/code.h"

#define MAX_FRAMES 128

static void add_unreadable_frame(const struct module *module, remote_addr address,
				 GPtrArray *frames)
{
	g_autofree char *library = module ? g_path_get_basename(module->mapping.path) : NULL;
	g_autofree char *name =
		module ? g_strdup_printf("%s+0x%" PRIx64, library,
					 address - module->mapping.start + module->mapping.offset)
		       : g_strdup("(generated code)");
	const struct frame frame = {
		.function = name, .role = FRAME_UNSURE, .unnamed = true, .function_id = address};

	g_ptr_array_add(frames, frame_new(&frame));
}

/* The code that a handler returns to has a name in few C libraries, and a telling one in none. */
static void mark_signal(GPtrArray *frames, guint from)
{
	const struct frame signal = {.function = (char *)SIGNAL_FRAME, .role = FRAME_RUNTIME};

	g_ptr_array_set_size(frames, (gint)from);
	g_ptr_array_add(frames, frame_new(&signal));
}

static void mark_guessed(GPtrArray *frames, guint from)
{
	for (guint i = from; i < frames->len; i++) {
		struct frame copy = *(struct frame *)frames->pdata[i];

		copy.guessed = true;

		struct frame *guessed = frame_new(&copy);

		frame_unref(frames->pdata[i]);
		frames->pdata[i] = guessed;
	}
}

/*
 * A function that ends by calling unlock jumps to it, and so leaves the stack just when it matters.
 * Its caller's call instruction still names it.
 */
static void add_tail_caller(const struct code_source *code, const struct module *module,
			    enum line_effort effort, remote_addr return_address, GPtrArray *frames)
{
	remote_addr called;

	if (!code_follows_call(code, return_address, &called) || !called ||
	    called < module->mapping.start || called >= module->mapping.end ||
	    binary_function_start(module->binary, called - module->bias) != called - module->bias ||
	    code_is_trampoline(code, called))
		return;

	const struct frame *callee = frames->pdata[frames->len - 1];

	binary_add_departed_frame(module->binary, effort, called - module->bias, frames);
	if (((struct frame *)frames->pdata[frames->len - 1])->function_id == callee->function_id)
		g_ptr_array_remove_index(frames, frames->len - 1);
}

struct unwind_state unwind_stack(struct address_space *space, const struct user_regs *regs,
				 const struct stack_copy *stack, GPtrArray *frames)
{
	return unwind_stack_with_registers(space, regs, stack, frames, NULL);
}

struct unwind_state unwind_stack_with_registers(struct address_space *space,
						const struct user_regs *regs,
						const struct stack_copy *stack, GPtrArray *frames,
						GArray *states)
{
	const struct code_source code = {address_space_read_code, space};
	const enum line_effort effort = address_space_line_effort(space);
	struct unwind_state state = {.interrupted = true};
	bool guessed = false;

	memcpy(state.regs, regs->value, sizeof(state.regs));
	for (int depth = 0; depth < MAX_FRAMES && state.regs[USER_PC]; depth++) {
		if (address_space_is_generated(space, state.regs[USER_PC]))
			break;

		bool ends_signal = code_ends_signal(&code, state.regs[USER_PC]);

		state.interrupted |= ends_signal;
		if (states)
			g_array_append_val(states, state);

		/* A return address may be the first of the next line, or of the next function. */
		remote_addr address = state.regs[USER_PC] - !state.interrupted;
		const struct module *module = address_space_code_at(space, address);
		struct binary *binary = module ? module->binary : NULL;
		enum step_result result = STEP_NO_RULE;
		const struct unwind_state callee = state;
		guint first = frames->len;

		if (binary) {
			if (!state.interrupted)
				add_tail_caller(&code, module, effort, state.regs[USER_PC], frames);
			binary_add_frames(binary, effort, address - module->bias, frames);
			if (!state.lacks_stack_pointer)
				result = binary_unwind(binary, address - module->bias, stack,
						       &state);
		} else {
			add_unreadable_frame(module, address, frames);
		}
		if (ends_signal)
			mark_signal(frames, first);
		if (guessed)
			mark_guessed(frames, first);
		if (result == STEP_NO_RULE && !state.lacks_stack_pointer)
			result = step_by_epilogue(&code, stack, &state);
		if (result == STEP_NO_RULE) {
			result = step_by_frame_pointer(&code, stack, &state);
			guessed = true;
		}
		if (result != STEP_DONE ||
		    (!step_leads_outward(&callee, &state) && !state.interrupted))
			break;
	}
	return state;
}
