/* Builds Python's objects in a world's memory. */
#pragma once

#include "runtime/python/objects.h"
#include "world.h"

struct item {
	const char *name;
	python_ref value;
};

#define ITEMS(...) ((const struct item[]){__VA_ARGS__, {0}})

/* Comes first in each world. */
void start_python_objects(const struct python_layout *layout);

/* `size` is of all that follows the header. */
python_ref python_new_object(const char *type, size_t size);
python_ref python_new_with_words(const char *type, const uint64_t *words, size_t size);
#define OBJECT(type, ...) \
	python_new_with_words(type, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

python_ref python_new_string(const char *text);
python_ref python_new_number(uint32_t number);
python_ref python_new_bytes(const uint8_t *bytes, size_t size);
python_ref python_new_tuple(python_ref first);
python_ref python_new_dict(const struct item *items);
python_ref python_new_pair_dict(python_ref key, python_ref value);

/* Its attributes are stored as its version's classes store them. */
python_ref python_new_instance(const char *class, const struct item *attributes);
