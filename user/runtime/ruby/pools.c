#include "runtime/ruby/pools.h"

#include "runtime/ruby/classes.h"
#include "runtime/ruby/hashes.h"
#include "runtime/ruby/lock_names.h"
#include "runtime/ruby/servers.h"

/* A future's own frames are among the innermost. */
#define FUTURE_FRAMES 16
#define SYMBOL_ID 32
/* A Queue has its Array among its first words. */
#define QUEUE_WORDS 4
#define MAX_PUMA_THREADS 4096

static unsigned int number_in(const struct ruby_vm *vm, ruby_value owner, const char *name)
{
	ruby_value value = name ? ruby_variable_named(vm, owner, name) : 0;

	return value & 1 ? MIN(value >> 1, G_MAXINT) : 0;
}

char *ruby_pool_name(const struct ruby_vm *vm, const struct frame_rule *rule,
		     const struct ruby_raw_stack *waiter, uint32_t first)
{
	ruby_value pool = waiter->frames[first].self;
	g_autofree char *name =
		g_str_equal(rule->name, ACTIVE_RECORD)
			? ruby_string(vm, ruby_variable_named(
						  vm, ruby_variable_named(vm, pool, "@db_config"),
						  "@name"))
			: ruby_name_in_frames(vm, waiter, first, pool);

	return name ? g_strdup_printf("%s (%s)", rule->name, name) : g_strdup(rule->name);
}

/* Each thread, by its Thread and by the C structure of the Fiber that it is in. */
static GHashTable *threads_by_owner(const struct ruby_vm *vm, GHashTable *threads)
{
	GHashTable *owners = g_hash_table_new(NULL, NULL);

	for_each_value(void, thread, threads) {
		remote_addr address = GPOINTER_TO_SIZE(thread);
		remote_addr context = ruby_word(vm, address + vm->layout->shared.thread_ec);

		g_hash_table_insert(owners,
				    NUMBER_KEY(ruby_word(vm, address + vm->layout->thread_self)),
				    thread);
		g_hash_table_insert(owners,
				    NUMBER_KEY(ruby_word(vm, context + vm->layout->context_fiber)),
				    thread);
	}
	g_hash_table_remove(owners, NULL);
	return owners;
}

/* Not being listed is no proof: the thread may be newer than the list. */
static bool is_dead_thread(const struct ruby_vm *vm, ruby_value owner)
{
	remote_addr thread = ruby_word(vm, owner + RUBY_DATA_POINTER);

	return ruby_word(vm, thread + vm->layout->thread_self) == owner &&
	       (ruby_word(vm, thread + vm->layout->shared.thread_status) & RUBY_STATUS_MASK) ==
		       RUBY_STATUS_KILLED;
}

/* `owners` has a Thread or a Fiber for each connection that is in use. */
static void count_owners(const struct ruby_vm *vm, GHashTable *threads, const GArray *owners,
			 struct pool_state *out, GArray *holders)
{
	g_autoptr(GHashTable) known = threads_by_owner(vm, threads);

	out->why_unaccounted = "a suspended Fiber has it";
	for_each_element(const ruby_value, owner, owners) {
		if (ruby_type(vm, *owner) != RUBY_DATA)
			continue;

		remote_addr thread = GPOINTER_TO_SIZE(
			g_hash_table_lookup(known, NUMBER_KEY(*owner))
				?: g_hash_table_lookup(
					   known,
					   NUMBER_KEY(ruby_word(vm, *owner + RUBY_DATA_POINTER))));

		out->in_use++;
		if (is_dead_thread(vm, *owner))
			out->dead_holders++;
		else if (thread)
			g_array_append_val(holders, thread);
	}
}

static GArray *active_record_owners(const struct ruby_vm *vm, ruby_value connections,
				    struct pool_state *out)
{
	GArray *owners = array_new(sizeof(ruby_value), NULL);

	out->is_cut_short = ruby_array_length(vm, connections) > MAX_CONNECTIONS;
	for (size_t i = 0; i < MIN(ruby_array_length(vm, connections), MAX_CONNECTIONS); i++)
		*(ruby_value *)array_add(owners) =
			ruby_variable_named(vm, ruby_array_at(vm, connections, i), "@owner");
	return owners;
}

/* Its holders have their connections in Thread#[], under a Symbol that the pool made. */
static bool read_connection_pool(const struct ruby_vm *vm, GHashTable *threads, ruby_value pool,
				 struct pool_state *out, GArray *holders)
{
	ruby_value key = ruby_variable_named(vm, pool, "@key");
	ruby_value stack = ruby_variable_named(vm, pool, "@available");
	unsigned int created = number_in(vm, stack, "@created");
	uint64_t spare = ruby_array_length(vm, ruby_variable_named(vm, stack, "@que"));

	if (ruby_type(vm, key) != RUBY_SYMBOL)
		return false;

	uint64_t id = ruby_word(vm, key + SYMBOL_ID);

	out->in_use = created - MIN(spare, created);
	out->why_unaccounted = "a thread ended with it checked out, or a suspended Fiber has it";
	for_each_value(void, thread, threads) {
		ruby_value connection = ruby_fiber_local(vm, GPOINTER_TO_SIZE(thread), id);

		if (connection && connection != vm->layout->nil)
			*(remote_addr *)array_add(holders) = GPOINTER_TO_SIZE(thread);
	}
	return true;
}

bool ruby_read_pool(const struct ruby_vm *vm, GHashTable *threads, ruby_value pool,
		    struct pool_state *out, GArray *holders)
{
	ruby_value connections = ruby_variable_named(vm, pool, "@connections");
	ruby_value allocated = ruby_variable_named(vm, pool, "@allocated"); /* Sequel's */

	out->size = number_in(vm, pool, "@size") ?: number_in(vm, pool, "@max_connections");
	if (!out->size)
		out->size = number_in(vm, pool, "@max_size");
	if (ruby_type(vm, connections) != RUBY_ARRAY && ruby_type(vm, allocated) != RUBY_HASH)
		return read_connection_pool(vm, threads, pool, out, holders);

	g_autoptr(GArray) owners = ruby_type(vm, connections) == RUBY_ARRAY
					   ? active_record_owners(vm, connections, out)
					   : ruby_hash_keys(vm, allocated);

	count_owners(vm, threads, owners, out, holders);
	return true;
}

static bool awaits_future_of(const struct ruby_vm *vm, const struct ruby_raw_stack *worker,
			     ruby_value executor)
{
	for (uint32_t i = 1; i < MIN(worker->depth, FUTURE_FRAMES); i++) {
		ruby_value self = worker->frames[i].self;

		if (self == worker->frames[i - 1].self)
			continue;

		g_autofree char *variable = ruby_variable_holding(vm, self, executor);

		if (!g_strcmp0(variable, "@executor") || !g_strcmp0(variable, "@DefaultExecutor"))
			return true;
	}
	return false;
}

int ruby_index_of_frame(const struct ruby_raw_stack *stack, const struct frame *frame)
{
	for (uint32_t i = 0; stack && i < stack->depth; i++)
		if (stack->frames[i].iseq == frame->function_id &&
		    stack->frames[i].pc == frame->address)
			return (int)i;
	return -1;
}

static uint64_t queue_length(const struct ruby_vm *vm, ruby_value queue)
{
	if (ruby_type(vm, queue) != RUBY_DATA)
		return ruby_array_length(vm, queue);

	remote_addr data = ruby_word(vm, queue + RUBY_DATA_POINTER);

	for (size_t i = 0; i < QUEUE_WORDS; i++) {
		ruby_value items = ruby_word(vm, data + i * sizeof(items));

		if (ruby_type(vm, items) == RUBY_ARRAY)
			return ruby_array_length(vm, items);
	}
	return 0;
}

/* Puma 8 starts a further thread for each request that is marked as I/O-bound, up to a limit. */
static unsigned int io_threads(const struct ruby_vm *vm, ruby_value pool)
{
	unsigned int most = number_in(vm, pool, "@max_io_threads"), count = 0;
	ruby_value processors = most ? ruby_variable_named(vm, pool, "@processors") : 0;
	uint64_t length = MIN(ruby_array_length(vm, processors), MAX_PUMA_THREADS);

	for (uint64_t i = 0; i < length && count < most; i++) {
		ruby_value rule = ruby_variable_named(vm, ruby_array_at(vm, processors, i),
						      "@marked_as_io_thread");

		count += rule && rule != vm->layout->nil;
	}
	return count;
}

bool ruby_read_thread_pool(const struct ruby_vm *vm, remote_addr thread,
			   const struct request_state *request, struct thread_pool_state *out)
{
	g_autofree struct ruby_raw_stack *worker = g_new(struct ruby_raw_stack, 1);
	int index = thread && ruby_copy_stack(vm, thread, worker)
			    ? ruby_index_of_frame(worker, request->worker)
			    : -1;

	if (index < 0)
		return false;

	const struct thread_pool_fields *fields = &request->worker->rule->fields;
	ruby_value receiver = worker->frames[index].self;
	ruby_value pool = fields->pool ? ruby_variable_named(vm, receiver, fields->pool) : receiver;

	if (!pool)
		return fields->may_lack_pool;
	out->address = pool;
	out->size = number_in(vm, pool, fields->size) + io_threads(vm, pool);
	if (fields->queue)
		out->queued = MIN(queue_length(vm, ruby_variable_named(vm, pool, fields->queue)),
				  G_MAXINT);
	out->awaits_own_queue = out->queued && request->call == FRAME_ACTIVITY_FUTURE &&
				awaits_future_of(vm, worker, pool);
	return out->size > 0;
}
