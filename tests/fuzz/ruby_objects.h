/* Lays out Ruby's objects in a world, as one version does. */
#pragma once

#include "runtime/ruby/objects.h"
#include "world.h"

/* A variable or a constant. A list ends with one that has no name. */
struct binding {
	const char *name;
	ruby_value value;
};

#define BINDINGS(...) ((const struct binding[]){__VA_ARGS__, {0}})
#define INTEGER(number) ((number)*2 + 1)
#define HEAP_SLOTS 320

/* Comes first: the heap's one page must be at the start of the memory. Exports what it makes. */
void start_objects(const struct ruby_layout *layout);

ruby_value new_slot(uint64_t flags, uint64_t first, uint64_t second, uint64_t third);
uint64_t id_for(const char *name);
ruby_value new_string(const char *text);
ruby_value new_array(remote_addr elements, uint64_t length);
ruby_value new_data(remote_addr pointer);
ruby_value new_class(const char *name);
ruby_value new_object(const char *class_name, const struct binding *variables);

/* Its table claims `size` entries, and has one. */
ruby_value new_hash(ruby_value key, ruby_value value, uint64_t size);

remote_addr new_st_table(const struct binding *entries);
remote_addr new_id_table(const struct binding *entries);
void set_constant(ruby_value class, const char *name, ruby_value value);
