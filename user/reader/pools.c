/* Who has a pool's connections. No release is seen, so each sweep's holders take its waiting. */
#include "reader/serving.h"

#define MAX_POOLS 64
#define MAX_USES 32
#define MAX_OTHERS 16
/* A running thread is sampled four times a second. */
#define FRESH_TICK_NS 300000000
/* Only to make room: a long profile still needs the facts of a pool that has recovered. */
#define POOL_EXPIRY_SWEEPS 60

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

void note_pool_waiter(const struct reader *reader, remote_addr address)
{
	struct known_pool *pool = find_known_pool(reader, address);

	if (pool)
		pool->awaited_at_sweep = reader->sweeps;
}

unsigned int sweeps_since_pool_waiter(const struct reader *reader, remote_addr address)
{
	const struct known_pool *pool = find_known_pool(reader, address);

	return pool ? reader->sweeps - pool->awaited_at_sweep : G_MAXUINT;
}

remote_addr learn_pool(struct reader *reader, const struct thread_view *waiter,
		       const struct stack *stack, const struct duty *duty)
{
	const struct server_ops *ops = reader->managed.ops->servers;
	void *state = reader->managed.state;
	remote_addr address = ops->find_pool(state, waiter, stack, duty->connection);

	note_pool_waiter(reader, address);
	if (!address || find_known_pool(reader, address) ||
	    g_hash_table_size(reader->serving->pools) >= MAX_POOLS)
		return address;

	struct known_pool *pool = g_new(struct known_pool, 1);

	*pool = (struct known_pool){
		{address, WAIT_POOL, "pool",
		 .name = ops->name_pool(state, waiter, duty->connection, address)},
		.awaited_at_sweep = reader->sweeps};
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

/* False if it may have got its connection since it was seen, and so have been elsewhere then. */
static bool is_where_sighted(const struct survey *survey, const struct sighted *holder)
{
	struct reader *reader = survey->reader;
	const struct thread_row *row = holder->row;

	if (!row)
		return holder->sighting->of.stack != NULL;
	if (row->phase == PHASE_BLOCKED) {
		look_closer(reader, survey->batch, row, holder->sighting);
		return holder->sighting->of.stack &&
		       process_thread_is_at(reader->context.process, (pid_t)row->who.tid,
					    &row->regs);
	}

	const struct recent_stack *recent =
		g_hash_table_lookup(reader->recent_stacks, NUMBER_KEY(row->who.serial));

	return recent && !recent->wait && recent->time + FRESH_TICK_NS > row->time &&
	       is_at_work(holder->sighting->of.stack);
}

/* Where the latest holder that was at work was seen, or NULL. */
static struct stack *usual_place(const struct pool_facts *pool)
{
	for (guint i = pool->uses->len; i-- > 0;) {
		const struct occupation *use = &g_array_index(pool->uses, struct occupation, i);

		if (use->doing != DOING_IDLE && use->doing != DOING_POOL)
			return use->stack;
	}
	return NULL;
}

/* The latest comes last. Finding a peer is dear, so it is done once for each place. */
static void note_use(const struct survey *survey, struct pool_facts *pool,
		     const struct sighted *holder, struct occupation *occupation)
{
	guint index = 0;

	while (index < pool->uses->len &&
	       !stack_equal(g_array_index(pool->uses, struct occupation, index).stack,
			    occupation->stack))
		index++;

	bool is_known = index < pool->uses->len;
	struct occupation use =
		is_known ? g_array_index(pool->uses, struct occupation, index) : *occupation;

	if (!is_known)
		find_peer(survey, holder, &use);
	occupations_add(pool->uses, &use);
	occupation->doing = use.doing;
	if (is_known || pool->uses->len > MAX_USES)
		g_array_remove_index(pool->uses, is_known ? index : 0);
	if (!is_known)
		g_free(use.peer);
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
		/* With so little weight, it counts only if the thread has no other stack. */
		of.stack = stack_ref(usual_place(pool));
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

static void read_pool(const struct survey *survey, struct known_pool *known)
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

	unsigned int shares = holders->len + pool->dead_holders + pool->unaccounted;

	g_array_set_size(pool->holders, 0);
	g_array_set_size(pool->others, 0);
	for_each_element(const thread_id, id, holders) {
		const struct sighted *holder =
			g_hash_table_lookup(survey->threads, NUMBER_KEY(*id));

		if (holder)
			charge_holder(survey, pool, holder, known->uncharged_ns / shares);
	}
	if (shares)
		known->uncharged_ns = 0;
	if (pool->unaccounted)
		list_others(survey, pool);
}

static gboolean is_unused(void *address, void *pool, void *reader)
{
	(void)pool;
	return sweeps_since_pool_waiter(reader, GPOINTER_TO_SIZE(address)) > POOL_EXPIRY_SWEEPS;
}

void survey_pools(const struct survey *survey, GArray *facts)
{
	struct reader *reader = survey->reader;

	for_each_value(struct known_pool, pool, reader->serving->pools) {
		uint64_t waited_ns = 0;

		for_each_element(const struct timed_wait, wait, reader->reading->waits)
			waited_ns += wait->of.lock == pool->identity.address ? wait->time.ns : 0;
		/* What one look found nobody to charge for goes to the holders at the next. */
		pool->uncharged_ns =
			waited_ns ? waited_ns + MIN(pool->uncharged_ns, 4 * waited_ns) : 0;
		if (waited_ns)
			read_pool(survey, pool);
		pool_facts_copy(array_add(facts), &pool->facts);
	}
	if (g_hash_table_size(reader->serving->pools) >= MAX_POOLS)
		g_hash_table_foreach_remove(reader->serving->pools, is_unused, reader);
}
