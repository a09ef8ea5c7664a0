/* What a connection's holder is doing. It must be seen there while it has the connection. */
#include "reader/serving.h"

#include <sys/syscall.h>

#include "runtime/native/syscalls.h"

#define MAX_USES 32
/* A running thread is sampled four times a second. */
#define FRESH_TICK_NS 300000000
/* BPF counts a thread's waits up from 0, so this marks those that only a worker has seen. */
#define UNCOUNTED_WAIT 0x80000000U
#define CLIENT_POLL_SIZE 2

bool is_at_work(const struct stack *stack)
{
	const struct duty duty = stack_duty(stack);

	return stack && !duty.connection && duty.state != DUTY_IDLE && duty.state != DUTY_SERVICE;
}

/* It is inside the program's method from which a waiter asked, and is not asking itself. */
static bool is_likely_holder(const struct known_pool *pool, const struct stack *stack)
{
	const struct frame *asker = stack_culprit(pool->asked_at);

	for (size_t i = 0; asker && stack && i < stack->depth; i++)
		if (frame_method(stack->frames[i]) == frame_method(asker))
			return is_at_work(stack);
	return false;
}

void note_likely_holder(const struct reader *reader, thread_id thread, const struct stack *stack)
{
	for_each_value(struct known_pool, pool, reader->serving->pools) {
		if (is_likely_holder(pool, stack)) {
			pool->likely.thread = thread;
			stack_replace(&pool->likely.stack, (struct stack *)stack);
		}
	}
}

static bool is_in_same_wait(const struct process *process, const struct thread_row *row)
{
	return row->phase == PHASE_BLOCKED &&
	       process_thread_blocks(process, (pid_t)row->who.tid) == row->blocks &&
	       process_thread_is_at(process, (pid_t)row->who.tid, &row->regs);
}

/* Makes `row` what a sweep would give now, as far as /proc tells. False if it is not blocked. */
static bool renew_row(const struct process *process, struct thread_row *row)
{
	struct blocked_call call;

	row->blocks = process_thread_blocks(process, (pid_t)row->who.tid);
	if (!process_thread_call(process, (pid_t)row->who.tid, &call))
		return false;
	row->phase = PHASE_BLOCKED;
	row->wait = UNCOUNTED_WAIT | (uint32_t)row->blocks;
	row->time = row->wait_start = (uint64_t)(monotonic_seconds() * NS_PER_SECOND);
	row->regs.value[USER_SP] = call.sp;
	row->regs.value[USER_PC] = call.pc;
	row->regs.value[FIRST_ARGUMENT] = call.arguments[0];
	row->cause = (struct wait_cause){.syscall = call.number};
	if (call.number == SYS_futex)
		row->cause = (struct wait_cause){0,	     call.pc,
						 SYS_futex,  CAUSE_FUTEX,
						 SHAPE_ZERO, call.arguments[3] ? CAUSE_TIMED : 0};
	else if (common_syscall(call.number) == SYS_ppoll && call.arguments[1] <= CLIENT_POLL_SIZE)
		row->cause.flags = CAUSE_ONE_CONNECTION;
	return true;
}

/* One connection's holder. */
struct look {
	const struct sighted *swept;
	struct thread_row row;
	bool is_blocked; /* in that row's wait */
	bool is_renewed; /* it had moved on since the sweep */
};

/* Returns true if a renewed one is among them. */
static bool begin_looks(const struct survey *survey, const GArray *holders, GArray *looks)
{
	const struct process *process = survey->reader->context.process;
	bool any_renewed = false;

	for_each_element(const thread_id, id, holders) {
		struct look look = {.swept = g_hash_table_lookup(survey->threads, NUMBER_KEY(*id))};

		if (!look.swept)
			continue;
		if (look.swept->row && looks->len < MAX_USES) {
			look.row = *look.swept->row;
			look.is_blocked = is_in_same_wait(process, &look.row);
			look.is_renewed = !look.is_blocked && renew_row(process, &look.row);
		}
		any_renewed |= look.is_renewed;
		g_array_append_val(looks, look);
	}
	return any_renewed;
}

/* Their present waits began after the holders were read, so those are read again. */
static void confirm_renewed(const struct survey *survey, const struct known_pool *pool,
			    const GArray *waiters, GArray *looks)
{
	const struct runtime *managed = &survey->reader->managed;
	g_autoptr(GArray) holders = array_new(sizeof(thread_id), NULL);

	if (!managed->ops->servers->read_pool(managed->state, pool->facts.address,
					      &(struct pool_reading){waiters, .holders = holders}))
		return;
	for_each_element(struct look, look, looks)
		for_each_element(const thread_id, id, holders)
			look->is_blocked |= look->is_renewed && *id == look->row.who.serial;
}

/* For a guest, or a thread that runs: the stack that the sweep has for it is not from that moment.
 */
static bool is_sighting_likely(const struct survey *survey, const struct known_pool *pool,
			       const struct sighted *holder)
{
	const struct sighting *sighting = holder->sighting;
	const struct recent_stack *recent =
		g_hash_table_lookup(survey->reader->recent_stacks, NUMBER_KEY(sighting->of.thread));

	if (!holder->row)
		return sighting->age_seconds >= LASTING_POOL_WAIT_SECONDS
			       ? sighting->of.stack != NULL
			       : is_likely_holder(pool, sighting->of.stack);
	return holder->row->phase != PHASE_BLOCKED && recent && !recent->wait &&
	       recent->time + FRESH_TICK_NS > holder->row->time &&
	       is_likely_holder(pool, sighting->of.stack);
}

/* Where the latest holder that was at work was seen or, for holds too brief to see, a likely one.
 */
static struct stack *usual_place(const struct known_pool *pool)
{
	for (guint i = pool->facts.uses->len; i-- > 0;) {
		const struct occupation *use =
			&g_array_index(pool->facts.uses, struct occupation, i);

		if (use->doing != DOING_IDLE && is_at_work(use->stack))
			return use->stack;
	}
	return pool->likely.stack;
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

static bool is_at_librarys_lock(const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (stack->frames[i]->role != FRAME_RUNTIME)
			return stack->frames[i]->role != FRAME_OWN;
	return true;
}

/* Its stack is NULL if the holder could not be seen at work. */
static struct occupation finish_look(const struct survey *survey, struct known_pool *pool,
				     const struct look *look, struct sighting *sighting)
{
	struct sighted seen = {sighting, &look->row};

	if (look->is_blocked)
		look_closer(survey->reader, survey->batch, &look->row, sighting);
	if (!sighting->of.stack || !is_in_same_wait(survey->reader->context.process, &look->row)) {
		seen = *look->swept;
		if (!is_sighting_likely(survey, pool, &seen))
			return (struct occupation){.thread = seen.sighting->of.thread};
	}

	struct occupation occupation = occupation_of(seen.sighting);

	/* Such as the pool's own mutex, on the way to return it. */
	if (occupation.doing == DOING_LOCK && is_at_librarys_lock(occupation.stack))
		occupation.doing = DOING_RUNNING;
	note_use(survey, &pool->facts, &seen, &occupation);
	return occupation;
}

/* A stack that is only likely has so little weight that it counts only if the thread has no other.
 */
static void charge(const struct survey *survey, const struct known_pool *pool,
		   const struct occupation *holder, uint64_t ns)
{
	*(struct charge *)array_add(survey->reader->reading->charges) =
		(struct charge){{stack_ref(holder->stack ?: usual_place(pool)), holder->thread,
				 pool->facts.address, holder->stack ? (double)ns : 1},
				.time.ns = ns};
}

void charge_holders(const struct survey *survey, struct known_pool *pool,
		    const struct pool_reading *found)
{
	struct pool_facts *facts = &pool->facts;
	g_autoptr(GArray) looks = array_new(sizeof(struct look), NULL);
	unsigned int shares = found->holders->len + facts->dead_holders + facts->unaccounted;
	bool may_be_brief = !pool->unaccounted_before && (!facts->is_counted || facts->in_use);

	if (begin_looks(survey, found->holders, looks))
		confirm_renewed(survey, pool, found->waiters, looks);
	g_array_set_size(facts->holders, 0);
	for_each_element(const struct look, look, looks) {
		struct sighting sighting = {0};
		const struct occupation holder = finish_look(survey, pool, look, &sighting);

		occupations_add(facts->holders, &holder);
		charge(survey, pool, &holder, pool->uncharged_ns / MAX(shares, 1));
		attribution_clear(&sighting);
	}
	if (!shares && (!pool->likely.stack || !may_be_brief))
		return;
	if (!shares)
		charge(survey, pool, &(struct occupation){.thread = pool->likely.thread},
		       pool->uncharged_ns);
	pool->uncharged_ns = 0;
}
