#include "jvm_objects.h"

#define GOOD_COLOR 0x1000
#define BAD_COLOR 0x2000

static struct heap {
	int jdk;
	enum collector_kind collector;
	remote_addr class_klass, string_klass, bytes_klass;
	remote_addr last_klass, last_entry;
} heap;

/* ZGC's references are all stale, so that each is looked up in its tables. */
uint64_t ref(remote_addr object)
{
	return heap.collector == GENERATIONAL_ZGC && object ? object * BAD_COLOR * 2 | BAD_COLOR
							    : object;
}

void put_stream(remote_addr address, const uint8_t *numbers, size_t count)
{
	uint8_t bytes[64];

	for (size_t i = 0; i < count; i++)
		bytes[i] = numbers[i] + (heap.jdk >= 20);
	put_bytes(address, bytes, count);
}

static remote_addr new_symbol(const char *text)
{
	remote_addr symbol = WORDS(strlen(text));

	text_block(text);
	return symbol;
}

/* Its entries follow it. */
static remote_addr new_pool(remote_addr klass, size_t length)
{
	remote_addr pool = block(size_of("ConstantPool") + length * 8);

	set_field(pool, "ConstantPool::_length", length);
	set_field(pool, "ConstantPool::_pool_holder", klass);
	return pool;
}

static void declare_fields(remote_addr klass, const char *fields)
{
	g_auto(GStrv) names = g_strsplit(fields, " ", 0);
	size_t count = g_strv_length(names);
	remote_addr pool = new_pool(klass, count), array = block(8 + count * 12);

	if (heap.jdk > 20)
		put_stream(array + 4, (uint8_t[]){count, 0}, 2);
	for (size_t i = 0; i < count; i++) {
		size_t offset = FIRST_FIELD + i * 8;

		put(pool + size_of("ConstantPool") + i * 8, new_symbol(names[i]));
		if (heap.jdk > 20)
			put_stream(array + 6 + i * 5, (uint8_t[]){i, 0, offset, 0, 0}, 5);
		else
			put_bytes(array + 4 + i * 12, (uint16_t[]){0, i, 0, 0, offset << 2, 0}, 12);
	}
	set_field(klass, "InstanceKlass::_constants", pool);
	set_field(klass, "InstanceKlass::_fields", array);
	set_field(klass, "InstanceKlass::_fieldinfo_stream", array);
	set_field(klass, "InstanceKlass::_java_fields_count", count);
}

remote_addr new_klass(const char *name, remote_addr super, const char *fields)
{
	remote_addr klass = new_struct("InstanceKlass");

	heap.class_klass = heap.class_klass ?: klass;
	set_field(klass, "Klass::_name", new_symbol(name));
	set_field(klass, "Klass::_super", super);
	put(klass + offset_of("Klass::_primary_supers[0]") + 8, super ?: klass);
	set_field(klass, "Klass::_java_mirror", ref(INSTANCE(heap.class_klass, klass)));
	set_field(klass, "Klass::_next_link", heap.last_klass);
	declare_fields(klass, fields);
	heap.last_klass = klass;
	if (heap.jdk == 8)
		heap.last_entry = WORDS(heap.last_entry, klass);
	return klass;
}

remote_addr new_java_string(const char *text)
{
	remote_addr bytes = INSTANCE(heap.bytes_klass, strlen(text));

	text_block(text);
	return INSTANCE(heap.string_klass, ref(bytes), 0);
}

remote_addr new_java_array(remote_addr element)
{
	return OBJECT("[Ljava/lang/Object;", "", 1, ref(element));
}

remote_addr new_method(const char *class, const char *name, remote_addr checked)
{
	/* instanceof, a jump back, and then a table of lines. */
	static const uint8_t code[] = {0xc1, 0, 3, 0xa7, 0xff, 0xfd, 0, 0xb1, 0x01, 0x19, 0};
	remote_addr klass = new_klass(class, 0, ""), pool = new_pool(klass, 4);
	remote_addr method = new_struct("Method"), body = block(size_of("ConstMethod") + 16);

	PUT_WORDS(pool + size_of("ConstantPool"), 0, new_symbol(name), new_symbol("A.java"),
		  checked);
	set_field(pool, "ConstantPool::_source_file_name_index", 2);
	set_field(klass, "InstanceKlass::_methods", WORDS(1, method));
	set_field(method, "Method::_constMethod", body);
	set_field(method, "Method::_access_flags", 0);
	set_field(method, "Method::_method_counters", 1);
	set_field(body, "ConstMethod::_constMethod_size", size_of("ConstMethod") / 8 + 2);
	set_field(body, "ConstMethod::_constants", pool);
	set_field(body, "ConstMethod::_flags", 1);
	set_field(body, "ConstMethod::_flags._flags", 1);
	set_field(body, "ConstMethod::_code_size", 8);
	set_field(body, "ConstMethod::_name_index", 1);
	put_bytes(body + size_of("ConstMethod"), code, sizeof(code));
	return method;
}

static void build_zgc(remote_addr collected)
{
	remote_addr inner = collected + offset_of("ZCollectedHeap::_heap");
	remote_addr forwarding = WORDS(0, 3, 2, 1, 0);
	/* By granule, and all the memory is in one. */
	remote_addr table = WORDS(forwarding) - (MEMORY_START >> 21) * 8;

	add_flag("ZGenerational", heap.collector == GENERATIONAL_ZGC);
	add_static(
		"ZGlobalsForVMStructs::_instance_p",
		WORDS(WORDS((1ULL << 42) - 1), WORDS(0xf000 & ~GOOD_COLOR), WORDS(MEMORY_START)));
	PUT_WORDS(inner, 0, 0, table, 0, inner, inner + 8, 256, table, 1, inner, inner + 8, 256,
		  table);
}

static void build_counters(void)
{
	static const char *const names[] = {"sun.os.hrt.frequency", "sun.rt.safepoints",
					    "sun.rt.safepointTime", "sun.gc.lastCause",
					    "java.cls.unloadedClasses"};
	remote_addr start = WORDS(0x0201c0c0fecaULL, 0, 0, 32 | G_N_ELEMENTS(names) << 32);

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		WORDS((32 + (strlen(names[i]) + 8) / 8 * 8) | 32ULL << 32, 0, 24, i == 0);
		text_block(names[i]);
	}
	add_static("PerfMemory::_top", block(16) + 16);
	add_static("PerfMemory::_start", start);
}

void start_heap(int jdk, enum collector_kind collector)
{
	remote_addr collected = block(size_of("ZCollectedHeap") + size_of("ZHeap"));

	heap = (struct heap){jdk, .collector = collector};
	PUT_WORDS(collected, 0, 0, MEMORY_START, 1 << 16);
	add_static("Universe::_collectedHeap", collected);
	add_static("CompressedOops::_base", 0);
	add_static("CompressedOops::_shift", 0);
	add_static("CompressedKlassPointers::_base", 0);
	add_static("CompressedKlassPointers::_shift", 0);
	add_static("java_lang_Class::_klass_offset", FIRST_FIELD);
	add_flag("UseTLAB", 1);
	add_flag("UseCompressedOops", collector == NARROW_HEAP);
	add_flag("UseCompressedClassPointers", 0);
	add_flag("UseCompactObjectHeaders", 0);
	add_flag("UseShenandoahGC", collector == SHENANDOAH);
	add_flag("UseZGC", collector >= OLD_ZGC);
	add_flag("MaxHeapSize", 1ULL << 40);
	build_zgc(collected);
	build_counters();
	new_klass("java/lang/Class", 0, "");
	heap.string_klass = new_klass("java/lang/String", 0, "value coder");
	heap.bytes_klass = new_klass("[B", 0, "");
}

void finish_heap(void)
{
	add_static("ClassLoaderDataGraph::_head", WORDS(0, heap.last_klass));
	add_static("SystemDictionary::_dictionary", WORDS(1, WORDS(heap.last_entry)));
}
