/* The runtime interface for CPython. */
#include "runtime/python/python.h"

#include <string.h>

#include "runtime/python/attach.h"
#include "runtime/python/connections.h"
#include "runtime/python/holders.h"
#include "runtime/python/locks.h"
#include "runtime/python/names.h"
#include "runtime/python/pools.h"
#include "runtime/python/presence.h"
#include "runtime/python/refine.h"
#include "runtime/python/stacks.h"
#include "runtimes/ids.h"

/* Another type may come to have an address. */
#define SWEEPS_PER_TYPE_EXPIRY 60

static enum runtime_match python_open(const struct runtime_context *context,
				      struct runtime_facts *facts, void **state)
{
	struct python_vm vm;
	enum runtime_match match = python_vm_find(context, &vm, facts);

	if (match != RUNTIME_READY)
		return match;

	struct python *python = g_new(struct python, 1);

	facts->config.runtime = RUNTIME_PYTHON;
	memcpy(facts->config.layout, &vm.config, sizeof(vm.config));
	*python = (struct python){
		.context = context,
		.vm = vm,
		.codes = python_codes_new(&python->vm),
		.threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.names = python_names_new(),
		.locks = python_locks_new(),
		.holders = python_holders_new(context),
		.connections = python_connections_new(),
	};
	python_modules_init(&python->modules, &python->vm);
	*state = python;
	return RUNTIME_READY;
}

static void python_close(void *state)
{
	struct python *python = state;

	python_connections_free(python->connections);
	python_holders_free(python->holders);
	python_locks_free(python->locks);
	python_names_free(python->names);
	python_modules_clear(&python->modules);
	python_codes_free(python->codes);
	g_hash_table_unref(python->threads);
	g_hash_table_unref(python->vm.types);
	g_free(python);
}

static void list_threads(void *state)
{
	struct python *python = state;

	if (++python->sweeps % SWEEPS_PER_TYPE_EXPIRY == 0)
		g_hash_table_remove_all(python->vm.types);
	python->census = python_list_threads(&python->vm, python->threads);
	python_codes_begin_sweep(python->codes);
	python_names_begin_sweep(python);
	python_locks_begin_sweep(python);
	python_holders_begin_sweep(python->holders);
}

static char *thread_name(void *state, const struct thread_view *view)
{
	return python_thread_name(state, python_pthread(state, view->regs));
}

static size_t copy_frames(void *state, const struct user_regs *regs, struct runtime_copy *out)
{
	const struct python *python = state;
	struct python_raw_stack *stack = (struct python_raw_stack *)out;

	if (!python_copy_stack(&python->vm, python_state_of(python, python_pthread(python, regs)),
			       stack))
		return 0;
	stack->is_in_extension = true;
	return python_stack_size(stack);
}

/* Both run tasks whose waits for each other never reach the kernel. */
static void note_schedulers(struct python *python, const GPtrArray *frames)
{
	for_each_pointer(const struct frame, frame, frames) {
		python->has_event_loop |= frame->rule && frame->rule->role == RULE_EVENT_LOOP;
		if (frame->role != FRAME_LIBRARY || !frame->path)
			continue;
		if (g_str_has_suffix(frame->path, "/gevent/hub.py"))
			python->greenlets = "gevent";
		else if (g_str_has_suffix(frame->path, "/eventlet/hubs/hub.py"))
			python->greenlets = "eventlet";
	}
}

static void add_frames(void *state, const struct thread_view *thread, GPtrArray *frames)
{
	struct python *python = state;

	if (!python_raw_stack(thread))
		return;
	python_add_frames(&python->vm, python->codes, thread, frames);
	note_schedulers(python, frames);
}

static void report(void *state, struct process_facts *facts)
{
	const struct python *python = state;

	if (python->census.is_cut_short)
		process_facts_blind_spot(facts, python_words.advice,
					 "It has too many threads or interpreters to list. Some "
					 "have only native frames.");
	if (python->census.has_other_gils)
		process_facts_blind_spot(facts, python_words.advice,
					 "It has subinterpreters, and waits for their own GILs "
					 "count as idle.");
	if (python->greenlets)
		process_facts_blind_spot(
			facts, "Print its greenlets' stacks from inside it.",
			"It runs %s. A greenlet that waits is on no thread, so its waits for "
			"locks, pools and replies count as idle.",
			python->greenlets);
	if (python->has_event_loop)
		process_facts_limit(facts,
				    "A coroutine that awaits is on no thread, so its waits, as for "
				    "an asyncio.Lock or a reply, count as idle.");
}

const struct runtime_ops python_runtime = {
	.name = "python",
	.words = &python_words,
	.owns_file = python_owns_file,
	.open = python_open,
	.close = python_close,
	.list_threads = list_threads,
	.thread_name = thread_name,
	.refine_cause = python_refine_cause,
	.study_wait = python_study_wait,
	.explain = python_explain,
	.find_holder = python_find_holder,
	.copy_frames = copy_frames,
	.add_frames = add_frames,
	.report = report,
	.joined_thread = python_joined_thread,
	.list_descriptors = python_list_descriptors,
	.loop_has_waiters = python_loop_has_waiters,
	.refine = {.by_frames = python_refine_by_frames, .activity = python_refine_activity},
	.servers = &python_servers,
};
