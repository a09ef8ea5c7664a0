/* Who has a pool's connections. No release is seen, so each sweep's holders take its waiting. */
#include "reader/serving.h"

#define MAX_POOLS 64
#define MAX_USES 32
#define MAX_OTHERS 16
/* Longer than the daemon's window, and than most profiles. */
#define POOL_EXPIRY_SWEEPS 600

void known_pool_free(void *data)
{
	struct known_pool *pool = data;

	g_free(pool->identity.name);
	pool_facts_clear(&pool->facts);
	g_free(pool);
}

static struct known_pool *find_known_pool(const struct reader *reader, remote_addr address)
{
	return g_hash_table_lookup(reader->serving->pools, NUMBER_KEY(address));
}

const struct lock_identity *pool_identity(const struct reader *reader, remote_addr address)
{
	const struct known_pool *pool = find_known_pool(reader, address);

	return pool ? &pool->identity : NULL;
}

remote_addr learn_pool(struct reader *reader, const struct thread_view *waiter,
		       const struct stack *stack, const struct duty *duty)
{
	const struct server_ops *ops = reader->managed.ops->servers;
	void *state = reader->managed.state;
	remote_addr address = ops->find_pool(state, waiter, stack, duty->connection);

	if (!address || find_known_pool(reader, address) ||
	    g_hash_table_size(reader->serving->pools) >= MAX_POOLS)
		return address;

	struct known_pool *pool = g_new(struct known_pool, 1);

	*pool = (struct known_pool){
		{address, WAIT_POOL, "pool",
		 .name = ops->name_pool(state, waiter, duty->connection, address)},
		.used_at_sweep = reader->sweeps};
	pool_facts_init(&pool->facts);
	pool->facts.address = address;
	g_hash_table_insert(reader->serving->pools, NUMBER_KEY(address), pool);
	return address;
}

static bool is_at_work(const struct stack *stack)
{
	const struct duty duty = stack_duty(stack);

	return stack && !duty.connection && duty.state != DUTY_IDLE && duty.state != DUTY_SERVICE;
}

/* False if it may have got its connection since the sweep, which then saw it elsewhere. */
static bool is_where_sighted(const struct survey *survey, const struct sighted *holder)
{
	const struct thread_row *row = holder->row;

	if (!row || row->phase != PHASE_BLOCKED)
		return is_at_work(holder->sighting->of.stack);
	look_closer(survey->reader, survey->batch, row, holder->sighting);
	return holder->sighting->of.stack && process_thread_is_at(survey->reader->context.process,
								  (pid_t)row->who.tid, &row->regs);
}

static void note_use(const struct survey *survey, struct pool_facts *pool,
		     const struct sighted *holder, struct occupation *occupation)
{
	for_each_element(const struct occupation, use, pool->uses) {
		if (stack_equal(use->stack, occupation->stack)) {
			occupation->doing = use->doing;
			return;
		}
	}
	if (pool->uses->len == MAX_USES)
		g_array_remove_index(pool->uses, 0);
	find_peer(survey, holder, occupation);
	occupations_add(pool->uses, occupation);
	g_clear_pointer(&occupation->peer, g_free);
}

static void charge_holder(const struct survey *survey, struct pool_facts *pool,
			  const struct sighted *holder, uint64_t ns)
{
	struct reader *reader = survey->reader;
	thread_id thread = holder->sighting->of.thread;
	struct occupation occupation = {.thread = thread};
	struct attribution of = {.thread = thread, .lock = pool->address, .weight = (double)ns};

	if (is_where_sighted(survey, holder)) {
		occupation = occupation_of(holder->sighting);
		note_use(survey, pool, holder, &occupation);
		of.stack = stack_ref(occupation.stack);
	} else {
		const struct recent_stack *recent =
			g_hash_table_lookup(reader->recent_stacks, NUMBER_KEY(thread));

		/* With so little weight, it counts only if the thread has no other stack. */
		of.stack = recent && is_at_work(recent->stack) ? stack_ref(recent->stack) : NULL;
		of.weight = 1;
	}
	occupations_add(pool->holders, &occupation);
	*(struct charge *)array_add(reader->reading->charges) = (struct charge){of, .time.ns = ns};
}

/* A thread of no known pool that sleeps may be in the middle of its work. */
static bool may_be_working(const struct sighting *sighting)
{
	return sighting->kind != WAIT_POOL &&
	       (sighting->kind != WAIT_IDLE || sighting->activity == ACTIVITY_SLEEPING ||
		sighting->activity == ACTIVITY_IO);
}

static void list_others(const struct survey *survey, struct pool_facts *pool)
{
	unsigned int looks = 0;

	for_each_value(const struct sighted, thread, survey->threads) {
		if (!may_be_working(thread->sighting) || looks++ >= 4 * MAX_OTHERS)
			continue;
		if (thread->row)
			look_closer(survey->reader, survey->batch, thread->row, thread->sighting);

		const struct occupation other = occupation_of(thread->sighting);

		if (pool->others->len < MAX_OTHERS && may_be_working(thread->sighting) &&
		    is_at_work(other.stack) && stack_own_frame(other.stack)->role == FRAME_OWN)
			occupations_add(pool->others, &other);
	}
}

static void read_pool(const struct survey *survey, struct known_pool *known, uint64_t waited_ns)
{
	const struct runtime *managed = &survey->reader->managed;
	struct pool_facts *pool = &known->facts;
	g_autoptr(GArray) waiters = array_new(sizeof(thread_id), NULL);
	g_autoptr(GArray) holders = array_new(sizeof(thread_id), NULL);
	struct pool_reading found = {.waiters = waiters, .holders = holders};

	for_each_value(const struct sighted, thread, survey->threads)
		if (thread->sighting->of.lock == pool->address)
			g_array_append_val(waiters, thread->sighting->of.thread);
	/* A pool that is no longer full says nothing of who kept the waiters out. */
	if (!managed->ops->servers->read_pool(managed->state, pool->address, &found) ||
	    (!waiters->len && found.in_use < MIN(found.size, pool->in_use)))
		return;

	unsigned int in_use = MAX(found.in_use, holders->len + found.dead_holders);
	unsigned int unaccounted = in_use - holders->len - found.dead_holders;

	pool->size = found.size;
	pool->in_use = found.size ? MIN(in_use, found.size) : in_use;
	pool->dead_holders = found.dead_holders;
	/* One look may catch a connection between two hands. */
	pool->unaccounted = MIN(unaccounted, known->unaccounted_before);
	pool->why_unaccounted = found.why_unaccounted;
	known->unaccounted_before = unaccounted;
	g_array_set_size(pool->holders, 0);
	g_array_set_size(pool->others, 0);
	for_each_element(const thread_id, id, holders) {
		const struct sighted *holder =
			g_hash_table_lookup(survey->threads, NUMBER_KEY(*id));

		if (holder)
			charge_holder(survey, pool, holder, waited_ns / in_use);
	}
	if (pool->unaccounted)
		list_others(survey, pool);
}

static gboolean is_unused(void *address, void *pool, void *reader)
{
	(void)address;
	return ((struct reader *)reader)->sweeps - ((struct known_pool *)pool)->used_at_sweep >
	       POOL_EXPIRY_SWEEPS;
}

void survey_pools(const struct survey *survey, GArray *facts)
{
	struct reader *reader = survey->reader;

	for_each_value(struct known_pool, pool, reader->serving->pools) {
		uint64_t waited_ns = 0;

		for_each_element(const struct timed_wait, wait, reader->reading->waits)
			waited_ns += wait->of.lock == pool->identity.address ? wait->time.ns : 0;
		if (waited_ns) {
			pool->used_at_sweep = reader->sweeps;
			read_pool(survey, pool, waited_ns);
		}
		pool_facts_copy(array_add(facts), &pool->facts);
	}
	g_hash_table_foreach_remove(reader->serving->pools, is_unused, reader);
}
