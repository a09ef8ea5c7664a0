#include "runtime/ruby/locks.h"

#include "runtime/ruby/classes.h"
#include "runtime/ruby/frames.h"

#define MAX_MUTEXES_HELD 256
/* In struct rb_monitor, which is in an extension and has never changed. */
#define MONITOR_MUTEX 16

bool ruby_keeps_mutex(const struct ruby_vm *vm, remote_addr thread, ruby_value mutex)
{
	const struct ruby_offsets *offsets = &vm->layout->shared;
	remote_addr wanted = ruby_word(vm, mutex + RUBY_DATA_POINTER);
	remote_addr kept = ruby_word(vm, thread + offsets->thread_keeping_mutexes);

	for (int i = 0; i < MAX_MUTEXES_HELD && kept && kept != wanted; i++)
		kept = ruby_word(vm, kept + offsets->mutex_next);
	return wanted && kept == wanted;
}

remote_addr ruby_mutex_holder(const struct ruby_vm *vm, GHashTable *threads, ruby_value mutex)
{
	for_each_value(void, thread, threads)
		if (ruby_keeps_mutex(vm, GPOINTER_TO_SIZE(thread), mutex))
			return GPOINTER_TO_SIZE(thread);
	return 0;
}

bool ruby_is_lock_object(const struct ruby_vm *vm, ruby_value object, ruby_value mutex)
{
	remote_addr data = object + RUBY_DATA_POINTER;

	if (object == mutex)
		return true;
	if (ruby_type(vm, object) != RUBY_DATA)
		return false;
	return ruby_word(vm, ruby_word(vm, data) + MONITOR_MUTEX) == mutex ||
	       (vm->layout->data_may_be_inline && ruby_word(vm, data + MONITOR_MUTEX) == mutex);
}

/* True if the frame is inside a `begin` that has an `ensure`. */
static bool is_ensured(const struct ruby_vm *vm, const struct ruby_control_frame *frame)
{
	enum {
		FIRST_ENTRY = 4,
		ENSURE = 5,
		MAX_ENTRIES = 64
	};
	struct {
		uint32_t type;
		remote_addr handler;
		uint32_t start, end, resume, depth;
	} entry;
	remote_addr body = ruby_word(vm, frame->iseq + vm->layout->iseq_body);
	remote_addr table = ruby_word(vm, body + vm->layout->body_catch_table);
	uint64_t offset = (frame->pc - ruby_word(vm, body + vm->layout->body_code)) / 8;
	uint32_t count = ruby_word(vm, table);

	for (uint32_t i = 0; i < MIN(count, MAX_ENTRIES); i++)
		if (process_read(vm->process, table + FIRST_ENTRY + i * sizeof(entry), &entry,
				 sizeof(entry)) &&
		    entry.type == ENSURE && entry.start < offset && offset <= entry.end)
			return true;
	return false;
}

/* Up to 2.6, `synchronize` is a method in monitor.rb of the object that has the Mutex. */
static bool is_old_monitor_frame(const struct ruby_vm *vm, const struct ruby_control_frame *frame,
				 ruby_value mutex)
{
	if (!vm->layout->body_calls)
		return false;

	g_autofree char *path = ruby_source_path(vm, frame->iseq);

	if (!path || !g_str_has_suffix(path, "/monitor.rb"))
		return false;

	g_autofree char *variable = ruby_variable_holding(vm, frame->self, mutex);
	enum ruby_type type = ruby_type(vm, frame->self);

	/* The variables of an Array or a Hash are out of reach, so it may be the one. */
	return variable || (type != RUBY_OBJECT && type != RUBY_CLASS && type != RUBY_MODULE);
}

static enum holder_place place_among(const struct ruby_vm *vm, const GArray *frames,
				     ruby_value mutex)
{
	for_each_element(const struct ruby_control_frame, frame, frames)
		if (ruby_is_lock_object(vm, frame->self, mutex) ||
		    is_old_monitor_frame(vm, frame, mutex))
			return PLACE_INSIDE;
	for_each_element(const struct ruby_control_frame, frame, frames)
		if (frame->iseq && frame->pc && is_ensured(vm, frame))
			return PLACE_GUARDED;
	return PLACE_NO_BLOCK;
}

enum holder_place ruby_holder_place(const struct ruby_vm *vm, remote_addr holder, ruby_value mutex)
{
	const struct ruby_layout *layout = vm->layout;
	remote_addr context = ruby_word(vm, holder + layout->shared.thread_ec);
	remote_addr root_fiber = ruby_word(vm, holder + layout->thread_root_fiber);
	bool is_in_root =
		!root_fiber || root_fiber == ruby_word(vm, context + layout->context_fiber);
	uint64_t owner = ruby_word(vm, ruby_word(vm, mutex + RUBY_DATA_POINTER));

	/* Back in its root Fiber, a thread has left the owner behind, unless a scheduler has it. */
	if (owner && owner != ruby_word(vm, context + layout->context_mutex_owner)) {
		bool has_left = root_fiber && is_in_root && layout->thread_scheduler &&
				ruby_word(vm, holder + layout->thread_scheduler) == layout->nil;

		return has_left && ruby_keeps_mutex(vm, holder, mutex) ? PLACE_LEFT : PLACE_INSIDE;
	}
	/* Up to 2.7 the owner is the thread, so the block may be in the Fiber that resumed this. */
	if (!is_in_root && layout->context_mutex_owner == layout->context_thread)
		return PLACE_INSIDE;

	g_autoptr(GArray) frames = ruby_control_frames(vm, holder);

	return frames ? place_among(vm, frames, mutex) : PLACE_UNKNOWN;
}

remote_addr ruby_joined_thread(const struct ruby_vm *vm, remote_addr thread)
{
	remote_addr context = ruby_word(vm, thread + vm->layout->shared.thread_ec);
	struct ruby_raw_frame top;

	if (!ruby_sleeps_for_ever(vm, thread) ||
	    !ruby_read_frame(ruby_read_memory, (void *)vm->process,
			     ruby_word(vm, context + offsetof(struct ruby_context, frame)), &top))
		return 0;

	remote_addr joined = top.iseq ? 0 : ruby_thread_of_object(vm, top.self);
	g_autofree char *method = joined ? ruby_method_name(vm, top.method) : NULL;

	return !g_strcmp0(method, "Thread#join") || !g_strcmp0(method, "Thread#value") ? joined : 0;
}
