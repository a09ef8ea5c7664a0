#include "runtime/ruby/classes.h"

#include <string.h>

#define MAX_ANCESTORS 64
#define MAX_VARIABLES 1024
#define OBJECT_CLASS 8
#define OBJECT_CONTENTS 16
#define SHAPE_ID_SHIFT 32
#define SHAPE_OF_VARIABLE 1
#define NO_SHAPE UINT32_MAX

/* An entry of an st_table. */
struct variable {
	uint64_t hash;
	uint64_t id;
	ruby_value value;
};

/* A slot of an rb_id_table. */
struct named_entry {
	uint32_t serial; /* 0 if it is empty */
	remote_addr value;
};

static GArray *hash_entries(const struct ruby_vm *vm, remote_addr table)
{
	enum {
		ENTRIES_BOUND = 40,
		ENTRIES = 48
	};

	return ruby_read_entries(vm, ruby_word(vm, table + ENTRIES),
				 ruby_word(vm, table + ENTRIES_BOUND), sizeof(struct variable));
}

static GArray *named_entries(const struct ruby_vm *vm, remote_addr table)
{
	enum {
		CAPACITY = 0,
		ITEMS = 16
	};

	return ruby_read_entries(vm, ruby_word(vm, table + ITEMS),
				 (uint32_t)ruby_word(vm, table + CAPACITY),
				 sizeof(struct named_entry));
}

static bool is_module(const struct ruby_vm *vm, ruby_value object)
{
	enum ruby_type type = ruby_type(vm, object);

	return type == RUBY_CLASS || type == RUBY_MODULE;
}

static uint64_t extension_word(const struct ruby_vm *vm, ruby_value class, uint16_t field)
{
	remote_addr extension = class + vm->layout->class_extension;

	if (!is_module(vm, class))
		return 0;
	return ruby_word(vm,
			 (vm->layout->extension_is_inline ? extension : ruby_word(vm, extension)) +
				 field);
}

bool ruby_is_root_shape(const struct ruby_vm *vm, remote_addr shape)
{
	return (uint32_t)ruby_word(vm, shape + vm->layout->shape_parent) == NO_SHAPE &&
	       !ruby_word(vm, shape + vm->layout->shape_name);
}

/* A shape adds one variable to its parent. An object with too many shapes shows none. */
static GArray *shaped_variables(const struct ruby_vm *vm, ruby_value object, remote_addr values)
{
	const struct ruby_layout *layout = vm->layout;
	GArray *variables = array_new(sizeof(struct variable), NULL);
	uint32_t id = ruby_flags(vm, object) >> SHAPE_ID_SHIFT & layout->shape_id_mask;

	for (int i = 0; i < MAX_VARIABLES && vm->shapes && id && id != NO_SHAPE; i++) {
		remote_addr shape = vm->shapes + (uint64_t)id * layout->shape_size;
		uint64_t count = ruby_word(vm, shape + layout->shape_count) &
				 ((1ULL << 8 * layout->shape_count_size) - 1);

		if ((uint8_t)ruby_word(vm, shape + layout->shape_type) == SHAPE_OF_VARIABLE)
			*(struct variable *)array_add(variables) =
				(struct variable){.id = ruby_word(vm, shape + layout->shape_name),
						  .value = ruby_word(vm, values + (count - 1) * 8)};
		id = ruby_word(vm, shape + layout->shape_parent);
	}
	return variables;
}

static bool has_inline_variables(const struct ruby_vm *vm, ruby_value object)
{
	uint64_t flags = ruby_flags(vm, object);

	return vm->layout->object_heap_flag ? !(flags & vm->layout->object_heap_flag)
					    : flags & vm->layout->object_inline_flag;
}

/* Before shapes, an instance's class maps each name to the index of its value. */
static GArray *indexed_variables(const struct ruby_vm *vm, ruby_value object)
{
	enum {
		INLINE_VALUES = 3
	};
	bool is_inline = has_inline_variables(vm, object);
	remote_addr contents = object + OBJECT_CONTENTS;
	uint32_t count = is_inline ? INLINE_VALUES : ruby_word(vm, contents);
	remote_addr values = is_inline ? contents : ruby_word(vm, contents + 8);
	GArray *variables = hash_entries(vm, extension_word(vm, ruby_class_for(vm, object),
							    vm->layout->extension_ivar_indexes));

	for_each_element(struct variable, variable, variables) {
		uint32_t index = vm->layout->ivar_index_is_boxed ? ruby_word(vm, variable->value)
								 : variable->value;

		variable->value = index < count ? ruby_word(vm, values + (uint64_t)index * 8) : 0;
	}
	return variables;
}

static GArray *instance_variables(const struct ruby_vm *vm, ruby_value object)
{
	remote_addr contents = object + OBJECT_CONTENTS;

	if (!vm->layout->shape_size)
		return indexed_variables(vm, object);
	return shaped_variables(
		vm, object, has_inline_variables(vm, object) ? contents : ruby_word(vm, contents));
}

/* A GArray of struct variable, for a plain object, a class or a module. */
static GArray *variables_of(const struct ruby_vm *vm, ruby_value owner)
{
	if (ruby_type(vm, owner) == RUBY_OBJECT)
		return instance_variables(vm, owner);

	remote_addr store = extension_word(vm, owner, vm->layout->extension_ivars);

	if (!store)
		return array_new(sizeof(struct variable), NULL);
	if (vm->layout->class_ivars_are_boxed)
		return instance_variables(vm, store);
	return vm->layout->shape_size ? shaped_variables(vm, owner, store)
				      : hash_entries(vm, store);
}

ruby_value ruby_variable_named(const struct ruby_vm *vm, ruby_value owner, const char *name)
{
	g_autoptr(GArray) variables = variables_of(vm, owner);

	for_each_element(const struct variable, variable, variables) {
		g_autofree char *found = ruby_id_name(vm, variable->id);

		if (!g_strcmp0(found, name))
			return variable->value;
	}
	return 0;
}

GArray *ruby_variable_values(const struct ruby_vm *vm, ruby_value owner)
{
	g_autoptr(GArray) variables = variables_of(vm, owner);
	GArray *values = array_new(sizeof(ruby_value), NULL);

	for_each_element(const struct variable, variable, variables)
		g_array_append_val(values, variable->value);
	return values;
}

/* Up to 3.2, a class's name and a singleton's owner are among its instance variables. */
static ruby_value class_property(const struct ruby_vm *vm, ruby_value class, uint16_t field,
				 const char *hidden_name)
{
	if (field)
		return extension_word(vm, class, field);
	return is_module(vm, class) ? ruby_variable_named(vm, class, hidden_name) : 0;
}

static bool is_singleton(const struct ruby_vm *vm, ruby_value class)
{
	return ruby_type(vm, class) == RUBY_CLASS &&
	       (ruby_flags(vm, class) & vm->layout->singleton_flag);
}

char *ruby_class_name(const struct ruby_vm *vm, ruby_value class)
{
	g_autofree char *name = ruby_string(
		vm, class_property(vm, class, vm->layout->extension_name, "__classpath__"));

	/* A class inside an anonymous one has that one's address in its name. */
	return name && name[0] != '#' ? g_steal_pointer(&name) : NULL;
}

ruby_value ruby_singleton_owner(const struct ruby_vm *vm, ruby_value class)
{
	if (!is_singleton(vm, class))
		return 0;
	return class_property(vm, class, vm->layout->extension_attached, "__attached__");
}

ruby_value ruby_real_class(const struct ruby_vm *vm, ruby_value class)
{
	for (int i = 0; i < MAX_ANCESTORS && class; i++) {
		if (ruby_type(vm, class) == RUBY_CLASS && !is_singleton(vm, class))
			return class;
		class = ruby_word(vm, class + vm->layout->class_super);
	}
	return 0;
}

ruby_value ruby_class_for(const struct ruby_vm *vm, ruby_value object)
{
	if (is_module(vm, object))
		return object;
	return ruby_type(vm, object) ? ruby_real_class(vm, ruby_word(vm, object + OBJECT_CLASS))
				     : 0;
}

char *ruby_variable_holding(const struct ruby_vm *vm, ruby_value owner, ruby_value value)
{
	g_autoptr(GArray) variables = variables_of(vm, owner);

	for_each_element(const struct variable, variable, variables)
		if (variable->value == value)
			return ruby_id_name(vm, variable->id);
	return NULL;
}

static GArray *constant_entries(const struct ruby_vm *vm, ruby_value module)
{
	return named_entries(vm, extension_word(vm, module, vm->layout->extension_constants));
}

static ruby_value constant_value(const struct ruby_vm *vm, const struct named_entry *entry)
{
	enum {
		VALUE = 8
	};

	return entry->serial ? ruby_word(vm, entry->value + VALUE) : 0;
}

char *ruby_constant_holding(const struct ruby_vm *vm, ruby_value module, ruby_value value)
{
	g_autoptr(GArray) entries = constant_entries(vm, module);

	for_each_element(const struct named_entry, entry, entries)
		if (constant_value(vm, entry) == value)
			return ruby_serial_name(vm, entry->serial);
	return NULL;
}

char *ruby_name_reference(const struct ruby_vm *vm, ruby_value owner, ruby_value value)
{
	if (is_singleton(vm, owner))
		return NULL;

	g_autofree char *constant = ruby_constant_holding(vm, owner, value);
	g_autofree char *variable = constant ? NULL : ruby_variable_holding(vm, owner, value);

	if (!constant && !variable)
		return NULL;

	g_autofree char *class = ruby_class_name(vm, ruby_class_for(vm, owner));

	if (!class || owner == vm->object_class)
		return g_strdup(constant ?: variable);
	return g_strconcat(class, constant ? "::" : ".", constant ?: variable, NULL);
}

ruby_value ruby_constant_named(const struct ruby_vm *vm, ruby_value module, const char *name)
{
	g_autoptr(GArray) entries = constant_entries(vm, module);

	for_each_element(const struct named_entry, entry, entries) {
		g_autofree char *found = entry->serial ? ruby_serial_name(vm, entry->serial) : NULL;

		if (!g_strcmp0(found, name))
			return constant_value(vm, entry);
	}
	return 0;
}

/* A GArray of struct variable. From 3.0 their ids have only the bits of their serials. */
static GArray *fiber_locals(const struct ruby_vm *vm, remote_addr thread)
{
	const struct ruby_layout *layout = vm->layout;
	/* The table follows the context's thread, and from 4.0 its serial and its Ractor's. */
	uint64_t offset = layout->context_thread + (layout->since.major >= 4 ? 24 : 8);
	remote_addr table =
		ruby_word(vm, ruby_word(vm, thread + layout->shared.thread_ec) + offset);

	if (layout->since.major < 3)
		return hash_entries(vm, table);

	g_autoptr(GArray) entries = named_entries(vm, table);
	GArray *variables = array_new(sizeof(struct variable), NULL);

	for_each_element(const struct named_entry, entry, entries)
		if (entry->serial)
			*(struct variable *)array_add(variables) = (struct variable){
				.id = (uint64_t)entry->serial << ID_SCOPE_BITS, entry->value};
	return variables;
}

ruby_value ruby_fiber_local(const struct ruby_vm *vm, remote_addr thread, uint64_t id)
{
	g_autoptr(GArray) variables = fiber_locals(vm, thread);

	for_each_element(const struct variable, variable, variables)
		if (variable->id >> ID_SCOPE_BITS == id >> ID_SCOPE_BITS &&
		    variable->hash != UINT64_MAX)
			return variable->value;
	return 0;
}

void ruby_add_fiber_locals(const struct ruby_vm *vm, remote_addr thread, GArray *values)
{
	g_autoptr(GArray) variables = fiber_locals(vm, thread);

	for_each_element(const struct variable, variable, variables)
		if (variable->hash != UINT64_MAX)
			g_array_append_val(values, variable->value);
}

GArray *ruby_methods_of(const struct ruby_vm *vm, ruby_value object)
{
	enum {
		MAX_METHODS = 8192
	};
	GArray *methods = array_new(sizeof(ruby_value), NULL);
	ruby_value class = ruby_type(vm, object) ? ruby_word(vm, object + OBJECT_CLASS) : 0;

	for (int i = 0; i < MAX_ANCESTORS && class && class != vm->object_class; i++) {
		g_autoptr(GArray) entries =
			named_entries(vm, ruby_word(vm, class + vm->layout->class_methods));

		for_each_element(const struct named_entry, entry, entries)
			if (entry->serial && methods->len < MAX_METHODS)
				g_array_append_val(methods, entry->value);
		class = ruby_word(vm, class + vm->layout->class_super);
	}
	return methods;
}
