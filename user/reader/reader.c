/* Turns samples and tallies into a reading. */
#include "reader/reader_private.h"

#define MAX_LOSSY_STACKS 1024
#define MAX_REFINED_HOLDS 1024
#define RECENT_NS 5000000000ULL
#define MAX_STAND_INS 4096
/* Longer than the daemon leaves a thread unsampled. */
#define STAND_IN_NS 15000000000ULL
/* One that costs more is not also made at each sweep. */
static const double CHEAP_ROLL_CALL_SECONDS = 0.001;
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

struct reader *reader_new(pid_t pid, uint64_t start_ns, struct binary_cache *binaries,
			  struct node *node, struct walk_budget *walks)
{
	struct reader *reader = g_new(struct reader, 1);

	*reader = (struct reader){
		.pid = pid,
		.start_ns = start_ns,
		.binaries = binaries,
		.node = node_ref(node),
		.walks = walks,
		.context.threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.context.guests = g_hash_table_new(NULL, NULL),
		.lasting_waits = lasting_waits_new(),
		.roll_call = roll_call_new(),
		.heap = heap_watch_new(walks),
		.serving = serving_new(),
		.lines = SEARCHES_LINES ? line_search_new(&reader->context) : NULL,
		.orders.sites = array_new(sizeof(struct site_order), NULL),
		.orders.known_lines = array_new(sizeof(remote_addr), NULL),
		.known_waits = g_hash_table_new_full(NULL, NULL, NULL, known_wait_free),
		.running_stacks = g_hash_table_new_full(NULL, NULL, NULL, stack_unref),
		.recent_stacks = g_hash_table_new_full(NULL, NULL, NULL, recent_stack_free),
		.stand_ins = g_hash_table_new_full(NULL, NULL, NULL, recent_stack_free),
		.lossy_stacks = g_hash_table_new(NULL, NULL),
		.refined_holds = g_hash_table_new(NULL, NULL),
		.reading = reading_new(),
	};
	process_facts_init(&reader->facts);
	return reader;
}

struct reader *reader_successor(const struct reader *reader, bool skips)
{
	struct reader *next = reader_new(reader->pid, reader->start_ns, reader->binaries,
					 reader->node, reader->walks);

	next->skips = skips;
	return next;
}

void reader_free(struct reader *reader)
{
	if (reader->managed.ops)
		reader->managed.ops->close(reader->managed.state);
	if (reader->native.ops)
		reader->native.ops->close(reader->native.state);
	address_space_free(reader->context.space);
	process_close(reader->context.process);
	node_unref(reader->node);
	g_hash_table_unref(reader->context.threads);
	g_hash_table_unref(reader->context.guests);
	g_hash_table_unref(reader->lasting_waits);
	roll_call_free(reader->roll_call);
	heap_watch_free(reader->heap);
	serving_free(reader->serving);
	if (SEARCHES_LINES)
		line_search_free(reader->lines);
	g_array_unref(reader->orders.sites);
	g_array_unref(reader->orders.known_lines);
	g_hash_table_unref(reader->known_waits);
	g_hash_table_unref(reader->running_stacks);
	g_hash_table_unref(reader->recent_stacks);
	g_hash_table_unref(reader->stand_ins);
	g_hash_table_unref(reader->lossy_stacks);
	g_hash_table_unref(reader->refined_holds);
	process_facts_clear(&reader->facts);
	reading_unref(reader->reading);
	g_free(reader->runtime_problem);
	g_free(reader);
}

const struct runtime_config *reader_runtime_config(const struct reader *reader)
{
	return reader->managed.ops ? &reader->config : NULL;
}

static void *wait_key(thread_id thread, uint32_t wait)
{
	return pair_key(thread, wait);
}

struct known_wait *find_known_wait(const struct reader *reader, thread_id thread, uint32_t wait)
{
	return g_hash_table_lookup(reader->known_waits, wait_key(thread, wait));
}

struct known_wait *add_known_wait(struct reader *reader, thread_id thread, uint32_t wait)
{
	struct known_wait *known = find_known_wait(reader, thread, wait);

	if (!known) {
		known = g_new0(struct known_wait, 1);
		known->stands_for = 1;
		g_hash_table_insert(reader->known_waits, wait_key(thread, wait), known);
	}
	known->needed_at_sweep = reader->sweeps;
	return known;
}

static void *stand_in_key(thread_id thread, const struct wait_cause *cause, bool is_holder)
{
	uint64_t what = cause->address ?: hash_mix(cause->site, cause->syscall);

	return NUMBER_KEY(hash_mix(hash_mix(is_holder, thread), what));
}

static void note_stand_in(struct reader *reader, const struct sample_header *header,
			  struct stack *stack)
{
	if (stack && g_hash_table_size(reader->stand_ins) < MAX_STAND_INS)
		g_hash_table_insert(reader->stand_ins,
				    stand_in_key(header->who.serial, &header->cause,
						 header->reason != SAMPLE_WAITER),
				    recent_stack_new(stack, header->time, 0));
}

/* With so little weight, it counts only if the thread has no other stack between two sweeps. */
void use_stand_in(const struct reader *reader, const struct tally_key *key, struct attribution *of)
{
	const struct recent_stack *recent =
		g_hash_table_lookup(reader->stand_ins, stand_in_key(key->thread, &key->cause,
								    key->type == TALLY_BLAME));

	if (recent && !of->stack) {
		of->stack = stack_ref(recent->stack);
		of->weight = 1;
	}
}

static void restore_culprit(struct reader *reader, const struct sample_header *header,
			    struct attribution *of)
{
	const struct recent_stack *recent =
		g_hash_table_lookup(reader->recent_stacks, NUMBER_KEY(of->thread));
	bool is_from_hold =
		recent && (recent->time >= header->time ||
			   (header->held_while_blocked && recent->wait == header->wait));
	struct stack *restored =
		is_from_hold ? stack_restore_tail_caller(of->stack, recent->stack) : NULL;
	void *key = NUMBER_KEY(of->stack ? of->stack->hash : 0);

	if (restored) {
		if (g_hash_table_size(reader->lossy_stacks) < MAX_LOSSY_STACKS)
			g_hash_table_add(reader->lossy_stacks, key);
		stack_unref(of->stack);
		of->stack = restored;
	} else if (g_hash_table_contains(reader->lossy_stacks, key)) {
		of->weight *= LOSSY_WEIGHT;
	}
}

/* A block that has no sample is taken to be like the last one before the same release. */
static enum activity refine_hold(struct reader *reader, const struct sample_header *header,
				 const struct stack *release, const struct stack *block,
				 enum activity activity)
{
	const struct thread_view view = {.cause = &header->holder_cause, .is_hand_over = true};
	enum activity refined = ask_activity(reader, &view, block, activity);
	void *key = NUMBER_KEY(hash_mix(release ? release->hash : 0, activity));

	if (!block)
		return GPOINTER_TO_INT(g_hash_table_lookup(reader->refined_holds, key)) ?: refined;
	if (refined == activity)
		g_hash_table_remove(reader->refined_holds, key);
	else if (g_hash_table_size(reader->refined_holds) < MAX_REFINED_HOLDS)
		g_hash_table_insert(reader->refined_holds, key, GINT_TO_POINTER(refined));
	return refined;
}

static void read_holder_sample(struct reader *reader, const struct sample_header *header,
			       struct stack *stack)
{
	remote_addr lock =
		reading_mention(reader->reading, ask_meaning(reader, &header->cause).lock);

	if (!lock)
		return;

	struct charge *charge = array_add(reader->reading->charges);

	charge->of = (struct attribution){stack_ref(stack), header->who.serial, lock,
					  (double)header->weight};
	charge->is_hand_over_sample = header->reason == SAMPLE_HAND_OVER;
	if (!charge->is_hand_over_sample) {
		note_stand_in(reader, header, stack);
		return;
	}

	struct wait_meaning meanwhile =
		header->held_while_blocked ? ask_meaning(reader, &header->holder_cause)
					   : (struct wait_meaning){.activity = ACTIVITY_RUNNING};

	const struct known_wait *latest = find_known_wait(reader, header->who.serial, header->wait);

	if (header->held_while_blocked)
		meanwhile.activity = refine_hold(reader, header, stack,
						 latest ? latest->stack : NULL, meanwhile.activity);
	if (meanwhile.activity == ACTIVITY_IO && latest && latest->polls_listener)
		meanwhile.activity = ACTIVITY_WAITING_FOR_WORK;
	if (header->held_while_blocked == HOLD_ENDED_BLOCKED &&
	    meanwhile.activity != ACTIVITY_WAITING_FOR_WORK)
		meanwhile.activity = ACTIVITY_RUNNING;
	charge->activity = meanwhile.activity;
	charge->inner_lock = meanwhile.lock ? meanwhile.lock->address : 0;
	restore_culprit(reader, header, &charge->of);
	note_stand_in(reader, header, charge->of.stack);
}

static void note_recent_stack(struct reader *reader, const struct sample_header *header,
			      struct stack *stack)
{
	g_hash_table_insert(reader->recent_stacks, NUMBER_KEY(header->who.serial),
			    recent_stack_new(stack, header->time,
					     header->reason == SAMPLE_WAITER ? header->wait : 0));
}

static void refine_sampled_wait(struct reader *reader, const struct thread_view *waiter,
				struct known_wait *known)
{
	const struct runtime *managed = &reader->managed;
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

static void read_sample(struct reader *reader, const struct sample *sample)
{
	const struct sample_header *header = &sample->header;
	const struct thread_view view = view_of_sample(sample);
	thread_id thread = header->who.serial;
	enum line_effort effort =
		line_effort_for(reader, header->reason == SAMPLE_WAITER ? &header->cause : NULL);
	struct stack *stack = ask_stack(reader, &view, effort);
	remote_addr pool =
		note_duty(reader, thread, header->reason == SAMPLE_WAITER ? &view : NULL, stack);

	if (header->runtime_size)
		ask_name(reader, thread, &view);
	if (header->reason != SAMPLE_HAND_OVER && header->reason != SAMPLE_TAKE)
		note_recent_stack(reader, header, stack);
	if (header->reason == SAMPLE_WAITER) {
		struct known_wait *known = add_known_wait(reader, thread, header->wait);

		stack_replace(&known->stack, stack);
		known->line_effort = effort;
		known->stands_for = (double)header->weight;
		known->pool = pool;
		show_waiter(reader, &view, stack);
		refine_sampled_wait(reader, &view, known);
		/* The runtime names the cause now: by the next sweep the process may be gone. */
		if (ask_meaning(reader, &header->cause).kind != WAIT_IDLE)
			note_stand_in(reader, header, stack);
	} else if (header->reason == SAMPLE_TAKE) {
		*(struct take *)array_add(reader->reading->takes) = (struct take){
			{stack_ref(stack), thread,
			 reading_mention(reader->reading, ask_meaning(reader, &header->cause).lock),
			 0},
			header->time};
	} else if (header->reason == SAMPLE_HAND_OVER || header->reason == SAMPLE_GVL_HOLDER) {
		read_holder_sample(reader, header, stack);
	}
	if (header->reason == SAMPLE_RUNNING || header->reason == SAMPLE_GVL_HOLDER) {
		g_hash_table_insert(reader->running_stacks, NUMBER_KEY(thread), stack_ref(stack));
		*(struct attribution *)array_add(reader->reading->running) =
			(struct attribution){stack_ref(stack), thread, .weight = 1};
	}
	if (header->reason == SAMPLE_RUNNING || header->reason == SAMPLE_GVL_HOLDER ||
	    header->reason == SAMPLE_COLLECTING)
		note_collecting_sample(reader, thread, stack);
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

static bool is_refined(const struct known_wait *known, const struct tally_key *key)
{
	return known && known->refined && key->type == TALLY_WAIT;
}

static bool is_before_refined_wait(const struct reader *reader, const struct known_wait *known)
{
	return known->began_at && known->began_at_sweep == reader->sweeps;
}

struct wait_meaning explain_tally(struct reader *reader, const struct tally_key *key,
				  struct attribution *of)
{
	const struct known_wait *known = find_known_wait(reader, key->thread, key->wait);
	bool refined = is_refined(known, key);
	struct wait_meaning meaning =
		refined && is_before_refined_wait(reader, known)
			? (struct wait_meaning){.kind = WAIT_IDLE}
			: meaning_at(reader, key->thread, refined ? &known->cause : &key->cause,
				     known ? known->stack : NULL, known ? known->pool : 0);

	*of = (struct attribution){stack_ref(known ? known->stack : NULL), key->thread,
				   reading_mention(reader->reading, meaning.lock), 0};
	return meaning;
}

static void read_tally(struct reader *reader, const struct raw_tally *tally)
{
	struct reading *reading = reader->reading;
	const struct tally_key *key = &tally->key;
	struct known_wait *known = find_known_wait(reader, key->thread, key->wait);
	bool refined = is_refined(known, key);
	struct attribution of;
	struct wait_meaning meaning = explain_tally(reader, key, &of);

	if (key->type == TALLY_WAIT) {
		const struct timed_wait unsampled = {.of.thread = key->thread,
						     .time = tally->value.wait,
						     .activity = meaning.activity};

		if (!of.stack &&
		    split_wait(reader, refined ? &known->cause : &key->cause, &unsampled))
			return;

		struct timed_wait *wait = array_add(reading->waits);

		of.weight = known ? known->stands_for * (double)tally->value.wait.ns : 0;
		use_stand_in(reader, key, &of);
		*wait = (struct timed_wait){of,
					    meaning.kind,
					    key->wait,
					    tally->value.wait,
					    key->cause.class == CAUSE_RUNTIME_LOCK,
					    key->bucket,
					    meaning.activity};
		/* BPF never counted a refined wait in any queue, and the tick charges for the GVL.
		 */
		if (refined)
			wait->time.abandoned_ns = wait->time.ns;
		else if (meaning.kind == WAIT_GVL)
			wait->time.abandoned_ns = 0;
		if (refined && known->began_at && !is_before_refined_wait(reader, known))
			shorten_to_certain(known, wait);
	} else if (key->type == TALLY_BLAME) {
		of.weight = known ? known->stands_for * (double)tally->value.blame.ns : 0;
		use_stand_in(reader, key, &of);
		*(struct charge *)array_add(reading->charges) =
			(struct charge){of, .time = tally->value.blame};
	} else {
		*(struct futex_calls *)array_add(reading->futex_calls) =
			(struct futex_calls){of, tally->value.futex};
	}
}

/* A wait that ends during a sweep is tallied at the next, so each is kept for one more. */
static gboolean is_finished(void *key, void *known, void *reader)
{
	(void)key;
	return ((struct known_wait *)known)->needed_at_sweep < ((struct reader *)reader)->sweeps;
}

static gboolean is_older(void *key, void *recent, void *time)
{
	(void)key;
	return (int64_t)(((struct recent_stack *)recent)->time - *(uint64_t *)time) < 0;
}

struct reading *reader_read(struct reader *reader, const struct batch *batch)
{
	reader_identify(reader, batch);
	reader->has_timeline = batch->has_timeline;
	note_line_needs(reader, batch);
	for_each_pointer(const struct sample, sample, batch->samples)
		if (sample->header.reason != SAMPLE_LINE)
			read_sample(reader, sample);
	read_lines(reader, batch);
	if (!batch->has_ended &&
	    (batch->is_roll_call || ((batch->is_probe || batch->has_sweep) &&
				     reader_roll_call_cost(reader) < CHEAP_ROLL_CALL_SECONDS)))
		call_roll(reader);
	if (!batch->has_sweep)
		return NULL;
	allow_reads(reader, batch->rows->len);
	if (reader->context.process && !batch->has_ended)
		read_sweep(reader, batch);
	report_guests(reader, batch);
	for_each_element(const struct raw_tally, tally, batch->tallies)
		learn_mix(reader, tally);
	for_each_element(const struct raw_tally, tally, batch->tallies)
		if (tally->key.type == TALLY_COLLECTING)
			note_collecting_ticks(reader, tally);
		else
			read_tally(reader, tally);
	for_each_element(const struct interval_event, event, batch->intervals)
		read_interval(reader, event);
	if (reader->context.process && !batch->has_ended) {
		survey_servers(reader, batch);
		list_lasting_waits(reader, batch);
		list_idle_hangs(reader, batch);
	}
	allow_reads(reader, 0);
	poll_heap(reader, batch);
	reader_report_facts(reader, batch);
	note_unaccepted_clients(reader, batch, &reader->reading->facts);
	g_hash_table_foreach_remove(reader->known_waits, is_finished, reader);
	g_hash_table_foreach_remove(reader->recent_stacks, is_older,
				    &(uint64_t){batch->sweep_time - RECENT_NS});
	g_hash_table_foreach_remove(reader->stand_ins, is_older,
				    &(uint64_t){batch->sweep_time - STAND_IN_NS});
	reader->sweeps++;

	struct reading *reading = reader->reading;

	reading->time = batch->sweep_time;
	reading->has_timeline = batch->has_timeline;
	reader->reading = reading_new();
	return reading;
}
