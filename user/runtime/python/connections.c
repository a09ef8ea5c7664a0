#include "runtime/python/connections.h"

#include <fnmatch.h>

#include "database/clients.h"
#include "runtime/python/names.h"
#include "runtime/python/values.h"

#define MAX_LOOKS 4096
#define MAX_DEPTH 10
#define MAX_BASES 8
#define MAX_ITEMS 16
#define MAX_CLASSES 4096
/* psycopg2's connection has its PGconn after the protocol's version and the server's. */
#define PSYCOPG2_WORDS 24
#define PROTOCOL_VERSION 3
#define OLDEST_SERVER 70000
#define CYTHON_PGCONN 8
#define LOCAL_WORDS 10

enum holding {
	HOLDS_NOTHING,
	HOLDS_ATTRIBUTES,
	HOLDS_ITEMS,
	HOLDS_DESCRIPTOR,
	HOLDS_PSYCOPG2,
	HOLDS_CYTHON_PGCONN,
	HOLDS_CTYPES_PGCONN,
	HOLDS_MYSQL,
};

/* By the name of a class, or of one of its bases. Spaces separate alternative attributes. */
static const struct holder_class {
	const char *class;
	enum holding holding;
	const char *wrapped;
	const char *in_transaction; /* an attribute that is set only then */
} CLASSES[] = {
	{"BaseDatabaseWrapper", HOLDS_ATTRIBUTES, "connection", "in_atomic_block"},
	{"Session", HOLDS_ATTRIBUTES, .wrapped = "_transaction"},
	{"SessionTransaction", HOLDS_ATTRIBUTES, "_connections", "_connections"},
	{"*Transaction", HOLDS_ATTRIBUTES, .wrapped = "connection _conn"},
	{"_trans_ctx", HOLDS_ATTRIBUTES, .wrapped = "conn"},
	{"_ConnectionFairy", HOLDS_ATTRIBUTES, .wrapped = "dbapi_connection connection"},
	{"_mysql.connection", .holding = HOLDS_MYSQL},
	{"MySQLdb._mysql.connection", .holding = HOLDS_MYSQL},
	{"Connection", HOLDS_ATTRIBUTES, "_dbapi_connection pgconn _sock", "_transaction"},
	{"*[Cc]ursor", HOLDS_ATTRIBUTES, .wrapped = "connection _conn"},
	{"psycopg2.extensions.connection", .holding = HOLDS_PSYCOPG2},
	{"psycopg_*.pq.PGconn", .holding = HOLDS_CYTHON_PGCONN},
	{"PGconn", HOLDS_ATTRIBUTES, .wrapped = "_pgconn_ptr"},
	{"LP_PGconn_struct", .holding = HOLDS_CTYPES_PGCONN},
	{"_io.TextIOWrapper", HOLDS_ATTRIBUTES, .wrapped = "buffer"},
	{"_io.Buffered*", HOLDS_ATTRIBUTES, .wrapped = "raw"},
	{"_io.FileIO", .holding = HOLDS_DESCRIPTOR},
	{"_socket.socket", .holding = HOLDS_DESCRIPTOR},
	{"dict", .holding = HOLDS_ITEMS},
	{"tuple", .holding = HOLDS_ITEMS},
	{"cell", .holding = HOLDS_ITEMS},
};

struct python_connections {
	GHashTable *rows; /* by a hash of a type's address and name; NULL for most */
};

struct search {
	struct python *python;
	GHashTable *seen;
	GArray *descriptors;
	GArray *loans;
};

/* What the way to an object has shown of it. */
struct path {
	unsigned int depth;
	bool is_certain;
	bool is_in_transaction;
};

struct python_connections *python_connections_new(void)
{
	return g_memdup2(&(struct python_connections){g_hash_table_new(NULL, NULL)},
			 sizeof(struct python_connections));
}

void python_connections_free(struct python_connections *connections)
{
	g_hash_table_unref(connections->rows);
	g_free(connections);
}

/* A base in C is what holds the connection, so it counts before the class itself. */
static const struct holder_class *find_row(const struct python_vm *vm, struct python_type type)
{
	const struct holder_class *best = NULL;

	for (int i = 0; i < MAX_BASES && type.address; i++, type = python_base_of(vm, &type))
		for (const struct holder_class *row = CLASSES;
		     row < CLASSES + G_N_ELEMENTS(CLASSES) && (!best || row < best); row++)
			if (!fnmatch(row->class, type.name, 0))
				best = row;
	return best;
}

static const struct holder_class *row_of(const struct python *python, python_ref object)
{
	const struct python_type type = python_type_of(&python->vm, object);
	GHashTable *rows = python->connections->rows;
	void *key = NUMBER_KEY(hash_mix(type.address, g_str_hash(type.name))), *row;

	if (g_hash_table_lookup_extended(rows, key, NULL, &row))
		return row;
	if (g_hash_table_size(rows) >= MAX_CLASSES)
		g_hash_table_remove_all(rows);
	row = (void *)find_row(&python->vm, type);
	g_hash_table_insert(rows, key, row);
	return row;
}

static void add(const struct search *search, struct database_client client, bool is_database,
		struct path path)
{
	if (client.descriptor >= 0 && search->descriptors)
		*(struct thread_descriptor *)array_add(search->descriptors) =
			(struct thread_descriptor){
				client.descriptor, is_database, is_database && path.is_certain,
				client.backend, path.is_in_transaction || client.is_in_transaction};
}

static void add_pgconn(const struct search *search, remote_addr connection, struct path path)
{
	const struct runtime_context *context = search->python->context;

	/* libpq knows better: a framework's transaction begins only with its first statement. */
	path.is_in_transaction = false;
	if (connection && search->descriptors)
		add(search, read_pgconn(context->process, context->space, connection), true, path);
}

static remote_addr pgconn_in_psycopg2(const struct python_vm *vm, python_ref connection)
{
	g_autoptr(GArray) words = python_words_at(vm, connection, PSYCOPG2_WORDS);

	for (guint i = 0; i + 1 < words->len; i++) {
		uint64_t versions = g_array_index(words, uint64_t, i);

		if ((uint32_t)versions == PROTOCOL_VERSION && versions >> 32 >= OLDEST_SERVER)
			return g_array_index(words, uint64_t, i + 1);
	}
	return 0;
}

static bool is_set(const struct python_vm *vm, python_ref value)
{
	return value && (!python_has_kind(vm, value, KIND_INT | KIND_DICT) ||
			 python_number(vm, value) || python_length(vm, value));
}

static void look_at(const struct search *search, python_ref object, struct path path);

/* SQLAlchemy empties its wrapper as it takes a connection back, and psycopg clears the pool. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static void look_inside(const struct search *search, python_ref object,
			const struct holder_class *row, struct path path)
{
	const struct python_vm *vm = &search->python->vm;
	python_ref wrapped = python_attribute(vm, object, row->wrapped);
	bool is_fairy = g_str_equal(row->class, "_ConnectionFairy");
	python_ref pool =
		wrapped && search->loans && (is_fairy || g_str_equal(row->class, "Connection"))
			? python_attribute(vm, object, "_pool")
			: 0;

	path.is_certain |= is_fairy;
	path.is_in_transaction |= row->in_transaction &&
				  is_set(vm, python_attribute(vm, object, row->in_transaction));
	if (pool)
		*(struct python_loan *)array_add(search->loans) =
			(struct python_loan){pool, wrapped, path.is_certain};
	look_at(search, wrapped, path);
}

/* Only where one of the classes has led, since a request's frames are full of other dicts. */
// NOLINTNEXTLINE(misc-no-recursion)
static void look_at_items(const struct search *search, python_ref object, struct path path)
{
	const struct python_vm *vm = &search->python->vm;

	if (python_has_type(vm, object, "cell"))
		look_at(search, python_body(vm, object, 0), path);
	if (!path.is_in_transaction || python_length(vm, object) > MAX_ITEMS)
		return;

	g_autoptr(GArray) entries = python_entries(vm, object);
	g_autoptr(GArray) items = python_items(vm, object, MAX_ITEMS);

	for_each_element(const struct python_entry, entry, entries)
		look_at(search, entry->value, path);
	for_each_element(const python_ref, item, items)
		look_at(search, *item, path);
}

// NOLINTNEXTLINE(misc-no-recursion)
static void look_at(const struct search *search, python_ref object, struct path path)
{
	const struct python_vm *vm = &search->python->vm;
	const struct holder_class *row =
		object && path.depth++ < MAX_DEPTH && g_hash_table_size(search->seen) < MAX_LOOKS &&
				g_hash_table_add(search->seen, NUMBER_KEY(object))
			? row_of(search->python, object)
			: NULL;

	switch (row ? row->holding : HOLDS_NOTHING) {
	case HOLDS_ATTRIBUTES:
		look_inside(search, object, row, path);
		break;
	case HOLDS_ITEMS:
		look_at_items(search, object, path);
		break;
	case HOLDS_DESCRIPTOR:
		add(search, (struct database_client){.descriptor = (int)python_body(vm, object, 0)},
		    path.is_in_transaction, path);
		break;
	case HOLDS_PSYCOPG2:
		add_pgconn(search, pgconn_in_psycopg2(vm, object), path);
		break;
	case HOLDS_CYTHON_PGCONN:
		add_pgconn(search, python_body(vm, object, CYTHON_PGCONN), path);
		break;
	case HOLDS_CTYPES_PGCONN:
		add_pgconn(search, python_word(vm, python_body(vm, object, 0)), path);
		break;
	case HOLDS_MYSQL:
		add(search, read_mysql(vm->process, object + vm->layout->shared.header), true,
		    path);
		break;
	case HOLDS_NOTHING:
		break;
	}
}

static void look_at_all(const struct search *search, const GArray *objects, bool is_certain)
{
	for_each_element(const python_ref, object, objects)
		look_at(search, *object, (struct path){.is_certain = is_certain});
}

static void add_values(GArray *entries, GArray *values)
{
	for_each_element(const struct python_entry, entry, entries)
		g_array_append_val(values, entry->value);
	g_array_unref(entries);
}

/* Each thread's dict of them is in a threading.local or, with an older asgiref, in its Thread. */
static GArray *django_connections(struct python *python, uint64_t pthread)
{
	const struct python_vm *vm = &python->vm;
	python_ref local = python_attribute(
		vm, python_global(vm, &python->modules, "django.db", "connections"),
		"_connections");
	python_ref storage = python_attribute(vm, local, "_storage");
	g_autoptr(GArray) fields = python_words_at(vm, storage, storage ? LOCAL_WORDS : 0);
	g_autoptr(GArray) dicts = array_new(sizeof(python_ref), NULL);
	g_autoptr(GArray) wrappers = array_new(sizeof(python_ref), NULL);
	GArray *own = array_new(sizeof(python_ref), NULL);

	for_each_element(const python_ref, field, fields)
		add_values(python_entries(vm, *field), dicts);
	if (local && !storage)
		add_values(python_attributes(vm, python_thread_object(python, pthread)), dicts);
	for_each_element(const python_ref, dict, dicts)
		if (python_length(vm, *dict) <= MAX_ITEMS)
			add_values(python_entries(vm, *dict), wrappers);
	for_each_element(const python_ref, wrapper, wrappers)
		if (row_of(python, *wrapper) == CLASSES &&
		    (uint64_t)python_number(vm, python_attribute(vm, *wrapper, "_thread_ident")) ==
			    pthread)
			g_array_append_val(own, *wrapper);
	return own;
}

/* What is certainly the thread's comes first. A method's object may keep its connection. */
static void search_thread(struct search search, uint64_t pthread)
{
	struct python *python = search.python;
	const struct python_vm *vm = &python->vm;
	g_autofree struct python_raw_stack *stack = python_stack_of(python, pthread);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) own = django_connections(python, pthread);
	g_autoptr(GArray) managers = array_new(sizeof(python_ref), NULL);
	g_autoptr(GArray) locals = array_new(sizeof(python_ref), NULL);

	search.seen = seen;
	python_add_entered(vm, python->codes, stack, managers, own);
	look_at_all(&search, managers, true);
	look_at_all(&search, own, true);
	for (uint32_t i = 0; i < python_kept_frames(stack); i++) {
		const struct python_raw_frame *frame = python_frame_at(stack, i);
		const struct python_code *code = python_code_in(python, stack, i);

		if (code && code->role == FRAME_OWN && code->local_count && locals->len < MAX_LOOKS)
			add_values(python_attributes(vm, python_receiver(vm, frame)), locals);
		python_add_locals(vm, python->codes, frame, locals);
	}
	look_at_all(&search, locals, false);
}

void python_list_loans(struct python *python, uint64_t pthread, GArray *loans)
{
	search_thread((struct search){python, .loans = loans}, pthread);
}

void python_list_descriptors(void *state, const struct user_regs *thread, GArray *descriptors)
{
	search_thread((struct search){state, .descriptors = descriptors},
		      python_pthread(state, thread));
}
