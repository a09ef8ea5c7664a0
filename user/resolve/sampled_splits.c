#include "resolve/sampled_splits.h"

#include "runtime/native/syscalls.h"

#define SPLIT_PARTS 4
#define MAX_SPLITS 16384
#define SWEEPS_PER_SPLIT_EXPIRY 300
/* Each wait that is seen leaves this much of the weight of those before it. */
static const double SPLIT_MEMORY = 0.9;
static const double SHARED_SPLIT_MEMORY = 0.99;
#define ALL_THREADS 0
/* A longer wait gets a stack of its own, and says little of the others. */
#define MAX_WEIGHED_NS 1000000000
#define LONG_WAIT_WEIGHT 1000000

/* A thread may wait for work just as it once did for a connection, so stacks must keep showing it.
 */
#define POOL_TRUST_SWEEPS 5
#define SWEEPS_PER_RECHECK 8

struct split_part {
	enum wait_kind kind;
	remote_addr pool;
	struct stack *stack; /* the latest */
	double weight;
};

struct sampled_split {
	struct split_part parts[SPLIT_PARTS];
	bool was_used;
};

struct sampled_splits {
	const struct process_image *image;
	struct known_pools *pools;
	const struct request_states *requests;
	GHashTable *by_cause; /* struct sampled_split, by thread and cause */
};

static void split_free(void *data)
{
	struct sampled_split *split = data;

	for (int i = 0; i < SPLIT_PARTS; i++)
		stack_unref(split->parts[i].stack);
	g_free(split);
}

struct sampled_splits *sampled_splits_new(const struct process_image *image,
					  struct known_pools *pools,
					  const struct request_states *requests)
{
	struct sampled_splits *splits = g_new(struct sampled_splits, 1);

	*splits = (struct sampled_splits){
		.image = image,
		.pools = pools,
		.requests = requests,
		.by_cause = g_hash_table_new_full(NULL, NULL, NULL, split_free),
	};
	return splits;
}

void sampled_splits_free(struct sampled_splits *splits)
{
	g_hash_table_unref(splits->by_cause);
	g_free(splits);
}

static void *split_key(thread_id thread, const struct wait_cause *cause)
{
	uint64_t call = hash_mix(hash_mix(cause->site, common_syscall(cause->syscall)),
				 cause->shape << 8 | (cause->flags & CAUSE_TIMED));

	return NUMBER_KEY(hash_mix(call, thread));
}

static struct sampled_split *find_split(const struct sampled_splits *splits, thread_id thread,
					const struct wait_cause *cause)
{
	return g_hash_table_lookup(splits->by_cause, split_key(thread, cause));
}

static struct split_part *part_for(struct sampled_split *split, enum wait_kind kind,
				   remote_addr pool)
{
	struct split_part *lightest = split->parts;

	for (struct split_part *part = split->parts; part < split->parts + SPLIT_PARTS; part++) {
		if (part->weight > 0 && part->kind == kind && part->pool == pool)
			return part;
		lightest = part->weight < lightest->weight ? part : lightest;
	}
	lightest->weight = 0;
	return lightest;
}

static void add_to_split(const struct sampled_splits *splits, thread_id thread,
			 const struct wait_cause *cause, struct split_part seen)
{

	struct sampled_split *split = find_split(splits, thread, cause);

	if (!split && g_hash_table_size(splits->by_cause) >= MAX_SPLITS)
		return;
	if (!split) {
		split = g_new0(struct sampled_split, 1);
		g_hash_table_insert(splits->by_cause, split_key(thread, cause), split);
	}

	struct split_part *part = part_for(split, seen.kind, seen.pool);

	for (int i = 0; i < SPLIT_PARTS; i++)
		split->parts[i].weight *=
			thread == ALL_THREADS ? SHARED_SPLIT_MEMORY : SPLIT_MEMORY;
	part->kind = seen.kind;
	part->pool = seen.pool;
	part->weight += seen.weight;
	stack_replace(&part->stack, seen.stack);
	split->was_used = true;
}

void learn_split(struct sampled_splits *splits, const struct raw_counter *counter,
		 const struct known_wait *known)
{
	const struct counter_key *key = &counter->key;

	if (key->type != COUNTER_WAIT || !known || !known->stack || !is_server(splits->requests))
		return;

	const struct wait_cause *cause = known->refined ? &known->cause : &key->cause;

	if (!depends_on_frames(ask_meaning(splits->image, cause)))
		return;

	enum wait_kind kind =
		meaning_at(splits, key->thread, cause, known->stack, known->pool).kind;
	const struct split_part seen = {
		kind, kind == WAIT_POOL ? known->pool : 0, kind == WAIT_IDLE ? NULL : known->stack,
		counter->value.wait.longest_ns > MAX_WEIGHED_NS
			? LONG_WAIT_WEIGHT
			: known->stands_for * (double)(counter->value.wait.ns + 1)};
	note_pool_waiter(splits->pools, seen.pool);
	add_to_split(splits, key->thread, cause, seen);
	add_to_split(splits, ALL_THREADS, cause, seen);
}

/* A thread that has none yet is taken to be like the others, if it is a worker or they queue. */
static struct sampled_split *best_split(const struct sampled_splits *splits, thread_id thread,
					const struct wait_cause *cause)
{
	struct sampled_split *own = find_split(splits, thread, cause);
	struct sampled_split *shared = own ? NULL : find_split(splits, ALL_THREADS, cause);

	for (int i = 0; shared && i < SPLIT_PARTS; i++)
		if (shared->parts[i].pool || worker_rule(splits->requests, thread))
			return shared;
	return own;
}

bool is_split_in_doubt(struct sampled_splits *splits, const struct raw_thread_state *raw_state)
{
	const struct sampled_split *split =
		find_split(splits, raw_state->who.serial, &raw_state->cause);
	struct wait_meaning meaning = ask_meaning(splits->image, &raw_state->cause);
	bool is_due = (raw_state->who.serial + splits->image->sweeps) % SWEEPS_PER_RECHECK == 0;

	if (!is_server(splits->requests) || !depends_on_frames(meaning))
		return false;
	for (int i = 0; split && i < SPLIT_PARTS; i++) {
		const struct split_part *part = &split->parts[i];
		unsigned int unseen = sweeps_since_pool_waiter(splits->pools, part->pool);

		if (part->weight <= 0 || part->kind == WAIT_IDLE)
			continue;
		if ((unseen && unseen <= POOL_TRUST_SWEEPS) ||
		    (is_due && (part->pool || meaning.activity == ACTIVITY_WAITING_FOR_WORK)))
			return true;
	}
	return !split;
}

static struct split_part trusted(const struct sampled_splits *splits, const struct split_part *part)
{
	return part->pool && sweeps_since_pool_waiter(splits->pools, part->pool) > POOL_TRUST_SWEEPS
		       ? (struct split_part){WAIT_IDLE, .weight = part->weight}
		       : *part;
}

static uint64_t part_of(uint64_t whole, double from, double to)
{
	return (uint64_t)((double)whole * to + 0.5) - (uint64_t)((double)whole * from + 0.5);
}

/* `from` and `to` are fractions, so that the parts add up to the whole exactly. */
static void add_part(struct sampled_splits *splits, const struct timed_wait *whole,
		     struct split_part part, double from, double to)
{
	struct timed_wait *wait = array_add(splits->image->resolved->waits);
	struct wait_counter *time = &wait->time;

	*wait = (struct timed_wait){
		{stack_ref(part.stack), whole->of.thread,
		 resolved_events_mention(splits->image->resolved,
					 pool_identity(splits->pools, part.pool)),
		 1},
		part.kind,
		.time = {.ns = part_of(whole->time.ns, from, to),
			 .runnable_ns = part_of(whole->time.runnable_ns, from, to),
			 .stalled_ns = part_of(whole->time.stalled_ns, from, to),
			 .ended = part_of(whole->time.ended, from, to)},
		.activity = whole->activity,
	};
	/* BPF times no such wait by itself, so each counts as being of their mean length. */
	time->finished = time->ended;
	time->finished_ns = time->ended ? time->ns : 0;
	time->longest_ns = time->ns / MAX(time->ended, 1);
	wait->bucket = duration_bucket(time->longest_ns);
}

static double total_weight(const struct sampled_split *split)
{
	double total = 0;

	for (int i = 0; i < SPLIT_PARTS; i++)
		total += split->parts[i].weight;
	return total;
}

static double pool_weight(const struct sampled_split *split, remote_addr pool)
{
	for (int i = 0; split && pool && i < SPLIT_PARTS; i++)
		if (split->parts[i].pool == pool)
			return split->parts[i].weight;
	return 0;
}

/* A few samples split time by the number of waits, not their length. All threads have more. */
static struct sampled_split with_pools_as_in(const struct sampled_split *shared,
					     struct sampled_split split)
{
	double own = 0, theirs = 0;

	for (int i = 0; i < SPLIT_PARTS; i++) {
		own += split.parts[i].pool ? split.parts[i].weight : 0;
		theirs += pool_weight(shared, split.parts[i].pool);
	}
	for (int i = 0; theirs > 0 && i < SPLIT_PARTS; i++)
		if (split.parts[i].pool)
			split.parts[i].weight =
				own * pool_weight(shared, split.parts[i].pool) / theirs;
	return split;
}

bool split_wait(struct sampled_splits *splits, const struct wait_cause *cause,
		const struct timed_wait *wait)
{
	struct sampled_split *best = best_split(splits, wait->of.thread, cause);

	if (!best || !depends_on_frames(ask_meaning(splits->image, cause)))
		return false;

	const struct sampled_split split =
		with_pools_as_in(find_split(splits, ALL_THREADS, cause), *best);
	double total = total_weight(&split), sum = 0;

	best->was_used = true;
	for (const struct split_part *part = split.parts; part < split.parts + SPLIT_PARTS;
	     part++) {
		if (part->weight > 0)
			add_part(splits, wait, trusted(splits, part), sum / total,
				 (sum + part->weight) / total);
		sum += part->weight;
	}
	return true;
}

struct wait_meaning meaning_at(struct sampled_splits *splits, thread_id thread,
			       const struct wait_cause *cause, const struct stack *stack,
			       remote_addr pool)
{
	struct wait_meaning meaning = ask_meaning(splits->image, cause);

	/* A producer that waits for room is never idle. */
	if (meaning.kind == WAIT_IDLE && !pool &&
	    ask_activity(splits->image, &(struct thread_view){.cause = cause}, stack,
			 meaning.activity) == ACTIVITY_WAITING_FOR_ROOM)
		return (struct wait_meaning){WAIT_AWAIT, ACTIVITY_WAITING_FOR_ROOM,
					     .timed = meaning.timed};
	if (!is_server(splits->requests) || !depends_on_frames(meaning))
		return meaning;
	if (stack)
		return meaning_by_frames(splits->requests, thread, cause, stack, pool, meaning);

	const struct sampled_split *split = best_split(splits, thread, cause);
	struct split_part usual = {meaning.kind, .weight = 0};

	for (int i = 0; split && i < SPLIT_PARTS; i++)
		if (split->parts[i].weight > usual.weight)
			usual = trusted(splits, &split->parts[i]);
	meaning.kind = usual.kind;
	meaning.lock = pool_identity(splits->pools, usual.pool);
	return meaning;
}

static gboolean is_unused(void *key, void *data, void *unused)
{
	struct sampled_split *split = data;
	bool was_used = split->was_used;

	(void)key, (void)unused;
	split->was_used = false;
	return !was_used;
}

void forget_unused_splits(struct sampled_splits *splits)
{

	if (splits->image->sweeps % SWEEPS_PER_SPLIT_EXPIRY == 0 ||
	    g_hash_table_size(splits->by_cause) >= MAX_SPLITS)
		g_hash_table_foreach_remove(splits->by_cause, is_unused, NULL);
}
