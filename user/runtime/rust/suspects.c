#include "runtime/rust/suspects.h"

#include "runtime/native/unlocks.h"
#include "symbols/unwind.h"

#define MAX_SEARCHES 16
#define MAX_LOOKS 4096
/* At each sweep. What is left out gets its turn at the next. */
#define STACKS_PER_SWEEP 256
#define INSTRUCTIONS_PER_SWEEP 131072
#define INSTRUCTIONS_PER_STACK 16384U
#define STACK_BYTES (64 << 10)
/* The daemon samples each thread only now and then. */
#define SAMPLE_MEMORY_SWEEPS 3

enum sign {
	SIGN_NONE,
	SIGN_HAS_ADDRESS,
	SIGN_WILL_UNLOCK,
};

static const char *const REASONS[] = {
	[SIGN_HAS_ADDRESS] = "it has the lock's address, which a thread that only used it earlier "
			     "may have too",
	[SIGN_WILL_UNLOCK] = "the code that it is in goes on to release the lock",
};

/* What is known of one thread and one lock. */
struct look {
	enum sign sign;
	unsigned int sweep;
	bool is_of_wait; /* else it is of a sample */
	uint32_t wait;
};

struct search {
	remote_addr lock;
	unsigned int sweep; /* the latest that asked */
	GHashTable *looks;  /* struct look, by thread */
};

struct rust_suspects {
	const struct runtime_context *context;
	struct rust_locks *locks;
	GHashTable *searches; /* by lock */
	GHashTable *lasting;  /* the locks that have a lasting waiter at this sweep; or NULL */
	GHashTable *callees;  /* for frame_will_unlock */
	unsigned int sweep;
	unsigned int stacks; /* that are left until the next sweep, like the instructions */
	unsigned int instructions;
};

static void search_free(void *search)
{
	g_hash_table_unref(((struct search *)search)->looks);
	g_free(search);
}

struct rust_suspects *rust_suspects_new(const struct runtime_context *context,
					struct rust_locks *locks)
{
	struct rust_suspects *suspects = g_new(struct rust_suspects, 1);

	*suspects = (struct rust_suspects){context, locks,
					   g_hash_table_new_full(NULL, NULL, NULL, search_free),
					   .callees = g_hash_table_new(NULL, NULL)};
	return suspects;
}

void rust_suspects_free(struct rust_suspects *suspects)
{
	g_clear_pointer(&suspects->lasting, g_hash_table_unref);
	g_hash_table_unref(suspects->searches);
	g_hash_table_unref(suspects->callees);
	g_free(suspects);
}

static gboolean was_not_asked(void *lock, void *search, void *suspects)
{
	(void)lock;
	return ((struct search *)search)->sweep != ((struct rust_suspects *)suspects)->sweep;
}

void rust_suspects_begin_sweep(struct rust_suspects *suspects)
{
	g_hash_table_foreach_remove(suspects->searches, was_not_asked, suspects);
	g_clear_pointer(&suspects->lasting, g_hash_table_unref);
	if (!g_hash_table_size(suspects->searches))
		g_hash_table_remove_all(suspects->callees);
	suspects->sweep++;
	suspects->stacks = STACKS_PER_SWEEP;
	suspects->instructions = INSTRUCTIONS_PER_SWEEP;
}

/* Above the outermost frame lie the thread's own variables, and a stack that may be another's. */
static bool has_address(const struct thread_view *thread, const GArray *frames, remote_addr lock)
{
	remote_addr end = g_array_index(frames, struct unwind_state, frames->len - 1).regs[USER_SP];
	uint64_t word;

	for (int number = 0; number < USER_REG_COUNT; number++)
		if (thread->regs->value[number] == lock)
			return true;
	for (remote_addr at = thread->stack.base;
	     at < end && stack_copy_word(&thread->stack, at, &word); at += sizeof(word))
		if (word == lock)
			return true;
	return false;
}

static enum sign examine(struct rust_suspects *suspects, remote_addr lock,
			 const struct thread_view *thread)
{
	struct address_space *space = suspects->context->space;
	g_autoptr(GPtrArray) names = frame_list_new();
	g_autoptr(GArray) frames = array_new(sizeof(struct unwind_state), NULL);
	unsigned int left = INSTRUCTIONS_PER_STACK;
	const struct unlock_search search = {suspects->context, lock, .is_rusts = true,
					     .callees = suspects->callees, .instructions = &left};
	bool will_unlock = false;

	address_space_set_line_effort(space, LINES_NONE);
	unwind_stack_with_registers(space, thread->regs, &thread->stack, names, frames);
	for_each_element(const struct unwind_state, frame, frames) {
		const struct module *module = address_space_code_at(space, frame->regs[USER_PC]);

		will_unlock = will_unlock || (left && module && module->binary &&
					      !binary_is_runtime(module->binary) &&
					      frame_will_unlock(&search, &thread->stack, frame));
	}
	suspects->instructions -= INSTRUCTIONS_PER_STACK - left;
	if (will_unlock)
		return SIGN_WILL_UNLOCK;
	return frames->len && has_address(thread, frames, lock) ? SIGN_HAS_ADDRESS : SIGN_NONE;
}

/* NULL if there is no room, or nothing left of this sweep's budget. */
static struct look *begin_look(struct rust_suspects *suspects, struct search *search,
			       thread_id thread)
{
	if (!suspects->stacks || suspects->instructions < INSTRUCTIONS_PER_STACK)
		return NULL;
	if (!g_hash_table_contains(search->looks, NUMBER_KEY(thread)) &&
	    g_hash_table_size(search->looks) < MAX_LOOKS)
		g_hash_table_insert(search->looks, NUMBER_KEY(thread), g_new0(struct look, 1));
	suspects->stacks--;
	return g_hash_table_lookup(search->looks, NUMBER_KEY(thread));
}

void rust_suspects_study(struct rust_suspects *suspects, const struct thread_view *sample)
{
	const struct raw_thread_state *thread =
		g_hash_table_lookup(suspects->context->threads, NUMBER_KEY(sample->sampled_tid));

	/* A lock's waiter will release it too, once it has got it. */
	if (!thread || (sample->cause && sample->cause->address))
		return;
	for_each_value(struct search, search, suspects->searches) {
		const struct look *last =
			g_hash_table_lookup(search->looks, NUMBER_KEY(thread->who.serial));

		/* Half is kept for the sweep. */
		if ((last && last->sweep == suspects->sweep) ||
		    suspects->instructions < INSTRUCTIONS_PER_SWEEP / 2 ||
		    suspects->stacks < STACKS_PER_SWEEP / 2)
			continue;

		struct look *look = begin_look(suspects, search, thread->who.serial);

		if (look)
			*look = (struct look){examine(suspects, search->lock, sample),
					      .sweep = suspects->sweep};
	}
}

static void read_blocked(struct rust_suspects *suspects, struct search *search,
			 const struct raw_thread_state *thread)
{
	const struct process *process = suspects->context->process;
	struct look *look = begin_look(suspects, search, thread->who.serial);

	if (!look)
		return;

	g_autofree uint8_t *bytes = g_malloc(STACK_BYTES);
	remote_addr top = thread->regs.value[USER_SP];
	const struct thread_view view = {
		&thread->regs,
		.stack = {top, bytes, process_read_some(process, top, bytes, STACK_BYTES)}};

	if (process_thread_is_at(process, (pid_t)thread->who.tid, &thread->regs))
		*look = (struct look){examine(suspects, search->lock, &view), .is_of_wait = true,
				      .sweep = suspects->sweep, .wait = thread->wait};
}

static enum sign sign_of(struct rust_suspects *suspects, struct search *search,
			 const struct raw_thread_state *thread)
{
	void *key = NUMBER_KEY(thread->who.serial);
	const struct look *look = g_hash_table_lookup(search->looks, key);
	bool is_blocked = thread->phase == PHASE_BLOCKED;

	if (rust_awaited_lock(suspects->locks, thread) == search->lock)
		return SIGN_NONE;
	if (is_blocked && look && look->is_of_wait && look->wait == thread->wait)
		return look->sign;
	if (is_blocked)
		read_blocked(suspects, search, thread);
	look = g_hash_table_lookup(search->looks, key);
	return look && suspects->sweep - look->sweep <= SAMPLE_MEMORY_SWEEPS ? look->sign
									     : SIGN_NONE;
}

static bool has_lasting_waiter(struct rust_suspects *suspects, remote_addr lock)
{
	if (!suspects->lasting) {
		suspects->lasting = g_hash_table_new(NULL, NULL);
		for_each_value(const struct raw_thread_state, thread, suspects->context->threads)
			if (thread->time >= thread->wait_start + MIN_AGREEMENT_NS)
				g_hash_table_add(
					suspects->lasting,
					NUMBER_KEY(rust_awaited_lock(suspects->locks, thread)));
	}
	return g_hash_table_contains(suspects->lasting, NUMBER_KEY(lock));
}

/* Those that have stood still for longest come first. */
static int likeliest_first(const void *left, const void *right)
{
	const struct raw_thread_state *a = *(void *const *)left, *b = *(void *const *)right;
	uint64_t since_a = a->phase == PHASE_BLOCKED ? a->wait_start : UINT64_MAX;
	uint64_t since_b = b->phase == PHASE_BLOCKED ? b->wait_start : UINT64_MAX;

	return (since_a > since_b) - (since_a < since_b) ?: (int)(a->who.serial - b->who.serial);
}

void rust_suspects_find(struct rust_suspects *suspects, remote_addr lock, struct holder *holder)
{
	struct search *search = g_hash_table_lookup(suspects->searches, NUMBER_KEY(lock));
	g_autoptr(GPtrArray) found = g_ptr_array_new();
	enum sign best = SIGN_HAS_ADDRESS;

	if (!has_lasting_waiter(suspects, lock) ||
	    (!search && g_hash_table_size(suspects->searches) >= MAX_SEARCHES))
		return;
	if (!search) {
		search = g_new(struct search, 1);
		*search = (struct search){lock,
					  .looks = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
		g_hash_table_insert(suspects->searches, NUMBER_KEY(lock), search);
	}
	search->sweep = suspects->sweep;
	for_each_value(struct raw_thread_state, thread, suspects->context->threads) {
		enum sign sign = sign_of(suspects, search, thread);

		if (sign > best)
			g_ptr_array_set_size(found, 0);
		best = MAX(best, sign);
		if (sign == best)
			g_ptr_array_add(found, thread);
	}
	g_ptr_array_sort(found, likeliest_first);
	for (guint i = 0; i < MIN(found->len, MAX_NAMED_SUSPECTS); i++)
		holder->suspects[i] = ((struct raw_thread_state *)found->pdata[i])->who.serial;
	holder->suspect_reason = found->len ? REASONS[best] : NULL;
}
