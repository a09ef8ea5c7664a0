/*
 * Java objects by the names of their classes and fields, and the ones that a thread's frames refer
 * to. Anything that does not look right gives 0.
 */
#pragma once

#include "runtime/jvm/vm.h"

struct jvm_objects {
	const struct jvm_vm *vm;
	GHashTable *offsets;  /* by class and field */
	GHashTable *kinships; /* by class and ancestor's name */
	GHashTable *rows;     /* by class and table */
};

void jvm_objects_init(struct jvm_objects *objects, const struct jvm_vm *vm);
void jvm_objects_clear(struct jvm_objects *objects);
/* An unloaded class's address may go to another. */
void jvm_objects_forget(struct jvm_objects *objects);

remote_addr jvm_class_of(const struct jvm_objects *objects, remote_addr object);

/* A `class` is a pattern, with * and ?, for the name of the object's class or of an ancestor. */
bool jvm_is_a(struct jvm_objects *objects, remote_addr object, const char *class);

struct class_path {
	const char *class;
	const char *path;
};

/* The row for the object's nearest ancestor, or NULL. `table` is static, and ends with zeros. */
const struct class_path *jvm_class_row(struct jvm_objects *objects, remote_addr object,
				       const struct class_path *table);

/* A path is fields with dots between, and spaces separate alternatives. NULL is the object itself.
 */
remote_addr jvm_object_at(struct jvm_objects *objects, remote_addr object, const char *paths);

/* For a path that ends in an int. */
uint32_t jvm_int_at(struct jvm_objects *objects, remote_addr object, const char *paths);

/* A boolean; or -1 if the object lacks that field. */
int jvm_flag_field(struct jvm_objects *objects, remote_addr object, const char *field);

uint64_t jvm_long_field(struct jvm_objects *objects, remote_addr object, const char *field);

/* Up to `most` elements of an array of objects, as a GArray of remote_addr. */
GArray *jvm_elements(const struct jvm_vm *vm, remote_addr array, uint32_t most);

struct map_entry {
	remote_addr key, value;
	uint32_t hash;
};

/*
 * Up to `most` entries of a HashMap, a ConcurrentHashMap or a HashSet, as a GArray. An array's
 * elements count as keys, and their indexes as hashes.
 */
GArray *jvm_map_entries(struct jvm_objects *objects, remote_addr map, uint32_t most);

/*
 * Each address in the heap that a word of the thread's stack could stand for, once, outermost
 * first, as a GArray. Some are stale, and some no objects at all.
 */
GArray *jvm_stack_references(const struct jvm_vm *vm, remote_addr thread, remote_addr sp);

/* The same for a copy of a stack. */
GArray *jvm_references_in(const struct jvm_vm *vm, const uint8_t *bytes, size_t size);
