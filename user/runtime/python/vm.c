#include "runtime/python/vm.h"

#define MAX_THREADS 16384
#define MAX_INTERPRETERS 64
#define THREAD_BYTES 320

GArray *python_words_at(const struct python_vm *vm, remote_addr address, size_t count)
{
	GArray *words = array_new(sizeof(uint64_t), NULL);

	g_array_set_size(words, count);
	if (count && !process_read(vm->process, address, words->data, count * sizeof(uint64_t)))
		g_array_set_size(words, 0);
	return words;
}

/* A pthread may have a state in each interpreter, and one that is starting has its parent's id. */
static void add_thread(const struct python_vm *vm, GHashTable *threads,
		       const struct python_thread *thread)
{
	if (!g_hash_table_contains(threads, NUMBER_KEY(thread->pthread)) ||
	    python_top_frame(vm->process, &vm->layout->shared, thread->state))
		g_hash_table_insert(threads, NUMBER_KEY(thread->pthread),
				    g_memdup2(thread, sizeof(*thread)));
}

static void add_threads(const struct python_vm *vm, remote_addr interpreter, GHashTable *threads,
			unsigned int *steps)
{
	const struct python_layout *layout = vm->layout;
	remote_addr state = python_word(vm, interpreter + layout->interpreter_threads);
	uint64_t words[THREAD_BYTES / 8];
	size_t size = MAX(layout->thread_serial, layout->shared.thread_pthread) + 8;

	for (; state && *steps < MAX_THREADS && process_read(vm->process, state, words, size) &&
	       words[layout->thread_interpreter / 8] == interpreter;
	     state = words[layout->shared.thread_next / 8], ++*steps)
		add_thread(vm, threads,
			   &(struct python_thread){state, words[layout->shared.thread_pthread / 8],
						   words[layout->thread_serial / 8]});
}

struct python_census python_list_threads(const struct python_vm *vm, GHashTable *threads)
{
	const struct python_layout *layout = vm->layout;
	remote_addr interpreter = python_word(vm, vm->runtime + layout->runtime_interpreters);
	struct python_census census = {0};
	unsigned int steps = 0;

	g_hash_table_remove_all(threads);
	for (int i = 0; i < MAX_INTERPRETERS && interpreter; i++) {
		add_threads(vm, interpreter, threads, &steps);
		census.has_other_gils |=
			layout->interpreter_gil && interpreter != vm->interpreter &&
			python_word(vm, interpreter + layout->interpreter_gil) != vm->config.gil;
		interpreter = python_word(vm, interpreter + layout->interpreter_next);
	}
	census.is_cut_short = interpreter || steps == MAX_THREADS;
	return census;
}

bool python_copy_stack(const struct python_vm *vm, remote_addr state,
		       struct python_raw_stack *stack)
{
	const struct python_offsets *offsets = &vm->layout->shared;
	remote_addr frame = python_top_frame(vm->process, offsets, state);

	stack->depth = 0;
	if (!frame)
		return false;
	python_start_stack(vm->process, &vm->config, state, stack);
	for (int i = 0; i < PYTHON_WALKED_FRAMES && frame; i++)
		frame = python_append_frame(vm->process, offsets, frame, stack);
	stack->is_cut |= frame != 0;
	return stack->depth > 0;
}

const struct python_raw_frame *python_frame_at(const struct python_raw_stack *stack, uint32_t index)
{
	if (index < PYTHON_INNER_FRAMES || stack->depth <= PYTHON_MAX_FRAMES)
		return &stack->frames[index];
	return &stack->frames[PYTHON_INNER_FRAMES +
			      (stack->depth - PYTHON_MAX_FRAMES + index - PYTHON_INNER_FRAMES) %
				      PYTHON_OUTER_FRAMES];
}
