/* The runtime interface for CRuby. */
#include "runtime/ruby/ruby.h"

#include <string.h>

#include "runtime/ruby/attach.h"
#include "runtime/ruby/descriptors.h"
#include "runtime/ruby/frames.h"
#include "runtime/ruby/heap.h"
#include "runtime/ruby/heap_walk.h"
#include "runtime/ruby/holders.h"
#include "runtime/ruby/objects.h"
#include "runtime/ruby/pools.h"
#include "runtime/ruby/presence.h"
#include "runtime/ruby/stacks.h"
#include "runtime/ruby/tasks.h"
#include "runtime/ruby/waits.h"
#include "runtime/ruby/weights.h"
#include "runtimes/ids.h"

static enum runtime_match ruby_open(const struct runtime_context *context,
				    struct runtime_facts *facts, void **state)
{
	struct ruby_vm vm;
	enum runtime_match match = ruby_vm_find(context, &vm, facts);

	if (match != RUNTIME_READY)
		return match;

	struct ruby *ruby = g_new(struct ruby, 1);

	facts->config.runtime = RUNTIME_RUBY;
	memcpy(facts->config.layout, &vm.config, sizeof(vm.config));
	*ruby = (struct ruby){
		.context = context,
		.vm = vm,
		.threads = g_hash_table_new(NULL, NULL),
		.stacks = ruby_stacks_new(&ruby->vm),
		.classes = g_hash_table_new(NULL, NULL),
		.waits = ruby_waits_new(),
		.holders = ruby_holders_new(),
	};
	*state = ruby;
	return RUNTIME_READY;
}

static void ruby_close(void *state)
{
	struct ruby *ruby = state;

	g_hash_table_unref(ruby->threads);
	ruby_stacks_free(ruby->stacks);
	g_hash_table_unref(ruby->classes);
	ruby_waits_free(ruby->waits);
	ruby_holders_free(ruby->holders);
	g_clear_pointer(&ruby->walk, heap_walk_free);
	g_free((void *)ruby->vm.layout);
	g_free(ruby);
}

static void list_threads(void *state)
{
	struct ruby *ruby = state;
	const struct ruby_vm *vm = &ruby->vm;

	if (++ruby->sweeps % SWEEPS_PER_LOCK_EXPIRY == 0)
		g_hash_table_remove_all(ruby->classes);
	if (ruby->sweeps % SWEEPS_PER_NAME_EXPIRY == 0)
		ruby_stacks_forget_names(ruby->stacks);
	ruby_waits_begin_sweep(ruby);
	ruby_holders_begin_sweep(ruby->holders);

	bool is_whole = ruby_list_threads(vm, ruby->threads);

	/* A list that changes under the walk may loop up to the cap, but with few threads in it. */
	bool has_many = g_hash_table_size(ruby->threads) > RUBY_SEARCHED_THREADS;

	ruby->lacks_threads = has_many && !is_whole;
	ruby->has_unsearched_threads = has_many && is_whole;
}

static void list_tasks(void *state, struct task_look *look, GArray *tasks)
{
	struct ruby *ruby = state;

	(void)look;
	ruby_list_tasks(&ruby->vm, tasks);
	for_each_element(const struct task, task, tasks)
		g_hash_table_insert(ruby->threads, NUMBER_KEY(task->handle),
				    NUMBER_KEY(task->handle));
}

static char *thread_name(void *state, const struct thread_view *view)
{
	const struct ruby *ruby = state;
	const struct ruby_vm *vm = &ruby->vm;
	remote_addr thread = ruby_frames_of(view) ? ruby_frames_of(view)->thread
						  : ruby_thread_at(ruby, view->regs);

	bool is_task = thread == view->regs->thread_pointer;

	/* The kernel's name for a carrier thread is that of some task that it once ran. */
	if (thread && !is_task && ruby_has_tasks(vm, ruby_root_of_thread(vm, thread)))
		return g_strdup("(host of M:N threads)");
	/* The thread may have ended since, and its memory gone to another. */
	if (!thread ||
	    (!is_task && ruby_thread_pointer_of(vm, thread) != view->regs->thread_pointer))
		return NULL;
	return ruby_string(vm, ruby_word(vm, thread + vm->layout->thread_name));
}

static bool refine_cause(void *state, const struct raw_thread_state *raw_state,
			 struct wait_cause *cause)
{
	const struct ruby *ruby = state;
	remote_addr thread = ruby_thread_at(ruby, &raw_state->regs);
	remote_addr root = ruby_root_of_thread(&ruby->vm, thread);
	remote_addr futex = cause->class == CAUSE_FUTEX ? raw_state->regs.value[FIRST_ARGUMENT] : 0;
	uint32_t poll_flags = cause->flags & (CAUSE_ONE_CONNECTION | CAUSE_NO_DESCRIPTOR);

	if (ruby_has_tasks(&ruby->vm, root) ||
	    !ruby_classify(ruby_read_memory, (void *)ruby->vm.process, &ruby->vm.config, root,
			   thread, futex, cause))
		return false;
	if (cause->class == CAUSE_RUNTIME_CALL)
		cause->flags |= poll_flags;
	return true;
}

static size_t copy_frames(void *state, const struct user_regs *regs, struct runtime_copy *out)
{
	const struct ruby *ruby = state;
	struct ruby_raw_stack *stack = (struct ruby_raw_stack *)out;
	remote_addr thread = ruby_thread_at(ruby, regs);

	bool is_copied = thread == regs->thread_pointer
				 ? ruby_copy_moving_stack(&ruby->vm, thread, stack)
				 : ruby_copy_stack(&ruby->vm, thread, stack);

	return thread && is_copied ? ruby_stack_size(stack) : 0;
}

static void add_frames(void *state, const struct thread_view *thread, GPtrArray *frames)
{
	const struct ruby *ruby = state;

	if (ruby_frames_of(thread))
		ruby_add_frames(ruby->stacks, thread, frames);
}

static void list_descriptors(void *state, const struct user_regs *thread, GArray *descriptors)
{
	const struct ruby *ruby = state;

	if (ruby_thread_at(ruby, thread))
		ruby_list_descriptors(&ruby->vm, ruby->context->space, ruby->classes,
				      ruby_thread_at(ruby, thread), descriptors);
}

static remote_addr awaited_pool(void *state, const struct thread_view *waiter,
				const struct stack *stack, const struct frame *frame)
{
	int index = ruby_index_of_frame(ruby_frames_of(waiter), frame);

	(void)state, (void)stack;
	return index < 0 ? 0 : ruby_frames_of(waiter)->frames[index].self;
}

static char *name_pool(void *state, const struct thread_view *waiter, const struct frame *frame,
		       remote_addr pool)
{
	(void)pool;
	return ruby_pool_name(&((struct ruby *)state)->vm, frame->rule, ruby_frames_of(waiter),
			      ruby_index_of_frame(ruby_frames_of(waiter), frame));
}

static bool read_pool(void *state, remote_addr pool, struct pool_state *out)
{
	const struct ruby *ruby = state;
	g_autoptr(GArray) holders = array_new(sizeof(remote_addr), NULL);
	bool is_read = ruby_read_pool(&ruby->vm, ruby->threads, pool, out, holders);

	for_each_element(const remote_addr, holder, holders)
		*(thread_id *)array_add(out->holders) = ruby_thread_id(ruby, *holder);
	return is_read;
}

static bool read_thread_pool(void *state, const struct user_regs *worker,
			     const struct request_state *request, struct thread_pool_state *out)
{
	const struct ruby *ruby = state;

	return ruby_read_thread_pool(&ruby->vm, ruby_thread_at(ruby, worker), request, out);
}

static bool read_counters(void *state, struct heap_counters *out)
{
	struct ruby *ruby = state;
	bool is_read = ruby_read_heap(&ruby->vm, out);

	ruby->has_read_heap |= is_read;
	return is_read;
}

static struct census *walk_heap(void *state, double deadline, remote_addr wanted)
{
	struct ruby *ruby = state;

	ruby->walk = ruby->walk ?: heap_walk_new(&ruby->vm, wanted);

	struct census *census = heap_walk_continue(ruby->walk, deadline);

	if (census)
		g_clear_pointer(&ruby->walk, heap_walk_free);
	return census;
}

static struct weight weigh(void *state, const struct collection *collection)
{
	return ruby_weigh_elements(&((struct ruby *)state)->vm, collection);
}

static void report(void *state, struct process_facts *facts)
{
	const struct ruby *ruby = state;

	if (ruby->has_unsearched_threads)
		process_facts_limit(
			facts, "It has over a thousand threads. Hangs are found, but the oldest "
			       "ones' short waits for locks and the GVL may count as idle.");
	if (ruby->lacks_threads)
		process_facts_blind_spot(facts, ruby_words.advice,
					 "It has too many Ractors or threads to list. Some have "
					 "only native frames.");
	else if (!ruby->has_read_heap)
		process_facts_blind_spot(
			facts, ruby_words.advice,
			"This build of Ruby does not have the collector that waitwho expects, so "
			"GC pressure and memory growth are not looked for.");
}

const struct runtime_ops ruby_runtime = {
	.name = "ruby",
	.traits.lock_function = "rb_mutex_lock",
	.words = &ruby_words,
	.owns_file = ruby_owns_file,
	.open = ruby_open,
	.close = ruby_close,
	.list_threads = list_threads,
	.thread_name = thread_name,
	.refine_cause = refine_cause,
	.study_wait = ruby_study_wait,
	.explain = ruby_explain,
	.find_holder = ruby_find_holder,
	.copy_frames = copy_frames,
	.add_frames = add_frames,
	.report = report,
	.joined_thread = ruby_thread_joined_by,
	.list_descriptors = list_descriptors,
	.refine.by_frames = ruby_refine_by_frames,
	.tasks = &(const struct task_ops){list_tasks},
	.servers = &(const struct server_ops){awaited_pool, name_pool, read_pool, read_thread_pool,
					      NULL},
	.heap = &(const struct heap_ops){read_counters, ruby_explain_reason, walk_heap, weigh},
};
