/* Finds a CRuby VM with only its exported symbols, and checks a layout against it. */
#include "runtime/ruby/attach.h"

#include <string.h>

#include "runtime/ruby/classes.h"
#include "runtime/ruby/frames.h"
#include "runtime/ruby/presence.h"
#include "symbols/loads.h"

#define MAX_ROOT_BYTES 4096
/* The ends of a list change under the reader, but not at every look. */
#define LOOKS 4

static remote_addr export_address(const struct module *ruby, const char *name)
{
	const struct symbol *symbol = binary_find_symbol(ruby->binary, name);

	return symbol ? ruby->bias + symbol->address : 0;
}

static remote_addr main_thread(const struct ruby_vm *vm)
{
	return ruby_word(vm, vm->address + vm->layout->vm_main_thread);
}

static bool is_thread(const struct ruby_vm *vm, remote_addr thread)
{
	return thread && ruby_word(vm, thread + vm->layout->thread_vm) == vm->address;
}

static bool is_list(const struct ruby_vm *vm, remote_addr head)
{
	for (int i = 0; i < LOOKS; i++)
		if (ruby_word(vm, ruby_word(vm, head) + sizeof(remote_addr)) == head)
			return true;
	return false;
}

/* Follows pointers that lead back to where they began, which a wrong offset will not. */
static bool root_fits(const struct ruby_vm *vm)
{
	const struct ruby_offsets *offsets = &vm->layout->shared;
	remote_addr root = vm->config.main_root;
	remote_addr holder = ruby_word(vm, root + offsets->root_gvl_owner);

	return ruby_word(vm, root + offsets->root_threads) == main_thread(vm) &&
	       ruby_word(vm, main_thread(vm) + sizeof(remote_addr)) ==
		       root + offsets->root_threads &&
	       ruby_root_of(ruby_read_memory, (void *)vm->process, &vm->config, main_thread(vm)) ==
		       root &&
	       (!holder || is_thread(vm, holder)) &&
	       (!offsets->root_gvl_queue || is_list(vm, root + offsets->root_gvl_queue));
}

/* The main Ractor is the first in their list, which shows where each has its place in it. */
static bool find_roots(struct ruby_vm *vm)
{
	struct ruby_config *config = &vm->config;

	if (!vm->layout->vm_ractors)
		return true;
	config->roots = vm->address + vm->layout->vm_ractors;

	uint64_t node = ruby_word(vm, config->roots) - config->main_root;

	config->root_node = (uint32_t)node;
	return node < MAX_ROOT_BYTES && is_list(vm, config->roots);
}

/* These are spread over the structure, so that a field added anywhere moves one of them. */
static bool thread_fits(const struct ruby_vm *vm, remote_addr thread)
{
	const struct ruby_layout *layout = vm->layout;
	remote_addr context = ruby_word(vm, thread + layout->shared.thread_ec);
	ruby_value object = ruby_word(vm, thread + layout->thread_self);
	ruby_value masks = ruby_word(vm, thread + layout->thread_interrupt_masks);
	ruby_value awaited = ruby_word(vm, thread + layout->shared.thread_locking_mutex);
	ruby_value name = ruby_word(vm, thread + layout->thread_name);
	ruby_value scheduler = ruby_word(vm, thread + layout->thread_scheduler);

	return ruby_word(vm, context + layout->context_thread) == thread &&
	       ruby_word(vm, object + RUBY_DATA_POINTER) == thread &&
	       is_thread_pointer(vm->process, ruby_thread_pointer_of(vm, thread)) &&
	       /* It follows another array, and a lock or a number follows it. */
	       ruby_type(vm, masks) == RUBY_ARRAY &&
	       ruby_type(vm, ruby_word(vm, thread + layout->thread_interrupt_masks - 8)) ==
		       RUBY_ARRAY &&
	       (!awaited || ruby_type(vm, awaited) == RUBY_DATA) &&
	       (name == layout->nil || ruby_type(vm, name) == RUBY_STRING) &&
	       (!layout->thread_scheduler || scheduler == layout->nil || ruby_type(vm, scheduler));
}

/* Only the outermost frame stands still while the thread runs. */
static bool frames_fit(const struct ruby_vm *vm, remote_addr thread)
{
	g_autofree struct ruby_raw_stack *stack = g_new(struct ruby_raw_stack, 1);

	if (!ruby_copy_stack(vm, thread, stack) || !stack->depth)
		return false;

	struct frame *frame = ruby_name_frame(vm, &stack->frames[stack->depth - 1], false);

	frame_unref(frame);
	return frame != NULL;
}

/* The address of the collector's flags: the last thing that rb_during_gc reads. */
static remote_addr find_gc_flags(const struct ruby_vm *vm, const GArray *loads)
{
	if (loads->len < 2)
		return 0;

	const struct load *last = &g_array_index(loads, struct load, loads->len - 1);
	remote_addr flags = last[-1].value + vm->layout->objspace_flags;

	/* A compiler may load the whole word that they are in. */
	return flags - last->address < sizeof(uint64_t) ? flags : 0;
}

/* The last pointer that this function follows is to the array of shapes. */
static remote_addr find_shapes(const struct ruby_vm *vm, const struct module *ruby)
{
	g_autoptr(GArray) loads =
		function_loads(vm->process, export_address(ruby, "rb_shape_get_shape_by_id"));
	remote_addr shapes = loads->len ? g_array_index(loads, struct load, loads->len - 1).value
					: ruby_word(vm, export_address(ruby, "rb_shape_tree"));

	return ruby_is_root_shape(vm, shapes) ? shapes : 0;
}

static bool names_fit(struct ruby_vm *vm, const struct module *ruby)
{
	uint64_t data, data_size;

	vm->object_class = ruby_word(vm, export_address(ruby, "rb_cObject"));
	vm->shapes = vm->layout->shape_size ? find_shapes(vm, ruby) : 0;
	if (!binary_data_range(ruby->binary, &data, &data_size))
		return false;
	vm->symbols = ruby_find_symbol_table(vm, ruby->bias + data, data_size);

	g_autofree char *name = vm->symbols ? ruby_class_name(vm, vm->object_class) : NULL;

	return !g_strcmp0(name, "Object") &&
	       ruby_constant_named(vm, vm->object_class, "Object") == vm->object_class;
}

/* Of the values that rb_during_gc reads, the VM is the one that its main thread points back to. */
static bool choose_vm(struct ruby_vm *vm, const GArray *loads)
{
	for_each_element(const struct load, load, loads) {
		vm->address = load->value;
		if (vm->address && is_thread(vm, main_thread(vm)))
			return true;
	}
	return false;
}

static bool layout_fits(struct ruby_vm *vm, const struct module *ruby, const GArray *loads)
{
	const struct ruby_layout *layout = vm->layout;

	if (!choose_vm(vm, loads))
		return false;
	vm->config.offsets = layout->shared;
	vm->config.code_start = ruby->mapping.start;
	vm->config.code_size = ruby->mapping.end - ruby->mapping.start;
	vm->config.gc_flags = find_gc_flags(vm, loads);
	vm->config.gc_reason =
		vm->config.gc_flags - layout->objspace_flags + layout->heap.latest_reason;
	vm->config.main_root = layout->vm_main_ractor
				       ? ruby_word(vm, vm->address + layout->vm_main_ractor)
				       : vm->address;
	return find_roots(vm) && root_fits(vm) && thread_fits(vm, main_thread(vm)) &&
	       names_fit(vm, ruby) && frames_fit(vm, main_thread(vm));
}

static char *describe_misfit(const struct process *process, const struct module *ruby,
			     const char *version)
{
	if (!process_word(process, export_address(ruby, "rb_cObject")))
		return g_strdup("Ruby's VM was not running when it was read");
	return g_strdup_printf(
		"This build of Ruby %s does not have the layout that waitwho expects", version);
}

enum runtime_match ruby_vm_find(const struct runtime_context *context, struct ruby_vm *vm,
				struct runtime_facts *facts)
{
	const struct module *ruby = ruby_interpreter(context->space);

	if (!ruby)
		return RUNTIME_ABSENT;
	facts->version = ruby_release(ruby);

	const struct libc_layout libc = libc_layout_of(context);
	g_autoptr(GPtrArray) layouts = ruby_layouts_for(facts->version);
	g_autoptr(GArray) loads =
		function_loads(context->process, export_address(ruby, "rb_during_gc"));

	for_each_pointer(const struct ruby_layout, listed, layouts) {
		struct ruby_layout *layout = ruby_layout_with(listed, &libc);

		*vm = (struct ruby_vm){
			context->process, layout,
			.config = {.is_musl = address_space_uses_musl(context->space),
				   .pthread_distance = libc.pthread_distance}};
		if (layout_fits(vm, ruby, loads))
			return RUNTIME_READY;
		g_free(layout);
	}
	facts->problem = layouts->len ? describe_misfit(context->process, ruby, facts->version)
				      : g_strdup_printf("Ruby %s is not supported", facts->version);
	return RUNTIME_UNREADABLE;
}
