#include "resolve/thread_reader.h"

#include "model/lock_site.h"
#include "resolve/awaited.h"

struct thread_reader {
	struct resolver *resolver;
	struct inspector inspector;
};

struct thread_reader *thread_reader_new(pid_t pid, struct binary_cache *binaries, struct node *node)
{
	struct thread_reader *reader = g_new0(struct thread_reader, 1);

	reader->resolver = resolver_new(pid, 0, binaries, node, NULL);
	return reader;
}

void thread_reader_free(struct thread_reader *reader)
{
	resolver_free(reader->resolver);
	g_free(reader);
}

void thread_reader_update(struct thread_reader *reader, const GArray *threads)
{
	struct raw_events *raw = raw_events_new();

	g_array_append_vals(raw->raw_states, threads->data, threads->len);
	raw->has_sweep = raw->is_dump = true;
	raw->sweep_time = monotonic_ns();
	reader->inspector = resolver_begin_looks(reader->resolver, raw);
	raw_events_free(raw);
}

void thread_look_free(void *data)
{
	struct thread_look *look = data;

	g_free(look->name);
	thread_activity_clear(&look->activity);
	g_free(look->lock_name);
	g_free(look);
}

static char *name_of(const struct process_image *image, const struct raw_thread_state *thread)
{
	ask_name(image, thread->who.serial, &(struct thread_view){.regs = &thread->regs});

	const char *name =
		g_hash_table_lookup(image->resolved->thread_names, NUMBER_KEY(thread->who.serial));

	return name && *name ? g_strdup(name)
			     : g_utf8_make_valid(thread->name,
						 (gssize)strnlen(thread->name, THREAD_NAME_BYTES));
}

static char *lock_name_of(const struct process_image *image, const struct thread_state *state)
{
	const struct lock_identity *lock =
		g_hash_table_lookup(image->resolved->locks, NUMBER_KEY(state->of.lock));

	if (!lock)
		return NULL;
	return lock->name ? g_strdup(lock->name) : frame_describe(stack_lock_site(state->of.stack));
}

struct thread_look *thread_reader_look(struct thread_reader *reader,
				       const struct raw_thread_state *thread)
{
	struct process_image *image = reader->inspector.image;
	struct thread_look *look = g_new0(struct thread_look, 1);
	struct thread_state state = {
		.of.thread = thread->who.serial, .activity = ACTIVITY_RUNNING, .kind = WAIT_CPU};
	const struct swept_thread swept = {&state, thread};

	look->name = name_of(image, thread);
	if (!image->context.process)
		return look;
	allow_reads(image, 1);
	image->sockets = sockets_new(image->context.process);
	look_closer(&reader->inspector, thread, &state);

	struct thread_activity activity = thread_activity_of(&state);

	find_peer(&(struct survey){.image = image}, &swept, &activity);
	thread_activity_copy(&look->activity, &activity);
	look->is_stopped = state.activity == ACTIVITY_STOPPED;
	look->awaited = awaited_by(image, &swept);
	look->lock_name = lock_name_of(image, &state);
	look->joined = (pid_t)state.holder.joined;
	g_free(activity.peer);
	attribution_clear(&state);
	g_clear_pointer(&image->sockets, sockets_free);
	g_clear_pointer(&image->objects, g_hash_table_unref);
	return look;
}

GArray *thread_reader_descriptors(struct thread_reader *reader,
				  const struct raw_thread_state *thread)
{
	allow_reads(reader->inspector.image, 1);
	return ask_descriptors(reader->inspector.image, &thread->regs);
}
