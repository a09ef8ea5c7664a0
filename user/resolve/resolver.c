/* Turns samples and kernel counters into resolved events. */
#include "resolve/resolver_private.h"

#define MAX_LOSSY_STACKS 1024
#define MAX_REFINED_HOLDS 1024
#define RECENT_NS 5000000000ULL
#define MAX_STAND_INS 4096
/* Longer than the daemon leaves a thread unsampled. */
#define FALLBACK_STACK_NS 15000000000ULL
/* One that costs more is not also made at each sweep. */
static const double CHEAP_TASK_POLL_SECONDS = 0.001;
/* Of a release whose culprit is missing: enough to be shown only if no other has it. */
static const double LOSSY_WEIGHT = 1e-3;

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

struct resolver *resolver_new(pid_t pid, uint64_t start_ns, struct binary_cache *binaries,
			      struct node *node, struct walk_budget *walks)
{
	struct resolver *resolver = g_new(struct resolver, 1);

	*resolver = (struct resolver){
		.pid = pid,
		.start_ns = start_ns,
		.binaries = binaries,
		.node = node_ref(node),
		.walks = walks,
		.context.threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.context.tasks = g_hash_table_new(NULL, NULL),
		.lasting_waits = lasting_waits_new(),
		.task_poll = task_poll_new(),
		.heap = heap_watch_new(walks),
		.serving = serving_new(),
		.lines = SEARCHES_LINES ? line_search_new(&resolver->context) : NULL,
		.requests.sites = array_new(sizeof(struct site_request), NULL),
		.requests.known_lines = array_new(sizeof(remote_addr), NULL),
		.known_waits = g_hash_table_new_full(NULL, NULL, NULL, known_wait_free),
		.running_stacks = g_hash_table_new_full(NULL, NULL, NULL, stack_unref),
		.recent_stacks = g_hash_table_new_full(NULL, NULL, NULL, recent_stack_free),
		.fallback_stacks = g_hash_table_new_full(NULL, NULL, NULL, recent_stack_free),
		.lossy_stacks = g_hash_table_new(NULL, NULL),
		.refined_holds = g_hash_table_new(NULL, NULL),
		.resolved = resolved_events_new(),
	};
	process_facts_init(&resolver->facts);
	return resolver;
}

struct resolver *resolver_successor(const struct resolver *resolver, bool skips)
{
	struct resolver *next = resolver_new(resolver->pid, resolver->start_ns, resolver->binaries,
					     resolver->node, resolver->walks);

	next->skips = skips;
	return next;
}

void resolver_free(struct resolver *resolver)
{
	if (resolver->managed.ops)
		resolver->managed.ops->close(resolver->managed.state);
	if (resolver->native.ops)
		resolver->native.ops->close(resolver->native.state);
	address_space_free(resolver->context.space);
	process_close(resolver->context.process);
	node_unref(resolver->node);
	g_hash_table_unref(resolver->context.threads);
	g_hash_table_unref(resolver->context.tasks);
	g_hash_table_unref(resolver->lasting_waits);
	task_poll_free(resolver->task_poll);
	heap_watch_free(resolver->heap);
	serving_free(resolver->serving);
	if (SEARCHES_LINES)
		line_search_free(resolver->lines);
	g_array_unref(resolver->requests.sites);
	g_array_unref(resolver->requests.known_lines);
	g_hash_table_unref(resolver->known_waits);
	g_hash_table_unref(resolver->running_stacks);
	g_hash_table_unref(resolver->recent_stacks);
	g_hash_table_unref(resolver->fallback_stacks);
	g_hash_table_unref(resolver->lossy_stacks);
	g_hash_table_unref(resolver->refined_holds);
	process_facts_clear(&resolver->facts);
	resolved_events_unref(resolver->resolved);
	g_free(resolver->runtime_problem);
	g_free(resolver);
}

const struct runtime_config *resolver_runtime_config(const struct resolver *resolver)
{
	return resolver->managed.ops ? &resolver->config : NULL;
}

static void *wait_key(thread_id thread, uint32_t wait)
{
	return pair_key(thread, wait);
}

struct known_wait *find_known_wait(const struct resolver *resolver, thread_id thread, uint32_t wait)
{
	return g_hash_table_lookup(resolver->known_waits, wait_key(thread, wait));
}

struct known_wait *add_known_wait(struct resolver *resolver, thread_id thread, uint32_t wait)
{
	struct known_wait *known = find_known_wait(resolver, thread, wait);

	if (!known) {
		known = g_new0(struct known_wait, 1);
		known->stands_for = 1;
		g_hash_table_insert(resolver->known_waits, wait_key(thread, wait), known);
	}
	known->needed_at_sweep = resolver->sweeps;
	return known;
}

static void *fallback_key(thread_id thread, const struct wait_cause *cause, bool is_holder)
{
	uint64_t what = cause->address ?: hash_mix(cause->site, cause->syscall);

	return NUMBER_KEY(hash_mix(hash_mix(is_holder, thread), what));
}

static void note_fallback_stack(struct resolver *resolver, const struct sample_header *header,
				struct stack *stack)
{
	if (stack && g_hash_table_size(resolver->fallback_stacks) < MAX_STAND_INS)
		g_hash_table_insert(resolver->fallback_stacks,
				    fallback_key(header->who.serial, &header->cause,
						 header->reason != SAMPLE_WAITER),
				    recent_stack_new(stack, header->time, 0));
}

/* With so little weight, it counts only if the thread has no other stack between two sweeps. */
void use_fallback_stack(const struct resolver *resolver, const struct counter_key *key,
			struct attribution *of)
{
	const struct recent_stack *recent = g_hash_table_lookup(
		resolver->fallback_stacks,
		fallback_key(key->thread, &key->cause, key->type == COUNTER_BLAME));

	if (recent && !of->stack) {
		of->stack = stack_ref(recent->stack);
		of->weight = 1;
	}
}

static void restore_culprit(struct resolver *resolver, const struct sample_header *header,
			    struct attribution *of)
{
	const struct recent_stack *recent =
		g_hash_table_lookup(resolver->recent_stacks, NUMBER_KEY(of->thread));
	bool is_from_hold =
		recent && (recent->time >= header->time ||
			   (header->held_while_blocked && recent->wait == header->wait));
	struct stack *restored =
		is_from_hold ? stack_restore_tail_caller(of->stack, recent->stack) : NULL;
	void *key = NUMBER_KEY(of->stack ? of->stack->hash : 0);

	if (restored) {
		if (g_hash_table_size(resolver->lossy_stacks) < MAX_LOSSY_STACKS)
			g_hash_table_add(resolver->lossy_stacks, key);
		stack_unref(of->stack);
		of->stack = restored;
	} else if (g_hash_table_contains(resolver->lossy_stacks, key)) {
		of->weight *= LOSSY_WEIGHT;
	}
}

/* A block that has no sample is taken to be like the last one before the same release. */
static enum activity refine_hold(struct resolver *resolver, const struct sample_header *header,
				 const struct stack *release, const struct stack *block,
				 enum activity activity)
{
	const struct thread_view view = {.cause = &header->holder_cause, .is_hand_over = true};
	enum activity refined = ask_activity(resolver, &view, block, activity);
	void *key = NUMBER_KEY(hash_mix(release ? release->hash : 0, activity));

	if (!block)
		return GPOINTER_TO_INT(g_hash_table_lookup(resolver->refined_holds, key))
			       ?: refined;
	if (refined == activity)
		g_hash_table_remove(resolver->refined_holds, key);
	else if (g_hash_table_size(resolver->refined_holds) < MAX_REFINED_HOLDS)
		g_hash_table_insert(resolver->refined_holds, key, GINT_TO_POINTER(refined));
	return refined;
}

static void read_holder_sample(struct resolver *resolver, const struct sample_header *header,
			       struct stack *stack)
{
	remote_addr lock = resolved_events_mention(resolver->resolved,
						   ask_meaning(resolver, &header->cause).lock);

	if (!lock)
		return;

	struct blame_event *blame = array_add(resolver->resolved->blames);

	blame->of = (struct attribution){stack_ref(stack), header->who.serial, lock,
					 (double)header->weight};
	blame->is_hand_over_sample = header->reason == SAMPLE_HAND_OVER;
	if (!blame->is_hand_over_sample) {
		note_fallback_stack(resolver, header, stack);
		return;
	}

	struct wait_meaning meanwhile =
		header->held_while_blocked ? ask_meaning(resolver, &header->holder_cause)
					   : (struct wait_meaning){.activity = ACTIVITY_RUNNING};

	const struct known_wait *latest =
		find_known_wait(resolver, header->who.serial, header->wait);

	if (header->held_while_blocked)
		meanwhile.activity = refine_hold(resolver, header, stack,
						 latest ? latest->stack : NULL, meanwhile.activity);
	if (meanwhile.activity == ACTIVITY_IO && latest && latest->polls_listener)
		meanwhile.activity = ACTIVITY_WAITING_FOR_WORK;
	if (header->held_while_blocked == HOLD_ENDED_BLOCKED &&
	    meanwhile.activity != ACTIVITY_WAITING_FOR_WORK)
		meanwhile.activity = ACTIVITY_RUNNING;
	blame->activity = meanwhile.activity;
	blame->inner_lock = meanwhile.lock ? meanwhile.lock->address : 0;
	restore_culprit(resolver, header, &blame->of);
	note_fallback_stack(resolver, header, blame->of.stack);
}

static void note_recent_stack(struct resolver *resolver, const struct sample_header *header,
			      struct stack *stack)
{
	g_hash_table_insert(resolver->recent_stacks, NUMBER_KEY(header->who.serial),
			    recent_stack_new(stack, header->time,
					     header->reason == SAMPLE_WAITER ? header->wait : 0));
}

static void refine_sampled_wait(struct resolver *resolver, const struct thread_view *waiter,
				struct known_wait *known)
{
	const struct runtime *managed = &resolver->managed;
	struct wait_cause cause = *waiter->cause;

	if (managed->ops && managed->ops->refine_by_frames &&
	    managed->ops->refine_by_frames(managed->state, waiter, &cause)) {
		known->refined = true;
		known->cause = cause;
	}
}

struct thread_view view_of_sample(const struct sample *sample)
{
	const struct sample_header *header = &sample->header;

	return (struct thread_view){
		.regs = &header->regs,
		.cause = &header->cause,
		.stack = {header->regs.value[USER_SP],
			  (const uint8_t *)sample->data + header->runtime_size, header->stack_size},
		.runtime_copy = sample->data,
		.runtime_size = header->runtime_size,
		.lock_bytes = header->has_lock_bytes ? header->lock_bytes : NULL,
		.is_hand_over = header->reason == SAMPLE_HAND_OVER,
		.time = header->copied_at,
		.sampled_tid = (pid_t)header->who.inner_tid,
	};
}

static void read_sample(struct resolver *resolver, const struct sample *sample)
{
	const struct sample_header *header = &sample->header;
	const struct thread_view view = view_of_sample(sample);
	thread_id thread = header->who.serial;
	enum line_effort effort =
		line_effort_for(resolver, header->reason == SAMPLE_WAITER ? &header->cause : NULL);
	struct stack *stack = ask_stack(resolver, &view, effort);
	remote_addr pool = note_request_state(
		resolver, thread, header->reason == SAMPLE_WAITER ? &view : NULL, stack);

	if (header->runtime_size)
		ask_name(resolver, thread, &view);
	if (header->reason != SAMPLE_HAND_OVER && header->reason != SAMPLE_ACQUISITION)
		note_recent_stack(resolver, header, stack);
	if (header->reason == SAMPLE_WAITER) {
		struct known_wait *known = add_known_wait(resolver, thread, header->wait);

		stack_replace(&known->stack, stack);
		known->line_effort = effort;
		known->stands_for = (double)header->weight;
		known->pool = pool;
		show_waiter(resolver, &view, stack);
		refine_sampled_wait(resolver, &view, known);
		/* The runtime names the cause now: by the next sweep the process may be gone. */
		if (ask_meaning(resolver, &header->cause).kind != WAIT_IDLE)
			note_fallback_stack(resolver, header, stack);
	} else if (header->reason == SAMPLE_ACQUISITION) {
		*(struct acquisition *)array_add(
			resolver->resolved->acquisitions) = (struct acquisition){
			{stack_ref(stack), thread,
			 resolved_events_mention(resolver->resolved,
						 ask_meaning(resolver, &header->cause).lock),
			 0},
			header->time};
	} else if (header->reason == SAMPLE_HAND_OVER || header->reason == SAMPLE_GVL_HOLDER) {
		read_holder_sample(resolver, header, stack);
	}
	if (header->reason == SAMPLE_RUNNING || header->reason == SAMPLE_GVL_HOLDER) {
		g_hash_table_insert(resolver->running_stacks, NUMBER_KEY(thread), stack_ref(stack));
		*(struct attribution *)array_add(resolver->resolved->running) =
			(struct attribution){stack_ref(stack), thread, .weight = 1};
	}
	if (header->reason == SAMPLE_RUNNING || header->reason == SAMPLE_GVL_HOLDER ||
	    header->reason == SAMPLE_COLLECTING)
		note_collecting_sample(resolver, thread, stack);
	stack_unref(stack);
}

/* Of a wait that began in mid-block, only the time since a sweep found it is certain. */
static void shorten_to_certain(struct known_wait *known, struct timed_wait *wait)
{
	known->certain_ns += wait->time.ns;
	wait->time.longest_ns = known->certain_ns;
	wait->time.finished_ns = wait->time.finished * known->certain_ns;
	wait->bucket = duration_bucket(known->certain_ns);
}

static bool is_refined(const struct known_wait *known, const struct counter_key *key)
{
	return known && known->refined && key->type == COUNTER_WAIT;
}

static bool is_before_refined_wait(const struct resolver *resolver, const struct known_wait *known)
{
	return known->began_at && known->began_at_sweep == resolver->sweeps;
}

struct wait_meaning explain_counter(struct resolver *resolver, const struct counter_key *key,
				    struct attribution *of)
{
	const struct known_wait *known = find_known_wait(resolver, key->thread, key->wait);
	bool refined = is_refined(known, key);
	struct wait_meaning meaning =
		refined && is_before_refined_wait(resolver, known)
			? (struct wait_meaning){.kind = WAIT_IDLE}
			: meaning_at(resolver, key->thread, refined ? &known->cause : &key->cause,
				     known ? known->stack : NULL, known ? known->pool : 0);

	*of = (struct attribution){stack_ref(known ? known->stack : NULL), key->thread,
				   resolved_events_mention(resolver->resolved, meaning.lock), 0};
	return meaning;
}

static void read_counter(struct resolver *resolver, const struct raw_counter *counter)
{
	struct resolved_events *resolved = resolver->resolved;
	const struct counter_key *key = &counter->key;
	struct known_wait *known = find_known_wait(resolver, key->thread, key->wait);
	bool refined = is_refined(known, key);
	struct attribution of;
	struct wait_meaning meaning = explain_counter(resolver, key, &of);

	if (key->type == COUNTER_WAIT) {
		const struct timed_wait unsampled = {.of.thread = key->thread,
						     .time = counter->value.wait,
						     .activity = meaning.activity};

		if (!of.stack &&
		    split_wait(resolver, refined ? &known->cause : &key->cause, &unsampled))
			return;

		struct timed_wait *wait = array_add(resolved->waits);

		of.weight = known ? known->stands_for * (double)counter->value.wait.ns : 0;
		use_fallback_stack(resolver, key, &of);
		*wait = (struct timed_wait){of,
					    meaning.kind,
					    key->wait,
					    counter->value.wait,
					    key->cause.class == CAUSE_RUNTIME_LOCK,
					    key->bucket,
					    meaning.activity};
		/* BPF never counted a refined wait in any queue, and the tick blames for the GVL.
		 */
		if (refined)
			wait->time.abandoned_ns = wait->time.ns;
		else if (meaning.kind == WAIT_GVL)
			wait->time.abandoned_ns = 0;
		if (refined && known->began_at && !is_before_refined_wait(resolver, known))
			shorten_to_certain(known, wait);
	} else if (key->type == COUNTER_BLAME) {
		of.weight = known ? known->stands_for * (double)counter->value.blame.ns : 0;
		use_fallback_stack(resolver, key, &of);
		*(struct blame_event *)array_add(resolved->blames) =
			(struct blame_event){of, .time = counter->value.blame};
	} else {
		*(struct futex_calls *)array_add(resolved->futex_calls) =
			(struct futex_calls){of, counter->value.futex};
	}
}

/* A wait that ends during a sweep is counted at the next, so each is kept for one more. */
static gboolean is_finished(void *key, void *known, void *resolver)
{
	(void)key;
	return ((struct known_wait *)known)->needed_at_sweep <
	       ((struct resolver *)resolver)->sweeps;
}

static gboolean is_older(void *key, void *recent, void *time)
{
	(void)key;
	return (int64_t)(((struct recent_stack *)recent)->time - *(uint64_t *)time) < 0;
}

struct resolved_events *resolver_resolve(struct resolver *resolver, const struct raw_events *raw)
{
	resolver_identify(resolver, raw);
	resolver->has_timeline = raw->has_timeline;
	note_line_needs(resolver, raw);
	for_each_pointer(const struct sample, sample, raw->samples)
		if (sample->header.reason != SAMPLE_LINE)
			read_sample(resolver, sample);
	read_lines(resolver, raw);
	if (!raw->has_ended &&
	    (raw->is_task_poll || ((raw->is_probe || raw->has_sweep) &&
				   resolver_task_poll_cost(resolver) < CHEAP_TASK_POLL_SECONDS)))
		poll_tasks(resolver);
	if (!raw->has_sweep)
		return NULL;
	allow_reads(resolver, raw->raw_states->len);
	if (resolver->context.process && !raw->has_ended)
		read_sweep(resolver, raw);
	report_tasks(resolver, raw);
	for_each_element(const struct raw_counter, counter, raw->counters)
		learn_split(resolver, counter);
	for_each_element(const struct raw_counter, counter, raw->counters)
		if (counter->key.type == COUNTER_COLLECTING)
			note_collecting_ticks(resolver, counter);
		else
			read_counter(resolver, counter);
	for_each_element(const struct span_event, event, raw->spans)
		read_span(resolver, event);
	if (resolver->context.process && !raw->has_ended) {
		survey_servers(resolver, raw);
		list_lasting_waits(resolver, raw);
		list_idle_hangs(resolver, raw);
	}
	allow_reads(resolver, 0);
	poll_heap(resolver, raw);
	resolver_report_facts(resolver, raw);
	note_unaccepted_clients(resolver, raw, &resolver->resolved->facts);
	g_hash_table_foreach_remove(resolver->known_waits, is_finished, resolver);
	g_hash_table_foreach_remove(resolver->recent_stacks, is_older,
				    &(uint64_t){raw->sweep_time - RECENT_NS});
	g_hash_table_foreach_remove(resolver->fallback_stacks, is_older,
				    &(uint64_t){raw->sweep_time - FALLBACK_STACK_NS});
	resolver->sweeps++;

	struct resolved_events *resolved = resolver->resolved;

	resolved->time = raw->sweep_time;
	resolved->has_timeline = raw->has_timeline;
	resolver->resolved = resolved_events_new();
	return resolved;
}
