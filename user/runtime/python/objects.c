#include "runtime/python/objects.h"

#include <string.h>

#define MAX_TYPES 2048
#define TYPE_BYTES 320
#define MAX_CHARACTERS 400
#define DIGIT_BITS 30
/* From 3.12 a number's size has its sign beneath it. */
#define SIZE_SHIFT 3
#define NEGATIVE_TAG 2
#define DEQUE_FIRST_INDEX 24
#define DEQUE_BLOCK_ITEMS 64

GHashTable *python_types_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static struct python_type type_at(const struct python_vm *vm, remote_addr address)
{
	const struct python_layout *layout = vm->layout;
	const struct python_type *known = g_hash_table_lookup(vm->types, NUMBER_KEY(address));
	uint64_t words[TYPE_BYTES / 8];

	if (known)
		return *known;
	if (!address || address % 8 ||
	    !process_read(vm->process, address, words, layout->type_dict_offset + 8))
		return (struct python_type){0};

	struct python_type type = {address,
				   .flags = words[layout->type_flags / 8],
				   .base = words[layout->type_base / 8],
				   .dict = words[layout->type_dict / 8],
				   .members = words[layout->type_members / 8],
				   .dict_offset = (int64_t)words[layout->type_dict_offset / 8],
				   .size = words[layout->type_size / 8]};

	if (!process_read_some(vm->process, words[layout->shared.type_name / 8], type.name,
			       sizeof(type.name) - 1))
		return (struct python_type){0};
	if (g_hash_table_size(vm->types) >= MAX_TYPES)
		g_hash_table_remove_all(vm->types);
	g_hash_table_insert(vm->types, NUMBER_KEY(address), g_memdup2(&type, sizeof(type)));
	return type;
}

struct python_type python_type_of(const struct python_vm *vm, python_ref object)
{
	return type_at(vm, object ? python_word(vm, object + vm->layout->shared.header - 8) : 0);
}

struct python_type python_base_of(const struct python_vm *vm, const struct python_type *type)
{
	return type_at(vm, type->base);
}

bool python_has_type(const struct python_vm *vm, python_ref object, const char *name)
{
	const struct python_type type = python_type_of(vm, object);

	return g_str_equal(type.name, name);
}

bool python_has_kind(const struct python_vm *vm, python_ref object, enum python_kind kind)
{
	return (python_type_of(vm, object).flags & kind) != 0;
}

static char *decode(const uint8_t *text, size_t length, size_t width)
{
	g_autoptr(GString) decoded = g_string_new(NULL);

	for (size_t i = 0; i < length; i++) {
		gunichar character = 0;

		memcpy(&character, text + i * width, width);
		g_string_append_unichar(
			decoded, character && g_unichar_validate(character) ? character : 0xfffd);
	}
	return g_strdup(decoded->str);
}

char *python_string(const struct python_vm *vm, python_ref string)
{
	const struct python_layout *layout = vm->layout;
	uint64_t head[8];
	uint8_t text[4 * MAX_CHARACTERS];

	if (!string || !process_read(vm->process, string, head, layout->string_state + 8) ||
	    !(type_at(vm, head[layout->shared.header / 8 - 1]).flags & KIND_STRING))
		return NULL;

	uint64_t state = head[layout->string_state / 8] >> layout->string_kind_bit;
	size_t width = state & 7, length = MIN(head[layout->shared.header / 8], MAX_CHARACTERS);
	bool is_compact = state & 8, is_ascii = state & 16;
	remote_addr start = !is_compact ? python_word(vm, string + layout->compact_text)
			    : is_ascii	? string + layout->shared.ascii_text
					: string + layout->compact_text;

	if ((width != 1 && width != 2 && width != 4) ||
	    !process_read(vm->process, start, text, length * width))
		return NULL;
	return decode(text, length, width);
}

/* In one read, since a look-up in a large dict asks this of every key. */
bool python_string_is(const struct python_vm *vm, python_ref string, const char *text)
{
	const struct python_offsets *offsets = &vm->layout->shared;
	size_t length = strlen(text);
	uint64_t words[16];

	return offsets->ascii_text + length <= sizeof(words) &&
	       process_read(vm->process, string, words, offsets->ascii_text + length) &&
	       words[offsets->header / 8] == length &&
	       !memcmp((char *)words + offsets->ascii_text, text, length);
}

int64_t python_number(const struct python_vm *vm, python_ref number)
{
	int64_t size =
		python_has_kind(vm, number, KIND_INT) ? (int64_t)python_body(vm, number, 0) : 0;

	if (vm->layout->minor >= 12)
		size = (size & NEGATIVE_TAG ? -1 : 1) * (size >> SIZE_SHIFT);
	if (!size || size > 2 || size < -2)
		return 0;

	uint64_t digits = python_body(vm, number, 8), mask = (1ULL << DIGIT_BITS) - 1;
	int64_t value = (int64_t)((digits & mask) |
				  (ABS(size) == 2 ? (digits >> 32 & mask) << DIGIT_BITS : 0));

	return size < 0 ? -value : value;
}

uint64_t python_length(const struct python_vm *vm, python_ref container)
{
	return python_has_kind(vm, container, KIND_LIST | KIND_TUPLE | KIND_DICT) ||
			       python_has_type(vm, container, "collections.deque")
		       ? MIN(python_body(vm, container, 0), G_MAXINT)
		       : 0;
}

/* Of a deque's first block, which begins with a link. */
static GArray *deque_items(const struct python_vm *vm, python_ref deque, size_t most)
{
	uint64_t first = python_body(vm, deque, DEQUE_FIRST_INDEX) % DEQUE_BLOCK_ITEMS;

	return python_words_at(vm, python_body(vm, deque, 8) + 8 * (1 + first),
			       MIN(MIN(python_length(vm, deque), most), DEQUE_BLOCK_ITEMS - first));
}

GArray *python_items(const struct python_vm *vm, python_ref sequence, size_t most)
{
	if (python_has_type(vm, sequence, "collections.deque"))
		return deque_items(vm, sequence, most);

	uint64_t flags = python_type_of(vm, sequence).flags;
	size_t count = flags & (KIND_LIST | KIND_TUPLE) ? python_body(vm, sequence, 0) : 0;

	return python_words_at(vm,
			       flags & KIND_LIST ? python_body(vm, sequence, 8)
						 : sequence + vm->layout->tuple_items,
			       MIN(count, most));
}

GBytes *python_bytes(const struct python_vm *vm, python_ref bytes, size_t most)
{
	size_t size = python_body(vm, bytes, 0);

	if (size > most || !python_has_kind(vm, bytes, KIND_BYTES))
		return NULL;

	g_autofree uint8_t *data = g_malloc(size);

	return process_read(vm->process, bytes + vm->layout->bytes_data, data, size)
		       ? g_bytes_new_take(g_steal_pointer(&data), size)
		       : NULL;
}

python_ref python_without_cell(const struct python_vm *vm, python_ref object)
{
	return python_has_type(vm, object, "cell") ? python_body(vm, object, 0) : object;
}
