/* docs/reference/thresholds.md has the rules as a table. */
#include "runtime/go/piles.h"

#include "model/frame_rules.h"

#define MAIN_GOROUTINE 1
/* Any large program has leaked a few. */
#define MIN_LEAKED_SENDERS 10
/* Growth is so many more goroutines, in so many steps a second or more apart, while none leaves. */
#define MIN_GROWTH 10
#define MIN_RISES 3
#define RISE_GAP_NS 900000000
#define MAX_CENSUS_STEPS_WITHOUT_RISE 5
/* That a program may start for each connection, and park at one place. */
#define GOROUTINES_PER_SOCKET 4
#define MAX_LISTED 256
#define LONE_WAIT_NS 30000000000ULL

enum pile_kind {
	PILE_OTHER,
	PILE_UNANSWERED, /* in requests */
	PILE_SENDERS,
	PILE_BRIEF, /* not yet seen to stay */
};

struct growth {
	uint64_t began_at, checked_at;
	unsigned int first_count, first_sockets, latest_count;
	unsigned int rises, steps_without_rise;
};

struct pile {
	uint64_t key;
	struct place *place;
	enum pile_kind kind;
	struct growth growth;
	bool is_growing;
	uint64_t counted_at;

	/* As of then. */
	unsigned int count;
	struct goroutine *first;
	uint64_t first_mark;
	uint64_t second_since;
	uint8_t sending;
	bool has_main, awaits_timers;
	int descriptor; /* the first one's, or -1 */
	bool is_of_note;
};

struct piles {
	GHashTable *by_key;
	bool has_busy_worker;
};

static void pile_free(void *pile)
{
	place_replace(&((struct pile *)pile)->place, NULL);
	g_free(pile);
}

struct piles *piles_new(void)
{
	return g_memdup2(
		&(struct piles){.by_key = g_hash_table_new_full(NULL, NULL, NULL, pile_free)},
		sizeof(struct piles));
}

void piles_free(struct piles *piles)
{
	g_hash_table_unref(piles->by_key);
	g_free(piles);
}

static enum pile_kind kind_of(const struct goroutine *goroutine)
{
	if (!goroutine->is_lasting || goroutine->status != G_WAITING)
		return PILE_BRIEF;
	if (goroutine->sending)
		return PILE_SENDERS;
	return goroutine->is_unanswered ? PILE_UNANSWERED : PILE_OTHER;
}

static uint64_t key_of(const struct goroutine *goroutine)
{
	return hash_mix(goroutine->place->key, kind_of(goroutine));
}

static void add_member(struct pile *pile, struct goroutine *goroutine, uint64_t now)
{
	if (pile->counted_at != now)
		*pile = (struct pile){pile->key,    pile->place,       pile->kind,
				      pile->growth, .counted_at = now, .second_since = UINT64_MAX};
	if (pile->count++)
		pile->second_since =
			MIN(pile->second_since, MAX(goroutine->since, pile->first->since));
	if (pile->count == 1 || goroutine->since < pile->first->since) {
		pile->first = goroutine;
		pile->first_mark = goroutine->fingerprint;
	}
	pile->sending |= goroutine->sending;
	pile->has_main |= goroutine->id == MAIN_GOROUTINE;
	pile->awaits_timers |= goroutine->awaits_timer;
}

/* Neighbours are mostly at one place, so `latest` saves most look-ups. */
static struct pile *pile_for(struct piles *piles, const struct goroutine *goroutine,
			     struct pile *latest)
{
	if (latest && latest->place == goroutine->place && latest->kind == kind_of(goroutine))
		return latest;

	uint64_t key = key_of(goroutine);
	struct pile *pile = g_hash_table_lookup(piles->by_key, NUMBER_KEY(key));

	if (pile)
		return pile;
	pile = g_new(struct pile, 1);
	*pile = (struct pile){key, .kind = kind_of(goroutine)};
	place_replace(&pile->place, goroutine->place);
	g_hash_table_insert(piles->by_key, NUMBER_KEY(key), pile);
	return pile;
}

static void follow_growth(struct pile *pile, unsigned int sockets, uint64_t now)
{
	struct growth *growth = &pile->growth;

	if (!growth->began_at || pile->place->left_at > growth->began_at ||
	    growth->steps_without_rise > MAX_CENSUS_STEPS_WITHOUT_RISE)
		*growth = (struct growth){now, now, pile->count, sockets,
					  .latest_count = pile->count};
	if (now >= growth->checked_at + RISE_GAP_NS) {
		bool has_risen = pile->count > growth->latest_count;

		growth->rises += has_risen;
		growth->steps_without_rise = has_risen ? 0 : growth->steps_without_rise + 1;
		growth->latest_count = pile->count;
		growth->checked_at = now;
	}

	unsigned int more = pile->count - MIN(growth->first_count, pile->count);
	unsigned int more_sockets = sockets - MIN(growth->first_sockets, sockets);
	bool follows_sockets = more <= GOROUTINES_PER_SOCKET * more_sockets &&
			       pile->kind != PILE_SENDERS && !is_remote_call(pile->place->call);

	pile->is_growing = growth->rises >= MIN_RISES && more >= MIN_GROWTH && !follows_sockets;
}

/* No timeout or cancellation can end it, and it is not how a loop waits for its next turn. */
static bool has_no_way_out(const struct pile *pile)
{
	const struct place *place = pile->place;

	if (place->wait == GO_RECEIVE)
		return !place->repeats && !place->awaits_context && !pile->awaits_timers;
	return place->wait == GO_SEND || place->wait == GO_FOREVER || place->wait == GO_FILE_TURN ||
	       (place->wait == GO_WAIT_GROUP && !place->repeats);
}

/* A generator waits to hand over its next value, and an idle worker may offer itself. */
static bool are_senders_of_note(const struct pile *pile)
{
	const struct place *place = pile->place;
	bool has_buffer = pile->sending & (SENDS_TO_QUEUE | SENDS_TO_LIMITER);

	if (place->is_in_request || pile->has_main || pile->is_growing ||
	    (pile->sending & SENDS_TO_QUEUE))
		return true;
	if (pile->sending & SENDS_WITH_OTHERS)
		return place->wait == GO_SEND || !place->repeats || has_buffer;
	return !place->repeats && (place->is_awaited || pile->count >= MIN_LEAKED_SENDERS);
}

/* It may keep a buffer of tokens or of ids full, so no length of its wait proves a hang. */
static bool may_be_generator(const struct pile *pile)
{
	return pile->place->repeats && !pile->place->is_in_request && !pile->has_main &&
	       !pile->is_growing && !(pile->sending & SENDS_WITH_OTHERS);
}

static bool is_of_note(const struct pile *pile)
{
	const struct place *place = pile->place;

	if (pile->kind == PILE_SENDERS)
		return are_senders_of_note(pile);
	if (pile->kind == PILE_BRIEF || place->wait == GO_SLEEP || pile->awaits_timers ||
	    place->wait == GO_IN_RUNTIME || place->wait == GO_ACCEPT)
		return false;
	if (pile->kind == PILE_UNANSWERED || is_remote_call(place->call) || place->wait == GO_WRITE)
		return true;
	if (place->is_in_job && place->wait != GO_SELECT && place->wait != GO_CONDITION &&
	    !place->awaits_context)
		return true;
	if (place->wait == GO_READ)
		return !place->is_in_request && has_own_frame(place->stack) &&
		       (!place->repeats || pile->has_main);
	return pile->is_growing && has_no_way_out(pile) && !place->is_in_request;
}

/* Another goroutine reads an HTTP call's reply. */
static int descriptor_of(const struct goroutine *waiter, GHashTable *readers)
{
	const struct goroutine *reader = g_hash_table_lookup(readers, NUMBER_KEY(waiter->object));

	return waiter->descriptor < 0 && reader ? reader->descriptor : waiter->descriptor;
}

static gboolean is_empty(void *key, void *pile, void *now)
{
	(void)key;
	return ((struct pile *)pile)->counted_at != *(const uint64_t *)now;
}

void piles_gather(struct piles *piles, const struct go_census *census)
{
	uint64_t now = census->taken_at;
	unsigned int sockets = 0, noted = 0;
	struct pile *pile = NULL;
	g_autoptr(GHashTable) readers = g_hash_table_new(NULL, NULL);

	piles->has_busy_worker = false;
	for_each_pointer(struct goroutine, goroutine, census->all) {
		enum go_wait wait = goroutine_wait(goroutine);

		piles->has_busy_worker |= goroutine->place && goroutine->place->may_be_in_job;
		if (!goroutine->readings || !goroutine->place || is_lock_wait(wait) ||
		    wait == GO_CONNECTION)
			continue;
		sockets += wait == GO_READ && goroutine->is_lasting;
		if (wait == GO_READ && goroutine->object)
			g_hash_table_insert(readers, NUMBER_KEY(goroutine->object), goroutine);
		pile = pile_for(piles, goroutine, pile);
		add_member(pile, goroutine, now);
	}
	g_hash_table_foreach_remove(piles->by_key, is_empty, &now);
	for_each_value(struct pile, each, piles->by_key) {
		/* Goroutines that are only now being read are not new. */
		if (!census->is_finished)
			each->growth.began_at = 0;
		else
			follow_growth(each, sockets, now);
		each->is_of_note = is_of_note(each) && noted++ < MAX_LISTED;
		each->descriptor = each->is_of_note ? descriptor_of(each->first, readers)
						    : each->first->descriptor;
	}
}

/* A goroutine that has long been alone at its place needs none, since each look reads it. */
bool piles_need_census(const struct piles *piles)
{
	for_each_value(const struct pile, pile, piles->by_key)
		if (pile->is_of_note &&
		    (pile->count > 1 || pile->counted_at < pile->first->since + LONE_WAIT_NS))
			return true;
	return false;
}

static void list_pile(const struct piles *piles, const struct pile *pile, struct listing *listing)
{
	unsigned int count = pile->count;

	for_each_pointer(const struct goroutine, goroutine, listing->singled_out)
		count -= count && goroutine->readings && key_of(goroutine) == pile->key;
	if (!count)
		return;

	struct task *task =
		list_place(listing, pile->key, pile->place,
			   pile->kind == PILE_BRIEF ? pile->first->status : G_WAITING, 0);
	bool is_stuck_for_good = has_no_way_out(pile) || is_remote_call(pile->place->call);

	if (pile->count == 1)
		name_by_id(task, pile->first->id);
	/* So that two have waited for that long. */
	task->wait_start = pile->count > 1 ? pile->second_since : pile->first->since;
	if (pile->kind == PILE_SENDERS) {
		task->wait_start = MAX(task->wait_start, pile->place->left_at);
		task->cause.site = may_be_generator(pile) ? GO_SELECT : GO_SEND;
	} else if (!is_stuck_for_good && pile->place->wait < GO_ACCEPT) {
		task->cause.flags = CAUSE_TIMED;
	}
	task->facts = (struct task_facts){
		count,
		task->facts.phrase,
		.has_descriptor = pile->descriptor >= 0,
		.descriptor = pile->descriptor,
		.is_output = pile->place->wait == GO_WRITE,
		.is_idle = !pile->is_of_note,
		.is_piling_up =
			(pile->is_growing && (is_stuck_for_good || pile->kind == PILE_SENDERS)) ||
			(pile->kind == PILE_UNANSWERED && has_no_way_out(pile)),
		.has_busy_consumer = piles->has_busy_worker || (pile->sending & SENDS_TO_LIMITER),
	};
}

void piles_list(struct piles *piles, const struct go_census *census, struct listing *listing,
		bool wants_all)
{
	for_each_value(struct pile, pile, piles->by_key) {
		/* The next census may be a while away, and a wait that has ended must not age. */
		if (pile->is_of_note && census->taken_at != listing->reader->now)
			pile->is_of_note =
				go_read_g(&listing->reader->vm, pile->first->address).fingerprint ==
				pile->first_mark;
		if (pile->is_of_note || (wants_all && pile->first->status != G_GONE))
			list_pile(piles, pile, listing);
	}
}
