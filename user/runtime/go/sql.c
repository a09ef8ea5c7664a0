#include "runtime/go/sql.h"

#include "runtime/go/types.h"

#define PACKAGE "database/sql."
#define SLICE_BYTES 24
#define MAX_POOL_SIZE 1000000
#define OBJECT_BYTES 256
/* Of a wrapper such as sqlx's, or of a deferred call's closure. */
#define WRAPPER_WORDS 3
#define MAX_POINTERS 128
#define TWO_SMALL_COUNTS 0x000000ff000000ffULL

static remote_addr type_of(struct go_functions *functions, const struct go_function *neighbour,
			   const char *maker, const char *field)
{
	return go_type_made_by(functions, go_function_named(functions, maker, neighbour), field);
}

void sql_learn_layout(const struct go_vm *vm, const struct go_function *asker,
		      struct sql_layout *at)
{
	if (at->was_sought)
		return;

	struct go_functions *functions = vm->functions;
	remote_addr connection = go_type_made_by(functions, asker, "inUse");
	remote_addr pool = go_type_behind(functions, connection, "db");
	remote_addr rows = type_of(functions, asker, PACKAGE "(*DB).queryDC", "rowsi");

	at->was_sought = true;
	at->has_request_list = go_field_of(functions, pool, "connRequests.s").type;
	at->is_known = go_find_fields(
		functions, (const struct go_wanted_field[]){
				   {pool, "maxOpen", 8, &at->limit},
				   {pool, "numOpen", 8, &at->open},
				   {pool, "freeConn", SLICE_BYTES, &at->free},
				   {pool, at->has_request_list ? "connRequests.s" : "connRequests",
				    at->has_request_list ? SLICE_BYTES : 8, &at->requests},
				   {connection, "db", 8, &at->connection_pool},
				   {connection, "ci", 16, &at->connection_driver},
				   {connection, "inUse", 1, &at->connection_in_use},
				   {0}});
	/* The linker leaves out those that the program does not use. */
	at->transaction_connection =
		go_field_of(functions, type_of(functions, asker, PACKAGE "(*DB).beginDC", "txi"),
			    "dc")
			.offset;
	at->session_connection =
		go_field_of(functions, type_of(functions, asker, PACKAGE "(*DB).Conn", "dc"), "dc")
			.offset;
	at->rows_connection = go_field_of(functions, rows, "dc").offset;
	at->rows_release = go_field_of(functions, rows, "releaseConn").offset;
	at->rows_closed = go_field_of(functions, rows, "closed").offset;
	if (go_is_late(functions))
		*at = (struct sql_layout){0};
}

bool sql_read_pool(const struct go_vm *vm, const struct sql_layout *at, remote_addr address,
		   struct sql_pool *out)
{
	const struct process *process = vm->process;
	uint64_t size = at->is_known ? process_word(process, address + at->limit) : 0;

	if (!size || size > MAX_POOL_SIZE)
		return false;

	uint64_t open = process_word(process, address + at->open);
	uint64_t unused = process_word(process, address + at->free + sizeof(remote_addr));
	/* A map begins with its count. */
	uint64_t waiters = process_word(
		process, at->has_request_list ? address + at->requests + sizeof(remote_addr)
					      : process_word(process, address + at->requests));

	*out = (struct sql_pool){size, MIN(open - MIN(unused, open), size), MIN(waiters, G_MAXINT)};
	return true;
}

struct loan_search {
	const struct go_vm *vm;
	const struct sql_layout *at;
	GHashTable *pools;
	struct sql_loans loans;
};

struct object {
	uint8_t bytes[OBJECT_BYTES];
	struct stack_copy copy;
};

static void read_object(const struct go_vm *vm, remote_addr address, struct object *object)
{
	object->copy = (struct stack_copy){
		0, object->bytes,
		address ? process_read_some(vm->process, address, object->bytes, OBJECT_BYTES) : 0};
}

static uint64_t field(const struct object *object, uint32_t offset)
{
	uint64_t word;

	return stack_copy_word(&object->copy, offset, &word) ? word : 0;
}

static void add_if_connection(struct loan_search *search, remote_addr address)
{
	struct sql_loans *loans = &search->loans;
	struct object connection;

	for (unsigned int i = 0; i < loans->count; i++)
		if (loans->all[i].connection == address)
			return;
	read_object(search->vm, address, &connection);

	remote_addr pool = field(&connection, search->at->connection_pool);

	if (loans->count < MAX_LOANS && g_hash_table_contains(search->pools, NUMBER_KEY(pool)) &&
	    field(&connection, search->at->connection_driver) &&
	    (uint8_t)field(&connection, search->at->connection_in_use) == true)
		loans->all[loans->count++] = (typeof(loans->all[0])){pool, address};
}

static bool is_open_rows(const struct loan_search *search, const struct object *object)
{
	const struct sql_layout *at = search->at;

	if (!at->rows_closed || (uint8_t)field(object, at->rows_closed) ||
	    !field(object, at->rows_connection) || !field(object, at->rows_release))
		return false;

	const struct go_function *release =
		go_function_at(search->vm->functions,
			       process_word(search->vm->process, field(object, at->rows_release)));

	return release && g_str_has_prefix(release->name, PACKAGE);
}

/*
 * A Tx and a Conn have their pool, an RWMutex, and then their connection until they return it. A
 * captured variable may point to the pool too, but what follows that is other pointers.
 */
static void add_if_borrowed(struct loan_search *search, const struct object *object,
			    uint32_t connection)
{
	for (uint32_t offset = sizeof(remote_addr); offset < MIN(connection, OBJECT_BYTES);
	     offset += sizeof(remote_addr))
		if (field(object, offset) & ~TWO_SMALL_COUNTS)
			return;
	if (connection)
		add_if_connection(search, field(object, connection));
}

static void add_if_user(struct loan_search *search, const struct object *object)
{
	const struct sql_layout *at = search->at;

	if (g_hash_table_contains(search->pools, NUMBER_KEY(field(object, 0)))) {
		add_if_borrowed(search, object, at->transaction_connection);
		add_if_borrowed(search, object, at->session_connection);
	} else if (is_open_rows(search, object)) {
		add_if_connection(search, field(object, at->rows_connection));
	}
}

static void search_frame(struct loan_search *search, const struct go_stack *stack,
			 const struct go_frame *frame, unsigned int *room)
{
	g_autoptr(GArray) pointers = array_new(sizeof(remote_addr), NULL);
	bool is_in_package = g_str_has_prefix(frame->site->function->name, PACKAGE);
	struct object object, inner;

	if (is_in_package || go_site_role(frame->site) == FRAME_OWN)
		go_live_pointers(search->vm, stack, frame, pointers);
	g_array_set_size(pointers, MIN(pointers->len, *room));
	*room -= pointers->len;
	for_each_element(const remote_addr, pointer, pointers) {
		if (is_in_package)
			add_if_connection(search, *pointer);
		read_object(search->vm, *pointer, &object);
		add_if_user(search, &object);
		for (uint32_t i = 0; i < WRAPPER_WORDS && !is_in_package; i++) {
			read_object(search->vm, field(&object, i * sizeof(remote_addr)), &inner);
			add_if_user(search, &inner);
		}
	}
}

struct sql_loans *sql_find_loans(const struct go_vm *vm, const struct sql_layout *layout,
				 GHashTable *pools, const struct go_stack *stack)
{
	struct loan_search search = {vm, layout, .pools = pools};
	unsigned int room = MAX_POINTERS;

	/* These only watch for the end of a context, on the holder's behalf. */
	if (!layout->is_known || process_maps_device(vm->process) ||
	    go_find_frame(stack, PACKAGE "(*Tx).awaitDone") ||
	    go_find_frame(stack, PACKAGE "(*Rows).awaitDone"))
		return NULL;
	for_each_element(const struct go_frame, frame, stack->frames)
		if (room && !go_is_late(vm->functions))
			search_frame(&search, stack, frame, &room);
	return search.loans.count ? g_memdup2(&search.loans, sizeof(search.loans)) : NULL;
}
