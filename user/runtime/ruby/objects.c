#include "runtime/ruby/objects.h"

#include <string.h>

#define USER_FLAG_SHIFT 12
/* Set when an array's contents are inside it, and when a string's are not. */
#define EMBED_FLAG (2 << USER_FLAG_SHIFT)
#define STRING_LENGTH(flags) ((flags) >> (USER_FLAG_SHIFT + 2) & 0x1f)
#define ARRAY_LENGTH_SHIFT (USER_FLAG_SHIFT + 3)
#define INTERNAL_TYPE(flags) ((flags) >> USER_FLAG_SHIFT & 0xf)

#define IDS_PER_PAGE 512
#define MAX_STRING_BYTES 512
#define MAX_DATA_BYTES (4 << 20)

static bool read_slot(const struct ruby_vm *vm, ruby_value object, struct ruby_slot *out)
{
	return object > vm->layout->nil && object % 8 == 0 &&
	       process_read(vm->process, object, out, sizeof(*out));
}

static bool read_typed(const struct ruby_vm *vm, ruby_value object, enum ruby_type type,
		       struct ruby_slot *out)
{
	return read_slot(vm, object, out) && ruby_slot_type(out) == type;
}

uint64_t ruby_flags(const struct ruby_vm *vm, ruby_value object)
{
	struct ruby_slot slot;

	return read_slot(vm, object, &slot) ? slot.flags : 0;
}

enum ruby_type ruby_type(const struct ruby_vm *vm, ruby_value object)
{
	return ruby_flags(vm, object) & RUBY_TYPE_MASK;
}

bool ruby_is_internal(const struct ruby_vm *vm, ruby_value object, enum ruby_internal_type type)
{
	struct ruby_slot slot;

	return read_typed(vm, object, RUBY_INTERNAL, &slot) && INTERNAL_TYPE(slot.flags) == type;
}

char *ruby_string(const struct ruby_vm *vm, ruby_value string)
{
	struct ruby_slot slot;
	char bytes[MAX_STRING_BYTES];

	if (!read_typed(vm, string, RUBY_STRING, &slot))
		return NULL;

	bool is_inline = !(slot.flags & EMBED_FLAG);

	/* Up to 3.1, the bytes take the place of the length. */
	if (is_inline && vm->layout->string_bytes == offsetof(struct ruby_slot, words))
		return g_utf8_make_valid((const char *)slot.words,
					 MIN(STRING_LENGTH(slot.flags), sizeof(slot.words)));

	remote_addr start = is_inline ? string + vm->layout->string_bytes : slot.words[1];
	size_t length = MIN(slot.words[0], sizeof(bytes));

	return process_read(vm->process, start, bytes, length)
		       ? g_utf8_make_valid(bytes, (gssize)length)
		       : NULL;
}

static uint64_t array_length(const struct ruby_vm *vm, const struct ruby_slot *slot)
{
	return slot->flags & EMBED_FLAG
		       ? (slot->flags & vm->layout->array_length_mask) >> ARRAY_LENGTH_SHIFT
		       : slot->words[0];
}

uint64_t ruby_array_length(const struct ruby_vm *vm, ruby_value array)
{
	struct ruby_slot slot;

	return read_typed(vm, array, RUBY_ARRAY, &slot) ? array_length(vm, &slot) : 0;
}

ruby_value ruby_array_at(const struct ruby_vm *vm, ruby_value array, size_t index)
{
	struct ruby_slot slot;

	if (!read_typed(vm, array, RUBY_ARRAY, &slot))
		return 0;

	remote_addr start =
		slot.flags & EMBED_FLAG ? array + offsetof(struct ruby_slot, words) : slot.words[2];

	return index < array_length(vm, &slot) ? ruby_word(vm, start + index * 8) : 0;
}

uint64_t ruby_outer_length(const struct ruby_slot *slot)
{
	bool is_flagged = slot->flags & EMBED_FLAG;

	return is_flagged == (ruby_slot_type(slot) == RUBY_STRING) ? slot->words[0] : 0;
}

uint64_t ruby_content_bytes(const struct ruby_vm *vm, const struct ruby_slot *slot)
{
	enum ruby_type type = ruby_slot_type(slot);
	uint64_t length = ruby_outer_length(slot);

	if ((type != RUBY_STRING && type != RUBY_ARRAY) || length > MAX_LENGTH ||
	    (slot->flags & vm->layout->heap.shared_flag))
		return 0;
	return type == RUBY_ARRAY ? length * sizeof(ruby_value) : length;
}

/* rb_symbols_t. Each page of `ids` holds a string and a symbol for every serial. */
struct symbol_table {
	uint32_t last_serial;
	remote_addr by_string;
	ruby_value ids;
};

static char *serial_name(const struct ruby_vm *vm, remote_addr table, uint64_t serial)
{
	ruby_value ids = ruby_word(vm, table + offsetof(struct symbol_table, ids));
	ruby_value page = ruby_array_at(vm, ids, serial / IDS_PER_PAGE);

	return ruby_string(vm, ruby_array_at(vm, page, serial % IDS_PER_PAGE * 2));
}

remote_addr ruby_find_symbol_table(const struct ruby_vm *vm, remote_addr data, size_t size)
{
	remote_addr start = data + -data % 8;
	g_autofree uint64_t *words = g_malloc(MIN(size, MAX_DATA_BYTES));
	size_t count = process_read_some(vm->process, start, words, MIN(size, MAX_DATA_BYTES)) / 8;

	for (size_t i = 0; i + 2 < count; i++) {
		if (words[i] <= vm->layout->last_operator_id || words[i] > UINT32_MAX ||
		    !words[i + 1] || !words[i + 2])
			continue;

		/* An operator's serial is its character. */
		g_autofree char *plus = serial_name(vm, start + i * 8, '+');

		if (!g_strcmp0(plus, "+"))
			return start + i * 8;
	}
	return 0;
}

char *ruby_id_name(const struct ruby_vm *vm, uint64_t id)
{
	return serial_name(vm, vm->symbols,
			   id > vm->layout->last_operator_id ? id >> ID_SCOPE_BITS : id);
}

char *ruby_serial_name(const struct ruby_vm *vm, uint64_t serial)
{
	return serial_name(vm, vm->symbols, serial);
}
