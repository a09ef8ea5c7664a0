#include "runtime/ruby/vm.h"

#include <string.h>

#define MAX_ROOTS 4096
#define STATUS_STOPPED_FOR_EVER 2
/* Also more frames than fit in a stack of Ruby's default size. */
#define MAX_ENTRIES 16384

long ruby_read_memory(void *process, void *out, uint32_t size, __u64 address)
{
	return !process_read(process, address, out, size);
}

GArray *ruby_read_entries(const struct ruby_vm *vm, remote_addr address, size_t count, size_t size)
{
	GArray *entries = array_new(size, NULL);

	g_array_set_size(entries, MIN(count, MAX_ENTRIES));
	if (!process_read(vm->process, address, entries->data, entries->len * size))
		g_array_set_size(entries, 0);
	return entries;
}

uint64_t ruby_thread_pointer_of(const struct ruby_vm *vm, remote_addr thread)
{
	return ruby_thread_pointer(ruby_read_memory, (void *)vm->process, &vm->config, thread);
}

remote_addr ruby_thread_of_object(const struct ruby_vm *vm, ruby_value object)
{
	remote_addr thread = object ? ruby_word(vm, object + RUBY_DATA_POINTER) : 0;

	return thread && ruby_word(vm, thread + vm->layout->thread_self) == object ? thread : 0;
}

bool ruby_sleeps_for_ever(const struct ruby_vm *vm, remote_addr thread)
{
	return (ruby_word(vm, thread + vm->layout->shared.thread_status) & RUBY_STATUS_MASK) ==
	       STATUS_STOPPED_FOR_EVER;
}

remote_addr ruby_root_of_thread(const struct ruby_vm *vm, remote_addr thread)
{
	return ruby_root_of(ruby_read_memory, (void *)vm->process, &vm->config, thread);
}

bool ruby_has_tasks(const struct ruby_vm *vm, remote_addr root)
{
	return ruby_shares_threads(ruby_read_memory, (void *)vm->process, &vm->config, root);
}

GArray *ruby_list_roots(const struct ruby_vm *vm)
{
	GArray *roots = array_new(sizeof(remote_addr), NULL);

	for (remote_addr root = vm->config.main_root; root && roots->len < MAX_ROOTS;
	     root = ruby_next_root(ruby_read_memory, (void *)vm->process, &vm->config, root))
		g_array_append_val(roots, root);
	return roots;
}

bool ruby_list_threads(const struct ruby_vm *vm, GHashTable *threads)
{
	g_autoptr(GArray) roots = ruby_list_roots(vm);
	int listed = 0;

	g_hash_table_remove_all(threads);
	for_each_element(const remote_addr, root, roots) {
		remote_addr head = *root + vm->layout->shared.root_threads;
		bool are_tasks = ruby_has_tasks(vm, *root);

		for (remote_addr thread = ruby_word(vm, head);
		     thread && thread != head && listed++ < RUBY_MAX_THREADS;
		     thread = ruby_word(vm, thread))
			g_hash_table_insert(
				threads,
				NUMBER_KEY(are_tasks ? thread : ruby_thread_pointer_of(vm, thread)),
				NUMBER_KEY(thread));
	}
	return roots->len < MAX_ROOTS && listed <= RUBY_MAX_THREADS;
}

static bool read_context(const struct ruby_vm *vm, remote_addr thread, struct ruby_context *out)
{
	return process_read(vm->process, ruby_word(vm, thread + vm->layout->shared.thread_ec), out,
			    sizeof(*out));
}

/* Returns the frame at which it stopped. */
static remote_addr append_frames(const struct ruby_vm *vm, struct ruby_raw_stack *stack,
				 remote_addr frame, remote_addr end, int most)
{
	for (int i = 0; i < most && frame < end; i++) {
		stack->depth += ruby_read_frame(ruby_read_memory, (void *)vm->process, frame,
						&stack->frames[stack->depth]);
		frame += vm->layout->shared.frame_size;
	}
	return frame;
}

bool ruby_copy_stack(const struct ruby_vm *vm, remote_addr thread, struct ruby_raw_stack *out)
{
	const struct ruby_offsets *offsets = &vm->layout->shared;
	struct ruby_context context;

	if (!read_context(vm, thread, &context))
		return false;
	ruby_start_stack(ruby_read_memory, (void *)vm->process, &vm->config, thread, out);

	remote_addr end = ruby_frames_end(&context, offsets);
	remote_addr frame =
		append_frames(vm, out, context.frame, end, RUBY_MAX_FRAMES - RUBY_OUTER_FRAMES);
	remote_addr outer = ruby_outer_frames(offsets, frame, end);

	if (outer != frame)
		out->gap = out->depth;
	append_frames(vm, out, outer, end, RUBY_OUTER_FRAMES);
	out->is_in_extension =
		ruby_extension_has_gvl(ruby_read_memory, (void *)vm->process, &vm->config, out);
	return true;
}

GArray *ruby_control_frames(const struct ruby_vm *vm, remote_addr thread)
{
	size_t size = vm->layout->shared.frame_size;
	struct ruby_context context;

	if (!read_context(vm, thread, &context))
		return NULL;

	size_t count = (ruby_frames_end(&context, &vm->layout->shared) - context.frame) / size;
	g_autoptr(GArray) whole = ruby_read_entries(vm, context.frame, count, size);

	if (whole->len != count)
		return NULL;

	GArray *frames = array_new(sizeof(struct ruby_control_frame), NULL);

	for (size_t i = 0; i < count; i++)
		memcpy(array_add(frames), whole->data + i * size,
		       sizeof(struct ruby_control_frame));
	return frames;
}

GArray *ruby_stack_values(const struct ruby_vm *vm, remote_addr thread)
{
	g_autoptr(GArray) frames = ruby_control_frames(vm, thread);
	struct ruby_context context;

	if (!frames || !frames->len || !read_context(vm, thread, &context))
		return array_new(sizeof(ruby_value), NULL);

	remote_addr top = CLAMP(g_array_index(frames, struct ruby_control_frame, 0).sp,
				context.stack, context.frame);
	GArray *values = ruby_read_entries(
		vm, context.stack, (top - context.stack) / sizeof(ruby_value), sizeof(ruby_value));

	for_each_element(const struct ruby_control_frame, frame, frames)
		g_array_append_val(values, frame->self);
	return values;
}
