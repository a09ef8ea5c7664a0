#include "runtime/python/refine.h"

#include <sys/syscall.h>

#include "runtime/python/values.h"

/* A buffered file has a pointer to its semaphore among these, and its owner next. */
#define BUFFER_WORDS 24

bool python_refine_cause(void *state, const struct raw_thread_state *thread,
			 struct wait_cause *cause)
{
	const struct python *python = state;

	return python_classify(python->vm.process, &python->vm.config,
			       python_state_of(python, python_pthread(python, &thread->regs)),
			       thread->regs.value[FIRST_ARGUMENT], cause);
}

static remote_addr lock_in_file(const struct python_vm *vm, python_ref file, remote_addr semaphore)
{
	if (python_has_type(vm, file, "builtin_function_or_method"))
		file = python_body(vm, file, 8);
	if (python_has_type(vm, file, "_io.TextIOWrapper"))
		file = python_attribute(vm, file, "buffer");

	const struct python_type type = python_type_of(vm, file);
	g_autoptr(GArray) words = python_words_at(
		vm, file,
		g_str_has_prefix(type.name, "_io.Buffered") ? MIN(type.size / 8, BUFFER_WORDS) : 0);

	for (guint i = 0; i < words->len; i++)
		if (g_array_index(words, uint64_t, i) == semaphore)
			return file + 8ULL * i - vm->layout->shared.header;
	return 0;
}

/* The file is on the value stack, unless it is one that `print` takes by default. */
static remote_addr awaited_file(struct python *python, const struct python_raw_frame *frame,
				remote_addr semaphore)
{
	const struct python_vm *vm = &python->vm;
	const struct python_offsets *offsets = &vm->layout->shared;
	uint32_t count = python_word(vm, frame->code + offsets->code_stack_size);
	g_autoptr(GArray) values = python_words_at(
		vm, python_value_stack(vm->process, offsets, frame->address, frame->code),
		MIN(count, PYTHON_SEARCHED_VALUES));
	remote_addr lock = 0;

	*(python_ref *)array_add(values) = python_global(vm, &python->modules, "sys", "stdout");
	*(python_ref *)array_add(values) = python_global(vm, &python->modules, "sys", "stderr");
	for_each_element(const python_ref, value, values)
		lock = lock ?: lock_in_file(vm, PYTHON_UNTAGGED(*value), semaphore);
	return lock;
}

/* multiprocessing's own queues wait for work on such a lock too. */
static bool enters_process_lock(const struct python *python, const struct python_raw_stack *stack)
{
	if (!python_code_is(python_code_in(python, stack, 0), "/multiprocessing/synchronize.py",
			    "__enter__"))
		return false;

	const struct python_code *caller = python_code_in(python, stack, 1);

	return caller && caller->role == FRAME_OWN;
}

bool python_refine_by_frames(void *state, const struct thread_view *waiter,
			     struct wait_cause *cause)
{
	struct python *python = state;
	const struct python_raw_stack *stack = python_raw_stack(waiter);

	if (stack && cause->class == CAUSE_FUTEX && cause->flags & CAUSE_SHARED &&
	    enters_process_lock(python, stack)) {
		*cause = (struct wait_cause){.syscall = SYS_futex,
					     .class = CAUSE_RUNTIME_CALL,
					     .shape = PYTHON_PROCESS_LOCK,
					     .flags = cause->flags};
		return true;
	}

	remote_addr lock =
		stack && cause->class == CAUSE_RUNTIME_CALL &&
				cause->shape == PYTHON_OTHER_SEMAPHORE
			? awaited_file(python, stack->frames, waiter->regs->value[FIRST_ARGUMENT])
			: 0;

	if (lock) {
		cause->address = lock;
		cause->class = CAUSE_RUNTIME_LOCK;
		cause->shape = PYTHON_FILE_BUFFER;
	}
	return lock;
}

enum activity python_refine_activity(void *state, const struct thread_view *holder,
				     const struct stack *stack, enum activity activity)
{
	const struct frame *caller = stack && stack->depth > 1 ? stack->frames[1] : NULL;

	(void)state, (void)holder;
	return activity == ACTIVITY_WAITING_FOR_WORK && caller && caller->role == FRAME_RUNTIME &&
			       g_str_has_suffix(caller->path ?: "", "/queue.py") &&
			       g_str_has_suffix(caller->function, "put")
		       ? ACTIVITY_WAITING_FOR_ROOM
		       : activity;
}
