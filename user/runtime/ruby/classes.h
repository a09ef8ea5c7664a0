/* Ruby's classes, and the variables and constants that name things. Garbage gives NULL or 0. */
#pragma once

#include "runtime/ruby/objects.h"

/* True if `shape` is the first in the array of shapes. */
bool ruby_is_root_shape(const struct ruby_vm *vm, remote_addr shape);

/* NULL for an anonymous or a singleton class. */
char *ruby_class_name(const struct ruby_vm *vm, ruby_value class);

/* The object that a singleton class belongs to; 0 for any other class. */
ruby_value ruby_singleton_owner(const struct ruby_vm *vm, ruby_value class);

/* `class`, or for a singleton class the nearest ancestor that is an ordinary one. */
ruby_value ruby_real_class(const struct ruby_vm *vm, ruby_value class);

/* An instance's class; a class or a module stands for itself. */
ruby_value ruby_class_for(const struct ruby_vm *vm, ruby_value object);

/* The name of the instance variable of `owner` that holds `value`. */
char *ruby_variable_holding(const struct ruby_vm *vm, ruby_value owner, ruby_value value);

ruby_value ruby_variable_named(const struct ruby_vm *vm, ruby_value owner, const char *name);

/* A GArray of ruby_value: what an object's instance variables hold. */
GArray *ruby_variable_values(const struct ruby_vm *vm, ruby_value owner);

/* The name of the constant, directly in `module`, that holds `value`. */
char *ruby_constant_holding(const struct ruby_vm *vm, ruby_value module, ruby_value value);

/* "App::CACHE" or "Cache.@entries", if a constant or a variable of `owner` holds `value`. */
char *ruby_name_reference(const struct ruby_vm *vm, ruby_value owner, ruby_value value);

ruby_value ruby_constant_named(const struct ruby_vm *vm, ruby_value module, const char *name);

/* What Thread#[] has under `id` for the Fiber that `thread` is in. */
ruby_value ruby_fiber_local(const struct ruby_vm *vm, remote_addr thread, uint64_t id);
/* Adds all of those to a GArray of ruby_value. */
void ruby_add_fiber_locals(const struct ruby_vm *vm, remote_addr thread, GArray *values);

/* The method entries that `object` has from below Object, as a GArray of ruby_value. Up to 3.4. */
GArray *ruby_methods_of(const struct ruby_vm *vm, ruby_value object);
