#include "runtime/ruby/loading.h"

#include <string.h>

#include "runtime/ruby/frames.h"

/* rb_autoload_load's frame lies within this many of the stack pointer of a thread that it blocks.
 */
#define STACK_WORDS 512
#define WORD ((remote_addr)8)
#define OBJECT_CLASS 8
#define CONSTANT_DATA_FROM_3_2 16

/*
 * Up to 3.1, each thread in an autoload has a struct autoload_state in its frame. That ends with
 * its Thread and a list node, and begins with a pointer that leads to the struct autoload_data_i.
 * This in turn points to the state of the thread that does the loading.
 */
struct autoload_layout {
	uint8_t state_thread;
	uint8_t constant_data; /* from 2.6 the pointer is to a constant, which has a Ruby object */
	uint8_t data_state;
};

static struct autoload_layout layout_of(const struct ruby_vm *vm)
{
	bool is_2_5 = vm->layout->since.major == 2 && vm->layout->since.minor == 5;

	return is_2_5 ? (struct autoload_layout){32, 0, 24} : (struct autoload_layout){16, 24, 8};
}

static GArray *stack_words(const struct ruby_vm *vm, remote_addr sp)
{
	GArray *words = array_new(WORD, NULL);

	g_array_set_size(words, STACK_WORDS);
	g_array_set_size(words,
			 sp ? process_read_some(vm->process, sp, words->data, STACK_WORDS * WORD) /
					 WORD
			    : 0);
	return words;
}

/* What the object in `field` wraps. */
static remote_addr data_of(const struct ruby_vm *vm, remote_addr field)
{
	return ruby_word(vm, ruby_word(vm, field) + RUBY_DATA_POINTER);
}

/* A state that an earlier wait has left on the stack is in no list. */
static remote_addr autoload_at(const struct ruby_vm *vm, remote_addr thread_word)
{
	const struct autoload_layout layout = layout_of(vm);
	remote_addr node = thread_word + WORD, state = thread_word - layout.state_thread;
	remote_addr next = ruby_word(vm, node), data = ruby_word(vm, state);

	if (next == node || ruby_word(vm, next + WORD) != node)
		return 0;
	if (layout.constant_data)
		data = data_of(vm, data + layout.constant_data);

	remote_addr loader = ruby_word(vm, data + layout.data_state);

	return loader && loader != state && ruby_type(vm, ruby_word(vm, data)) == RUBY_STRING ? data
											      : 0;
}

remote_addr ruby_awaited_autoload(const struct ruby_vm *vm, remote_addr thread, remote_addr sp)
{
	if (!ruby_sleeps_for_ever(vm, thread))
		return 0;

	g_autoptr(GArray) words = stack_words(vm, sp);
	ruby_value self = ruby_word(vm, thread + vm->layout->thread_self);
	remote_addr autoload = 0;

	for (guint i = 0; i < words->len && !autoload; i++)
		if (g_array_index(words, uint64_t, i) == self)
			autoload = autoload_at(vm, sp + i * WORD);
	return autoload && ruby_autoload_thread(vm, autoload) ? autoload : 0;
}

remote_addr ruby_autoload_thread(const struct ruby_vm *vm, remote_addr autoload)
{
	const struct autoload_layout layout = layout_of(vm);
	remote_addr state = ruby_word(vm, autoload + layout.data_state);

	return state ? ruby_thread_of_object(vm, ruby_word(vm, state + layout.state_thread)) : 0;
}

/* An absolute path differs from one deployment to the next. */
static char *feature_name(const struct ruby_vm *vm, ruby_value feature)
{
	g_autofree char *name = ruby_string(vm, feature);

	return name && g_path_is_absolute(name) ? g_path_get_basename(name)
						: g_steal_pointer(&name);
}

char *ruby_autoload_name(const struct ruby_vm *vm, remote_addr autoload)
{
	return feature_name(vm, ruby_word(vm, autoload));
}

/* rb_autoload_load's frame has the Mutex and then a constant, which leads to a name and that Mutex.
 */
static remote_addr autoload_of_mutex(const struct ruby_vm *vm, ruby_value mutex, remote_addr sp)
{
	g_autoptr(GArray) words = stack_words(vm, sp);
	const uint64_t *word = (const uint64_t *)(void *)words->data;

	for (guint i = 0; i + 1 < words->len; i++) {
		remote_addr data =
			word[i] == mutex ? data_of(vm, word[i + 1] + CONSTANT_DATA_FROM_3_2) : 0;

		if (data && ruby_word(vm, data + WORD) == mutex &&
		    ruby_type(vm, ruby_word(vm, data)) == RUBY_STRING)
			return data;
	}
	return 0;
}

/* Only a call from Ruby code has it on the VM's stack. Anything else there is the program's data.
 */
static ruby_value only_argument(const struct ruby_vm *vm, remote_addr thread)
{
	remote_addr context = ruby_word(vm, thread + vm->layout->shared.thread_ec);
	remote_addr top = ruby_word(vm, context + offsetof(struct ruby_context, frame));
	struct ruby_control_frame callee, caller;

	if (!process_read(vm->process, top, &callee, sizeof(callee)) ||
	    !process_read(vm->process, top + vm->layout->shared.frame_size, &caller,
			  sizeof(caller)))
		return 0;
	return caller.sp + 2 * WORD == RUBY_ENV_START(callee.env) &&
			       ruby_word(vm, caller.sp) == callee.self
		       ? ruby_word(vm, caller.sp + WORD)
		       : 0;
}

static bool is_require(const struct ruby_vm *vm, const struct ruby_raw_frame *frame)
{
	static const char *const methods[] = {"Kernel#require", "Kernel.require",
					      "Kernel#require_relative", "Kernel.require_relative",
					      NULL};
	g_autofree char *method = frame->iseq ? NULL : ruby_method_name(vm, frame->method);

	return method && g_strv_contains(methods, method);
}

/* A program's own code can wait for a Mutex only by calling one of its methods, or in an autoload.
 */
static bool is_outside_lock_method(const struct ruby_vm *vm, const struct ruby_raw_frame *frame)
{
	g_autofree char *path = frame->iseq ? ruby_source_path(vm, frame->iseq) : NULL;

	return path && ruby_path_role(path) != FRAME_RUNTIME;
}

bool ruby_name_loading_lock(const struct ruby_vm *vm, const struct ruby_raw_stack *waiter,
			    remote_addr sp, struct lock_identity *lock)
{
	const struct ruby_raw_frame *top = &waiter->frames[0];
	remote_addr awaited = waiter->thread + vm->layout->shared.thread_locking_mutex;

	if (!waiter->depth || top->self == lock->address)
		return false;
	/* A require's Mutex is hidden from the program, and so has no class. */
	if (!ruby_word(vm, lock->address + OBJECT_CLASS) && is_require(vm, top)) {
		lock->type = "require";
		if (ruby_word(vm, awaited) == lock->address)
			lock->name = feature_name(vm, only_argument(vm, waiter->thread));
	} else if (ruby_autoload_has_mutex(vm) && ruby_type(vm, top->self) != RUBY_DATA) {
		remote_addr autoload = autoload_of_mutex(vm, lock->address, sp);

		if (!autoload && !is_outside_lock_method(vm, top))
			return false;
		lock->type = "autoload";
		lock->name = autoload ? ruby_autoload_name(vm, autoload) : NULL;
	} else {
		return false;
	}
	/* It may have gone on to other code meanwhile. */
	if (ruby_word(vm, awaited) != lock->address)
		g_clear_pointer(&lock->name, g_free);
	return true;
}
