#include "runtime/jvm/stacks.h"

#include "runtime/jvm/walk.h"
#include "runtimes/jvm_abi.h"
#include "symbols/unwind.h"

/* Of a deeper stack, the middle is left out. */
#define INNER_FRAMES 256
#define OUTER_FRAMES 64
/* A few would do: the JVM has threads of its own that nearly always wait in Java code. */
#define MAX_THREADS_TRIED 64U

struct jvm_stacks {
	const struct runtime_context *context;
	struct frame_layout layout;
	struct jvm_names names;
	struct unloading unloading;
	struct frame_decoder decoder;
	struct jvm_semaphores *semaphores;
	struct frame *left_out;
	uint8_t window[WALK_WINDOW_BYTES];
};

struct jvm_stacks *jvm_stacks_new(const struct runtime_context *context,
				  const struct jvm_structs *structs)
{
	const struct frame left_out = {.function = (char *)LEFT_OUT_FRAME, .role = FRAME_RUNTIME};
	g_autofree struct jvm_stacks *stacks = g_new0(struct jvm_stacks, 1);
	const struct process *process = context->process;

	if (!frame_layout_init(&stacks->layout, process, structs) ||
	    !jvm_names_init(&stacks->names, process, structs))
		return NULL;

	struct code_cache *code =
		code_cache_new(process, structs, &stacks->layout, &stacks->unloading);
	remote_addr start, end;

	if (!code)
		return NULL;
	unloading_init(&stacks->unloading, process, structs);
	code_cache_bounds(code, &start, &end);
	address_space_set_generated(context->space, start, end);
	stacks->context = context;
	stacks->left_out = frame_new(&left_out);
	stacks->decoder = (struct frame_decoder){
		process, &stacks->layout, code,
		jvm_methods_new(&stacks->layout, &stacks->names, &stacks->unloading)};
	stacks->semaphores = jvm_semaphores_new(
		stacks->decoder.methods, (struct jvm_code){&stacks->names, &stacks->layout.method});
	return g_steal_pointer(&stacks);
}

void jvm_stacks_free(struct jvm_stacks *stacks)
{
	if (!stacks)
		return;
	jvm_semaphores_free(stacks->semaphores);
	code_cache_free(stacks->decoder.code);
	jvm_methods_free(stacks->decoder.methods);
	frame_unref(stacks->left_out);
	g_free(stacks);
}

static bool fits_thread(struct jvm_stacks *stacks, const struct jvm_vm *vm, remote_addr thread)
{
	g_autoptr(GPtrArray) frames = frame_list_new();
	struct jvm_raw_stack raw;

	jvm_start_stack(jvm_walk_of(vm), thread, &raw);

	const struct java_anchor anchor = {raw.anchor_sp, raw.anchor_fp, raw.anchor_pc};
	struct walk walk = {
		.decoder = &stacks->decoder,
		.moment = {moment_now(), true},
		.stack.base = jvm_far_base(&raw),
		.frames = frames,
		.window_bytes = stacks->window,
	};

	return anchor.sp && walk_from_anchor(&walk, &anchor) == WALK_COMPLETE && frames->len;
}

bool jvm_stacks_fit(struct jvm_stacks *stacks, const struct jvm_vm *vm)
{
	g_autoptr(GArray) threads = jvm_list_threads(vm);

	/* The oldest are at one end or the other. */
	for (guint i = 0; i < MIN(threads->len, MAX_THREADS_TRIED); i++)
		if (fits_thread(stacks, vm,
				g_array_index(threads, remote_addr,
					      i % 2 ? threads->len - 1 - i / 2 : i / 2)))
			return true;
	return false;
}

struct jvm_semaphores *jvm_stacks_semaphores(const struct jvm_stacks *stacks)
{
	return stacks->semaphores;
}

static struct unwind_state unwind_natively(const struct jvm_stacks *stacks,
					   const struct thread_view *thread, GPtrArray *frames)
{
	if (!thread->stack.size)
		return (struct unwind_state){0};
	return unwind_stack(stacks->context->space, thread->regs, &thread->stack, frames);
}

static bool is_at_native_lock(const struct thread_view *thread)
{
	return thread->cause && thread->cause->class == CAUSE_FUTEX && thread->cause->address;
}

static bool has_only_plumbing(const GPtrArray *frames)
{
	for_each_pointer(const struct frame, frame, frames)
		if (frame->role != FRAME_RUNTIME)
			return false;
	return true;
}

/* `native` is where the native frames end, for a thread that has no anchor. */
static enum walk_end walk_thread(struct walk *walk, const struct java_anchor *anchor,
				 const struct unwind_state *native)
{
	g_ptr_array_set_size(walk->frames, 0);
	walk->window = (struct stack_copy){0};
	return anchor->sp ? walk_from_anchor(walk, anchor) : walk_from_registers(walk, native);
}

static void add_java_frames(const struct jvm_stacks *stacks, const GPtrArray *java,
			    enum walk_end end, GPtrArray *frames)
{
	guint gap_end = java->len > INNER_FRAMES + OUTER_FRAMES ? java->len - OUTER_FRAMES : 0;

	for (guint i = 0; i < java->len; i++) {
		if (i == INNER_FRAMES && gap_end)
			g_ptr_array_add(frames, frame_ref(stacks->left_out));
		if (i < INNER_FRAMES || i >= gap_end)
			g_ptr_array_add(frames, frame_ref(java->pdata[i]));
	}
	if (end != WALK_COMPLETE && frames->len)
		g_ptr_array_add(frames, frame_ref(stacks->left_out));
}

static struct stack_copy java_part(const struct thread_view *thread)
{
	const struct jvm_raw_stack *raw = thread->runtime_copy;
	size_t far_size = thread->runtime_size - sizeof(*raw);

	return far_size ? (struct stack_copy){jvm_far_base(raw), raw->far_frames, far_size}
			: thread->stack;
}

struct stack_copy jvm_java_frames(const struct thread_view *thread)
{
	const struct jvm_raw_stack *raw = thread->runtime_copy;
	const struct stack_copy all = java_part(thread);
	size_t skipped = MIN(raw->anchor_sp - all.base, all.size);

	return (struct stack_copy){raw->anchor_sp, all.bytes + skipped, all.size - skipped};
}

void jvm_add_frames(struct jvm_stacks *stacks, const struct thread_view *thread, GPtrArray *frames)
{
	const struct jvm_raw_stack *raw = thread->runtime_copy;
	const struct java_anchor *anchor =
		&(struct java_anchor){raw->anchor_sp, raw->anchor_fp, raw->anchor_pc};
	struct unwind_state native = {0};

	g_ptr_array_set_size(frames, 0);
	if (!anchor->sp) {
		native = unwind_natively(stacks, thread, frames);
		if (!address_space_is_generated(stacks->context->space, native.regs[USER_PC]))
			return;
	}

	g_autoptr(GPtrArray) java = frame_list_new();
	struct walk walk = {
		.decoder = &stacks->decoder,
		.moment = {thread->time, thread->blocked_tid},
		.stack = java_part(thread),
		.is_unlocking = thread->is_hand_over,
		.checked_type = thread->checked_type,
		.frames = java,
		.window_bytes = stacks->window,
	};
	enum walk_end end = walk_thread(&walk, anchor, &native);

	if (walk.has_read_on &&
	    !process_thread_is_at(stacks->context->process, thread->blocked_tid, thread->regs)) {
		walk.moment.lasts = false;
		end = walk_thread(&walk, anchor, &native);
	}
	/* Unwinding is the dearest part, and most of the time its frames would be dropped. */
	if (anchor->sp && (walk.is_in_foreign_code || is_at_native_lock(thread)))
		unwind_natively(stacks, thread, frames);
	if (!is_at_native_lock(thread) && has_only_plumbing(frames))
		g_ptr_array_set_size(frames, 0);
	add_java_frames(stacks, java, end, frames);
	jvm_mark_semaphore(stacks->semaphores, frames);
}
