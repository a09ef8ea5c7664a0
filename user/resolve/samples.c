#include "resolve/samples.h"

#include "model/lock_site.h"
#include "resolve/leader_reads.h"

#define MAX_LOSSY_STACKS 1024
#define MAX_REFINED_HOLDS 1024
/* Of a release whose culprit is missing: enough to be shown only if no other has it. */
static const double LOSSY_WEIGHT = 1e-3;

struct sample_resolver {
	struct process_image *image;
	struct known_stacks *stacks;
	const struct source_lines *lines;
	struct request_states *requests;
	GHashTable *lossy_stacks;  /* hashes of the releases known to lack their culprit */
	GHashTable *refined_holds; /* enum activity, by the hash of the release */
};

struct sample_resolver *sample_resolver_new(struct process_image *image,
					    struct known_stacks *stacks,
					    const struct source_lines *lines,
					    struct request_states *requests)
{
	struct sample_resolver *samples = g_new(struct sample_resolver, 1);

	*samples = (struct sample_resolver){
		.image = image,
		.stacks = stacks,
		.lines = lines,
		.requests = requests,
		.lossy_stacks = g_hash_table_new(NULL, NULL),
		.refined_holds = g_hash_table_new(NULL, NULL),
	};
	return samples;
}

void sample_resolver_free(struct sample_resolver *samples)
{
	g_hash_table_unref(samples->lossy_stacks);
	g_hash_table_unref(samples->refined_holds);
	g_free(samples);
}

static void restore_culprit(struct sample_resolver *samples, const struct sample_header *header,
			    struct attribution *of)
{
	const struct recent_stack *recent = recent_stack(samples->stacks, of->thread);
	bool is_from_hold =
		recent && (recent->time >= header->time ||
			   (header->held_while_blocked && recent->wait == header->wait));
	struct stack *restored =
		is_from_hold ? stack_restore_tail_caller(of->stack, recent->stack) : NULL;
	void *key = NUMBER_KEY(of->stack ? of->stack->hash : 0);
	const struct runtime_ops *runtime = samples->image->managed.ops;

	if (!restored && recent && recent->wait == header->wait &&
	    header->held_while_blocked == HOLD_MOSTLY_BLOCKED && runtime &&
	    runtime->refine.prefers_block &&
	    runtime->refine.prefers_block(of->stack, recent->stack))
		restored = stack_ref(recent->stack);
	if (restored) {
		if (g_hash_table_size(samples->lossy_stacks) < MAX_LOSSY_STACKS)
			g_hash_table_add(samples->lossy_stacks, key);
		stack_unref(of->stack);
		of->stack = restored;
	} else if (g_hash_table_contains(samples->lossy_stacks, key)) {
		of->weight *= LOSSY_WEIGHT;
	}
}

/* A block that has no sample is taken to be like the last one before the same release. */
static enum activity refine_hold(struct sample_resolver *samples,
				 const struct sample_header *header, const struct stack *release,
				 const struct stack *block, enum activity activity)
{
	const struct thread_view view = {.cause = &header->holder_cause, .is_hand_over = true};
	enum activity refined = ask_activity(samples->image, &view, block, activity);
	void *key = NUMBER_KEY(hash_mix(release ? release->hash : 0, activity));

	if (!block)
		return GPOINTER_TO_INT(g_hash_table_lookup(samples->refined_holds, key)) ?: refined;
	if (refined == activity)
		g_hash_table_remove(samples->refined_holds, key);
	else if (g_hash_table_size(samples->refined_holds) < MAX_REFINED_HOLDS)
		g_hash_table_insert(samples->refined_holds, key, GINT_TO_POINTER(refined));
	return refined;
}

static void read_holder_sample(struct sample_resolver *samples, const struct sample_header *header,
			       struct stack *stack)
{
	remote_addr lock = resolved_events_mention(
		samples->image->resolved, ask_meaning(samples->image, &header->cause).lock);

	if (!lock)
		return;

	struct blame_event *blame = array_add(samples->image->resolved->blames);

	blame->of = (struct attribution){stack_ref(stack), header->who.serial, lock,
					 (double)header->weight};
	blame->is_hand_over_sample = header->reason == SAMPLE_HAND_OVER;
	if (!blame->is_hand_over_sample) {
		note_fallback_stack(samples->stacks, header, stack);
		return;
	}

	struct wait_meaning meanwhile =
		header->held_while_blocked ? ask_meaning(samples->image, &header->holder_cause)
					   : (struct wait_meaning){.activity = ACTIVITY_RUNNING};
	const struct known_wait *latest =
		find_known_wait(samples->stacks, header->who.serial, header->wait);

	if (header->held_while_blocked)
		meanwhile.activity = refine_hold(samples, header, stack,
						 latest ? latest->stack : NULL, meanwhile.activity);
	if (meanwhile.activity == ACTIVITY_IO && latest && latest->polls_listener)
		meanwhile.activity = ACTIVITY_WAITING_FOR_WORK;
	if (header->held_while_blocked == HOLD_ENDED_BLOCKED &&
	    meanwhile.activity != ACTIVITY_WAITING_FOR_WORK)
		meanwhile.activity = ACTIVITY_RUNNING;
	blame->activity = meanwhile.activity;
	blame->inner_lock = meanwhile.lock ? meanwhile.lock->address : 0;
	restore_culprit(samples, header, &blame->of);
	note_fallback_stack(samples->stacks, header, blame->of.stack);
}

static void refine_sampled_wait(struct sample_resolver *samples, const struct thread_view *waiter,
				struct known_wait *known)
{
	struct wait_cause cause = *waiter->cause;

	if (refine_by_frames(samples->image, waiter, &cause)) {
		known->refined = true;
		known->cause = cause;
	}
}

static void note_collecting_sample(struct sample_resolver *samples, thread_id thread,
				   const struct stack *stack)
{
	struct stack *caller = stack_outside(stack, GARBAGE_COLLECTION_FRAME);

	if (caller)
		((struct collecting *)array_add(samples->image->resolved->collecting))->of =
			(struct attribution){caller, thread, .weight = 1};
}

static void read_sample(struct sample_resolver *samples, const struct sample *sample)
{
	const struct sample_header *header = &sample->header;
	const struct thread_view view = view_of_sample(sample);
	thread_id thread = header->who.serial;
	enum line_effort effort = line_effort_for(
		samples->lines,
		header->reason == SAMPLE_WAITER && !header->is_away ? &header->cause : NULL);
	struct stack *stack = ask_stack(samples->image, &view, effort);
	remote_addr pool = note_request_state(
		samples->requests, thread, header->reason == SAMPLE_WAITER ? &view : NULL, stack);

	if (header->runtime_size)
		ask_name(samples->image, thread, &view);
	if (header->reason != SAMPLE_HAND_OVER && header->reason != SAMPLE_ACQUISITION)
		note_recent_stack(samples->stacks, header, stack);
	if (header->reason == SAMPLE_WAITER) {
		struct known_wait *known = add_known_wait(samples->stacks, thread, header->wait);

		stack_replace(&known->stack, stack);
		known->line_effort = effort;
		known->stands_for = (double)header->weight;
		known->pool = pool;
		known->is_away = header->is_away;
		show_waiter(samples->image, &view, stack);
		refine_sampled_wait(samples, &view, known);
		if (stack && ask_meaning(samples->image, &header->cause).activity == ACTIVITY_IO)
			note_sampled_read(samples->image, header, stack);
		/* The runtime names the cause now: by the next sweep the process may be gone. */
		if (ask_meaning(samples->image, &header->cause).kind != WAIT_IDLE)
			note_fallback_stack(samples->stacks, header, stack);
	} else if (header->reason == SAMPLE_ACQUISITION) {
		*(struct acquisition *)array_add(
			samples->image->resolved->acquisitions) = (struct acquisition){
			{stack_ref(stack), thread,
			 resolved_events_mention(samples->image->resolved,
						 ask_meaning(samples->image, &header->cause).lock),
			 0},
			header->time};
	} else if (header->reason == SAMPLE_HAND_OVER || header->reason == SAMPLE_GVL_HOLDER) {
		read_holder_sample(samples, header, stack);
	}
	if (header->reason == SAMPLE_RUNNING || header->reason == SAMPLE_GVL_HOLDER) {
		note_running_stack(samples->stacks, thread, stack);
		*(struct attribution *)array_add(samples->image->resolved->running) =
			(struct attribution){stack_ref(stack), thread, .weight = 1};
	}
	if (header->is_away && stack &&
	    (header->reason == SAMPLE_RUNNING || header->reason == SAMPLE_GVL_HOLDER))
		((struct loop_absence *)array_add(samples->image->resolved->absences))->of =
			(struct attribution){stack_ref(stack), thread,
					     .weight = header->reason == SAMPLE_RUNNING
							       ? RUNNING_SAMPLE_INTERVAL_NS
							       : TICK_NS};
	if (header->reason == SAMPLE_RUNNING || header->reason == SAMPLE_GVL_HOLDER ||
	    header->reason == SAMPLE_COLLECTING)
		note_collecting_sample(samples, thread, stack);
	stack_unref(stack);
}

void resolve_samples(struct sample_resolver *samples, const struct raw_events *raw)
{
	for_each_pointer(const struct sample, sample, raw->samples)
		if (sample->header.reason != SAMPLE_LINE)
			read_sample(samples, sample);
}
