#include "runtime/jvm/attach.h"

#include <string.h>

#include "runtime/jvm/layout.h"
#include "runtime/jvm/presence.h"
#include "runtime/native/libc.h"

/* Every JVM starts this thread, before any of the program's. Finding it by name proves the rest. */
static const char FIRST_THREAD[] = "Reference Handler";
#define THREADS_TRIED 8
#define MAX_VERSION_BYTES 64
/* From a pthread_t on, where C libraries keep the values of their first few keys. */
#define THREAD_SLOTS 288

/* "17.0.9+9-Debian" is 17.0.9. JDK 8 gives HotSpot's own number: "25.412-b08" is 1.8.0_412. */
static char *read_version(const struct process *process, const struct jvm_structs *structs)
{
	char text[MAX_VERSION_BYTES] = "";

	process_read_some(
		process,
		process_word(process, jvm_static(structs, "Abstract_VM_Version::_s_vm_release")),
		text, sizeof(text) - 1);
	text[strspn(text, "0123456789.")] = '\0';
	if (jvm_size(structs, "JVMFlag") == JVM_ABSENT && g_str_has_prefix(text, "25."))
		return g_strconcat("1.8.0_", text + strlen("25."), NULL);
	return *text ? g_strdup(text) : NULL;
}

static bool is_class(const struct jvm_vm *vm, remote_addr klass, const char *name)
{
	g_autofree char *found = jvm_class_name(&vm->names, klass);

	return !g_strcmp0(found, name);
}

static bool find_field(const struct jvm_vm *vm, remote_addr klass, const char *name, __u16 *out)
{
	int offset = jvm_field_offset(vm, klass, name);

	*out = offset == JVM_ABSENT ? 0 : offset;
	return offset != JVM_ABSENT;
}

/* `object` is any platform thread's. */
static bool learn_thread_class(struct jvm_vm *vm, remote_addr object)
{
	struct jvm_offsets *offsets = &vm->config.offsets;
	struct jvm_layout *layout = &vm->layout;
	struct jvm_walk walk = jvm_walk_of(vm);
	remote_addr klass = jvm_word(walk, jvm_klass_of(walk, object), offsets->klass_top_super);
	remote_addr has_status = klass;

	if (!is_class(vm, klass, "java.lang.Thread"))
		return false;
	vm->thread_klass = klass;
	if (find_field(vm, klass, "holder", &offsets->java_thread_holder))
		has_status =
			jvm_klass_of(walk, jvm_field(walk, object, offsets->java_thread_holder));
	layout->java_thread_name = jvm_field_offset(vm, klass, "name");
	layout->java_thread_id = jvm_field_offset(vm, klass, "tid");
	return layout->java_thread_name != JVM_ABSENT && layout->java_thread_id != JVM_ABSENT &&
	       find_field(vm, klass, "eetop", &offsets->java_thread_native) &&
	       find_field(vm, klass, "parkBlocker", &offsets->java_thread_blocker) &&
	       find_field(vm, has_status, "threadStatus", &offsets->java_thread_status);
}

static bool learn_other_classes(struct jvm_vm *vm, remote_addr object)
{
	struct jvm_layout *layout = &vm->layout;
	struct jvm_walk walk = jvm_walk_of(vm);

	vm->string_klass = jvm_klass_of(walk, jvm_field(walk, object, layout->java_thread_name));
	vm->config.class_klass = jvm_klass_of(walk, jvm_mirror_of(vm, vm->thread_klass));
	if (!is_class(vm, vm->string_klass, "java.lang.String") ||
	    !is_class(vm, vm->config.class_klass, "java.lang.Class"))
		return false;
	layout->string_value = jvm_field_offset(vm, vm->string_klass, "value");
	layout->string_coder = jvm_field_offset(vm, vm->string_klass, "coder");
	return layout->string_value != JVM_ABSENT &&
	       jvm_word(walk, jvm_mirror_of(vm, vm->thread_klass),
			vm->config.offsets.mirror_klass) == vm->thread_klass;
}

static bool has_first_name(struct jvm_vm *vm, remote_addr object)
{
	int packed = vm->layout.array_length + (int)sizeof(uint32_t);
	const int starts[] = {packed, (packed + 7) & ~7};

	for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
		vm->layout.array_data = starts[i];

		g_autofree char *name = jvm_thread_name(vm, object);

		if (!g_strcmp0(name, FIRST_THREAD))
			return true;
	}
	return false;
}

/* From a thread's pthread_t up to its thread pointer. Before the first sweep, only code tells. */
static uint64_t pthread_distance_of(const struct runtime_context *context, uint32_t tid,
				    remote_addr pthread)
{
	if (JVM_PTHREAD_IS_THREAD_POINTER)
		return 0;

	const struct raw_thread_state *raw_state =
		g_hash_table_lookup(context->threads, NUMBER_KEY(tid));

	if (raw_state)
		return raw_state->regs.thread_pointer - pthread;
	return libc_layout_of(context).pthread_distance ?: UINT64_MAX;
}

static bool find_thread_slot(struct jvm_vm *vm, const struct runtime_context *context,
			     remote_addr thread)
{
	struct jvm_walk walk = jvm_walk_of(vm);
	remote_addr os_thread = jvm_word(walk, thread, vm->config.offsets.thread_os_thread);
	remote_addr pthread = jvm_word(walk, os_thread, vm->layout.os_thread_pthread);
	uint64_t distance = pthread_distance_of(
		context, jvm_int(walk, os_thread, vm->layout.os_thread_tid), pthread);
	remote_addr slots[THREAD_SLOTS];
	size_t count =
		process_read_some(vm->process, pthread, slots, sizeof(slots)) / sizeof(*slots);

	/* The first: glibc has the thread's start argument too, which an attached thread lacks. */
	for (size_t i = 0; i < count && distance < sizeof(slots); i++) {
		if (slots[i] == thread) {
			vm->config.thread_slot = (int)(i * sizeof(*slots)) - (int)distance;
			return true;
		}
	}
	return false;
}

static bool fits_thread(struct jvm_vm *vm, const struct runtime_context *context,
			remote_addr thread)
{
	struct jvm_walk walk = jvm_walk_of(vm);
	remote_addr object = jvm_root(walk, thread, vm->config.offsets.thread_object);

	if (!learn_thread_class(vm, object) || !learn_other_classes(vm, object) ||
	    !has_first_name(vm, object) ||
	    jvm_word(walk, object, vm->config.offsets.java_thread_native) != thread)
		return false;
	vm->config.reference_handler = thread;
	vm->config.thread_vtable = jvm_word(walk, thread, 0);
	return find_thread_slot(vm, context, thread);
}

/* The oldest threads are at the start of an array, and at the end of a linked list. */
static bool fits(struct jvm_vm *vm, const struct runtime_context *context, const GArray *threads)
{
	bool is_linked = vm->layout.thread_next != JVM_ABSENT;

	for (guint i = 0; i < MIN(threads->len, THREADS_TRIED); i++)
		if (fits_thread(vm, context,
				g_array_index(threads, remote_addr,
					      is_linked ? threads->len - 1 - i : i)))
			return true;
	return false;
}

/* Returns the problem, or NULL. */
static char *check(struct jvm_vm *vm, const struct runtime_context *context,
		   const struct jvm_structs *structs)
{
	const char *missing = jvm_read_layout(vm, structs);

	if (missing)
		return g_strdup_printf("This build of HotSpot does not describe %.*s",
				       (int)strcspn(missing, "|"), missing);

	g_autoptr(GArray) threads = jvm_list_threads(vm);

	if (threads->len < 2)
		return g_strdup("The JVM was not running when it was read");
	if (fits(vm, context, threads))
		return NULL;
	if (vm->moving_collector)
		return g_strdup_printf(
			"%s may have moved the objects by which waitwho checks a JVM's "
			"layout, and the check failed",
			vm->moving_collector);
	return g_strdup("This JVM's threads and objects do not have the layout that "
			"waitwho expects");
}

enum runtime_match jvm_attach(const struct runtime_context *context, struct jvm_vm *vm,
			      struct jvm_structs **structs, struct runtime_facts *facts)
{
	const struct module *libjvm = jvm_library(context->space);

	if (!libjvm)
		return RUNTIME_ABSENT;
	if (!binary_find_symbol(libjvm->binary, "gHotSpotVMStructs")) {
		facts->problem = g_strdup("This JVM is not HotSpot");
		return RUNTIME_UNREADABLE;
	}

	g_autoptr(JvmStructs) tables = jvm_structs_read(context->process, libjvm);

	if (!tables) {
		facts->problem = g_strdup("The JVM was not running when it was read");
		return RUNTIME_UNREADABLE;
	}
	*vm = (struct jvm_vm){.process = context->process};
	facts->version = read_version(context->process, tables);
	facts->problem = check(vm, context, tables);
	if (facts->problem)
		return RUNTIME_UNREADABLE;
	*structs = g_steal_pointer(&tables);
	return RUNTIME_READY;
}
