#include "runtime/jvm/objects.h"

#include <fnmatch.h>
#include <string.h>

#define MAX_CACHED 8192
#define MAX_CLASS_DEPTH 16
#define MAX_SCANNED_BYTES (128 << 10)
/* A table grows once it is three quarters full, and never shrinks. */
#define BUCKETS_PER_ENTRY 4
#define OBJECT_ALIGNMENT 8
#define LOWEST_HEAP (1ULL << 24)

void jvm_objects_init(struct jvm_objects *objects, const struct jvm_vm *vm)
{
	*objects = (struct jvm_objects){vm, g_hash_table_new(NULL, NULL),
					g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
}

void jvm_objects_clear(struct jvm_objects *objects)
{
	g_hash_table_unref(objects->offsets);
	g_hash_table_unref(objects->kinships);
	g_hash_table_unref(objects->rows);
}

void jvm_objects_forget(struct jvm_objects *objects)
{
	g_hash_table_remove_all(objects->offsets);
	g_hash_table_remove_all(objects->kinships);
	g_hash_table_remove_all(objects->rows);
}

typedef int class_question(const struct jvm_vm *vm, remote_addr klass, const char *name);

static int ask_once(const struct jvm_vm *vm, GHashTable *answers, class_question *question,
		    remote_addr klass, const char *name)
{
	void *key = NUMBER_KEY(hash_mix(klass, g_str_hash(name))), *answer;

	if (g_hash_table_lookup_extended(answers, key, NULL, &answer))
		return GPOINTER_TO_INT(answer);
	if (g_hash_table_size(answers) >= MAX_CACHED)
		g_hash_table_remove_all(answers);
	answer = GINT_TO_POINTER(question(vm, klass, name));
	g_hash_table_insert(answers, key, answer);
	return GPOINTER_TO_INT(answer);
}

static const struct class_path *find_row(const struct jvm_vm *vm, remote_addr klass,
					 const struct class_path *table)
{
	for (int depth = 0; klass && depth < MAX_CLASS_DEPTH; depth++) {
		g_autofree char *name = jvm_class_name(&vm->names, klass);

		if (!name)
			break;
		for (const struct class_path *row = table; row->class; row++)
			if (!fnmatch(row->class, name, FNM_NOESCAPE))
				return row;
		klass = process_word(vm->process, klass + vm->layout.klass_super);
	}
	return NULL;
}

static int descends_from(const struct jvm_vm *vm, remote_addr klass, const char *ancestor)
{
	return find_row(vm, klass, (const struct class_path[]){{.class = ancestor}, {0}}) != NULL;
}

remote_addr jvm_class_of(const struct jvm_objects *objects, remote_addr object)
{
	return jvm_klass_of(jvm_walk_of(objects->vm), object);
}

bool jvm_is_a(struct jvm_objects *objects, remote_addr object, const char *class)
{
	remote_addr klass = jvm_class_of(objects, object);

	return klass && ask_once(objects->vm, objects->kinships, descends_from, klass, class);
}

const struct class_path *jvm_class_row(struct jvm_objects *objects, remote_addr object,
				       const struct class_path *table)
{
	remote_addr klass = jvm_class_of(objects, object);
	void *key = NUMBER_KEY(hash_mix(klass, GPOINTER_TO_SIZE(table))), *row;

	if (g_hash_table_lookup_extended(objects->rows, key, NULL, &row))
		return row;
	if (g_hash_table_size(objects->rows) >= MAX_CACHED)
		g_hash_table_remove_all(objects->rows);
	row = (void *)find_row(objects->vm, klass, table);
	g_hash_table_insert(objects->rows, key, row);
	return row;
}

static int offset_of(struct jvm_objects *objects, remote_addr object, const char *field)
{
	remote_addr klass = jvm_class_of(objects, object);

	return klass ? ask_once(objects->vm, objects->offsets, jvm_field_offset, klass, field)
		     : JVM_ABSENT;
}

static remote_addr follow_path(struct jvm_objects *objects, remote_addr object, const char *path)
{
	g_auto(GStrv) fields = g_strsplit(path, ".", 0);

	for (char **field = fields; *field && object; field++) {
		int offset = offset_of(objects, object, *field);

		object = offset == JVM_ABSENT ? 0
					      : jvm_field(jvm_walk_of(objects->vm), object, offset);
	}
	return object;
}

remote_addr jvm_object_at(struct jvm_objects *objects, remote_addr object, const char *paths)
{
	g_auto(GStrv) alternatives = g_strsplit(paths ?: "", " ", 0);
	remote_addr found = paths ? 0 : object;

	for (char **path = alternatives; *path && !found; path++)
		found = follow_path(objects, object, *path);
	return found;
}

int jvm_flag_field(struct jvm_objects *objects, remote_addr object, const char *field)
{
	int offset = offset_of(objects, object, field);
	uint8_t value;

	return offset != JVM_ABSENT &&
			       process_read(objects->vm->process, object + offset, &value, 1)
		       ? value != 0
		       : -1;
}

uint32_t jvm_int_at(struct jvm_objects *objects, remote_addr object, const char *paths)
{
	g_auto(GStrv) alternatives = g_strsplit(paths ?: "", " ", 0);

	for (char **path = alternatives; *path; path++) {
		char *dot = strrchr(*path, '.');

		if (dot)
			*dot = '\0';

		remote_addr owner = jvm_object_at(objects, object, dot ? *path : NULL);
		int offset = offset_of(objects, owner, dot ? dot + 1 : *path);

		if (offset != JVM_ABSENT)
			return jvm_int(jvm_walk_of(objects->vm), owner, offset);
	}
	return 0;
}

uint64_t jvm_long_field(struct jvm_objects *objects, remote_addr object, const char *field)
{
	int offset = offset_of(objects, object, field);

	return offset == JVM_ABSENT ? 0 : jvm_word(jvm_walk_of(objects->vm), object, offset);
}

GArray *jvm_elements(const struct jvm_vm *vm, remote_addr array, uint32_t most)
{
	struct jvm_walk walk = jvm_walk_of(vm);
	GArray *elements = array_new(sizeof(remote_addr), NULL);
	uint64_t size = vm->config.heap_flags & JVM_NARROW_OOPS ? 4 : 8;
	uint64_t first = (vm->layout.array_data + size - 1) / size * size;
	uint32_t length = jvm_int(walk, array, vm->layout.array_length);

	for (uint32_t i = 0; i < MIN(length, most); i++)
		*(remote_addr *)array_add(elements) = jvm_field(walk, array, first + i * size);
	return elements;
}

static void add_bucket(struct jvm_objects *objects, remote_addr node, GArray *entries,
		       uint32_t most)
{
	/* A long bucket is a tree, whose nodes are still in a list. */
	for (node = jvm_object_at(objects, node, "first") ?: node; node && entries->len < most;
	     node = jvm_object_at(objects, node, "next")) {
		remote_addr key = jvm_object_at(objects, node, "key");

		if (!key)
			return;
		*(struct map_entry *)array_add(entries) =
			(struct map_entry){key, jvm_object_at(objects, node, "value val"),
					   jvm_int_at(objects, node, "hash")};
	}
}

GArray *jvm_map_entries(struct jvm_objects *objects, remote_addr map, uint32_t most)
{
	GArray *entries = array_new(sizeof(struct map_entry), NULL);
	bool is_array = jvm_is_a(objects, map, "*]");
	g_autoptr(GArray) elements =
		is_array ? jvm_elements(objects->vm, map, most)
			 : jvm_elements(objects->vm, jvm_object_at(objects, map, "table map.table"),
					BUCKETS_PER_ENTRY * most);

	for (guint i = 0; i < elements->len; i++) {
		remote_addr element = g_array_index(elements, remote_addr, i);

		if (is_array)
			*(struct map_entry *)array_add(entries) =
				(struct map_entry){element, .hash = i};
		else if (element)
			add_bucket(objects, element, entries, most);
	}
	return entries;
}

static bool may_be_object(const struct jvm_vm *vm, remote_addr address)
{
	if (address % OBJECT_ALIGNMENT)
		return false;
	if (vm->layout.heap_size)
		return address - vm->layout.heap_start < vm->layout.heap_size;
	/* Any address would have to be tried, and a read of a device's memory can act. */
	return address >= LOWEST_HEAP && !process_maps_device(vm->process);
}

static void add_reference(const struct jvm_vm *vm, GArray *references, GHashTable *seen,
			  remote_addr address)
{
	struct jvm_walk walk = jvm_walk_of(vm);

	if (may_be_object(vm, address) && g_hash_table_add(seen, NUMBER_KEY(address)))
		*(remote_addr *)array_add(references) =
			jvm_follow(walk, jvm_in_first_view(walk, address));
}

GArray *jvm_references_in(const struct jvm_vm *vm, const uint8_t *bytes, size_t size)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	GArray *references = array_new(sizeof(remote_addr), NULL);
	const struct jvm_config *config = &vm->config;

	for (size_t i = size / sizeof(uint64_t); i-- > 0;) {
		uint64_t word;

		memcpy(&word, bytes + i * sizeof(word), sizeof(word));
		add_reference(vm, references, seen, word);
		/* Compiled code also keeps compressed references, two to a word. */
		for (; word && (config->heap_flags & JVM_NARROW_OOPS); word >>= 32)
			add_reference(vm, references, seen,
				      config->oop_base +
					      ((word & UINT32_MAX) << config->oop_shift));
	}
	return references;
}

GArray *jvm_stack_references(const struct jvm_vm *vm, remote_addr thread, remote_addr sp)
{
	struct jvm_walk walk = jvm_walk_of(vm);
	remote_addr base = jvm_word(walk, thread, vm->layout.thread_stack_base);
	remote_addr top = jvm_word(walk, thread, vm->config.offsets.thread_anchor_sp) ?: sp;
	size_t size = MIN(base - MIN(top, base), MAX_SCANNED_BYTES);
	g_autofree uint8_t *bytes = g_malloc(size + 1);

	return jvm_references_in(vm, bytes,
				 process_read_some(vm->process, base - size, bytes, size));
}
