/* Puts each question to the managed runtime, then to the native one. */
#include "resolve/resolver_private.h"

#include "runtime/native/syscalls.h"

struct stack *ask_stack(struct resolver *resolver, const struct thread_view *thread,
			enum line_effort effort)
{
	g_autoptr(GPtrArray) frames = frame_list_new();
	bool is_left_to_runtime = thread->runtime_size && resolver->managed.ops &&
				  resolver->managed.ops->unwinds_natively;

	if (!resolver->context.space)
		return NULL;
	address_space_set_line_effort(resolver->context.space, effort);
	/* Native frames are the inner ones, so here the order is the other way round. */
	if (!is_left_to_runtime)
		resolver->native.ops->add_frames(resolver->native.state, thread, frames);
	if (resolver->managed.ops)
		resolver->managed.ops->add_frames(resolver->managed.state, thread, frames);
	return stack_new(frames);
}

struct wait_meaning ask_meaning(struct resolver *resolver, const struct wait_cause *cause)
{
	const struct runtime *managed = &resolver->managed, *native = &resolver->native;
	struct wait_meaning meaning;

	if ((managed->ops && managed->ops->explain(managed->state, cause, &meaning)) ||
	    (native->ops && native->ops->explain(native->state, cause, &meaning)))
		return meaning;
	return kernel_meaning(cause);
}

enum activity ask_activity(struct resolver *resolver, const struct thread_view *holder,
			   const struct stack *stack, enum activity activity)
{
	const struct runtime *runtime =
		resolver->managed.ops ? &resolver->managed : &resolver->native;

	return runtime->ops && runtime->ops->refine_activity
		       ? runtime->ops->refine_activity(runtime->state, holder, stack, activity)
		       : activity;
}

struct holder ask_holder(struct resolver *resolver, const struct wait_cause *cause)
{
	const struct runtime *managed = &resolver->managed, *native = &resolver->native;
	struct holder holder;

	if (!managed->ops || !managed->ops->find_holder(managed->state, cause, &holder))
		native->ops->find_holder(native->state, cause, &holder);
	return holder;
}

void ask_name(struct resolver *resolver, thread_id id, const struct thread_view *thread)
{
	const struct runtime *managed = &resolver->managed;
	bool is_named = g_hash_table_contains(resolver->resolved->thread_names, NUMBER_KEY(id));
	char *name = managed->ops && !is_named ? managed->ops->thread_name(managed->state, thread)
					       : NULL;

	if (name)
		g_hash_table_insert(resolver->resolved->thread_names, NUMBER_KEY(id), name);
}

void show_waiter(struct resolver *resolver, const struct thread_view *waiter,
		 const struct stack *stack)
{
	if (resolver->managed.ops)
		resolver->managed.ops->study_wait(resolver->managed.state, waiter, stack);
	if (resolver->native.ops)
		resolver->native.ops->study_wait(resolver->native.state, waiter, stack);
}
