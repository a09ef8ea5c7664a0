/* Versions differ in the fields that they have, so those decide, and not the version's number. */
#include "runtime/jvm/layout.h"

/* Up to this size, a ZGC that does not say where its views are has them at the usual bit. */
#define MAX_VIEWED_HEAP_BYTES (128ULL << 30)
#define USUAL_VIEW_SHIFT 42

struct lookup {
	const struct jvm_structs *structs;
	const char *missing;
};

static int require(struct lookup *lookup, const char *name, int value)
{
	if (value < 0 || value > UINT16_MAX)
		lookup->missing = lookup->missing ?: name;
	return value;
}

static int offset(struct lookup *lookup, const char *field)
{
	return require(lookup, field, jvm_offset(lookup->structs, field));
}

static int size(struct lookup *lookup, const char *type)
{
	return require(lookup, type, jvm_size(lookup->structs, type));
}

static remote_addr address(struct lookup *lookup, const char *field)
{
	remote_addr found = jvm_static(lookup->structs, field);

	require(lookup, field, found ? 0 : JVM_ABSENT);
	return found;
}

static uint32_t int_at(const struct jvm_vm *vm, remote_addr where)
{
	uint32_t value = 0;

	process_read(vm->process, where, &value, sizeof(value));
	return value;
}

static bool is_handle(const struct jvm_structs *structs, const char *field)
{
	return !g_strcmp0(jvm_field_type(structs, field), "OopHandle");
}

static void read_thread_offsets(struct jvm_offsets *offsets, struct lookup *lookup)
{
	const struct jvm_structs *structs = lookup->structs;
	int anchor = offset(lookup, "JavaThread::_anchor");
	int pending = offset(lookup, "JavaThread::_current_pending_monitor");
	int waiting = offset(lookup, "JavaThread::_current_waiting_monitor");
	int os_state = jvm_offset(structs, "OSThread::_state");

	if (waiting - pending != offsetof(struct jvm_monitors, waiting))
		require(lookup, "JavaThread::_current_waiting_monitor", JVM_ABSENT);
	offsets->thread_monitors = pending;
	offsets->thread_state = offset(lookup, "JavaThread::_thread_state");
	offsets->thread_os_thread = offset(lookup, "JavaThread::_osthread");
	offsets->thread_anchor_sp = anchor + offset(lookup, "JavaFrameAnchor::_last_Java_sp");
	offsets->thread_anchor_fp = anchor + offset(lookup, "JavaFrameAnchor::_last_Java_fp");
	offsets->thread_anchor_pc = anchor + offset(lookup, "JavaFrameAnchor::_last_Java_pc");
	offsets->thread_object = offset(lookup, "JavaThread::_threadObj");
	offsets->thread_current = offset(lookup, "JavaThread::_vthread|JavaThread::_threadObj");
	offsets->thread_owner_id = MAX(jvm_offset(structs, "JavaThread::_monitor_owner_id"), 0);
	if (jvm_flag_is_on(structs, "UseTLAB")) {
		offsets->thread_tlab_top = offset(lookup, "Thread::_tlab") +
					   offset(lookup, "ThreadLocalAllocBuffer::_top");
		offsets->thread_tlab_end = offset(lookup, "Thread::_tlab") +
					   offset(lookup, "ThreadLocalAllocBuffer::_end");
	}
	/* JDK 8 exports only the field after it. */
	offsets->os_thread_state =
		os_state != JVM_ABSENT
			? os_state
			: offset(lookup, "OSThread::_interrupted") - (int)sizeof(int);
}

static void read_thread_layout(struct jvm_layout *layout, struct lookup *lookup)
{
	const struct jvm_structs *structs = lookup->structs;

	layout->thread_list =
		address(lookup, "ThreadsSMRSupport::_java_thread_list|Threads::_thread_list");
	if (layout->thread_list == jvm_static(structs, "Threads::_thread_list")) {
		layout->thread_next = offset(lookup, "JavaThread::_next");
	} else {
		layout->thread_next = JVM_ABSENT;
		layout->list_length = offset(lookup, "ThreadsList::_length");
		layout->list_threads = offset(lookup, "ThreadsList::_threads");
	}
	layout->thread_stack_base = offset(lookup, "JavaThread::_stack_base");
	layout->thread_stack_size = offset(lookup, "JavaThread::_stack_size");
	layout->thread_lock_stack = jvm_offset(structs, "JavaThread::_lock_stack");
	if (layout->thread_lock_stack != JVM_ABSENT) {
		layout->lock_stack_top = offset(lookup, "LockStack::_top");
		layout->lock_stack_base = offset(lookup, "LockStack::_base[0]");
	}
	layout->os_thread_tid = offset(lookup, "OSThread::_thread_id");
	layout->os_thread_pthread = offset(lookup, "OSThread::_pthread_id");
}

/*
 * A monitor's queues are not exported, so here the version has to decide. After the recursion count
 * comes the entry list, whose head is woken; on 8 two words later; from 25 its tail is woken, and
 * comes second. With a wrong offset, a waiter that parks again merely counts as two waits.
 */
static int words_to_heir(const struct jvm_vm *vm, struct lookup *lookup)
{
	uint32_t major = int_at(vm, address(lookup, "Abstract_VM_Version::_vm_major_version"));

	/* JDK 8 gives HotSpot's own number, which is also 25. */
	if (jvm_size(lookup->structs, "JVMFlag") == JVM_ABSENT)
		return 3;
	return major >= 25 ? 2 : 1;
}

static void read_monitors(struct jvm_vm *vm, struct lookup *lookup)
{
	vm->config.offsets.monitor_object = offset(lookup, "ObjectMonitor::_object");
	vm->config.offsets.monitor_heir = offset(lookup, "ObjectMonitor::_recursions") +
					  words_to_heir(vm, lookup) * sizeof(remote_addr);
	vm->config.offsets.monitor_owner = offset(lookup, "ObjectMonitor::_owner");
	vm->layout.monitor_stack_locker =
		jvm_offset(lookup->structs, "ObjectMonitor::_stack_locker");
	if (jvm_flag_is_on(lookup->structs, "UseObjectMonitorTable"))
		vm->config.heap_flags |= JVM_MONITORS_IN_TABLE;
}

static void read_classes(struct jvm_vm *vm, struct lookup *lookup)
{
	const struct jvm_structs *structs = lookup->structs;
	struct jvm_offsets *offsets = &vm->config.offsets;
	struct jvm_layout *layout = &vm->layout;

	offsets->klass_name = offset(lookup, "Klass::_name");
	offsets->klass_top_super =
		offset(lookup, "Klass::_primary_supers[0]") + sizeof(remote_addr);
	offsets->symbol_body = offset(lookup, "Symbol::_body|Symbol::_body[0]");
	offsets->mirror_klass = int_at(vm, address(lookup, "java_lang_Class::_klass_offset"));
	layout->klass_super = offset(lookup, "Klass::_super");
	layout->klass_mirror = offset(lookup, "Klass::_java_mirror");
	layout->mirror_is_handle = is_handle(structs, "Klass::_java_mirror");
	layout->klass_constants = offset(lookup, "InstanceKlass::_constants");
	layout->klass_fields =
		offset(lookup, "InstanceKlass::_fieldinfo_stream|InstanceKlass::_fields");
	layout->klass_field_count =
		jvm_offset(structs, "InstanceKlass::_fieldinfo_stream") == JVM_ABSENT
			? offset(lookup, "InstanceKlass::_java_fields_count")
			: JVM_ABSENT;
	layout->klass_init_state = offset(lookup, "InstanceKlass::_init_state");
	layout->klass_init_thread = offset(lookup, "InstanceKlass::_init_thread");
	layout->klass_size = size(lookup, "InstanceKlass");
	layout->constant_pool_size = size(lookup, "ConstantPool");
	layout->being_initialized =
		(int)jvm_constant(structs, "InstanceKlass::being_initialized", JVM_ABSENT);
}

static void read_compression(struct jvm_vm *vm, struct lookup *lookup)
{
	struct jvm_config *config = &vm->config;

	if (jvm_flag_is_on(lookup->structs, "UseCompressedOops")) {
		config->heap_flags |= JVM_NARROW_OOPS;
		config->oop_base = process_word(vm->process,
						address(lookup, "CompressedOops::_base|"
								"CompressedOops::_narrow_oop._base|"
								"Universe::_narrow_oop._base"));
		config->oop_shift = int_at(vm, address(lookup, "CompressedOops::_shift|"
							       "CompressedOops::_narrow_oop._shift|"
							       "Universe::_narrow_oop._shift")) %
				    64;
	}
	/* The flag is on its way out, and then they are always compressed. */
	if (jvm_flag_is_on(lookup->structs, "UseCompressedClassPointers") ||
	    !jvm_flag(lookup->structs, "UseCompressedClassPointers")) {
		config->heap_flags |= JVM_NARROW_KLASSES;
		config->klass_base = process_word(
			vm->process, address(lookup, "CompressedKlassPointers::_base|"
						     "CompressedKlassPointers::_narrow_klass._base|"
						     "Universe::_narrow_klass._base"));
		config->klass_shift =
			int_at(vm, address(lookup, "CompressedKlassPointers::_shift|"
						   "CompressedKlassPointers::_narrow_klass._shift|"
						   "Universe::_narrow_klass._shift")) %
			64;
	}
	if (jvm_flag_is_on(lookup->structs, "UseCompactObjectHeaders"))
		config->header_klass_shift =
			require(lookup, "markWord::klass_shift",
				(int)jvm_constant(lookup->structs, "markWord::klass_shift",
						  JVM_ABSENT)) %
			64;
}

/* The elements of an array used to begin at a whole word. Attaching tries both. */
static void read_headers(struct jvm_vm *vm)
{
	struct jvm_config *config = &vm->config;
	int header = config->header_klass_shift		       ? 8
		     : config->heap_flags & JVM_NARROW_KLASSES ? 12
							       : 16;

	vm->layout.array_length = header;
	vm->layout.array_data = header + (int)sizeof(uint32_t);
	/* It is the only field of a class just below Object. */
	config->offsets.synchronizer_owner =
		config->heap_flags & JVM_NARROW_OOPS ? header : (header + 7) & ~7;
}

/* The views begin above an offset's bits, whose number depends on the heap and on the kernel. */
static void find_views(struct jvm_vm *vm, const struct jvm_structs *structs)
{
	if (process_word(vm->process, jvm_flag(structs, "MaxHeapSize")) > MAX_VIEWED_HEAP_BYTES)
		return;
	vm->config.view_shift = __builtin_popcountll(vm->zgc.offset_mask) ?: USUAL_VIEW_SHIFT;
	vm->config.heap_flags |= JVM_HEAP_HAS_VIEWS;
}

static void read_collector(struct jvm_vm *vm, const struct jvm_structs *structs)
{
	remote_addr heap =
		process_word(vm->process, jvm_static(structs, "Universe::_collectedHeap"));
	int collecting = jvm_offset(
		structs, "CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active");
	int collections = jvm_offset(structs, "CollectedHeap::_total_collections");
	/* A start, then a size in words. */
	int reserved = jvm_offset(structs, "CollectedHeap::_reserved");

	if (heap && reserved != JVM_ABSENT && !jvm_flag_is_on(structs, "UseZGC")) {
		vm->layout.heap_start = process_word(vm->process, heap + reserved);
		vm->layout.heap_size =
			process_word(vm->process, heap + reserved + sizeof(remote_addr)) *
			sizeof(remote_addr);
	}
	if (heap && collecting != JVM_ABSENT && collections != JVM_ABSENT) {
		vm->layout.collecting = heap + collecting;
		vm->layout.collections = heap + collections;
	}
	if (is_handle(structs, "JavaThread::_threadObj"))
		vm->config.heap_flags |= JVM_ROOTS_ARE_HANDLES;
	if (jvm_flag_is_on(structs, "UseZGC")) {
		vm->moving_collector = "ZGC";
		if (jvm_flag_is_on(structs, "ZGenerational") ||
		    (!jvm_flag(structs, "ZGenerational") &&
		     jvm_offset(structs, "ZGlobalsForVMStructs::_ZPointerLoadShift") != JVM_ABSENT))
			vm->config.heap_flags |= JVM_COLORED_OOPS;
		vm->config.heap_flags |= JVM_STALE_OOPS;
		vm->zgc = jvm_zgc_read(vm->process, structs,
				       vm->config.heap_flags & JVM_COLORED_OOPS);
		if (!(vm->config.heap_flags & JVM_COLORED_OOPS))
			find_views(vm, structs);
	} else if (jvm_flag_is_on(structs, "UseShenandoahGC")) {
		vm->moving_collector = "Shenandoah";
		vm->config.heap_flags |= JVM_FORWARDED_OOPS;
	}
}

const char *jvm_read_layout(struct jvm_vm *vm, const struct jvm_structs *structs)
{
	struct lookup lookup = {structs, NULL};

	if (!jvm_names_init(&vm->names, vm->process, structs))
		return "Symbol";
	read_thread_offsets(&vm->config.offsets, &lookup);
	read_thread_layout(&vm->layout, &lookup);
	read_monitors(vm, &lookup);
	read_classes(vm, &lookup);
	read_compression(vm, &lookup);
	read_headers(vm);
	read_collector(vm, structs);
	return lookup.missing;
}
