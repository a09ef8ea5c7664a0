#include "runtime/python/attach.h"

#include <string.h>

#include "runtime/native/libc.h"
#include "runtime/python/attributes.h"
#include "runtime/python/presence.h"

/* In microseconds: what sys.setswitchinterval could sensibly be given. */
#define MAX_SWITCH_INTERVAL 100000000000ULL
#define MAX_SYS_WORDS 16

static remote_addr export_address(const struct module *python, const char *name)
{
	const struct symbol *symbol = binary_find_symbol(python->binary, name);

	return symbol ? python->bias + symbol->address : 0;
}

static bool gil_fits(const struct python_vm *vm)
{
	const struct python_gil_state gil = python_gil(vm->process, &vm->config);
	uint64_t interval = python_word(vm, vm->config.gil + vm->layout->shared.gil_holder - 8);

	return interval && interval < MAX_SWITCH_INTERVAL && gil.is_locked <= 1 &&
	       gil.last_holder % 8 == 0 && (uint32_t)python_word(vm, vm->config.collecting) <= 1;
}

/* Most threads stay for long enough to be checked. */
static bool threads_fit(const struct python_vm *vm)
{
	g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autofree struct python_raw_stack *stack = g_new(struct python_raw_stack, 1);

	python_list_threads(vm, threads);
	for_each_value(const struct python_thread, thread, threads)
		if (is_thread_pointer(vm->process, thread->pthread + vm->config.pthread_distance) &&
		    (!python_copy_stack(vm, thread->state, stack) ||
		     python_has_type(vm,
				     python_frame_at(stack, python_kept_frames(stack) - 1)->code,
				     "code")))
			return true;
	return false;
}

/* Every interpreter has imported this function by the time it runs a program. */
static bool code_fits(const struct python_vm *vm)
{
	const struct python_layout *layout = vm->layout;
	struct python_modules modules;

	python_modules_init(&modules, vm);

	python_ref function = python_global(vm, &modules, "_frozen_importlib", "_find_and_load");
	python_ref code = python_word(vm, function + layout->function_code);
	g_autofree char *name =
		python_string(vm, python_word(vm, code + layout->code_qualified_name));

	python_modules_clear(&modules);
	return !g_strcmp0(name, "_find_and_load") &&
	       python_has_kind(vm, python_word(vm, code + layout->code_lines), KIND_BYTES) &&
	       python_has_kind(vm, python_word(vm, code + layout->code_local_names), KIND_TUPLE);
}

static char *version_in(const struct python_vm *vm, python_ref sys)
{
	return python_has_type(vm, sys, "dict")
		       ? python_string(vm, python_lookup(vm, sys, "version"))
		       : NULL;
}

/* The collector's state lies before it, and has changed size between patch releases. */
static char *find_sys(struct python_vm *vm)
{
	remote_addr likeliest = vm->interpreter + vm->layout->interpreter_sys;

	for (int step = 0; vm->interpreter && step <= 2 * MAX_SYS_WORDS; step++) {
		int words = step % 2 ? -(step + 1) / 2 : step / 2;

		vm->sys = python_word(vm, likeliest + 8L * words);

		char *version = version_in(vm, vm->sys);

		if (version)
			return version;
	}
	return NULL;
}

/* Gives the release as the interpreter itself has it, or NULL if the layout does not fit. */
static char *check_layout(struct python_vm *vm, const struct libc_layout *libc)
{
	const struct python_layout *layout = vm->layout;
	remote_addr interpreter = vm->interpreter;
	g_autofree char *version = find_sys(vm);

	vm->config.offsets = layout->shared;
	/* A mutex follows each of the GIL's two conditions. */
	vm->config.offsets.gil_switch_condition += libc->mutex_growth;
	vm->config.offsets.gil_size += 2 * libc->mutex_growth;
	vm->config.pthread_distance = libc->pthread_distance;
	vm->config.threads = interpreter + layout->interpreter_threads;
	vm->config.collecting = interpreter + layout->interpreter_collecting;
	vm->config.gil = layout->interpreter_gil
				 ? python_word(vm, interpreter + layout->interpreter_gil)
				 : vm->runtime + layout->runtime_gil;
	return version && python_layout_for(version, layout->shared.object_mutex) == layout &&
			       gil_fits(vm) && code_fits(vm) && threads_fit(vm)
		       ? g_strndup(version, strspn(version, "0123456789."))
		       : NULL;
}

enum runtime_match python_vm_find(const struct runtime_context *context, struct python_vm *vm,
				  struct runtime_facts *facts)
{
	const struct module *python = python_interpreter(context->space);

	if (!python)
		return RUNTIME_ABSENT;
	facts->version = python_release(python);

	const struct python_layout *layout =
		python_layout_for(facts->version, export_address(python, "_Py_DecRefShared"));

	if (!layout) {
		facts->problem = g_strdup_printf("Python %s is not supported",
						 facts->version ?: "before 3.9");
		return RUNTIME_UNREADABLE;
	}
	*vm = (struct python_vm){
		context->process,
		layout,
		{.code_start = python->mapping.start,
		 .code_size = python->mapping.end - python->mapping.start,
		 .is_musl = address_space_uses_musl(context->space)},
		.runtime = export_address(python, "_PyRuntime"),
		.types = python_types_new(),
	};
	vm->interpreter = python_word(vm, vm->runtime + layout->runtime_main);

	const struct libc_layout libc = libc_layout_of(context);
	char *version = check_layout(vm, &libc);

	if (version) {
		g_free(facts->version);
		facts->version = version;
		return RUNTIME_READY;
	}
	g_hash_table_unref(vm->types);
	facts->problem = g_strdup_printf(
		vm->interpreter ? "This build of Python %s does not have the layout that waitwho "
				  "expects, or was still starting"
				: "Python %s was not running when it was read",
		facts->version);
	return RUNTIME_UNREADABLE;
}
