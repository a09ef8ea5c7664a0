#include "runtime/ruby/descriptors.h"

#include <fnmatch.h>

#include "database/clients.h"
#include "runtime/ruby/classes.h"

#define MAX_WRAPPERS 4
#define MAX_CACHED_CLASSES 4096
#define FILE_POINTER 16
/* In mysql2's wrapper. */
#define WRAPPER_CLIENT 56

enum holding {
	HOLDS_NOTHING,
	HOLDS_VARIABLE,
	HOLDS_PGCONN,
	HOLDS_MYSQL,
};

static const struct holder_class {
	const char *class;
	enum holding holding;
	const char *variables[2];
} CLASSES[] = {
	{"ActiveRecord::*::TransactionManager", HOLDS_VARIABLE, {"@connection"}},
	{"ActiveRecord::ConnectionAdapters::*Adapter",
	 HOLDS_VARIABLE,
	 {"@raw_connection", "@connection"}},
	{"Puma::Client", HOLDS_VARIABLE, {"@to_io"}},
	{"PG::Connection", .holding = HOLDS_PGCONN},
	{"Sequel::Postgres::Adapter", .holding = HOLDS_PGCONN},
	{"Mysql2::Client", .holding = HOLDS_MYSQL},
	{"*", .holding = HOLDS_NOTHING},
};

struct search {
	const struct ruby_vm *vm;
	const struct address_space *space;
	GHashTable *classes;
	GHashTable *seen;
	GArray *descriptors;
};

static const struct holder_class *row_of(const struct search *search, ruby_value object)
{
	ruby_value class = ruby_class_for(search->vm, object);
	const struct holder_class *row = g_hash_table_lookup(search->classes, NUMBER_KEY(class));

	if (row)
		return row;

	g_autofree char *name = ruby_class_name(search->vm, class);

	for (row = CLASSES; fnmatch(row->class, name ?: "", 0) != 0;)
		row++;
	if (g_hash_table_size(search->classes) < MAX_CACHED_CLASSES)
		g_hash_table_insert(search->classes, NUMBER_KEY(class), (void *)row);
	return row;
}

/* From Ruby 3.0, an rb_io_t begins with its own object. */
static void add_file(const struct search *search, ruby_value object)
{
	remote_addr file = ruby_word(search->vm, object + FILE_POINTER);
	struct thread_descriptor found = {0};

	if (process_read(search->vm->process,
			 file + (ruby_word(search->vm, file) == object ? 16 : 8), &found.descriptor,
			 sizeof(int)) &&
	    found.descriptor >= 0)
		g_array_append_val(search->descriptors, found);
}

static void add_database(const struct search *search, struct database_client client)
{
	if (client.descriptor >= 0)
		*(struct thread_descriptor *)array_add(search->descriptors) =
			(struct thread_descriptor){client.descriptor, true, true,
						   .backend = client.backend};
}

/* Returns the object that this one wraps, or 0. */
static ruby_value look_at(const struct search *search, ruby_value object)
{
	const struct ruby_vm *vm = search->vm;
	enum ruby_type type = g_hash_table_add(search->seen, NUMBER_KEY(object))
				      ? ruby_type(vm, object)
				      : RUBY_NO_OBJECT;

	if (type == RUBY_FILE)
		add_file(search, object);
	if (type != RUBY_OBJECT && type != RUBY_DATA)
		return 0;

	const struct holder_class *row = row_of(search, object);

	if (row->holding == HOLDS_VARIABLE)
		return ruby_variable_named(vm, object, row->variables[0])
			       ?: ruby_variable_named(vm, object,
						      row->variables[1] ?: row->variables[0]);
	if (row->holding == HOLDS_NOTHING || type != RUBY_DATA)
		return 0;

	remote_addr data = ruby_word(vm, object + RUBY_DATA_POINTER);

	add_database(search,
		     row->holding == HOLDS_PGCONN
			     ? read_pgconn(vm->process, search->space, ruby_word(vm, data))
			     : read_mysql(vm->process, ruby_word(vm, data + WRAPPER_CLIENT)));
	return 0;
}

void ruby_list_descriptors(const struct ruby_vm *vm, const struct address_space *space,
			   GHashTable *classes, remote_addr thread, GArray *descriptors)
{
	g_autoptr(GArray) values = ruby_stack_values(vm, thread);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	const struct search search = {vm, space, classes, seen, descriptors};

	ruby_add_fiber_locals(vm, thread, values);
	for_each_element(const ruby_value, value, values) {
		ruby_value object = *value;

		for (int depth = 0; object && depth < MAX_WRAPPERS; depth++)
			object = look_at(&search, object);
	}
}
