/* Ruby's objects, read from outside. Anything that does not look right gives NULL or 0. */
#pragma once

#include "runtime/ruby/vm.h"

enum ruby_type {
	RUBY_NO_OBJECT = 0,
	RUBY_OBJECT = 0x01,
	RUBY_CLASS = 0x02,
	RUBY_MODULE = 0x03,
	RUBY_STRING = 0x05,
	RUBY_ARRAY = 0x07,
	RUBY_HASH = 0x08,
	RUBY_STRUCT = 0x09,
	RUBY_FILE = 0x0b,
	RUBY_DATA = 0x0c,
	RUBY_SYMBOL = 0x14,
	RUBY_INTERNAL = 0x1a,
};

enum ruby_internal_type {
	RUBY_METHOD_ENTRY = 6,
	RUBY_ISEQ = 7,
};

#define RUBY_TYPE_MASK 0x1f

/* The start of any object. */
struct ruby_slot {
	uint64_t flags;
	ruby_value class;
	uint64_t words[3];
};

static inline enum ruby_type ruby_slot_type(const struct ruby_slot *slot)
{
	return slot->flags & RUBY_TYPE_MASK;
}

#define HASH_ENTRY_BYTES 32
/* Past this, a length was read in mid-change. */
#define MAX_LENGTH (1ULL << 32)

/* The length of a String or an Array; 0 if its contents are inside its slot. */
uint64_t ruby_outer_length(const struct ruby_slot *slot);

/* What a String or an Array keeps outside its slot. Shared contents count with their root. */
uint64_t ruby_content_bytes(const struct ruby_vm *vm, const struct ruby_slot *slot);

/* The first word of an object; 0 for anything else. */
uint64_t ruby_flags(const struct ruby_vm *vm, ruby_value object);
enum ruby_type ruby_type(const struct ruby_vm *vm, ruby_value object);
bool ruby_is_internal(const struct ruby_vm *vm, ruby_value object, enum ruby_internal_type type);

/* Only for names: of threads, files and methods. The program's data stays where it is. */
char *ruby_string(const struct ruby_vm *vm, ruby_value string);
uint64_t ruby_array_length(const struct ruby_vm *vm, ruby_value array);
ruby_value ruby_array_at(const struct ruby_vm *vm, ruby_value array, size_t index);

/* Searches the interpreter's data for its table of symbols, which it does not export. */
remote_addr ruby_find_symbol_table(const struct ruby_vm *vm, remote_addr data, size_t size);
char *ruby_id_name(const struct ruby_vm *vm, uint64_t id);

/* Some tables keep only the part of an id above these bits, its serial. */
#define ID_SCOPE_BITS 4
char *ruby_serial_name(const struct ruby_vm *vm, uint64_t serial);
