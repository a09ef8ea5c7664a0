/* Reads dicts, and the attributes of instances and modules. */
#pragma once

#include "runtime/python/objects.h"

struct python_entry {
	python_ref key;
	python_ref value;
};

/* A GArray of struct python_entry, like the next. A very large dict gives only its first ones. */
GArray *python_entries(const struct python_vm *vm, python_ref dict);
/* But for those in `__slots__`. */
GArray *python_attributes(const struct python_vm *vm, python_ref object);

/* `name` is ASCII. None is 0, like what is missing, here and in the next two. */
python_ref python_lookup(const struct python_vm *vm, python_ref dict, const char *name);
/* One of the object's own, or a member of a C type. Spaces separate alternatives. */
python_ref python_attribute(const struct python_vm *vm, python_ref object, const char *names);

/* The key of the entry that has `value`, or NULL. */
char *python_key_of(const struct python_vm *vm, const GArray *entries, python_ref value);

/* Remembers which modules have been imported. */
struct python_modules {
	python_ref all;
	uint64_t count;	   /* at the last look */
	GHashTable *known; /* each one's dict, or 0, by its static name */
};

void python_modules_init(struct python_modules *modules, const struct python_vm *vm);
void python_modules_clear(struct python_modules *modules);

python_ref python_global(const struct python_vm *vm, struct python_modules *modules,
			 const char *module, const char *name);
