#include "resolve/leader_reads.h"

#include "model/lock_site.h"

/* In each sweep, of each: places that take a lock, samples, and threads that may hold one. */
#define MAX_CHECKS 16

struct sampled_read {
	struct attribution of;
	struct raw_thread_state thread;
};

void note_sampled_read(struct process_image *image, const struct sample_header *header,
		       struct stack *stack)
{
	if (!image->sampled_reads)
		image->sampled_reads = array_new(sizeof(struct sampled_read), attribution_clear);
	for_each_element(const struct sampled_read, read, image->sampled_reads)
		if (stack_equal(read->of.stack, stack))
			return;
	if (image->sampled_reads->len < MAX_CHECKS)
		*(struct sampled_read *)array_add(image->sampled_reads) =
			(struct sampled_read){{.stack = stack_ref(stack)},
					      {header->who, PHASE_BLOCKED, .cause = header->cause,
					       .io = header->io, .regs = header->regs}};
}

static void add_site(GHashTable *sites, struct stack *stack)
{
	if (stack && g_hash_table_size(sites) < MAX_CHECKS)
		g_hash_table_insert(sites, NUMBER_KEY(stack->hash), stack);
}

/* A lock may record no owner, or have another by now, or have had waiters only a moment ago. */
static GHashTable *lock_sites(const struct resolved_events *resolved)
{
	GHashTable *sites = g_hash_table_new(NULL, NULL);

	for_each_element(const struct thread_state, state, resolved->thread_states)
		if (state->kind == WAIT_LOCK && state->of.lock)
			add_site(sites, state->of.stack);
	for_each_element(const struct blame_event, blame, resolved->blames)
		if (blame->is_hand_over_sample)
			add_site(sites, blame->of.stack);
	return sites;
}

/* Only a thread in the function that takes a lock is worth the look at its descriptor. */
static bool is_at_lock_site(GHashTable *sites, const struct stack *stack)
{
	for_each_value(const struct stack, site, sites)
		if (stack_shares_lock_site(site, stack))
			return true;
	return false;
}

static bool reads_input(struct process_image *image, const struct raw_thread_state *thread,
			const struct stack *stack)
{
	enum read_purpose purpose = purpose_of_read(image->context.process, image->sockets,
						    &image->seen_sources, thread);
	g_autofree char *place = purpose == READ_UNKNOWN_IN_TURNS || purpose == READ_UNASKED
					 ? frame_describe(stack_culprit(stack))
					 : NULL;

	if (purpose == READ_UNASKED)
		process_facts_blind_spot(
			&image->facts, "If it waits for a reply there, they are held up.",
			"A lock's holder reads a connection on which it has asked nothing%s%s. "
			"Threads that want the lock there count as an idle thread pool.",
			place ? ", in " : "", place ?: "");
	else if (place)
		process_facts_blind_spot(&image->facts,
					 "If it reads replies there, that lock is contended.",
					 "Threads take turns with a lock to read in %s. They count "
					 "as an idle thread pool.",
					 place);
	return purpose != READ_REPLY;
}

/* A sweep seldom catches a read that is over within a millisecond. */
static void check_samples(struct process_image *image, GHashTable *sites)
{
	g_autoptr(GArray) reads = g_steal_pointer(&image->sampled_reads);

	if (!reads)
		return;
	for_each_element(const struct sampled_read, read, reads) {
		if (!is_at_lock_site(sites, read->of.stack) ||
		    !reads_input(image, &read->thread, read->of.stack))
			continue;
		for_each_element(struct blame_event, blame, image->resolved->blames)
			blame->reads_input |=
				blame->is_hand_over_sample &&
				stack_shares_lock_site(blame->of.stack, read->of.stack);
	}
}

void find_leader_reads(struct process_image *image, const GArray *raw_states, GHashTable *holders)
{
	g_autoptr(GHashTable) sites = lock_sites(image->resolved);
	unsigned int checks = 0;

	check_samples(image, sites);
	for (guint i = 0; i < raw_states->len; i++) {
		struct thread_state *state =
			&g_array_index(image->resolved->thread_states, struct thread_state, i);

		if (state->activity == ACTIVITY_IO &&
		    (g_hash_table_contains(holders, NUMBER_KEY(state->of.thread)) ||
		     (is_at_lock_site(sites, state->of.stack) && checks++ < MAX_CHECKS)))
			state->reads_input = reads_input(
				image, &g_array_index(raw_states, struct raw_thread_state, i),
				state->of.stack);
	}
}
