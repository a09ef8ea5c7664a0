#include "runtime/rust/tokio.h"

#include <string.h>

#include "runtime/rust/program.h"
#include "runtime/rust/tokio_frames.h"

#define WORD 8
#define THREADS_PER_SWEEP 32
#define SWEEPS_PER_RECHECK 16
#define MAX_VARIABLES 16
#define MAX_VARIABLE_WORDS 32
#define MAX_SEARCHED_NAME_BYTES 256
/* A context is a local variable of the scheduler. */
#define MAX_STACK_BYTES (8 << 20)
/* A tag, a pointer to what the workers share, and the core's cell, in the compiler's order. */
#define CONTEXT_WORDS 4
#define MIN_POINTER 4096
#define MAX_REFERENCES (1ULL << 32)
#define MAX_WEAK_REFERENCES 1
#define MIN_CORE_BYTES 24
/* Tokio 1.24 has up to 570. Reading too little raises false alarms, and too much only misses. */
#define GUESSED_CORE_BYTES 1024
#define MAX_CHUNK_BYTES (1ULL << 32)
/* A worker is without its core for moments. */
#define MAX_MISSES 3

struct seen_core {
	const struct tokio_kind *kind;
	remote_addr address;
};

static bool is_pointer(uint64_t word)
{
	return word >= MIN_POINTER && word % WORD == 0;
}

/* An Arc begins with its two counts. */
static bool may_be_core(const struct process *process, remote_addr address)
{
	uint64_t counts[2];

	return is_pointer(address) && process_read(process, address, counts, sizeof(counts)) &&
	       !(counts[0] - 1 < MAX_REFERENCES && counts[1] - 1 < MAX_WEAK_REFERENCES);
}

/* The bytes that glibc's malloc gave, from the word before them. */
static uint64_t malloc_size(uint64_t header)
{
	return (header & ~7ULL) - WORD;
}

/* That word counts only if the next chunk has one too, which says that this one is in use. */
static uint16_t size_of_core(const struct runtime_context *context, remote_addr core)
{
	uint64_t size = malloc_size(process_word(context->process, core - WORD));

	if (address_space_uses_musl(context->space) || size < MIN_CORE_BYTES ||
	    size > TOKIO_CORE_BYTES || size % (2ULL * WORD) != WORD)
		return GUESSED_CORE_BYTES;

	uint64_t next = process_word(context->process, core + size);

	return next % 2 && !(next & WORD) && malloc_size(next) - MIN_CORE_BYTES < MAX_CHUNK_BYTES
		       ? size
		       : GUESSED_CORE_BYTES;
}

/* The core is in the context's first RefCell, whose count of borrows is 0. */
static bool read_shape(const struct runtime_context *context, remote_addr address,
		       struct tokio_kind *kind)
{
	uint64_t words[CONTEXT_WORDS];

	if (!process_read(context->process, address, words, sizeof(words)))
		return false;
	for (int i = 1; i < CONTEXT_WORDS; i++) {
		if (words[i - 1] || !may_be_core(context->process, words[i]))
			continue;
		kind->tag = tokio_tag(words[0]);
		kind->core = i * WORD;
		kind->core_size = size_of_core(context, words[i]);
		return true;
	}
	return false;
}

/* Sets `address` to the thread's context. NULL if it has none of a known kind. */
static const struct tokio_kind *kind_of(const struct tokio *tokio, const struct process *process,
					const struct user_regs *thread, remote_addr *address)
{
	for (int i = 0; i < TOKIO_KINDS && tokio->kinds[i].context; i++) {
		*address = process_word(process, thread->thread_pointer + tokio->kinds[i].context);
		if (*address && tokio_tag(process_word(process, *address)) == tokio->kinds[i].tag)
			return &tokio->kinds[i];
	}
	return NULL;
}

static void add_kind(struct tokio *tokio, struct tokio_kind kind)
{
	for (int i = 0; i < TOKIO_KINDS; i++) {
		struct tokio_kind *known = &tokio->kinds[i];

		if (!known->context)
			*known = kind;
		if (known->context == kind.context && known->tag == kind.tag)
			return;
	}
}

static void search_variable(struct tokio *tokio, const struct runtime_context *context,
			    const struct user_regs *thread, const struct symbol *variable)
{
	uint64_t words[MAX_VARIABLE_WORDS];
	size_t count =
		process_read_some(context->process, thread->thread_pointer + variable->address,
				  words, MIN(variable->size, sizeof(words))) /
		WORD;

	for (size_t i = 0; i < count; i++) {
		struct tokio_kind kind = {.context = (int32_t)(variable->address + i * WORD)};

		if (!is_pointer(words[i]) || words[i] - thread->value[USER_SP] > MAX_STACK_BYTES)
			continue;
		if (read_shape(context, words[i], &kind))
			add_kind(tokio, kind);
		else
			tokio->misses++;
	}
}

/* Other allocators keep objects of one size side by side, so the next core shows where one ends. */
static void note_core(struct tokio *tokio, const struct process *process,
		      const struct user_regs *thread, GArray *cores)
{
	remote_addr address;
	struct tokio_kind *kind = (struct tokio_kind *)kind_of(tokio, process, thread, &address);
	remote_addr core = kind ? process_word(process, address + kind->core) : 0;

	if (!core)
		return;
	for_each_element(const struct seen_core, other, cores) {
		uint64_t distance = MAX(core, other->address) - MIN(core, other->address);

		if (other->kind == kind && distance >= MIN_CORE_BYTES)
			kind->core_size = MIN(kind->core_size, distance);
	}
	*(struct seen_core *)array_add(cores) = (struct seen_core){kind, core};
}

static bool is_tokios(const struct symbol *variable)
{
	const char *mark = "5tokio7runtime";

	return memmem(variable->name, strnlen(variable->name, MAX_SEARCHED_NAME_BYTES), mark,
		      strlen(mark));
}

void tokio_learn(struct tokio *tokio, const struct runtime_context *context)
{
	const struct module *executable = rust_executable(context->space);
	const GArray *all = executable ? binary_thread_variables(executable->binary) : NULL;
	g_autoptr(GPtrArray) variables = g_ptr_array_new();
	g_autoptr(GArray) cores = array_new(sizeof(struct seen_core), NULL);
	unsigned int turns = g_hash_table_size(context->threads) / THREADS_PER_SWEEP + 1, seen = 0;
	remote_addr address;

	for (guint i = 0; all && i < all->len && variables->len < MAX_VARIABLES; i++)
		if (is_tokios(&g_array_index(all, struct symbol, i)))
			g_ptr_array_add(variables, &g_array_index(all, struct symbol, i));
	tokio->has_variables = variables->len;
	for_each_value(const struct raw_thread_state, thread, context->threads) {
		/* A thread that BPF follows may yet enter a scheduler of another kind. */
		if (seen++ % turns != tokio->sweeps % turns ||
		    (thread->loop.poll == POLL_TASKS && tokio->sweeps % SWEEPS_PER_RECHECK))
			continue;
		if (!kind_of(tokio, context->process, &thread->regs, &address))
			for_each_pointer(const struct symbol, variable, variables)
				search_variable(tokio, context, &thread->regs, variable);
		note_core(tokio, context->process, &thread->regs, cores);
	}
	tokio->sweeps++;
}

bool tokio_is_unreadable(const struct tokio *tokio)
{
	return tokio->sweeps && !tokio->kinds[0].context &&
	       (!tokio->has_variables || tokio->misses >= MAX_MISSES);
}

bool tokio_is_worker(const struct tokio *tokio, const struct process *process,
		     const struct user_regs *thread)
{
	remote_addr address;
	const struct tokio_kind *kind = kind_of(tokio, process, thread, &address);

	return kind && process_word(process, address + kind->core);
}

enum task_place tokio_place_of(const struct stack *stack)
{
	bool is_in_program = false;

	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];

		if (polls_tokio_task(frame))
			return IN_SPAWNED_TASK;
		if (is_tokio_scheduler(frame))
			return is_in_program ? IN_MAIN_TASK : IN_NO_TASK;
		is_in_program |= frame->role == FRAME_OWN;
	}
	return is_in_program ? IN_MAIN_TASK : IN_NO_TASK;
}
