#include "resolve/known_stacks.h"

#define RECENT_NS 5000000000ULL
#define MAX_FALLBACK_STACKS 4096
/* Longer than the daemon leaves a thread unsampled. */
#define FALLBACK_STACK_NS 15000000000ULL

struct known_stacks {
	const struct process_image *image;
	GHashTable *waits;     /* struct known_wait, by thread and wait */
	GHashTable *running;   /* the latest struct stack, by thread */
	GHashTable *recent;    /* struct recent_stack, by thread */
	GHashTable *fallbacks; /* the same, by thread and cause */
};

static void known_wait_free(void *known)
{
	stack_unref(((struct known_wait *)known)->stack);
	g_free(known);
}

static struct recent_stack *recent_stack_new(struct stack *stack, uint64_t time, uint32_t wait)
{
	return g_memdup2(&(struct recent_stack){stack_ref(stack), time, wait},
			 sizeof(struct recent_stack));
}

static void recent_stack_free(void *recent)
{
	stack_unref(((struct recent_stack *)recent)->stack);
	g_free(recent);
}

struct known_stacks *known_stacks_new(const struct process_image *image)
{
	struct known_stacks *stacks = g_new(struct known_stacks, 1);

	*stacks = (struct known_stacks){
		.image = image,
		.waits = g_hash_table_new_full(NULL, NULL, NULL, known_wait_free),
		.running = g_hash_table_new_full(NULL, NULL, NULL, stack_unref),
		.recent = g_hash_table_new_full(NULL, NULL, NULL, recent_stack_free),
		.fallbacks = g_hash_table_new_full(NULL, NULL, NULL, recent_stack_free),
	};
	return stacks;
}

void known_stacks_free(struct known_stacks *stacks)
{
	g_hash_table_unref(stacks->waits);
	g_hash_table_unref(stacks->running);
	g_hash_table_unref(stacks->recent);
	g_hash_table_unref(stacks->fallbacks);
	g_free(stacks);
}

void known_stacks_forget(struct known_stacks *stacks)
{
	g_hash_table_remove_all(stacks->waits);
	g_hash_table_remove_all(stacks->running);
}

/* A wait that ends during a sweep is counted at the next, so each is kept for one more. */
static gboolean is_finished(void *key, void *known, void *sweeps)
{
	(void)key;
	return ((struct known_wait *)known)->needed_at_sweep < GPOINTER_TO_UINT(sweeps);
}

static gboolean is_older(void *key, void *recent, void *time)
{
	(void)key;
	return (int64_t)(((struct recent_stack *)recent)->time - *(uint64_t *)time) < 0;
}

void known_stacks_expire(struct known_stacks *stacks, uint64_t now)
{
	g_hash_table_foreach_remove(stacks->waits, is_finished, NUMBER_KEY(stacks->image->sweeps));
	g_hash_table_foreach_remove(stacks->recent, is_older, &(uint64_t){now - RECENT_NS});
	g_hash_table_foreach_remove(stacks->fallbacks, is_older,
				    &(uint64_t){now - FALLBACK_STACK_NS});
}

struct known_wait *find_known_wait(const struct known_stacks *stacks, thread_id thread,
				   uint32_t wait)
{
	return g_hash_table_lookup(stacks->waits, pair_key(thread, wait));
}

struct known_wait *add_known_wait(struct known_stacks *stacks, thread_id thread, uint32_t wait)
{
	struct known_wait *known = find_known_wait(stacks, thread, wait);

	if (!known) {
		known = g_new0(struct known_wait, 1);
		known->stands_for = 1;
		g_hash_table_insert(stacks->waits, pair_key(thread, wait), known);
	}
	known->needed_at_sweep = stacks->image->sweeps;
	return known;
}

struct stack *running_stack(const struct known_stacks *stacks, thread_id thread)
{
	return g_hash_table_lookup(stacks->running, NUMBER_KEY(thread));
}

void note_running_stack(struct known_stacks *stacks, thread_id thread, struct stack *stack)
{
	g_hash_table_insert(stacks->running, NUMBER_KEY(thread), stack_ref(stack));
}

void keep_running_stacks(struct known_stacks *stacks, const GArray *raw_states)
{
	g_autoptr(GHashTable) before = stacks->running;

	stacks->running = g_hash_table_new_full(NULL, NULL, NULL, stack_unref);
	for_each_element(const struct raw_thread_state, raw_state, raw_states) {
		struct stack *stack =
			g_hash_table_lookup(before, NUMBER_KEY(raw_state->who.serial));

		if (stack)
			note_running_stack(stacks, raw_state->who.serial, stack);
	}
}

const struct recent_stack *recent_stack(const struct known_stacks *stacks, thread_id thread)
{
	return g_hash_table_lookup(stacks->recent, NUMBER_KEY(thread));
}

void note_recent_stack(struct known_stacks *stacks, const struct sample_header *header,
		       struct stack *stack)
{
	g_hash_table_insert(stacks->recent, NUMBER_KEY(header->who.serial),
			    recent_stack_new(stack, header->time,
					     header->reason == SAMPLE_WAITER ? header->wait : 0));
}

static void *fallback_key(thread_id thread, const struct wait_cause *cause, bool is_holder)
{
	uint64_t what = cause->address ?: hash_mix(cause->site, cause->syscall);

	return NUMBER_KEY(hash_mix(hash_mix(is_holder, thread), what));
}

void note_fallback_stack(struct known_stacks *stacks, const struct sample_header *header,
			 struct stack *stack)
{
	if (stack && g_hash_table_size(stacks->fallbacks) < MAX_FALLBACK_STACKS)
		g_hash_table_insert(stacks->fallbacks,
				    fallback_key(header->who.serial, &header->cause,
						 header->reason != SAMPLE_WAITER),
				    recent_stack_new(stack, header->time, 0));
}

/* With so little weight, it counts only if the thread has no other stack between two sweeps. */
void use_fallback_stack(const struct known_stacks *stacks, const struct counter_key *key,
			struct attribution *of)
{
	const struct recent_stack *recent =
		g_hash_table_lookup(stacks->fallbacks, fallback_key(key->thread, &key->cause,
								    key->type == COUNTER_BLAME));

	if (recent && !of->stack) {
		of->stack = stack_ref(recent->stack);
		of->weight = 1;
	}
}
