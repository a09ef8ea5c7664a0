/*
 * The kernel sums waits by cause, and one cause may be a wait for work, for a future or for a
 * connection. So a thread's time with no stack is split in the same mix as its waits of that cause
 * that had one.
 */
#include "reader/serving.h"

#include "runtime/native/syscalls.h"

#define MIX_PARTS 4
#define MAX_MIXES 16384
#define SWEEPS_PER_MIX_EXPIRY 300
/* Each wait that is seen leaves this much of the weight of those before it. */
static const double MIX_MEMORY = 0.9;
static const double SHARED_MIX_MEMORY = 0.99;
#define ALL_THREADS 0
/* A longer wait gets a stack of its own, and says little of the others. */
#define MAX_WEIGHED_NS 1000000000
#define LONG_WAIT_WEIGHT 1000000

/* A thread may wait for work just as it once did for a connection, so stacks must keep showing it.
 */
#define POOL_TRUST_SWEEPS 5
#define SWEEPS_PER_RECHECK 8

struct mix_part {
	enum wait_kind kind;
	remote_addr pool;
	struct stack *stack; /* the latest */
	double weight;
};

struct mix {
	struct mix_part parts[MIX_PARTS];
	bool was_used;
};

void mix_free(void *data)
{
	struct mix *mix = data;

	for (int i = 0; i < MIX_PARTS; i++)
		stack_unref(mix->parts[i].stack);
	g_free(mix);
}

static void *mix_key(thread_id thread, const struct wait_cause *cause)
{
	uint64_t call = hash_mix(hash_mix(cause->site, common_syscall(cause->syscall)),
				 cause->shape << 8 | (cause->flags & CAUSE_TIMED));

	return NUMBER_KEY(hash_mix(call, thread));
}

static struct mix *find_mix(const struct reader *reader, thread_id thread,
			    const struct wait_cause *cause)
{
	return g_hash_table_lookup(reader->serving->mixes, mix_key(thread, cause));
}

static struct mix_part *part_for(struct mix *mix, enum wait_kind kind, remote_addr pool)
{
	struct mix_part *lightest = mix->parts;

	for (struct mix_part *part = mix->parts; part < mix->parts + MIX_PARTS; part++) {
		if (part->weight > 0 && part->kind == kind && part->pool == pool)
			return part;
		lightest = part->weight < lightest->weight ? part : lightest;
	}
	lightest->weight = 0;
	return lightest;
}

static void add_to_mix(const struct reader *reader, thread_id thread,
		       const struct wait_cause *cause, struct mix_part seen)
{
	GHashTable *mixes = reader->serving->mixes;
	struct mix *mix = find_mix(reader, thread, cause);

	if (!mix && g_hash_table_size(mixes) >= MAX_MIXES)
		return;
	if (!mix) {
		mix = g_new0(struct mix, 1);
		g_hash_table_insert(mixes, mix_key(thread, cause), mix);
	}

	struct mix_part *part = part_for(mix, seen.kind, seen.pool);

	for (int i = 0; i < MIX_PARTS; i++)
		mix->parts[i].weight *= thread == ALL_THREADS ? SHARED_MIX_MEMORY : MIX_MEMORY;
	part->kind = seen.kind;
	part->pool = seen.pool;
	part->weight += seen.weight;
	stack_replace(&part->stack, seen.stack);
	mix->was_used = true;
}

void learn_mix(struct reader *reader, const struct raw_tally *tally)
{
	const struct tally_key *key = &tally->key;
	const struct known_wait *known = find_known_wait(reader, key->thread, key->wait);

	if (key->type != TALLY_WAIT || !known || !known->stack || !reader->serving->has_marks)
		return;

	const struct wait_cause *cause = known->refined ? &known->cause : &key->cause;

	if (!depends_on_frames(ask_meaning(reader, cause)))
		return;

	enum wait_kind kind =
		meaning_at(reader, key->thread, cause, known->stack, known->pool).kind;
	const struct mix_part seen = {
		kind, kind == WAIT_POOL ? known->pool : 0, kind == WAIT_IDLE ? NULL : known->stack,
		tally->value.wait.longest_ns > MAX_WEIGHED_NS
			? LONG_WAIT_WEIGHT
			: known->stands_for * (double)(tally->value.wait.ns + 1)};

	note_pool_waiter(reader, seen.pool);
	add_to_mix(reader, key->thread, cause, seen);
	add_to_mix(reader, ALL_THREADS, cause, seen);
}

/* A thread that has none yet is taken to be like the others, if it is a worker or they queue. */
static struct mix *best_mix(const struct reader *reader, thread_id thread,
			    const struct wait_cause *cause)
{
	struct mix *own = find_mix(reader, thread, cause);
	struct mix *shared = own ? NULL : find_mix(reader, ALL_THREADS, cause);

	for (int i = 0; shared && i < MIX_PARTS; i++)
		if (shared->parts[i].pool ||
		    g_hash_table_contains(reader->serving->members, NUMBER_KEY(thread)))
			return shared;
	return own;
}

bool is_mix_in_doubt(struct reader *reader, const struct thread_row *row)
{
	const struct mix *mix = find_mix(reader, row->who.serial, &row->cause);
	struct wait_meaning meaning = ask_meaning(reader, &row->cause);
	bool is_due = (row->who.serial + reader->sweeps) % SWEEPS_PER_RECHECK == 0;

	if (!reader->serving->has_marks || !depends_on_frames(meaning))
		return false;
	for (int i = 0; mix && i < MIX_PARTS; i++) {
		const struct mix_part *part = &mix->parts[i];
		unsigned int unseen = sweeps_since_pool_waiter(reader, part->pool);

		if (part->weight <= 0 || part->kind == WAIT_IDLE)
			continue;
		if ((unseen && unseen <= POOL_TRUST_SWEEPS) ||
		    (is_due && (part->pool || meaning.activity == ACTIVITY_WAITING_FOR_WORK)))
			return true;
	}
	return !mix;
}

static struct mix_part trusted(const struct reader *reader, const struct mix_part *part)
{
	return part->pool && sweeps_since_pool_waiter(reader, part->pool) > POOL_TRUST_SWEEPS
		       ? (struct mix_part){WAIT_IDLE, .weight = part->weight}
		       : *part;
}

static uint64_t part_of(uint64_t whole, double from, double to)
{
	return (uint64_t)((double)whole * to + 0.5) - (uint64_t)((double)whole * from + 0.5);
}

/* `from` and `to` are fractions, so that the parts add up to the whole exactly. */
static void add_part(struct reader *reader, const struct timed_wait *whole, struct mix_part part,
		     double from, double to)
{
	struct timed_wait *wait = array_add(reader->reading->waits);
	struct wait_tally *time = &wait->time;

	*wait = (struct timed_wait){
		{stack_ref(part.stack), whole->of.thread,
		 reading_mention(reader->reading, pool_identity(reader, part.pool)), 1},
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

static double total_weight(const struct mix *mix)
{
	double total = 0;

	for (int i = 0; i < MIX_PARTS; i++)
		total += mix->parts[i].weight;
	return total;
}

static double pool_weight(const struct mix *mix, remote_addr pool)
{
	for (int i = 0; mix && pool && i < MIX_PARTS; i++)
		if (mix->parts[i].pool == pool)
			return mix->parts[i].weight;
	return 0;
}

/* A few samples split time by the number of waits, not their length. All threads have more. */
static struct mix with_pools_as_in(const struct mix *shared, struct mix mix)
{
	double own = 0, theirs = 0;

	for (int i = 0; i < MIX_PARTS; i++) {
		own += mix.parts[i].pool ? mix.parts[i].weight : 0;
		theirs += pool_weight(shared, mix.parts[i].pool);
	}
	for (int i = 0; theirs > 0 && i < MIX_PARTS; i++)
		if (mix.parts[i].pool)
			mix.parts[i].weight = own * pool_weight(shared, mix.parts[i].pool) / theirs;
	return mix;
}

bool split_wait(struct reader *reader, const struct wait_cause *cause,
		const struct timed_wait *wait)
{
	struct mix *mix = best_mix(reader, wait->of.thread, cause);

	if (!mix || !depends_on_frames(ask_meaning(reader, cause)))
		return false;

	const struct mix split = with_pools_as_in(find_mix(reader, ALL_THREADS, cause), *mix);
	double total = total_weight(&split), sum = 0;

	mix->was_used = true;
	for (const struct mix_part *part = split.parts; part < split.parts + MIX_PARTS; part++) {
		if (part->weight > 0)
			add_part(reader, wait, trusted(reader, part), sum / total,
				 (sum + part->weight) / total);
		sum += part->weight;
	}
	return true;
}

struct wait_meaning meaning_at(struct reader *reader, thread_id thread,
			       const struct wait_cause *cause, const struct stack *stack,
			       remote_addr pool)
{
	struct wait_meaning meaning = ask_meaning(reader, cause);

	if (!reader->serving->has_marks || !depends_on_frames(meaning))
		return meaning;
	if (stack)
		return meaning_by_frames(reader, thread, cause, stack, pool, meaning);

	const struct mix *mix = best_mix(reader, thread, cause);
	struct mix_part usual = {meaning.kind, .weight = 0};

	for (int i = 0; mix && i < MIX_PARTS; i++)
		if (mix->parts[i].weight > usual.weight)
			usual = trusted(reader, &mix->parts[i]);
	meaning.kind = usual.kind;
	meaning.lock = pool_identity(reader, usual.pool);
	return meaning;
}

static gboolean is_unused(void *key, void *data, void *unused)
{
	struct mix *mix = data;
	bool was_used = mix->was_used;

	(void)key, (void)unused;
	mix->was_used = false;
	return !was_used;
}

void forget_unused_mixes(struct reader *reader)
{
	GHashTable *mixes = reader->serving->mixes;

	if (reader->sweeps % SWEEPS_PER_MIX_EXPIRY == 0 || g_hash_table_size(mixes) >= MAX_MIXES)
		g_hash_table_foreach_remove(mixes, is_unused, NULL);
}
