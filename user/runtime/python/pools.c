#include "runtime/python/pools.h"

#include "runtime/python/connections.h"
#include "runtime/python/locks.h"
#include "runtime/python/servers.h"
#include "runtime/python/values.h"

/* For one look at a pool's holders. */
static const double SEARCH_SECONDS = 0.02;
#define MAX_QUEUED_TASKS 1024
/* In a SimpleQueue: a list and how much of it is used up; from 3.13, a ring and its length. */
#define QUEUE_LIST 16
#define QUEUE_TAKEN 24
#define RING_ITEMS 24
#define RING_SIZE 32
#define RING_LENGTH 40

static int64_t number_in(const struct python_vm *vm, python_ref object, const char *name)
{
	return CLAMP(python_number(vm, python_attribute(vm, object, name)), -G_MAXINT / 4,
		     G_MAXINT / 4);
}

static remote_addr awaited_pool(void *state, const struct thread_view *waiter,
				const struct stack *stack, const struct frame *frame)
{
	const struct python_raw_stack *raw = python_raw_stack(waiter);

	(void)stack;
	for (uint32_t i = 0; raw && i < MIN(raw->depth, PYTHON_SCOPES); i++)
		if (raw->frames[i].code == frame->function_id)
			return python_without_cell(&((struct python *)state)->vm,
						   raw->scopes[i].receiver);
	return 0;
}

static char *name_pool(void *state, const struct thread_view *waiter, const struct frame *frame,
		       remote_addr pool)
{
	const struct python_vm *vm = &((struct python *)state)->vm;
	g_autofree char *name =
		frame->rule->lends_permits
			? python_name_semaphore(state, python_raw_stack(waiter), pool)
			: python_string(vm, python_attribute(vm, pool, "name _orig_logging_name"));

	return name ? g_strdup_printf("%s (%s)", frame->rule->name, name)
		    : g_strdup(frame->rule->name);
}

static void count_connections(const struct python_vm *vm, python_ref pool, struct pool_state *out)
{
	python_ref idle = python_attribute(vm, pool, "_pool");
	python_ref queue = python_attribute(vm, idle, "queue");
	int64_t kept = queue ? number_in(vm, idle, "maxsize") : 0;
	int64_t open =
		queue ? kept + number_in(vm, pool, "_overflow") : number_in(vm, pool, "_nconns");
	int64_t size = queue ? kept + number_in(vm, pool, "_max_overflow")
			     : number_in(vm, pool, "_max_size");

	out->size = MAX(size, 0);
	out->in_use = MAX(open - (int64_t)python_length(vm, queue ?: idle), 0);
}

static bool is_among(const GArray *threads, thread_id id)
{
	for_each_element(const thread_id, thread, threads)
		if (*thread == id)
			return true;
	return false;
}

/* A variable may be left over from a connection's earlier loan, so a waiter's do not count. */
static void add_borrower(struct python *python, const struct raw_thread_state *thread,
			 python_ref pool, bool is_waiter, GHashTable *borrowers)
{
	g_autoptr(GArray) loans = array_new(sizeof(struct python_loan), NULL);

	python_list_loans(python, python_pthread(python, &thread->regs), loans);
	for_each_element(const struct python_loan, loan, loans)
		if (loan->pool == pool &&
		    (loan->is_certain ||
		     (!is_waiter &&
		      !g_hash_table_contains(borrowers, NUMBER_KEY(loan->connection)))))
			g_hash_table_insert(borrowers, NUMBER_KEY(loan->connection),
					    (void *)thread);
}

/* Only a BoundedSemaphore knows its size. Another's is as many as are seen inside it. */
static bool read_semaphore(struct python *python, python_ref semaphore, struct pool_state *out)
{
	const struct python_vm *vm = &python->vm;
	double deadline = thread_cpu_seconds() + SEARCH_SECONDS;
	int64_t left = MAX(number_in(vm, semaphore, "_value"), 0);

	for_each_value(const struct raw_thread_state, thread, python->context->threads) {
		if (thread_cpu_seconds() >= deadline || out->holders->len >= MAX_CONNECTIONS)
			break;

		g_autofree struct python_raw_stack *stack =
			python_stack_of(python, python_pthread(python, &thread->regs));
		g_autoptr(GArray) managers = array_new(sizeof(python_ref), NULL);

		python_add_entered(vm, python->codes, stack, managers, NULL);
		for_each_element(const python_ref, manager, managers)
			if (*manager == semaphore)
				g_array_append_val(out->holders, thread->who.serial);
	}
	out->size = MAX(number_in(vm, semaphore, "_initial_value"), out->holders->len + left);
	out->in_use = out->size - left;
	out->passing = out->in_use - out->holders->len;
	return out->size > 0;
}

static bool read_pool(void *state, remote_addr pool, struct pool_state *out)
{
	struct python *python = state;

	if (python_attribute(&python->vm, pool, "_cond") &&
	    python_attribute(&python->vm, pool, "_value"))
		return read_semaphore(python, pool, out);

	g_autoptr(GHashTable) borrowers = g_hash_table_new(NULL, NULL);
	double deadline = thread_cpu_seconds() + SEARCH_SECONDS;
	unsigned int in_motion = 0;

	count_connections(&python->vm, pool, out);
	/* A waiter seldom has one, so those come last. */
	for (int pass = 0; pass < 2; pass++) {
		for_each_value(const struct raw_thread_state, thread, python->context->threads) {
			if (is_among(out->waiters, thread->who.serial) != pass)
				continue;
			if (g_hash_table_size(borrowers) >= MIN(out->in_use, MAX_CONNECTIONS))
				break;
			if (thread_cpu_seconds() < deadline)
				add_borrower(python, thread, pool, pass, borrowers);
			in_motion += thread_cpu_seconds() >= deadline ||
				     thread->time < thread->wait_start + MIN_AGREEMENT_NS ||
				     thread->phase != PHASE_BLOCKED;
		}
	}
	for_each_value(const struct raw_thread_state, thread, borrowers)
		g_array_append_val(out->holders, thread->who.serial);
	out->passing = MIN(in_motion, out->in_use - MIN(out->holders->len, out->in_use));
	out->why_unaccounted = "no thread's variables lead to them";
	return out->size > 0;
}

static uint64_t queue_length(const struct python_vm *vm, python_ref queue)
{
	uint64_t length = vm->layout->minor >= 13
				  ? python_body(vm, queue, RING_LENGTH)
				  : python_length(vm, python_body(vm, queue, QUEUE_LIST)) -
					    python_body(vm, queue, QUEUE_TAKEN);

	return length <= G_MAXINT ? length : 0;
}

static bool has_queued(const struct python_vm *vm, python_ref queue, python_ref future)
{
	g_autoptr(GArray) tasks =
		vm->layout->minor >= 13
			? python_words_at(vm, python_body(vm, queue, RING_ITEMS),
					  MIN(python_body(vm, queue, RING_SIZE), MAX_QUEUED_TASKS))
			: python_items(vm, python_body(vm, queue, QUEUE_LIST), MAX_QUEUED_TASKS);

	for_each_element(const python_ref, task, tasks)
		if (python_attribute(vm, *task, "future") == future)
			return true;
	return false;
}

/* A worker has only a weak reference to its executor. */
static bool read_thread_pool(void *state, const struct user_regs *worker,
			     const struct request_state *request, struct thread_pool_state *out)
{
	const struct python *python = state;
	const struct python_vm *vm = &python->vm;
	const struct thread_pool_fields *fields = &request->worker->rule->fields;
	g_autofree struct python_raw_stack *stack =
		python_stack_of(python, python_pthread(python, worker));
	python_ref executor = 0;

	for (uint32_t i = 0; i < python_kept_frames(stack); i++)
		if (python_frame_at(stack, i)->code == request->worker->function_id)
			executor =
				python_body(vm, python_receiver(vm, python_frame_at(stack, i)), 0);

	python_ref queue = python_attribute(vm, executor, fields->queue);

	out->address = executor;
	out->size = MAX(number_in(vm, executor, fields->size), 0);
	out->queued = queue_length(vm, queue);
	out->awaits_own_queue =
		out->queued &&
		python_code_is(python_code_in(python, stack, 1), "/futures/_base.py", "result") &&
		has_queued(vm, queue, stack->scopes[1].receiver);
	return out->size > 0;
}

const struct server_ops python_servers = {awaited_pool, name_pool, read_pool, read_thread_pool,
					  NULL};

/* A lone task has one timer or callback at a time, and none while it runs. */
bool python_loop_has_waiters(void *state, const struct user_regs *thread)
{
	const struct python *python = state;
	const struct python_vm *vm = &python->vm;
	g_autofree struct python_raw_stack *stack =
		python_stack_of(python, python_pthread(python, thread));
	unsigned int running = 0;

	for (uint32_t i = 0; i < python_kept_frames(stack); i++) {
		const struct python_code *code = python_code_in(python, stack, i);

		running |= python_code_is(code, "/asyncio/events.py", "_run");
		if (!python_code_is(code, "/asyncio/base_events.py", "_run_once"))
			continue;

		python_ref loop = python_receiver(vm, python_frame_at(stack, i));

		return running + python_length(vm, python_attribute(vm, loop, "_scheduled")) +
			       python_length(vm, python_attribute(vm, loop, "_ready")) >
		       1;
	}
	return false;
}
