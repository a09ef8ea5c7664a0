#include "runtime/python/attributes.h"

#include <string.h>

#define MAX_ENTRIES 16384
#define MAX_BASES 12
#define MAX_MEMBERS 64
#define INLINE_VALUES (1 << 2)
#define MANAGED_DICT (1 << 4)
/* In 3.11, before the dict. */
#define VALUES_BEFORE_OBJECT 32
#define MEMBER_OBJECT 6
#define MEMBER_OBJECT_OR_ERROR 16

/* The start of a dict's keys, up to 3.10 and after. Its index comes next, and then its entries. */
struct old_keys {
	uint64_t references, size, lookup, usable, count;
};

struct new_keys {
	uint64_t references;
	uint8_t log2_size, log2_index_bytes, has_only_strings;
	uint64_t usable, count;
};

struct member {
	remote_addr name;
	uint32_t type;
	uint64_t offset, flags, doc;
};

struct entry_table {
	remote_addr start;
	size_t count;
	size_t words; /* of each, ending with its key and its value */
};

static struct entry_table table_of(const struct python_vm *vm, remote_addr keys)
{
	struct old_keys old;
	struct new_keys new;

	if (vm->layout->minor >= 11)
		return process_read(vm->process, keys, &new, sizeof(new)) &&
				       new.log2_index_bytes < 40
			       ? (struct entry_table){keys + sizeof(new) +
							      (1ULL << new.log2_index_bytes),
						      new.count, new.has_only_strings ? 2 : 3}
			       : (struct entry_table){0};
	if (!process_read(vm->process, keys, &old, sizeof(old)))
		return (struct entry_table){0};

	size_t index_bytes = old.size <= 0xff ? 1 : old.size <= 0xffff ? 2 : 4;

	return (struct entry_table){keys + sizeof(old) + index_bytes * old.size, old.count, 3};
}

/* Instances of one class share their keys, and then each has only `values`. */
static GArray *entries_of(const struct python_vm *vm, remote_addr keys, remote_addr values)
{
	struct entry_table table = keys ? table_of(vm, keys) : (struct entry_table){0};
	size_t most =
		values && vm->layout->values_items ? (uint8_t)python_word(vm, values) : MAX_ENTRIES;
	size_t count = MIN(table.count, most);
	g_autoptr(GArray) words = python_words_at(vm, table.start, count * table.words);
	g_autoptr(GArray) own =
		python_words_at(vm, values + vm->layout->values_items, values ? count : 0);
	GArray *entries = array_new(sizeof(struct python_entry), NULL);

	for (size_t i = 0; words->len && i < (values ? own->len : count); i++) {
		const uint64_t *end = &g_array_index(words, uint64_t, 0) + (i + 1) * table.words;
		struct python_entry entry = {end[-2],
					     values ? g_array_index(own, uint64_t, i) : end[-1]};

		if (entry.key && entry.value)
			g_array_append_val(entries, entry);
	}
	return entries;
}

GArray *python_entries(const struct python_vm *vm, python_ref dict)
{
	remote_addr parts[2] = {0};

	if (python_has_kind(vm, dict, KIND_DICT))
		process_read(vm->process, dict + vm->layout->dict_keys, parts, sizeof(parts));
	return entries_of(vm, parts[0], parts[1]);
}

GArray *python_attributes(const struct python_vm *vm, python_ref object)
{
	const struct python_layout *layout = vm->layout;
	const struct python_type type = python_type_of(vm, object);

	if (!layout->managed_dict || !(type.flags & MANAGED_DICT))
		return python_entries(
			vm, type.dict_offset > 0 ? python_word(vm, object + type.dict_offset) : 0);

	python_ref dict = python_word(vm, object - layout->managed_dict);
	remote_addr values = 0;

	if (layout->minor == 11)
		values = python_word(vm, object - VALUES_BEFORE_OBJECT);
	else if (layout->minor == 12)
		values = dict % 2 ? dict + 1 : 0;
	else if (!dict && type.flags & INLINE_VALUES)
		values = object + type.size;
	return values ? entries_of(vm, python_word(vm, type.address + layout->type_shared_keys),
				   values)
		      : python_entries(vm, dict);
}

static python_ref without_none(const struct python_vm *vm, python_ref value)
{
	return python_has_type(vm, value, "NoneType") ? 0 : value;
}

static python_ref find(const struct python_vm *vm, const GArray *entries, const char *name)
{
	for_each_element(const struct python_entry, entry, entries)
		if (python_string_is(vm, entry->key, name))
			return without_none(vm, entry->value);
	return 0;
}

python_ref python_lookup(const struct python_vm *vm, python_ref dict, const char *name)
{
	g_autoptr(GArray) entries = python_entries(vm, dict);

	return find(vm, entries, name);
}

/* Its offset, or 0. */
static uint64_t find_member(const struct python_vm *vm, remote_addr list, const char *name)
{
	struct member members[MAX_MEMBERS];
	size_t size = list ? process_read_some(vm->process, list, members, sizeof(members)) : 0;
	char text[TYPE_NAME_BYTES];

	for (size_t i = 0; i < size / sizeof(*members) && members[i].name; i++)
		if ((members[i].type == MEMBER_OBJECT ||
		     members[i].type == MEMBER_OBJECT_OR_ERROR) &&
		    strlen(name) < sizeof(text) &&
		    process_read(vm->process, members[i].name, text, strlen(name) + 1) &&
		    !memcmp(text, name, strlen(name) + 1))
			return members[i].offset;
	return 0;
}

static python_ref member_of(const struct python_vm *vm, python_ref object, const char *name)
{
	struct python_type type = python_type_of(vm, object);

	for (int i = 0; i < MAX_BASES && type.address; i++, type = python_base_of(vm, &type)) {
		uint64_t offset = find_member(vm, type.members, name);

		if (offset)
			return without_none(vm, python_word(vm, object + offset));
	}
	return 0;
}

python_ref python_attribute(const struct python_vm *vm, python_ref object, const char *names)
{
	g_autoptr(GArray) entries = python_attributes(vm, object);
	g_auto(GStrv) alternatives = g_strsplit(names, " ", 0);
	python_ref value = 0;

	for (char **name = alternatives; *name && !value; name++)
		value = find(vm, entries, *name) ?: member_of(vm, object, *name);
	return value;
}

char *python_key_of(const struct python_vm *vm, const GArray *entries, python_ref value)
{
	for_each_element(const struct python_entry, entry, entries)
		if (entry->value == value)
			return python_string(vm, entry->key);
	return NULL;
}

void python_modules_init(struct python_modules *modules, const struct python_vm *vm)
{
	*modules = (struct python_modules){python_lookup(vm, vm->sys, "modules"),
					   .known = g_hash_table_new(g_str_hash, g_str_equal)};
}

void python_modules_clear(struct python_modules *modules)
{
	g_clear_pointer(&modules->known, g_hash_table_unref);
}

static gboolean is_missing(void *name, void *dict, void *unused)
{
	(void)name, (void)unused;
	return !dict;
}

python_ref python_global(const struct python_vm *vm, struct python_modules *modules,
			 const char *module, const char *name)
{
	uint64_t count = python_body(vm, modules->all, 0);
	void *dict;

	if (count != modules->count)
		g_hash_table_foreach_remove(modules->known, is_missing, NULL);
	modules->count = count;
	if (!g_hash_table_lookup_extended(modules->known, module, NULL, &dict)) {
		dict = NUMBER_KEY(python_body(vm, python_lookup(vm, modules->all, module), 0));
		g_hash_table_insert(modules->known, (void *)module, dict);
	}
	return python_lookup(vm, GPOINTER_TO_SIZE(dict), name);
}
