#include "python_objects.h"

#define TYPE_BYTES 1024
#define MAX_ITEMS 8
#define INLINE_VALUES (1 << 2)
#define MANAGED_DICT (1 << 4)
/* A managed dict's pointers come before its object. */
#define PREFIX_BYTES 32
/* One byte for each character, compact, and ASCII. */
#define ASCII_STATE (1 | 8 | 16)

static const struct python_layout *layout;
static GHashTable *types;

static remote_addr type_named(const char *name, uint64_t flags)
{
	remote_addr type = GPOINTER_TO_SIZE(g_hash_table_lookup(types, name));

	if (type)
		return type;
	type = block(TYPE_BYTES);
	put(type + layout->shared.type_name, text_block(name));
	put(type + layout->type_flags, flags);
	put(type + layout->type_size, layout->shared.header);
	put(type + layout->type_base, 0);
	put(type + layout->type_members, 0);
	g_hash_table_insert(types, (void *)name, NUMBER_KEY(type));
	return type;
}

void start_python_objects(const struct python_layout *its)
{
	layout = its;
	g_clear_pointer(&types, g_hash_table_unref);
	types = g_hash_table_new(g_str_hash, g_str_equal);
	type_named("str", KIND_STRING);
	type_named("int", KIND_INT);
	type_named("bytes", KIND_BYTES);
	type_named("tuple", KIND_TUPLE);
	type_named("list", KIND_LIST);
	type_named("dict", KIND_DICT);
}

python_ref python_new_object(const char *type, size_t size)
{
	remote_addr its_type = type_named(type, 0);
	python_ref object = block(layout->shared.header + size);

	put(object + layout->shared.header - 8, its_type);
	return object;
}

python_ref python_new_with_words(const char *type, const uint64_t *words, size_t size)
{
	python_ref object = python_new_object(type, size);

	put_words(object + layout->shared.header, words, size);
	return object;
}

python_ref python_new_string(const char *text)
{
	size_t length = strlen(text);
	python_ref string = python_new_object("str", layout->shared.ascii_text + length);

	put(string + layout->shared.header, length);
	put(string + layout->string_state, ASCII_STATE << layout->string_kind_bit);
	put_text(string + layout->shared.ascii_text, text);
	return string;
}

python_ref python_new_number(uint32_t number)
{
	return OBJECT("int", layout->minor >= 12 ? 1 << 3 : 1, number);
}

python_ref python_new_bytes(const uint8_t *bytes, size_t size)
{
	python_ref object = python_new_object("bytes", layout->bytes_data + size);

	put(object + layout->shared.header, size);
	put_bytes(object + layout->bytes_data, bytes, size);
	return object;
}

python_ref python_new_tuple(python_ref first)
{
	python_ref tuple = python_new_object("tuple", layout->tuple_items);

	put(tuple + layout->shared.header, 1);
	put(tuple + layout->tuple_items, first);
	return tuple;
}

/* `pairs` are keys and values in turn. The index has eight slots, of a byte each. */
static remote_addr new_keys(const python_ref *pairs, size_t count)
{
	size_t head = layout->minor >= 11 ? 40 : 48, words = layout->minor >= 11 ? 2 : 3;
	remote_addr keys = block(head + 8 * words * count);

	if (layout->minor >= 11)
		PUT_WORDS(keys, 1, 3 | 3 << 8 | 1 << 16, 0, count);
	else
		PUT_WORDS(keys, 1, MAX_ITEMS, 0, 0, count);
	for (size_t i = 0; i < count; i++)
		put_words(keys + head + 8 * (words * (i + 1) - 2), &pairs[2 * i], 16);
	return keys;
}

static python_ref dict_of(const python_ref *pairs, size_t count)
{
	python_ref dict = python_new_object("dict", layout->dict_keys);

	put(dict + layout->shared.header, count);
	PUT_WORDS(dict + layout->dict_keys, new_keys(pairs, count), 0);
	return dict;
}

static size_t list_pairs(const struct item *items, python_ref pairs[2 * MAX_ITEMS])
{
	size_t count = 0;

	for (; count < MAX_ITEMS && items[count].name; count++) {
		pairs[2 * count] = python_new_string(items[count].name);
		pairs[2 * count + 1] = items[count].value;
	}
	return count;
}

python_ref python_new_dict(const struct item *items)
{
	python_ref pairs[2 * MAX_ITEMS];

	return dict_of(pairs, list_pairs(items, pairs));
}

python_ref python_new_pair_dict(python_ref key, python_ref value)
{
	return dict_of((python_ref[]){key, value}, 1);
}

python_ref python_new_instance(const char *class, const struct item *attributes)
{
	remote_addr type =
		type_named(class, layout->managed_dict ? MANAGED_DICT | INLINE_VALUES : 0);

	if (!layout->managed_dict) {
		put(type + layout->type_dict_offset, layout->shared.header);
		return OBJECT(class, python_new_dict(attributes));
	}

	python_ref pairs[2 * MAX_ITEMS];
	size_t count = list_pairs(attributes, pairs);

	put(type + layout->type_shared_keys, new_keys(pairs, count));
	block(PREFIX_BYTES);

	python_ref object = python_new_object(class, layout->values_items + 8 * count);
	remote_addr values = object + layout->shared.header;

	put(object - layout->managed_dict, layout->minor == 12 ? values - 1 : 0);
	if (layout->minor == 11)
		put(object - PREFIX_BYTES, values);
	if (layout->values_items)
		put(values, count);
	for (size_t i = 0; i < count; i++)
		put(values + layout->values_items + 8 * i, attributes[i].value);
	return object;
}
