#include "runtime/native/owners.h"

#include <string.h>

#include "runtime/native/unlocks.h"
#include "symbols/code_path.h"
#include "symbols/unwind.h"

#define MAX_SEARCHES 16
#define MAX_LOOKS 4096
/* At each sweep: about a tenth of a second's worth. What is left out gets its turn at the next. */
#define INSTRUCTIONS_PER_SWEEP 131072
#define INSTRUCTIONS_PER_STACK 32768U
#define STACKS_PER_SWEEP 256
#define STACK_BYTES (64 << 10)
/* The daemon samples each thread only now and then. */
#define READER_MEMORY_SWEEPS 3
/* syscall, __cxa_guard_acquire and its caller, which will run the initialiser if it must. */
#define GUARD_WAIT_FRAMES 3
/* A rwlock's futex words lie within this of its start. */
#define RWLOCK_BYTES 16
/* Of pthread_once's slow part, and of the instructions that lead to it. */
#define ONCE_BYTES 512
#define ONCE_INSTRUCTIONS 16

/* What is known of one thread and one lock. */
struct look {
	struct stack *inside; /* the latest at which it had the lock, or NULL */
	unsigned int inside_at_sweep;
	uint32_t wait; /* the latest in which it was read */
	bool was_read;
	bool has_lock; /* in that wait */
};

struct search {
	enum futex_use use;
	remote_addr lock;
	unsigned int sweep;  /* the latest that asked */
	uint64_t swept_at;   /* by that */
	uint64_t waited_ns;  /* by all its waiters, between that and the one before */
	thread_id holder;    /* as that found */
	GHashTable *looks;   /* struct look, by thread */
	GHashTable *callees; /* for frame_will_unlock */
};

struct owners {
	const struct runtime_context *context;
	GHashTable *searches; /* by lock */
	unsigned int sweep;
	unsigned int asked;	   /* in this sweep */
	unsigned int instructions; /* that are left until the next, like the stacks */
	unsigned int stacks;
};

static void look_free(void *look)
{
	stack_unref(((struct look *)look)->inside);
	g_free(look);
}

static void search_free(void *data)
{
	struct search *search = data;

	g_hash_table_unref(search->looks);
	g_hash_table_unref(search->callees);
	g_free(search);
}

struct owners *owners_new(const struct runtime_context *context)
{
	struct owners *owners = g_new(struct owners, 1);

	*owners = (struct owners){context,
				  .searches = g_hash_table_new_full(NULL, NULL, NULL, search_free)};
	return owners;
}

void owners_free(struct owners *owners)
{
	g_hash_table_unref(owners->searches);
	g_free(owners);
}

static gboolean is_over(void *lock, void *search, void *sweep)
{
	(void)lock;
	return ((struct search *)search)->sweep != GPOINTER_TO_UINT(sweep);
}

void owners_begin_sweep(struct owners *owners)
{
	g_hash_table_foreach_remove(owners->searches, is_over, NUMBER_KEY(owners->sweep));
	owners->sweep++;
	owners->asked = 0;
	owners->instructions = INSTRUCTIONS_PER_SWEEP;
	owners->stacks = STACKS_PER_SWEEP;
}

static size_t read_code(void *binary, remote_addr address, void *out, size_t size)
{
	return binary_read(binary, address, out, size);
}

/* pthread_once jumps to it or calls it, and it has no symbol in a stripped library. Else 0. */
static uint64_t slow_part_of(const struct binary *binary, const struct symbol *once)
{
	const struct code_source code = {read_code, (void *)binary};
	struct code_path path = {.state.regs[USER_PC] = once->address};
	uint64_t *counter = &path.state.regs[USER_PC];
	remote_addr branch = 0, called;

	for (int i = 0; i < ONCE_INSTRUCTIONS && *counter - once->address < once->size; i++) {
		enum flow flow = follow_instruction(&code, &(struct stack_copy){0}, &path, &branch);

		if (flow == FLOW_FORKS && branch - once->address >= once->size)
			return branch;
		if (flow == FLOW_GOES_ON && *counter - once->address < once->size &&
		    code_follows_call(&code, *counter, &called) && called)
			return called;
		if (flow == FLOW_LOST || flow == FLOW_RETURNS)
			*counter = branch;
	}
	return *counter;
}

bool is_once_code(const struct binary *binary, uint64_t address)
{
	if (!binary || binary_libc(binary) == LIBC_UNKNOWN)
		return false;

	const struct symbol *symbol = binary_symbol_at(binary, address);

	if (symbol)
		return strstr(symbol->name, "pthread_once") != NULL;
	symbol = binary_find_symbol(binary, "pthread_once");

	uint64_t start = symbol ? slow_part_of(binary, symbol) : 0;

	return start && address - start < ONCE_BYTES;
}

static bool is_rwlock(const struct search *search)
{
	return search->use == FUTEX_GLIBC_RWLOCK || search->use == FUTEX_MUSL_RWLOCK;
}

static bool waits_for(const struct search *search, const struct wait_cause *cause)
{
	return cause && cause->class == CAUSE_FUTEX &&
	       cause->address - search->lock < (is_rwlock(search) ? RWLOCK_BYTES : 1);
}

/* pthread_once leaves its argument in its frame, for the handler that runs if it is cancelled. */
static bool frame_has_word(const struct stack_copy *stack, const struct unwind_state *frame,
			   uint64_t wanted)
{
	uint64_t word;

	for (remote_addr at = frame[0].regs[USER_SP];
	     at < frame[1].regs[USER_SP] && stack_copy_word(stack, at, &word); at += sizeof(word))
		if (word == wanted)
			return true;
	return false;
}

static bool runs_once(const struct owners *owners, const struct search *search,
		      const struct stack_copy *stack, const GArray *frames, bool is_waiter)
{
	for (guint i = 0; i + 1 < frames->len; i++) {
		const struct unwind_state *frame = &g_array_index(frames, struct unwind_state, i);
		const struct module *module =
			address_space_code_at(owners->context->space, frame->regs[USER_PC]);

		if (!module || !is_once_code(module->binary, frame->regs[USER_PC] - module->bias))
			continue;
		/* The innermost is the one that waits, or that is only passing through. */
		if (!is_waiter && i && frame_has_word(stack, frame, search->lock))
			return true;
		is_waiter = false;
	}
	return false;
}

static bool will_unlock(struct owners *owners, const struct search *search,
			const struct stack_copy *stack, const GArray *frames, guint first)
{
	unsigned int allowed = MIN(owners->instructions, INSTRUCTIONS_PER_STACK), left = allowed;
	const struct unlock_search unlock = {owners->context, search->lock, !is_rwlock(search),
					     search->callees, .instructions = &left};
	bool is_found = false;

	for (guint i = first; i < frames->len && left && !is_found; i++) {
		const struct unwind_state *frame = &g_array_index(frames, struct unwind_state, i);
		const struct module *module =
			address_space_code_at(owners->context->space, frame->regs[USER_PC]);

		is_found = module && module->binary && !binary_is_runtime(module->binary) &&
			   frame_will_unlock(&unlock, stack, frame);
	}
	owners->instructions -= allowed - left;
	return is_found;
}

static bool has_budget(const struct owners *owners)
{
	return owners->stacks && owners->instructions >= INSTRUCTIONS_PER_STACK;
}

/* NULL if there is no room. */
static struct look *look_for(struct search *search, thread_id thread)
{
	struct look *look = g_hash_table_lookup(search->looks, NUMBER_KEY(thread));

	if (!look && g_hash_table_size(search->looks) < MAX_LOOKS) {
		look = g_new0(struct look, 1);
		g_hash_table_insert(search->looks, NUMBER_KEY(thread), look);
	}
	return look;
}

/* True if the thread has the lock. */
static bool examine(struct owners *owners, const struct search *search,
		    const struct thread_view *thread, struct look *look)
{
	g_autoptr(GPtrArray) names = frame_list_new();
	g_autoptr(GArray) frames = array_new(sizeof(struct unwind_state), NULL);
	bool is_waiter = waits_for(search, thread->cause);

	owners->stacks--;
	unwind_stack_with_registers(owners->context->space, thread->regs, &thread->stack, names,
				    frames);
	if (search->use == FUTEX_ONCE
		    ? !runs_once(owners, search, &thread->stack, frames, is_waiter)
		    : !will_unlock(owners, search, &thread->stack, frames,
				   is_waiter ? GUARD_WAIT_FRAMES : 0))
		return false;
	stack_unref(look->inside);
	look->inside = stack_new(names);
	look->inside_at_sweep = owners->sweep;
	return true;
}

/* One that waits for a rwlock will unlock it too, once it has got it. */
static bool may_have_lock(const struct search *search, const struct wait_cause *cause)
{
	return !is_rwlock(search) || !waits_for(search, cause);
}

void owners_study(struct owners *owners, const struct thread_view *sample)
{
	const struct raw_thread_state *thread =
		g_hash_table_lookup(owners->context->threads, NUMBER_KEY(sample->sampled_tid));

	for_each_value(struct search, search, owners->searches) {
		struct look *look = thread ? look_for(search, thread->who.serial) : NULL;

		/* Half is kept for the sweep. */
		if (look && !search->holder && look->inside_at_sweep != owners->sweep &&
		    owners->instructions > INSTRUCTIONS_PER_SWEEP / 2 && has_budget(owners) &&
		    may_have_lock(search, sample->cause))
			examine(owners, search, sample, look);
	}
}

static bool is_read(const struct look *look, const struct raw_thread_state *thread)
{
	return thread->phase == PHASE_BLOCKED && look->was_read && look->wait == thread->wait;
}

static void read_blocked(struct owners *owners, const struct search *search,
			 const struct raw_thread_state *thread, struct look *look)
{
	const struct process *process = owners->context->process;
	g_autofree uint8_t *bytes = g_malloc(STACK_BYTES);
	struct thread_view view = {&thread->regs, &thread->cause,
				   .stack = {thread->regs.value[USER_SP], bytes, 0}};

	view.stack.size = process_read_some(process, view.stack.base, bytes, STACK_BYTES);
	if (!process_thread_is_at(process, (pid_t)thread->who.tid, &thread->regs)) {
		owners->stacks--;
		return;
	}
	look->was_read = true;
	look->wait = thread->wait;
	look->has_lock = examine(owners, search, &view, look);
	if (!look->has_lock && !is_rwlock(search))
		g_clear_pointer(&look->inside, stack_unref);
}

static bool has_lasted(const struct raw_thread_state *thread)
{
	return thread->time >= thread->wait_start + MIN_AGREEMENT_NS;
}

/*
 * An initialiser keeps its guard to the end, so one sight of it is enough. A reader counts only if
 * it has stood still since before the first waiter came, or is stuck on a lock itself.
 */
static bool stays_inside(const struct search *search, const struct raw_thread_state *thread,
			 const struct look *look, uint64_t first_wait_start)
{
	if (!is_rwlock(search))
		return look->inside != NULL;
	return is_read(look, thread) && look->has_lock &&
	       (thread->wait_start <= first_wait_start ||
		(thread->cause.address && has_lasted(thread)));
}

static void look_at_threads(struct owners *owners, struct search *search, uint64_t first_wait_start)
{
	const struct raw_thread_state *best = NULL;
	bool is_best_read = false;

	for_each_value(const struct raw_thread_state, thread, owners->context->threads) {
		struct look *look = look_for(search, thread->who.serial);

		if (!look ||
		    (thread->phase == PHASE_BLOCKED && !may_have_lock(search, &thread->cause)))
			continue;
		/* Once an initialiser's thread is known, only that one needs another look. */
		if (thread->phase == PHASE_BLOCKED && !is_read(look, thread) &&
		    has_budget(owners) && (is_rwlock(search) || !search->holder || look->inside))
			read_blocked(owners, search, thread, look);
		if (is_read(look, thread) && look->has_lock)
			look->inside_at_sweep = owners->sweep;
		if (!stays_inside(search, thread, look, first_wait_start) ||
		    (is_best_read &&
		     (!is_read(look, thread) || best->wait_start <= thread->wait_start)))
			continue;
		best = thread;
		is_best_read = is_read(look, thread);
	}
	search->holder = best ? best->who.serial : 0;
}

thread_id owners_find(struct owners *owners, enum futex_use use, remote_addr lock)
{
	struct search *search = g_hash_table_lookup(owners->searches, NUMBER_KEY(lock));
	struct search wanted = {use, lock, .swept_at = search ? search->swept_at : 0};
	const struct raw_thread_state *first = NULL;

	if (search && search->sweep == owners->sweep)
		return search->holder;
	if (!search && owners->asked++ >= MAX_SEARCHES)
		return 0;
	for_each_value(const struct raw_thread_state, thread, owners->context->threads) {
		if (thread->phase != PHASE_BLOCKED || !waits_for(&wanted, &thread->cause))
			continue;
		first = !first || thread->wait_start < first->wait_start ? thread : first;
		wanted.waited_ns +=
			thread->time - MIN(MAX(thread->wait_start, wanted.swept_at), thread->time);
	}
	if (!first || !has_lasted(first) ||
	    (!search && g_hash_table_size(owners->searches) >= MAX_SEARCHES))
		return 0;
	if (!search) {
		wanted.looks = g_hash_table_new_full(NULL, NULL, NULL, look_free);
		wanted.callees = g_hash_table_new(NULL, NULL);
		search = g_memdup2(&wanted, sizeof(wanted));
		g_hash_table_insert(owners->searches, NUMBER_KEY(lock), search);
	}
	search->waited_ns = search->swept_at ? wanted.waited_ns : 0;
	search->swept_at = first->time;
	search->sweep = owners->sweep;
	look_at_threads(owners, search, first->wait_start);
	return search->holder;
}

static const struct look *recent_reader(const struct owners *owners, const struct search *search,
					const struct raw_thread_state *thread)
{
	const struct look *look =
		g_hash_table_lookup(search->looks, NUMBER_KEY(thread->who.serial));

	return look && look->inside && owners->sweep - look->inside_at_sweep <= READER_MEMORY_SWEEPS
		       ? look
		       : NULL;
}

void owners_blame_readers(const struct owners *owners, GArray *blames)
{
	for_each_value(const struct search, search, owners->searches) {
		uint64_t count = 0;

		if (!is_rwlock(search) || search->sweep != owners->sweep || search->holder ||
		    !search->waited_ns)
			continue;
		for_each_value(const struct raw_thread_state, thread, owners->context->threads)
			count += recent_reader(owners, search, thread) != NULL;

		uint64_t ns = search->waited_ns / MAX(count, 1);

		for_each_value(const struct raw_thread_state, thread, owners->context->threads) {
			const struct look *look = recent_reader(owners, search, thread);

			if (look)
				*(struct blame_event *)array_add(blames) = (struct blame_event){
					{stack_ref(look->inside), thread->who.serial, search->lock,
					 (double)ns},
					.time.ns = ns};
		}
	}
}
