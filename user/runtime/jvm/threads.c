#include "runtime/jvm/threads.h"

#include <inttypes.h>

/* A name takes a dozen reads, and seldom changes. */
#define SWEEPS_PER_NAME 5
#define NAMES_PER_SWEEP 50
/* Threads mostly rename themselves, and most of a large JVM's do not run at all. */
#define SWEEPS_PER_SLEEPERS_NAME 60
#define MAX_ENDED_THREADS 4096
/* Together, enough to sit out most collections. */
#define RETRIES_PER_SWEEP 60
#define RETRY_MICROSECONDS 4000

static void thread_free(void *data)
{
	struct java_thread *thread = data;

	g_free(thread->name);
	g_free(thread->virtual_name);
	g_clear_pointer(&thread->pinned_in, frame_unref);
	g_free(thread);
}

static GHashTable *thread_table_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, thread_free);
}

void jvm_threads_init(struct jvm_threads *threads, const struct jvm_vm *vm)
{
	*threads =
		(struct jvm_threads){vm, thread_table_new(), .ended = g_hash_table_new(NULL, NULL)};
}

void jvm_threads_clear(struct jvm_threads *threads)
{
	g_hash_table_unref(threads->by_pointer);
	g_hash_table_unref(threads->ended);
}

static remote_addr address_of(const struct jvm_vm *vm, const struct user_regs *regs)
{
	return jvm_word(jvm_walk_of(vm), regs->thread_pointer, vm->config.thread_slot);
}

char *jvm_thread_label(const struct jvm_vm *vm, remote_addr object)
{
	g_autofree char *name = jvm_thread_name(vm, object);

	if (!name || *name)
		return g_steal_pointer(&name);
	return g_strdup_printf("#%" PRIu64, (uint64_t)jvm_word(jvm_walk_of(vm), object,
							       vm->layout.java_thread_id));
}

/* Keeps the old name if a collection may have disturbed the reading. */
static void read_name(const struct jvm_vm *vm, struct java_thread *thread)
{
	const struct jvm_offsets *offsets = &vm->config.offsets;
	struct jvm_walk walk = jvm_walk_of(vm);
	uint64_t epoch = jvm_heap_epoch(vm);
	remote_addr object = jvm_root(walk, thread->address, offsets->thread_object);

	if (!object || jvm_word(walk, object, offsets->java_thread_native) != thread->address)
		return;

	uint64_t java_id = jvm_word(walk, object, vm->layout.java_thread_id);
	g_autofree char *name = jvm_thread_label(vm, object);
	g_autofree char *type =
		thread->name ? NULL : jvm_class_name(&vm->names, jvm_klass_of(walk, object));

	if (!name || !epoch || epoch != jvm_heap_epoch(vm))
		return;
	g_free(thread->name);
	thread->name = g_steal_pointer(&name);
	thread->is_carrier |= !g_strcmp0(type, "jdk.internal.misc.CarrierThread");
	thread->java_id = java_id;
}

static bool is_in_same_block(const struct java_thread *thread,
			     const struct raw_thread_state *raw_state)
{
	return thread->is_blocked && raw_state->phase == PHASE_BLOCKED &&
	       thread->wait == raw_state->wait;
}

static struct java_thread *update_thread(struct jvm_threads *threads, GHashTable *previous,
					 const struct raw_thread_state *raw_state)
{
	void *key = NUMBER_KEY(raw_state->regs.thread_pointer);
	struct java_thread *thread = g_hash_table_lookup(previous, key);

	if (thread && thread->id == raw_state->who.serial) {
		g_hash_table_steal(previous, key);
	} else {
		thread = g_new(struct java_thread, 1);
		*thread = (struct java_thread){.pointer = raw_state->regs.thread_pointer,
					       .id = raw_state->who.serial,
					       .inner_tid = (pid_t)raw_state->who.inner_tid};
	}
	g_hash_table_insert(threads->by_pointer, key, thread);
	/* BPF may have found that a thread in Object.wait was notified. */
	if (is_in_same_block(thread, raw_state) && raw_state->cause.class != CAUSE_RUNTIME_LOCK)
		return thread;
	/* Native code may have attached it to the JVM, or detached it. */
	thread->address = address_of(threads->vm, &raw_state->regs);
	thread->is_blocked = raw_state->phase == PHASE_BLOCKED;
	thread->wait = raw_state->wait;
	thread->wait_start = raw_state->wait_start;
	thread->cause = thread->is_blocked ? raw_state->cause : (struct wait_cause){0};
	thread->was_checked = thread->is_doubtful = false;
	thread->was_searched = thread->is_in_transaction = false;
	thread->holder_read_at = 0;
	return thread;
}

/* A carrier whose virtual threads come and go keeps its own name: its time is not any one's. */
static void update_virtual_thread(const struct jvm_vm *vm, struct java_thread *thread,
				  const struct raw_thread_state *raw_state)
{
	struct jvm_walk walk = jvm_walk_of(vm);
	uint64_t epoch = jvm_heap_epoch(vm);
	remote_addr object =
		jvm_has_virtual_thread(walk, thread->address)
			? jvm_root(walk, thread->address, vm->config.offsets.thread_current)
			: 0;
	uint64_t id = jvm_word(walk, object, vm->layout.java_thread_id);
	bool has_stayed = id == thread->virtual_id || jvm_has_lasted(thread, raw_state->time);
	g_autofree char *name = id && has_stayed ? jvm_thread_label(vm, object) : NULL;

	if (!epoch || epoch != jvm_heap_epoch(vm))
		return;
	thread->virtual_id = id;
	g_free(thread->virtual_name);
	thread->virtual_name = g_steal_pointer(&name);
}

static bool is_name_due(const struct jvm_threads *threads, const struct java_thread *thread,
			unsigned int count)
{
	unsigned int period =
		CLAMP(count / NAMES_PER_SWEEP, SWEEPS_PER_NAME, SWEEPS_PER_SLEEPERS_NAME);
	bool has_slept = thread->is_blocked && thread->wait == thread->named_in_wait;

	return !thread->named_at_sweep ||
	       threads->sweeps - thread->named_at_sweep >=
		       (has_slept ? SWEEPS_PER_SLEEPERS_NAME : period) ||
	       (!thread->name && !jvm_cause_is(&thread->cause, JVM_WAIT_OWN_THREAD));
}

void jvm_threads_update(struct jvm_threads *threads, GHashTable *raw_states)
{
	g_autoptr(GHashTable) previous = threads->by_pointer;

	threads->sweeps++;
	threads->retries = 0;
	threads->by_pointer = thread_table_new();
	for_each_value(const struct raw_thread_state, raw_state, raw_states) {
		struct java_thread *thread = update_thread(threads, previous, raw_state);

		threads->swept_at = MAX(threads->swept_at, raw_state->time);
		if (thread->address &&
		    is_name_due(threads, thread, g_hash_table_size(raw_states))) {
			read_name(threads->vm, thread);
			thread->named_at_sweep = threads->sweeps;
			thread->named_in_wait = thread->wait;
		}
		if (thread->is_carrier)
			update_virtual_thread(threads->vm, thread, raw_state);
		threads->has_carriers |= thread->is_carrier;
	}
	if (g_hash_table_size(threads->ended) >= MAX_ENDED_THREADS)
		g_hash_table_remove_all(threads->ended);
	for_each_value(const struct java_thread, thread, previous)
		if (thread->java_id)
			g_hash_table_insert(threads->ended, NUMBER_KEY(thread->java_id),
					    GINT_TO_POINTER(thread->inner_tid));
}

bool jvm_await_heap(struct jvm_threads *threads)
{
	while (threads->retries < RETRIES_PER_SWEEP) {
		threads->retries++;
		if (jvm_heap_epoch(threads->vm))
			return true;
		g_usleep(RETRY_MICROSECONDS);
	}
	return false;
}

struct java_thread *jvm_thread_at(const struct jvm_threads *threads, const struct user_regs *regs)
{
	struct java_thread *thread =
		g_hash_table_lookup(threads->by_pointer, NUMBER_KEY(regs->thread_pointer));

	return thread && thread->address ? thread : NULL;
}

char *jvm_name_thread(const struct jvm_threads *threads, const struct thread_view *view)
{
	const struct jvm_vm *vm = threads->vm;
	const struct java_thread *thread = jvm_thread_at(threads, view->regs);

	if (!view->sampled_tid)
		return thread ? g_strdup(thread->virtual_name ?: thread->name) : NULL;
	if (thread && thread->inner_tid == view->sampled_tid)
		return NULL;

	/* It may end before a sweep finds it. It may have ended, and left its stack to another. */
	struct jvm_walk walk = jvm_walk_of(vm);
	struct java_thread newcomer = {.address = address_of(vm, view->regs)};
	remote_addr os_thread =
		jvm_word(walk, newcomer.address, vm->config.offsets.thread_os_thread);

	if ((pid_t)jvm_int(walk, os_thread, vm->layout.os_thread_tid) == view->sampled_tid)
		read_name(vm, &newcomer);
	return newcomer.name;
}
