#include "runtime/go/holders.h"

#include "model/lock_site.h"

#define MAX_CANDIDATES 64
/* Of those that have a lock and no longer its address. */
#define MAX_UNNAMED 16
/* A running thread is sampled four times a second, and need not have the lock each time. */
#define RUNNING_SIGHTING_NS 3000000000ULL
/* Then a woken waiter stands in a queue for a CPU. */
#define MIN_RUN_QUEUE 2

static const struct go_hold *hold_on(const struct go_holds *holds, remote_addr address,
				     const struct go_lock *lock)
{
	for (unsigned int i = 0; holds && i < holds->count; i++)
		if (holds->all[i].address == address &&
		    holds->all[i].is_read == (lock->state == LOCK_IS_READ))
			return &holds->all[i];
	return NULL;
}

static void add_candidate(struct go_lock *lock, struct goroutine *goroutine)
{
	if (!lock || g_ptr_array_find(lock->candidates, goroutine, NULL))
		return;
	if (lock->candidates->len < MAX_CANDIDATES)
		g_ptr_array_add(lock->candidates, goroutine);
	/* Among many readers, one that waits for a lock may be in a deadlock. */
	else if (is_lock_wait(goroutine_wait(goroutine)))
		lock->candidates->pdata[0] = goroutine;
}

static void note_waiter(const struct go_locks *locks, const struct goroutine *goroutine)
{
	struct go_lock *lock = goroutine->readings && is_lock_wait(goroutine->place->wait)
				       ? go_find_lock(locks, goroutine->object)
				       : NULL;

	if (lock)
		crowds_add(lock->crowds, goroutine);
}

void go_gather_candidates(struct go_locks *locks, const struct go_census *census, bool ends_search)
{
	g_autoptr(GPtrArray) unnamed = g_ptr_array_new();

	for_each_value(struct go_lock, lock, locks->by_address) {
		if (ends_search)
			lock->counted_at = census->taken_at;
		g_array_set_size(lock->crowds, 0);
		g_ptr_array_set_size(lock->candidates, 0);
	}
	for_each_pointer(struct goroutine, goroutine, census->all) {
		note_waiter(locks, goroutine);
		for (unsigned int i = 0; goroutine->holds && i < goroutine->holds->count; i++) {
			remote_addr address = goroutine->holds->all[i].address;

			if (address)
				add_candidate(go_find_lock(locks, address), goroutine);
			else if (unnamed->len < MAX_UNNAMED)
				g_ptr_array_add(unnamed, goroutine);
		}
	}
	for_each_value(struct go_lock, lock, locks->by_address) {
		for_each_pointer(struct goroutine, goroutine, unnamed)
			add_candidate(lock, goroutine);
		if (!lock->crowds->len && lock->first->readings &&
		    lock->first->object == lock->identity.address)
			crowds_add(lock->crowds, lock->first);
	}
}

/* Few samples fall into a short hold. One in its Unlock shows the holder just as well. */
static bool is_releasing(const struct place *place, const struct go_lock *lock)
{
	const struct stack *stack = place->stack;

	for (size_t i = 0; i < stack->depth && stack->frames[i]->role == FRAME_RUNTIME; i++)
		if (go_lock_call(stack->frames[i]->function).action == LOCK_RELEASE)
			return lock->crowds->len &&
			       stack_shares_lock_site(
				       g_array_index(lock->crowds, struct crowd, 0).place->stack,
				       stack);
	return false;
}

void go_study_running(struct go_locks *locks, struct go_reader *reader, struct go_census *census,
		      const struct go_stack *stack, const struct thread_view *thread)
{
	if (!g_hash_table_size(locks->by_address) || !stack->frames->len || !stack->regs ||
	    go_is_late(reader->vm.functions))
		return;

	struct goroutine *goroutine =
		census_find(census, &reader->vm, thread->regs->value[GO_GOROUTINE]);
	struct g_copy g =
		goroutine ? go_read_g(&reader->vm, goroutine->address) : (struct g_copy){0};
	struct go_stack its = *stack;

	if (stack->copy.base - g.stack_low >= g.stack_high - g.stack_low)
		return;
	its.defers = g.defers;
	g.status = G_RUNNING;

	struct goroutine seen = {.place = place_of(reader->places, &its, &g)};
	g_autofree struct go_holds *holds =
		seen.place ? find_holds(reader->holds, &its, 0, seen.place->key) : NULL;

	if (!seen.place)
		return;
	for_each_value(struct go_lock, lock, locks->by_address) {
		const struct go_hold *hold = hold_on(holds, lock->identity.address, lock);

		if ((hold && hold->proof == HOLD_PROVEN) || is_releasing(seen.place, lock))
			sighting_set(&lock->running_holder, &seen, thread->time);
		if (hold)
			add_candidate(lock, goroutine);
	}
	if (goroutine->id != g.id || goroutine->readings || thread->time < goroutine->holds_at)
		return;
	place_replace(&goroutine->place, seen.place);
	goroutine->shape = 0;
	g_free(goroutine->holds);
	goroutine->holds = g_steal_pointer(&holds);
	goroutine->holds_at = thread->time;
}

/* The candidates that have had the lock since it last changed hands, by how sure that is. */
struct ranking {
	GPtrArray *by_proof[HOLD_PROVEN + 1];
	GPtrArray *unnamed;
};

static void ranking_clear(struct ranking *ranking)
{
	for (size_t i = 0; i < G_N_ELEMENTS(ranking->by_proof); i++)
		g_ptr_array_unref(ranking->by_proof[i]);
	g_ptr_array_unref(ranking->unnamed);
}

static struct ranking rank(const struct go_lock *lock)
{
	struct ranking ranking = {{g_ptr_array_new(), g_ptr_array_new(), g_ptr_array_new()},
				  g_ptr_array_new()};

	for_each_pointer(struct goroutine, goroutine, lock->candidates) {
		const struct go_hold *hold =
			hold_on(goroutine->holds, lock->identity.address, lock);

		if (goroutine->holds_at < lock->still_since || !goroutine->place)
			continue;
		if (hold)
			g_ptr_array_add(ranking.by_proof[hold->proof], goroutine);
		else if (hold_on(goroutine->holds, 0, lock))
			g_ptr_array_add(ranking.unnamed, goroutine);
	}
	return ranking;
}

/* One that waits for this lock is in a deadlock, and one that waits for another may be. */
static struct goroutine *worst_reader(const GPtrArray *readers, const struct go_lock *lock)
{
	struct goroutine *worst = NULL;
	int worst_rank = -1;

	for_each_pointer(struct goroutine, reader, readers) {
		int its = is_lock_wait(goroutine_wait(reader))
				  ? 1 + (reader->object == lock->identity.address)
				  : 0;

		if (its > worst_rank || (its == worst_rank && reader->id < worst->id)) {
			worst = reader;
			worst_rank = its;
		}
	}
	return worst;
}

/* Two that both seem to have a Mutex prove only that one of them does not. */
static struct goroutine *proven_holder(const struct ranking *ranking, const struct go_lock *lock)
{
	const GPtrArray *proven = ranking->by_proof[HOLD_PROVEN];

	if (lock->state == LOCK_IS_READ)
		return worst_reader(proven, lock);
	return proven->len == 1 ? proven->pdata[0] : NULL;
}

static void list_suspects(struct go_lock *lock, const struct ranking *ranking,
			  struct listing *listing)
{
	unsigned int count = 0;

	lock->found.holder.suspect_reason =
		ranking->by_proof[HOLD_PROVEN]->len || ranking->by_proof[HOLD_POSSIBLE]->len
			? "its code may go on to unlock it"
			: "it took the lock, and has no code left to unlock it";
	for (int proof = HOLD_PROVEN; proof >= 0; proof--)
		for_each_pointer(struct goroutine, goroutine, ranking->by_proof[proof])
			if (count < MAX_NAMED_SUSPECTS)
				lock->found.suspects[count++] = single_out(listing, goroutine);
	if (count)
		return;
	lock->found.holder.suspect_reason = "it has a lock whose address it does not show";
	for_each_pointer(struct goroutine, goroutine, ranking->unnamed)
		if (count < MAX_NAMED_SUSPECTS)
			lock->found.suspects[count++] = single_out(listing, goroutine);
}

/* Or NULL. */
static struct place *lone_waiters_place(const struct go_lock *lock)
{
	return lock->waiters == 1 && lock->crowds->len == 1
		       ? g_array_index(lock->crowds, struct crowd, 0).place
		       : NULL;
}

/* A request and its helper, such as a timer that flushes or pings, take turns at a connection. */
static bool is_turn_at_client(const struct go_lock *lock, const struct place *holder)
{
	struct place *waiter = lone_waiters_place(lock);
	bool is_so = waiter && holder && holder->sends_to_client &&
		     !(holder->is_in_request && waiter->is_in_request);

	if (is_so)
		waiter->has_followed_sender = true;
	return is_so;
}

static void judge_stuck(struct go_lock *lock, const struct go_census *census,
			struct listing *listing)
{
	for_each_pointer(struct goroutine, goroutine, lock->candidates)
		goroutine_refresh(listing->reader, goroutine, READ_HOLDS);

	__attribute__((cleanup(ranking_clear))) struct ranking ranking = rank(lock);
	struct goroutine *holder = proven_holder(&ranking, lock);
	struct holder *found = &lock->found.holder;
	const struct place *waiter = lone_waiters_place(lock);

	/* Until a census has looked for the holder, it goes by what the earlier ones found. */
	lock->is_of_one_client =
		holder ? is_turn_at_client(lock, holder->place)
		       : waiter && lock->counted_at < lock->still_since &&
				 (waiter->has_followed_sender || !lock->counted_at);
	lock->is_known_harmless =
		holder && lock->is_of_one_client && lock->counted_at >= lock->still_since;
	if (lock->is_of_one_client && !listing->shows_creators)
		return;
	if (holder) {
		*found = (struct holder){HOLDER_ALIVE, .place = PLACE_INSIDE};
		lock->found.handle = single_out(listing, holder);
		return;
	}
	list_suspects(lock, &ranking, listing);
	found->is_abandoned = !lock->found.suspects[0] && lock->candidates->len < MAX_CANDIDATES &&
			      census->holds_known_since >= lock->still_since;
	found->unknown_reason = found->is_abandoned ? "no goroutine is in code that will unlock it"
						    : "a Go lock does not record it";
}

/* Between two censuses the latest holder stands for the next, so the blame is a sample's. */
static void judge_moving(struct go_lock *lock, const struct go_census *census,
			 struct listing *listing)
{
	uint64_t now = listing->reader->now;

	if (census->taken_at == now) {
		__attribute__((cleanup(ranking_clear))) struct ranking ranking = rank(lock);
		const struct goroutine *holder = proven_holder(&ranking, lock);

		sighting_clear(&lock->parked_holder);
		if (holder)
			sighting_set(&lock->parked_holder, holder, now);
	}

	const struct sighting *seen =
		lock->parked_holder.place ? &lock->parked_holder : &lock->running_holder;

	const struct place *waiter = lone_waiters_place(lock);

	lock->is_of_one_client = is_turn_at_client(lock, lock->parked_holder.place) ||
				 (waiter && waiter->has_followed_sender);
	/* Readers that have just been let in still look like waiters. */
	lock->found.holder.needs_carrier = lock->state == LOCK_IS_READ && census->runnable;
	if (!seen->place ||
	    (seen == &lock->running_holder && now > seen->time + RUNNING_SIGHTING_NS))
		return;
	lock->found.holder = (struct holder){HOLDER_ALIVE, .place = PLACE_INSIDE};
	lock->found.handle = list_sighting(listing, seen);
}

void go_list_holders(struct go_locks *locks, const struct go_census *census,
		     struct listing *listing)
{
	for_each_value(struct go_lock, lock, locks->by_address) {
		lock->found = (struct verdict_on_holder){.holder.unknown_reason =
								 "no goroutine was seen with it"};
		lock->is_of_one_client = lock->is_known_harmless = false;
		if (!lock->waiters)
			continue;
		if (lock->state == LOCK_IS_FREE && census->runnable >= MIN_RUN_QUEUE)
			lock->found.holder.needs_carrier = true;
		else if (lock->state != LOCK_IS_FREE &&
			 go_lock_is_stuck(lock, listing->reader->now))
			judge_stuck(lock, census, listing);
		else
			judge_moving(lock, census, listing);
	}
}
