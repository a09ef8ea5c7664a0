/* Puts each question to the managed runtime, then to the native one. */
#include "reader/reader_private.h"

#include "runtime/native/syscalls.h"

struct stack *ask_stack(struct reader *reader, const struct thread_view *thread,
			enum line_effort effort)
{
	g_autoptr(GPtrArray) frames = frame_list_new();
	bool is_left_to_runtime = thread->runtime_size && reader->managed.ops &&
				  reader->managed.ops->unwinds_natively;

	if (!reader->context.space)
		return NULL;
	address_space_set_line_effort(reader->context.space, effort);
	/* Native frames are the inner ones, so here the order is the other way round. */
	if (!is_left_to_runtime)
		reader->native.ops->add_frames(reader->native.state, thread, frames);
	if (reader->managed.ops)
		reader->managed.ops->add_frames(reader->managed.state, thread, frames);
	return stack_new(frames);
}

struct wait_meaning ask_meaning(struct reader *reader, const struct wait_cause *cause)
{
	const struct runtime *managed = &reader->managed, *native = &reader->native;
	struct wait_meaning meaning;

	if ((managed->ops && managed->ops->explain(managed->state, cause, &meaning)) ||
	    (native->ops && native->ops->explain(native->state, cause, &meaning)))
		return meaning;
	return kernel_meaning(cause);
}

enum activity ask_activity(struct reader *reader, const struct thread_view *holder,
			   const struct stack *stack, enum activity activity)
{
	const struct runtime *runtime = reader->managed.ops ? &reader->managed : &reader->native;

	return runtime->ops && runtime->ops->refine_activity
		       ? runtime->ops->refine_activity(runtime->state, holder, stack, activity)
		       : activity;
}

struct holder ask_holder(struct reader *reader, const struct wait_cause *cause)
{
	const struct runtime *managed = &reader->managed, *native = &reader->native;
	struct holder holder;

	if (!managed->ops || !managed->ops->find_holder(managed->state, cause, &holder))
		native->ops->find_holder(native->state, cause, &holder);
	return holder;
}

void ask_name(struct reader *reader, thread_id id, const struct thread_view *thread)
{
	const struct runtime *managed = &reader->managed;
	bool is_named = g_hash_table_contains(reader->reading->thread_names, NUMBER_KEY(id));
	char *name = managed->ops && !is_named ? managed->ops->thread_name(managed->state, thread)
					       : NULL;

	if (name)
		g_hash_table_insert(reader->reading->thread_names, NUMBER_KEY(id), name);
}

void show_waiter(struct reader *reader, const struct thread_view *waiter, const struct stack *stack)
{
	if (reader->managed.ops)
		reader->managed.ops->study_wait(reader->managed.state, waiter, stack);
	if (reader->native.ops)
		reader->native.ops->study_wait(reader->native.state, waiter, stack);
}
