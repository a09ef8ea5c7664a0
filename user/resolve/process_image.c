#include "resolve/process_image.h"

#include "runtime/native/syscalls.h"

/* About a second's worth, and as many as a deep stack takes. */
#define READS_PER_STAGE 1000000
#define READS_PER_STACK 1024

void process_image_init(struct process_image *image, pid_t pid, uint64_t start_ns)
{
	*image = (struct process_image){
		.pid = pid,
		.start_ns = start_ns,
		.context.threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.context.tasks = g_hash_table_new(NULL, NULL),
		.resolved = resolved_events_new(),
	};
	process_facts_init(&image->facts);
}

void process_image_clear(struct process_image *image)
{
	g_clear_pointer(&image->sampled_reads, g_array_unref);
	g_clear_pointer(&image->objects, g_hash_table_unref);
	if (image->managed.ops)
		image->managed.ops->close(image->managed.state);
	if (image->native.ops)
		image->native.ops->close(image->native.state);
	address_space_free(image->context.space);
	process_close(image->context.process);
	g_hash_table_unref(image->context.threads);
	g_hash_table_unref(image->context.tasks);
	process_facts_clear(&image->facts);
	resolved_events_unref(image->resolved);
}

void allow_reads(const struct process_image *image, uint64_t stacks)
{
	if (image->context.process)
		process_allow_reads(image->context.process,
				    READS_PER_STAGE + stacks * READS_PER_STACK);
}

struct stack *ask_stack(const struct process_image *image, const struct thread_view *thread,
			enum line_effort effort)
{
	g_autoptr(GPtrArray) frames = frame_list_new();
	bool is_left_to_runtime =
		has_only_carriers(&image->managed) || (thread->runtime_size && image->managed.ops &&
						       image->managed.ops->traits.unwinds_natively);

	if (!image->context.space)
		return NULL;
	address_space_set_line_effort(image->context.space, effort);
	/* Native frames are the inner ones, so here the order is the other way round. */
	if (!is_left_to_runtime)
		image->native.ops->add_frames(image->native.state, thread, frames);
	if (image->managed.ops)
		image->managed.ops->add_frames(image->managed.state, thread, frames);
	return stack_new(frames);
}

struct wait_meaning ask_meaning(const struct process_image *image, const struct wait_cause *cause)
{
	const struct runtime *managed = &image->managed, *native = &image->native;
	struct wait_meaning meaning;

	if ((managed->ops && managed->ops->explain(managed->state, cause, &meaning)) ||
	    (native->ops && native->ops->explain(native->state, cause, &meaning)))
		return meaning;
	return kernel_meaning(cause);
}

enum activity ask_activity(const struct process_image *image, const struct thread_view *holder,
			   const struct stack *stack, enum activity activity)
{
	const struct runtime *runtime =
		has_managed_frames(image) ? &image->managed : &image->native;

	return runtime->ops && runtime->ops->refine.activity
		       ? runtime->ops->refine.activity(runtime->state, holder, stack, activity)
		       : activity;
}

struct holder ask_holder(const struct process_image *image, const struct wait_cause *cause)
{
	const struct runtime *managed = &image->managed, *native = &image->native;
	struct holder holder;

	if (!managed->ops || !managed->ops->find_holder(managed->state, cause, &holder))
		native->ops->find_holder(native->state, cause, &holder);
	return holder;
}

void ask_name(const struct process_image *image, thread_id id, const struct thread_view *thread)
{
	const struct runtime *managed = &image->managed;
	bool is_named = g_hash_table_contains(image->resolved->thread_names, NUMBER_KEY(id));
	char *name = knows_threads(managed) && !is_named
			     ? managed->ops->thread_name(managed->state, thread)
			     : NULL;

	if (name)
		g_hash_table_insert(image->resolved->thread_names, NUMBER_KEY(id), name);
}

void show_waiter(const struct process_image *image, const struct thread_view *waiter,
		 const struct stack *stack)
{
	if (knows_threads(&image->managed))
		image->managed.ops->study_wait(image->managed.state, waiter, stack);
	if (image->native.ops)
		image->native.ops->study_wait(image->native.state, waiter, stack);
}

GArray *ask_descriptors(const struct process_image *image, const struct user_regs *thread)
{
	const struct runtime *managed = &image->managed;
	GArray *descriptors = array_new(sizeof(struct thread_descriptor), NULL);

	if (managed->ops && managed->ops->list_descriptors)
		managed->ops->list_descriptors(managed->state, thread, descriptors);
	return descriptors;
}

bool refine_by_frames(const struct process_image *image, const struct thread_view *waiter,
		      struct wait_cause *cause)
{
	const struct runtime *managed = &image->managed;

	return managed->ops && managed->ops->refine.by_frames &&
	       managed->ops->refine.by_frames(managed->state, waiter, cause);
}
