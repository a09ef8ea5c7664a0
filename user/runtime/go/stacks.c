#include "runtime/go/stacks.h"

#include <string.h>

#include "runtime/go/frames.h"
#include "symbols/unwind.h"

#define MAX_STACK_BYTES (256 << 10)
#define MAX_FRAMES 1024
#define MAX_NAMED_FRAMES 128
#define MAX_MAPPED_WORDS 4096

void go_stack_clear(struct go_stack *stack)
{
	g_free(stack->own_bytes);
	g_clear_pointer(&stack->frames, g_array_unref);
}

uint64_t go_stack_word(const struct go_stack *stack, remote_addr address)
{
	uint64_t word;

	return stack_copy_word(&stack->copy, address, &word) ? word : 0;
}

static remote_addr arguments_of(const struct go_frame *frame)
{
	return frame->sp + frame->site->frame_bytes + sizeof(remote_addr);
}

uint64_t go_first_argument(const struct go_stack *stack, const struct go_frame *frame)
{
	return frame ? go_stack_word(stack, arguments_of(frame)) : 0;
}

/* A signal's handler makes these look as if the interrupted code had called them. */
static bool interrupts(const struct go_function *function)
{
	return g_str_equal(function->name, "runtime.asyncPreempt") ||
	       g_str_equal(function->name, "runtime.sigpanic");
}

/* Goes on from `frame` until the copy ends, or until a thread has switched stacks. */
static void unwind(struct go_sites *sites, struct go_stack *stack, struct go_frame frame,
		   bool is_threads)
{
	stack->frames = array_new(sizeof(struct go_frame), NULL);
	while (stack->frames->len < MAX_FRAMES &&
	       (frame.site = go_site_at(sites, frame.pc - !frame.is_interrupted))) {
		const struct go_function *function = frame.site->function;

		g_array_append_val(stack->frames, frame);
		stack->is_whole = function->flags & GO_IS_OUTERMOST;
		if (stack->is_whole || (is_threads && (function->flags & GO_SWITCHES_STACKS)))
			return;
		frame = go_caller_of(stack, &frame, interrupts(function));
	}
}

static void copy_from(const struct go_vm *vm, struct go_stack *stack, remote_addr start,
		      uint64_t size)
{
	stack->own_bytes = g_malloc(size);
	stack->copy =
		(struct stack_copy){start, stack->own_bytes,
				    process_read_some(vm->process, start, stack->own_bytes, size)};
}

bool go_copy_stack(const struct go_vm *vm, struct go_sites *sites, const struct g_copy *g,
		   struct go_stack *stack)
{
	*stack = (struct go_stack){.defers = g->defers};
	if (g->status == G_GONE || g->status == G_RUNNING || g->sp < g->stack_low ||
	    g->sp >= g->stack_high)
		return false;
	/* arm64 may reorder loads, and the copy must lie between the two readings of its state. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	copy_from(vm, stack, g->sp, MIN(g->stack_high - g->sp, MAX_STACK_BYTES));
	__atomic_thread_fence(__ATOMIC_ACQUIRE);

	const struct g_copy after = go_read_g(vm, g->address);

	if (after.fingerprint != g->fingerprint || after.sp != g->sp)
		return false;
	unwind(sites, stack,
	       (struct go_frame){.pc = g->pc,
				 .sp = g->sp,
				 .link = g->link,
				 .is_interrupted = g->pc == g->start},
	       false);
	return stack->frames->len;
}

static bool is_private_to_runtime(const struct frame *frame)
{
	return g_str_has_prefix(frame->function, "runtime.") &&
	       !g_ascii_isupper(frame->function[strlen("runtime.")]);
}

static void add_frames(const struct go_stack *stack, bool with_runtime, GPtrArray *frames)
{
	const struct frame left_out = {.function = (char *)LEFT_OUT_FRAME, .role = FRAME_RUNTIME};

	for_each_element(const struct go_frame, physical, stack->frames) {
		const struct go_site *site = physical->site;

		for (guint i = 0; i < site->frames->len; i++) {
			struct frame *frame = site->frames->pdata[i];

			if ((site->wrappers >> i & 1) ||
			    g_str_equal(frame->function, "runtime.goexit") ||
			    (!with_runtime && is_private_to_runtime(frame)))
				continue;
			if (frames->len >= MAX_NAMED_FRAMES) {
				g_ptr_array_add(frames, frame_new(&left_out));
				return;
			}
			g_ptr_array_add(frames, frame_ref(frame));
		}
	}
}

struct stack *go_stack_named(const struct go_stack *stack)
{
	g_autoptr(GPtrArray) frames = frame_list_new();

	add_frames(stack, false, frames);
	if (!frames->len)
		add_frames(stack, true, frames);
	return stack_new(frames);
}

/* Stops at the first Go frame. */
static struct unwind_state unwind_c(const struct go_vm *vm, const struct thread_view *thread,
				    GPtrArray *frames)
{
	const struct go_segments *segments = go_segments_of(vm->functions);
	struct address_space *space = vm->context->space;

	address_space_set_generated(space, segments->text, segments->text_end);

	const struct unwind_state state = unwind_stack(space, thread->regs, &thread->stack, frames);

	address_space_set_generated(space, 0, 0);
	return state;
}

/* These run something on the thread's own stack, and then return to the goroutine. */
static bool ends_in_call_out(const struct go_stack *stack)
{
	const char *name = stack->frames->len ? g_array_index(stack->frames, struct go_frame,
							      stack->frames->len - 1)
							.site->function->name
					      : "";

	return g_str_equal(name, "runtime.asmcgocall") || g_str_equal(name, "runtime.systemstack");
}

void go_unwind_thread(const struct go_vm *vm, struct go_sites *sites,
		      const struct thread_view *thread, struct go_stack *stack, GPtrArray *frames)
{
	const struct unwind_state state = unwind_c(vm, thread, frames);

	*stack = (struct go_stack){thread->stack, .regs = state.interrupted ? thread->regs : NULL};
	unwind(sites, stack, go_frame_of_thread(&state), true);
	add_frames(stack, true, frames);
	if (!thread->blocked_tid || !ends_in_call_out(stack))
		return;

	auto_stack struct go_stack rest = {0};
	const struct go_frame left = go_frame_before_switch(vm, stack, &state);

	copy_from(vm, &rest, left.sp, SAMPLE_STACK_BYTES);
	unwind(sites, &rest, left, false);
	add_frames(&rest, true, frames);
}

const struct go_frame *go_find_frame(const struct go_stack *stack, const char *function)
{
	for_each_element(const struct go_frame, frame, stack->frames)
		if (go_site_frame(frame->site, function))
			return frame;
	return NULL;
}

/* `maps` has a count, a length in bits, and then that many bitmaps of the words. */
static void add_mapped(const struct go_vm *vm, const struct go_stack *stack, remote_addr maps,
		       int32_t index, remote_addr edge, bool is_below, GArray *pointers)
{
	uint32_t header[2] = {0};
	uint8_t bits[MAX_MAPPED_WORDS / 8];

	if (maps)
		go_read_constant(vm->functions, maps, header, sizeof(header));
	if ((uint32_t)index >= header[0] || header[1] > MAX_MAPPED_WORDS)
		return;

	size_t size = (header[1] + 7) / 8;
	remote_addr start = edge - (is_below ? header[1] * sizeof(remote_addr) : 0);

	go_read_constant(vm->functions, maps + sizeof(header) + index * size, bits, size);
	for (uint32_t i = 0; i < header[1]; i++) {
		remote_addr pointer = go_stack_word(stack, start + i * sizeof(pointer));

		if (pointer && (bits[i / 8] >> i % 8 & 1))
			g_array_append_val(pointers, pointer);
	}
}

void go_live_pointers(const struct go_vm *vm, const struct go_stack *stack,
		      const struct go_frame *frame, GArray *pointers)
{
	const struct go_function *function = frame->site->function;
	int32_t index = go_value_at(vm->functions, function, function->stack_map_indexes,
				    frame->site->address);

	/* The maps are only of calls. */
	if (frame->is_interrupted || index < 0)
		return;
	add_mapped(vm, stack, function->local_maps, index, go_locals_end(frame), true, pointers);
	add_mapped(vm, stack, function->argument_maps, index, arguments_of(frame), false, pointers);
}
