/* Reads Python's objects. Each function takes any address, and gives 0 or nothing for garbage. */
#pragma once

#include "runtime/python/vm.h"

#define TYPE_NAME_BYTES 64

/* The bits of a type's flags that tell which built-in it derives from. */
enum python_kind {
	KIND_INT = 1 << 24,
	KIND_LIST = 1 << 25,
	KIND_TUPLE = 1 << 26,
	KIND_BYTES = 1 << 27,
	KIND_STRING = 1 << 28,
	KIND_DICT = 1 << 29,
};

struct python_type {
	remote_addr address;
	char name[TYPE_NAME_BYTES]; /* a class's is bare, and a C type's has its module */
	uint64_t flags;
	remote_addr base;
	remote_addr dict;
	remote_addr members;
	int64_t dict_offset;
	uint64_t size;
};

GHashTable *python_types_new(void);

/* The name is empty for what is no object. */
struct python_type python_type_of(const struct python_vm *vm, python_ref object);
struct python_type python_base_of(const struct python_vm *vm, const struct python_type *type);

bool python_has_type(const struct python_vm *vm, python_ref object, const char *name);
bool python_has_kind(const struct python_vm *vm, python_ref object, enum python_kind kind);

/* Valid UTF-8, cut at some hundred characters. */
char *python_string(const struct python_vm *vm, python_ref string);
bool python_string_is(const struct python_vm *vm, python_ref string, const char *text);

/* Of up to 60 bits. True and False are numbers too. */
int64_t python_number(const struct python_vm *vm, python_ref number);

/* Of a list, a tuple, a deque or a dict. */
uint64_t python_length(const struct python_vm *vm, python_ref container);

/* The first python_refs in a list, a tuple or a deque. */
GArray *python_items(const struct python_vm *vm, python_ref sequence, size_t most);

/* NULL if it is longer than `most`. */
GBytes *python_bytes(const struct python_vm *vm, python_ref bytes, size_t most);

/* What a cell holds, or any other object itself. */
python_ref python_without_cell(const struct python_vm *vm, python_ref object);
