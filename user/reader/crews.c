/* Finds the pools of threads whose every worker is in a lasting wait inside a request or a job. */
#include "reader/serving.h"

#include <math.h>

/* A pool's objects are read only for a worker that has waited this long. */
static const double LASTING_SECONDS = 0.4;
/* Of the longest wait that a worker has come out of. */
static const double ENDED_WAIT_HALF_LIFE_SECONDS = 360;

struct muster {
	struct crew_reading crew;
	const struct mark *mark;
	GPtrArray *stuck; /* struct sighted */
	unsigned int services;
};

static void muster_free(void *muster)
{
	g_ptr_array_unref(((struct muster *)muster)->stuck);
	g_free(muster);
}

static void forget_wait(struct member *member)
{
	if (member->stuck)
		g_free(member->stuck->peer);
	g_clear_pointer(&member->stuck, g_free);
	member->wait_start = 0;
	member->age_seconds = 0;
}

void member_free(void *member)
{
	forget_wait(member);
	g_free(member);
}

static struct member *member_of(const struct survey *survey, const struct sighted *thread)
{
	return g_hash_table_lookup(survey->reader->serving->members,
				   NUMBER_KEY(thread->sighting->of.thread));
}

/* The GVL, a collection and a CPU come in the end, and have findings of their own. */
static bool is_in_lasting_wait(const struct sighting *sighting)
{
	return sighting->is_waiting && sighting->age_seconds >= LASTING_SECONDS &&
	       sighting->kind != WAIT_GVL && sighting->kind != WAIT_GC &&
	       sighting->kind != WAIT_CPU && sighting->kind != WAIT_IDLE &&
	       sighting->activity != ACTIVITY_STOPPED &&
	       stack_duty(sighting->of.stack).state >= DUTY_LOOP;
}

/* True once two sweeps have seen the same wait. */
static bool follow_wait(struct member *member, const struct sighting *sighting, uint64_t now)
{
	bool lasts = is_in_lasting_wait(sighting);

	member->longest_ended_seconds *=
		exp2(-seconds_from_ns(now - member->followed_at) / ENDED_WAIT_HALF_LIFE_SECONDS);
	member->followed_at = now;
	if (!lasts || member->wait_start != sighting->wait_start) {
		member->longest_ended_seconds =
			MAX(member->longest_ended_seconds, member->age_seconds);
		forget_wait(member);
		member->first_seen_at = now;
	}
	if (!lasts)
		return false;
	member->wait_start = sighting->wait_start;
	member->age_seconds = sighting->age_seconds;
	return now - member->first_seen_at >= MIN_AGREEMENT_NS;
}

static struct user_regs regs_of(const struct survey *survey, const struct sighted *thread)
{
	GHashTableIter guests;
	void *handle, *id;

	if (thread->row)
		return thread->row->regs;
	g_hash_table_iter_init(&guests, survey->reader->context.guests);
	while (g_hash_table_iter_next(&guests, &handle, &id))
		if (GPOINTER_TO_UINT(id) == thread->sighting->of.thread)
			return (struct user_regs){.thread_pointer = GPOINTER_TO_SIZE(handle)};
	return (struct user_regs){0};
}

/* Adds a stuck worker, or a thread that takes a worker's place, to the muster of its pool. */
static void enlist(const struct survey *survey, GHashTable *musters, struct sighted *thread)
{
	const struct runtime *managed = &survey->reader->managed;
	const struct duty duty = stack_duty(thread->sighting->of.stack);
	const struct user_regs regs = regs_of(survey, thread);
	const struct mark *mark = member_of(survey, thread)->mark;
	struct crew_reading crew = {.address = GPOINTER_TO_SIZE(mark)};

	if (mark->fields.size && (!duty.worker || !managed->ops->servers->read_crew(
							  managed->state, &regs, &duty, &crew)))
		return;
	member_of(survey, thread)->crew_size = crew.size;
	if (crew.replaces_awaiting && thread->sighting->kind != WAIT_IO && duty.call != DOING_LATCH)
		return;

	struct muster *muster = g_hash_table_lookup(musters, NUMBER_KEY(crew.address));

	if (!muster) {
		muster = g_new(struct muster, 1);
		*muster = (struct muster){crew, mark, .stuck = g_ptr_array_new()};
		g_hash_table_insert(musters, NUMBER_KEY(crew.address), muster);
	}
	if (duty.state == DUTY_SERVICE)
		muster->services++;
	else
		g_ptr_array_add(muster->stuck, thread);
	member_of(survey, thread)->awaits_own_queue = crew.awaits_own_queue;
}

/* Finding a peer is dear, so it is done once for each wait. */
static struct occupation describe_worker(const struct survey *survey, const struct sighted *thread)
{
	struct member *member = member_of(survey, thread);
	struct occupation worker = occupation_of(thread->sighting);

	if (!member->stuck) {
		find_peer(survey, thread, &worker);
		member->stuck =
			g_memdup2(&(struct occupation){.doing = worker.doing, .peer = worker.peer},
				  sizeof(worker));
	}
	worker.doing = member->awaits_own_queue ? DOING_OWN_QUEUE : member->stuck->doing;
	worker.peer = member->stuck->peer;
	return worker;
}

static unsigned int count_members(const struct survey *survey, const struct mark *mark)
{
	unsigned int count = 0;

	for_each_value(const struct member, member, survey->reader->serving->members)
		count += member->mark == mark;
	return count;
}

static void report_crew(const struct survey *survey, const struct muster *muster, GArray *facts)
{
	unsigned int size = muster->crew.size ?: count_members(survey, muster->mark);

	if (!muster->stuck->len || muster->stuck->len + muster->services < size)
		return;

	struct crew_facts *crew = array_add(facts);

	*crew = (struct crew_facts){.server = muster->mark->name,
				    .serves_clients = muster->mark->serves_clients,
				    .queued = muster->crew.queued,
				    .workers = occupations_new()};
	for_each_pointer(const struct sighted, thread, muster->stuck) {
		const struct member *member = member_of(survey, thread);
		const struct occupation worker = describe_worker(survey, thread);

		occupations_add(crew->workers, &worker);
		crew->id = MAX(crew->id, member->crew);
		crew->longest_ended_seconds =
			MAX(crew->longest_ended_seconds, member->longest_ended_seconds);
	}
	/* A pool's object may move, and its id must not. */
	if (!crew->id)
		crew->id = muster->crew.size
				   ? muster->crew.address
				   : regs_of(survey, muster->stuck->pdata[0]).thread_pointer;
	for_each_pointer(const struct sighted, thread, muster->stuck)
		member_of(survey, thread)->crew = crew->id;
}

/* One server's workers may have several outer frames. */
static uint64_t server_key(const struct mark *mark)
{
	return mark->name ? g_str_hash(mark->name) : GPOINTER_TO_SIZE(mark);
}

static gboolean has_ended(void *id, void *member, void *threads)
{
	(void)member;
	return !g_hash_table_contains(threads, id);
}

static bool is_service(const struct sighted *thread)
{
	return stack_duty(thread->sighting->of.stack).state == DUTY_SERVICE;
}

void survey_crews(const struct survey *survey, struct server_facts *facts)
{
	g_autoptr(GHashTable) musters = g_hash_table_new_full(NULL, NULL, NULL, muster_free);
	g_autoptr(GHashTable) stuck = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) services = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) taken = g_ptr_array_new();

	g_hash_table_foreach_remove(survey->reader->serving->members, has_ended, survey->threads);
	for_each_value(struct sighted, thread, survey->threads) {
		struct member *member = member_of(survey, thread);
		bool is_stuck =
			member && follow_wait(member, thread->sighting, survey->batch->sweep_time);

		facts->has_new_waits |= member && member->wait_start && !is_stuck;
		if (is_stuck || (member && is_service(thread))) {
			count_up(is_stuck ? stuck : services, server_key(member->mark), 1);
			g_ptr_array_add(taken, thread);
		}
	}
	for_each_pointer(struct sighted, thread, taken) {
		const struct member *member = member_of(survey, thread);
		unsigned int count = count_up(stuck, server_key(member->mark), 0);

		/* A few slow requests in a large pool cost no reading. */
		if (count &&
		    count + count_up(services, server_key(member->mark), 0) >= member->crew_size)
			enlist(survey, musters, thread);
	}
	for_each_value(const struct muster, muster, musters)
		report_crew(survey, muster, facts->crews);
}
