#include "runtime/jvm/walk.h"

#include "runtime/jvm/frame_exits.h"
#include "runtime/jvm/type_checks.h"
#include "runtimes/jvm_abi.h"

#define WORD 8L
#define MAX_WALKED_FRAMES 32768
#define MAX_STACK_BYTES (64 << 20)
/* The longest call with which a handler of deoptimisation begins. */
#define CALL_BYTES 5

/* An interpreted frame's slots, from its frame pointer. The tables leave most of them out. */
#define SENDER_SP_SLOT (-1)
#define METHOD_SLOT (-3)
/* These two lie lower where frames have the class's mirror. */
#define POOL_CACHE_SLOT (-5)
#define BYTECODE_SLOT (-7)

static bool stack_word(struct walk *walk, remote_addr address, uint64_t *out)
{
	if (stack_copy_word(&walk->stack, address, out) ||
	    stack_copy_word(&walk->window, address, out))
		return true;
	if (!walk->moment.lasts || address - walk->stack.base > MAX_STACK_BYTES)
		return false;

	/* A frame's slots are read in no particular order. */
	remote_addr base = address - MIN(address - walk->stack.base, 16 * WORD);

	walk->has_read_on = true;
	walk->window =
		(struct stack_copy){base, walk->window_bytes,
				    process_read_some(walk->decoder->process, base,
						      walk->window_bytes, WALK_WINDOW_BYTES)};
	return stack_copy_word(&walk->window, address, out);
}

/* Moves to the frame whose stack pointer is `sp`, with the return address just below it. */
static enum walk_end return_to(struct walk *walk, remote_addr sp, bool restores_fp)
{
	if (sp <= walk->sp || sp - walk->sp > MAX_STACK_BYTES)
		return WALK_LOST;
	walk->sp = sp;
	if (!stack_word(walk, sp - WORD, &walk->pc) ||
	    (restores_fp && !stack_word(walk, sp - 2 * WORD, &walk->fp)))
		return WALK_CUT;
	walk->pc = code_address(walk->pc);
	return WALK_GOES_ON;
}

static enum walk_end leave_frame(struct walk *walk, const struct code_blob *blob)
{
	return return_to(walk, walk->sp + blob->frame_bytes, true);
}

static void note_native_method(struct walk *walk, guint first)
{
	if (first == 0 && walk->frames->len)
		walk->is_in_foreign_code =
			((struct frame *)walk->frames->pdata[0])->role != FRAME_RUNTIME;
}

/* `bytecode` is where the method is if that is in a register, or 0 if the frame has it. */
static enum walk_end step_interpreted(struct walk *walk, remote_addr bytecode)
{
	const struct frame_decoder *decoder = walk->decoder;
	remote_addr lower =
		walk->fp - decoder->layout->frames_have_mirror * WORD * JVM_MIRROR_SLOTS;
	uint64_t address, pool_cache, sender_sp;
	guint first = walk->frames->len;

	if (walk->fp % WORD || lower + BYTECODE_SLOT * WORD - walk->sp > MAX_STACK_BYTES)
		return WALK_LOST;
	if (!stack_word(walk, walk->fp + METHOD_SLOT * WORD, &address) ||
	    !stack_word(walk, walk->fp + SENDER_SP_SLOT * WORD, &sender_sp) ||
	    !stack_word(walk, lower + POOL_CACHE_SLOT * WORD, &pool_cache) ||
	    (!bytecode && !stack_word(walk, lower + BYTECODE_SLOT * WORD, &bytecode)))
		return WALK_CUT;

	const struct java_method *method = jvm_method_at(decoder->methods, address, walk->moment);

	if (!method || method->pool_cache != pool_cache)
		return WALK_LOST;

	/* During a collection, JDK 8 keeps an index in the slot. */
	uint64_t bci = bytecode <= UINT16_MAX && !decoder->layout->frames_have_mirror
			       ? bytecode
			       : bytecode - method->code;

	if (!method->is_native && bci >= method->code_size)
		return WALK_LOST;

	struct frame *frame = jvm_method_frame(decoder->methods, method,
					       method->is_native ? UNKNOWN_BCI : (int)bci);

	if (frame)
		g_ptr_array_add(walk->frames, frame);
	if (method->is_native)
		note_native_method(walk, first);

	remote_addr top = walk->fp + 2 * WORD;
	enum walk_end end = return_to(walk, top, true);

	if (JVM_CALLEE_REUSES_STACK &&
	    (end != WALK_GOES_ON || code_cache_is_interpreter(decoder->code, walk->pc)))
		return end;
	/* The callee's locals lie between the two. A method handle's linker pops one argument. */
	walk->sp = sender_sp;
	return sender_sp < top - WORD ? WALK_LOST : end;
}

static enum walk_end step_native_wrapper(struct walk *walk, struct code_blob *blob)
{
	guint first = walk->frames->len;

	if (scopes_start_continuation(walk->decoder, blob))
		return WALK_COMPLETE;
	if (!scopes_add_outermost(walk->decoder, blob, walk->frames))
		return WALK_LOST;
	note_native_method(walk, first);
	return leave_frame(walk, blob);
}

/* Deoptimisation points a frame's return address at a handler, and keeps the true one inside. */
static enum walk_end step_compiled(struct walk *walk, struct code_blob *blob)
{
	remote_addr pc = walk->pc;

	for (size_t i = 0; i < G_N_ELEMENTS(blob->deopt_handlers); i++)
		if (walk->pc - blob->deopt_handlers[i] <= CALL_BYTES &&
		    !stack_word(walk, walk->sp + blob->original_pc_slot, &pc))
			return WALK_CUT;
	if (!scopes_add_exact(walk->decoder, blob, pc, walk->frames))
		return WALK_LOST;
	return leave_frame(walk, blob);
}

static bool add_undescribed(struct walk *walk, struct code_blob *blob)
{
	if (walk->is_unlocking)
		return scopes_add_unlocking(walk->decoder, blob, walk->pc, walk->frames);
	return (walk->checked_type &&
		type_checks_add_frames(walk->decoder, blob, walk->checked_type, walk->frames)) ||
	       scopes_add_nearby(walk->decoder, blob, walk->pc, walk->frames);
}

/* For a call that the compiler did not describe, since it cannot reach a safepoint. */
static enum walk_end step_leaf_caller(struct walk *walk, struct code_blob *blob)
{
	enum walk_end end = step_compiled(walk, blob);

	if (end != WALK_LOST || walk->frames->len)
		return end;
	walk->sp += pushed_for_call(walk->decoder->process, blob, walk->pc);
	return add_undescribed(walk, blob) ? leave_frame(walk, blob) : WALK_LOST;
}

static struct code_blob *blob_at(const struct walk *walk, remote_addr pc)
{
	return code_cache_find(walk->decoder->code, pc, walk->moment);
}

/* Goes to the last Java frame, past the stub through which it may have called out. */
static enum walk_end enter_anchor(struct walk *walk, const struct java_anchor *anchor)
{
	if (anchor->sp <= walk->sp)
		return WALK_LOST;
	walk->sp = anchor->sp;
	walk->fp = anchor->fp;
	walk->pc = anchor->pc;
	if (!walk->pc && !stack_word(walk, walk->sp - WORD, &walk->pc))
		return WALK_CUT;
	if (code_cache_is_interpreter(walk->decoder->code, walk->pc) ||
	    code_cache_is_entry_return(walk->decoder->code, walk->pc))
		return WALK_GOES_ON;

	const struct code_blob *blob = blob_at(walk, walk->pc);

	if (!blob || (blob->kind != BLOB_STUB && blob->kind != BLOB_DOWNCALL))
		return WALK_GOES_ON;
	walk->is_in_foreign_code |= blob->kind == BLOB_DOWNCALL && !walk->frames->len;
	return leave_frame(walk, blob);
}

/* A call into Java saves the thread's anchor, which leads past the native frames that made it. */
static enum walk_end step_to_saved_anchor(struct walk *walk, remote_addr saved)
{
	const struct frame_layout *layout = walk->decoder->layout;
	struct java_anchor anchor;

	if (saved - walk->sp > MAX_STACK_BYTES)
		return WALK_LOST;
	if (!stack_word(walk, saved + layout->anchor_sp, &anchor.sp) ||
	    !stack_word(walk, saved + layout->anchor_fp, &anchor.fp) ||
	    !stack_word(walk, saved + layout->anchor_pc, &anchor.pc))
		return WALK_CUT;
	return anchor.sp ? enter_anchor(walk, &anchor) : WALK_COMPLETE;
}

static enum walk_end step_entry(struct walk *walk)
{
	const struct frame_layout *layout = walk->decoder->layout;
	remote_addr wrapper;

	if (walk->fp - walk->sp > MAX_STACK_BYTES)
		return WALK_LOST;
	if (!stack_word(walk, walk->fp + layout->wrapper_slot * WORD, &wrapper))
		return WALK_CUT;
	return step_to_saved_anchor(walk, wrapper + layout->wrapper_anchor);
}

static enum walk_end step(struct walk *walk, bool may_be_leaf_call)
{
	const struct frame_decoder *decoder = walk->decoder;

	if (code_cache_is_interpreter(decoder->code, walk->pc))
		return step_interpreted(walk, 0);
	if (code_cache_is_entry_return(decoder->code, walk->pc))
		return step_entry(walk);

	struct code_blob *blob = blob_at(walk, walk->pc);

	switch (blob ? blob->kind : BLOB_STUB) {
	case BLOB_COMPILED:
		return may_be_leaf_call ? step_leaf_caller(walk, blob) : step_compiled(walk, blob);
	case BLOB_NATIVE_WRAPPER:
		return step_native_wrapper(walk, blob);
	case BLOB_UPCALL:
		if (!blob->upcall_data || decoder->layout->upcall_anchor < 0)
			return WALK_LOST;
		return step_to_saved_anchor(walk, walk->sp + blob->upcall_data +
							  decoder->layout->upcall_anchor);
	case BLOB_THAW:
		return WALK_CUT;
	default:
		return WALK_LOST;
	}
}

/* `end` is that of the first step. */
static enum walk_end walk_on(struct walk *walk, enum walk_end end)
{
	if (end == WALK_GOES_ON)
		end = step(walk, false);
	/* Other code may have taken a sample's address since. Only a caller that fits rules that
	 * out. */
	if (end == WALK_LOST && !walk->moment.lasts)
		g_ptr_array_set_size(walk->frames, 0);
	for (int i = 0; end == WALK_GOES_ON; i++)
		end = i < MAX_WALKED_FRAMES && walk->frames->len < MAX_WALKED_FRAMES
			      ? step(walk, false)
			      : WALK_CUT;
	return end;
}

enum walk_end walk_from_anchor(struct walk *walk, const struct java_anchor *anchor)
{
	walk->sp = 0;

	enum walk_end end = enter_anchor(walk, anchor);

	return walk_on(walk, end == WALK_GOES_ON ? step(walk, true) : end);
}

static enum walk_end take_exit(struct walk *walk, struct frame_exit way)
{
	if (!way.top)
		return WALK_LOST;
	if (way.pc) {
		walk->pc = code_address(way.pc);
		walk->sp = way.top;
		return WALK_GOES_ON;
	}

	enum walk_end end = return_to(walk, way.top, way.restores_fp);

	walk->sp += way.pushed_bytes;
	return end;
}

static enum walk_end step_interrupted(struct walk *walk, struct code_blob *blob,
				      const struct unwind_state *state)
{
	struct frame_exit way = exit_from_method(walk->decoder->process, blob, state);
	bool is_added = way.is_in_body && blob->kind == BLOB_COMPILED
				? add_undescribed(walk, blob)
				: scopes_add_outermost(walk->decoder, blob, walk->frames);

	return is_added ? take_exit(walk, way) : WALK_LOST;
}

static bool read_stack(void *walk, remote_addr address, uint64_t *out)
{
	return stack_word(walk, address, out);
}

static enum walk_end step_out_of_stub(struct walk *walk, const struct code_blob *stub,
				      const struct unwind_state *state)
{
	bool dispatches = stub->kind == BLOB_DISPATCH;
	struct frame_exit way = dispatches
					? exit_without_frame(state)
					: exit_from_stub(walk->decoder->process, stub, state,
							 (struct stack_reader){read_stack, walk});

	/* The interpreter saves its place only for calls that can reach a safepoint. */
	if (take_exit(walk, way) != WALK_GOES_ON ||
	    code_cache_is_interpreter(walk->decoder->code, walk->pc))
		return WALK_LOST;
	return step(walk, !dispatches);
}

static enum walk_end first_step(struct walk *walk, const struct unwind_state *state)
{
	/* While a frame is built or torn down, the register points outside the frame's method. */
	if (code_cache_is_interpreter(walk->decoder->code, walk->pc))
		return state->regs[JVM_BYTECODE_POINTER] > UINT16_MAX
			       ? step_interpreted(walk, state->regs[JVM_BYTECODE_POINTER])
			       : step_interpreted(walk, state->interrupted ? UINT64_MAX : 0);

	struct code_blob *blob = blob_at(walk, walk->pc);

	if (!blob)
		return WALK_LOST;
	if (!blob->method)
		return step_out_of_stub(walk, blob, state);
	return state->interrupted ? step_interrupted(walk, blob, state) : step(walk, true);
}

enum walk_end walk_from_registers(struct walk *walk, const struct unwind_state *state)
{
	walk->pc = state->regs[USER_PC];
	walk->sp = state->regs[USER_SP];
	walk->fp = state->regs[USER_FP];
	return walk_on(walk, first_step(walk, state));
}
