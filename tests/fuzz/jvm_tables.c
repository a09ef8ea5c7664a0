#include "jvm_tables.h"

#define MAX_ROWS 224
#define ROW_BYTES 40

/* A dash is a word of padding. A field after "<N:" is in JDKs before N; after ">N:", in later ones.
 */
static const struct {
	const char *name, *base, *fields;
} TYPES[] = {
	{"long", NULL, "-"},
	{"Symbol", NULL, "_length _body"},
	{"JavaFrameAnchor", NULL, "_last_Java_sp _last_Java_fp _last_Java_pc"},
	{"JavaCallWrapper", NULL, "_anchor - -"},
	{"UpcallStub::FrameData", NULL, "jfa - -"},
	{"ThreadLocalAllocBuffer", NULL, "_top _end"},
	{"LockStack", NULL, "_top _base[0]"},
	{"Thread", NULL, "- _tlab - _osthread _stack_base _stack_size"},
	{"JavaThread", "Thread",
	 "_anchor - - _current_pending_monitor - _current_waiting_monitor _thread_state _threadObj "
	 "<9:_next >20:_vthread >20:_monitor_owner_id >20:_lock_stack -"},
	{"OSThread", NULL, "_state _thread_id _pthread_id"},
	{"ThreadsList", NULL, "_length _threads"},
	{"ObjectMonitor", NULL, "_object _owner _recursions >20:_stack_locker"},
	{"Klass", NULL,
	 "- _name _super _primary_supers[0] - _java_mirror >8:_next_link _secondary_super_cache "
	 "_secondary_supers"},
	{"InstanceKlass", "Klass",
	 "_constants <21:_fields <21:_java_fields_count >20:_fieldinfo_stream _init_state "
	 "_init_thread _methods"},
	{"ClassLoaderData", NULL, "_next _klasses"},
	{"BasicHashtable<mtInternal>", NULL, "_table_size _buckets"},
	{"BasicHashtableEntry<mtInternal>", NULL, "_next"},
	{"IntptrHashtableEntry", "BasicHashtableEntry<mtInternal>", "_literal"},
	{"ConstantPool", NULL, "_length _cache _pool_holder _source_file_name_index"},
	{"Method", NULL, "_constMethod _access_flags _method_counters _flags"},
	{"ConstMethod", NULL,
	 "_constMethod_size _constants <21:_flags >20:_flags._flags _code_size _name_index "
	 "_signature_index"},
	{"VirtualSpace", NULL, "_low_boundary _high_boundary"},
	{"CodeHeap", NULL, "_memory - _segmap - _log2_segment_size"},
	{"GrowableArrayBase", NULL, "_len"},
	{"GrowableArray<int>", "GrowableArrayBase", "_data"},
	{"StubQueue", NULL, "_stub_buffer _buffer_limit"},
	{"HeapBlock", NULL, "-"},
	{"HeapBlock::Header", NULL, "_used"},
	{"CodeBlob", NULL,
	 "_name _size _frame_size _frame_complete_offset _code_offset _data_offset "
	 ">22:_mutable_data"},
	{"UpcallStub", "CodeBlob", "_frame_data_offset"},
	{"nmethod", "UpcallStub",
	 "_method _compile_id _entry_bci _orig_pc_offset _deopt_handler_begin >22:_immutable_data "
	 "_scopes_pcs_offset _dependencies_offset _scopes_data_offset _metadata_offset"},
	{"PcDesc", NULL, "_pc_offset _scope_decode_offset"},
	{"CollectedHeap", NULL, "_is_gc_active _total_collections _reserved -"},
	{"ZCollectedHeap", "CollectedHeap", "_heap"},
	{"ZHeap", NULL, "_page_allocator _page_table _forwarding_table - - - - - - - - - -"},
	{"ZGlobalsForVMStructs", NULL,
	 "_ZAddressOffsetMask _ZPointerLoadBadMask _ZAddressWeakBadMask"},
	{"ZForwarding", NULL, "_virtual _object_alignment_shift _entries"},
	{"ZVirtualMemory", NULL, "_start"},
	{"ZAttachedArrayForForwarding", NULL, "_length"},
	{"ZGranuleMapForForwarding", NULL, "_map"},
	{"Flag", NULL, "_name _addr"},
};

static struct tables {
	GHashTable *numbers; /* offsets by field, and sizes by type */
	remote_addr next_field, next_type, next_flag, long_name;
} tables;

static int number_of(const char *name)
{
	void *number;

	return g_hash_table_lookup_extended(tables.numbers, name, NULL, &number)
		       ? GPOINTER_TO_INT(number)
		       : -1;
}

int offset_of(const char *field)
{
	return number_of(field);
}

int size_of(const char *type)
{
	return number_of(type);
}

remote_addr new_struct(const char *type)
{
	return block(size_of(type));
}

void set_field(remote_addr base, const char *field, uint64_t value)
{
	if (offset_of(field) >= 0)
		put(base + offset_of(field), value);
}

static void add_thread_state(const char *field, bool is_static, uint64_t place)
{
	const char *member = g_strrstr(field, "::");
	g_autofree char *owner = g_strndup(field, member - field);

	PUT_WORDS(tables.next_field, text_block(owner), text_block(member + 2), tables.long_name,
		  is_static, place);
	tables.next_field += ROW_BYTES;
}

void add_static(const char *field, uint64_t value)
{
	add_thread_state(field, true, WORDS(value));
}

void add_flag(const char *name, uint64_t value)
{
	PUT_WORDS(tables.next_flag, text_block(name), WORDS(value));
	tables.next_flag += size_of("Flag");
}

static void add_type(const char *name, const char *base, const char *fields, int jdk)
{
	g_auto(GStrv) words = g_strsplit(fields, " ", 0);
	int size = base ? size_of(base) : 0;

	for (char **word = words; *word; word++, size += 8) {
		char *member = *word;

		if (**word == '<' || **word == '>') {
			int64_t limit = g_ascii_strtoll(*word + 1, &member, 10);

			if (**word == '<' ? jdk >= limit : jdk <= limit)
				continue;
			member++;
		}
		if (*member == '-')
			continue;

		char *field = g_strconcat(name, "::", member, NULL);

		add_thread_state(field, false, size);
		g_hash_table_insert(tables.numbers, field, GINT_TO_POINTER(size));
	}
	g_hash_table_insert(tables.numbers, g_strdup(name), GINT_TO_POINTER(size));
	PUT_WORDS(tables.next_type, text_block(name), base ? text_block(base) : 0, size);
	tables.next_type += 24;
}

static void export_number(const char *name, uint64_t number)
{
	g_autofree char *symbol = g_strconcat("gHotSpotVM", name, NULL);

	export_symbol(symbol, WORDS(number));
}

static void export_tables(void)
{
	export_number("Structs", tables.next_field);
	export_number("StructEntryFieldNameOffset", 8);
	export_number("StructEntryTypeStringOffset", 16);
	export_number("StructEntryIsStaticOffset", 24);
	export_number("StructEntryOffsetOffset", 32);
	export_number("StructEntryAddressOffset", 32);
	export_number("StructEntryArrayStride", ROW_BYTES);
	export_number("Types", tables.next_type);
	export_number("TypeEntrySuperclassNameOffset", 8);
	export_number("TypeEntrySizeOffset", 16);
	export_number("TypeEntryArrayStride", 24);
	export_number("IntConstants",
		      WORDS(text_block("frame::entry_frame_call_wrapper_offset"), -6ULL,
			    text_block("InstanceKlass::being_initialized"), 3,
			    text_block("ConstMethod::_has_linenumber_table"), 1, 0));
	export_number("IntConstantEntryValueOffset", 8);
	export_number("IntConstantEntryArrayStride", 16);
}

void start_tables(int jdk)
{
	const size_t max_flags = 12;

	g_clear_pointer(&tables.numbers, g_hash_table_unref);
	tables.numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	tables.next_field = block((size_t)MAX_ROWS * ROW_BYTES);
	tables.next_type = block((G_N_ELEMENTS(TYPES) + 1) * 24);
	tables.next_flag = block(max_flags * 16);
	tables.long_name = text_block("long");
	export_tables();
	for (size_t i = 0; i < G_N_ELEMENTS(TYPES); i++)
		add_type(TYPES[i].name, TYPES[i].base, TYPES[i].fields, jdk);
	add_static("Flag::flags", tables.next_flag);
	add_static("Flag::numFlags", max_flags);
}
