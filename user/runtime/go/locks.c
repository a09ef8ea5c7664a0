#include "runtime/go/locks.h"

#include <string.h>

#define MAX_LOCKS_AT_ONCE 1024
#define MAX_NODES_PER_LOOK 16384
/* A quiet tree is walked again after so many looks, since a changed one may look the same. */
#define LOOKS_PER_RECHECK 64
#define STUCK_NS 100000000
#define FORGOTTEN_NS 5000000000ULL
/* Its memory may soon be something else's, and only a waiter in the table shows that it is not. */
#define TRUSTED_NS 500000000
#define MAX_WAITER_BYTES 256
#define MIN_SIGHTINGS 4
static const double MIN_USUAL_WAITERS = 0.25, NEWEST_LOOK_WEIGHT = 0.1;

/* The bits of a Mutex's state. The rest counts its waiters. */
#define MUTEX_LOCKED 1
#define MUTEX_WOKEN 2
#define MUTEX_STARVING 4
#define MUTEX_WAITER_SHIFT 3
/* A writer takes this off the count of readers. */
#define MAX_READERS (1 << 30)

struct rwmutex {
	uint32_t state, semaphores[SEMAPHORES_PER_LOCK];
	int32_t readers, departing_readers;
};

static void lock_free(void *data)
{
	struct go_lock *lock = data;

	g_free(lock->identity.name);
	g_array_unref(lock->crowds);
	g_ptr_array_unref(lock->candidates);
	sighting_clear(&lock->parked_holder);
	sighting_clear(&lock->running_holder);
	g_free(lock);
}

void go_locks_init(struct go_locks *locks)
{
	*locks =
		(struct go_locks){.by_address = g_hash_table_new_full(NULL, NULL, NULL, lock_free)};
}

void go_locks_clear(struct go_locks *locks)
{
	g_hash_table_unref(locks->by_address);
}

struct go_lock *go_find_lock(const struct go_locks *locks, remote_addr address)
{
	return g_hash_table_lookup(locks->by_address, NUMBER_KEY(address));
}

bool go_lock_is_stuck(const struct go_lock *lock, uint64_t now)
{
	return lock->waiters && lock->seen_at == now &&
	       now >= MAX(lock->moved_at, lock->first->since) + STUCK_NS;
}

bool go_lock_is_of_note(const struct go_lock *lock, uint64_t now)
{
	return go_lock_is_stuck(lock, now) || (lock->waiters && lock->sightings >= MIN_SIGHTINGS &&
					       lock->usual_waiters >= MIN_USUAL_WAITERS);
}

struct look {
	struct go_locks *locks;
	struct go_reader *reader;
	struct go_census *census;
	unsigned int nodes;
	GHashTable *semaphores; /* that it has met */
	bool is_unfinished;
};

static struct go_lock *add_lock(const struct look *look, remote_addr address, enum go_wait wait)
{
	look->locks->are_cut_short |=
		g_hash_table_size(look->locks->by_address) >= MAX_LOCKS_AT_ONCE;
	if (g_hash_table_size(look->locks->by_address) >= MAX_LOCKS_AT_ONCE)
		return NULL;

	struct go_lock *lock = g_new(struct go_lock, 1);
	bool is_rwlock = wait != GO_MUTEX && wait != GO_ONCE;

	*lock = (struct go_lock){
		{address, WAIT_LOCK,
		 is_rwlock	   ? "rwlock"
		 : wait == GO_ONCE ? "once"
				   : "mutex",
		 .name = address_space_variable_at(look->reader->vm.context->space, address)},
		is_rwlock,
		.crowds = crowds_new(),
		.candidates = g_ptr_array_new()};
	g_hash_table_insert(look->locks->by_address, NUMBER_KEY(address), lock);
	return lock;
}

/* False if it is certain that this semaphore is no lock's. */
static bool note_semaphore(const struct look *look, remote_addr semaphore, remote_addr waiter,
			   uint32_t ticket)
{
	struct goroutine *first = census_find(look->census, &look->reader->vm, waiter);

	if (!first || !goroutine_refresh(look->reader, first, READ_PLACE))
		return true;

	enum go_wait wait = first->place->wait;

	if (!is_lock_wait(wait) || first->object + go_semaphore_offset(wait) != semaphore)
		return wait != GO_WAIT_GROUP && wait != GO_FILE_TURN;

	struct go_lock *lock =
		go_find_lock(look->locks, first->object) ?: add_lock(look, first->object, wait);

	if (!lock)
		return true;
	if (lock->seen_at != look->reader->now || first->since < lock->first->since)
		lock->first = first;
	lock->seen_at = look->reader->now;
	lock->new_marks[go_semaphore_offset(wait) / sizeof(uint32_t) - 1] =
		hash_mix(first->fingerprint, ticket) ?: 1;
	return true;
}

/* A tree has the first waiter of each semaphore. Returns false if none is a lock's. */
static bool walk_tree(struct look *look, remote_addr root, unsigned int bucket)
{
	const struct go_vm *vm = &look->reader->vm;
	const struct go_layout *at = &vm->layout;
	g_autoptr(GArray) nodes = array_new(sizeof(remote_addr), NULL);
	uint8_t bytes[MAX_WAITER_BYTES];
	bool may_have_lock = false;

	g_array_append_val(nodes, root);
	for (guint i = 0; i < nodes->len; i++) {
		remote_addr address = g_array_index(nodes, remote_addr, i);
		uint64_t semaphore, waiter, ticket, children[2];

		look->is_unfinished =
			look->nodes++ >= MAX_NODES_PER_LOOK || go_is_late(vm->functions);
		if (look->is_unfinished)
			return true;

		const struct stack_copy node = {
			0, bytes, process_read_some(vm->process, address, bytes, sizeof(bytes))};

		if (!stack_copy_word(&node, at->waiter_address, &semaphore) ||
		    !stack_copy_word(&node, at->waiter_g, &waiter) ||
		    !stack_copy_word(&node, at->waiter_ticket, &ticket) ||
		    !stack_copy_word(&node, at->waiter_left, &children[0]) ||
		    !stack_copy_word(&node, at->waiter_right, &children[1]) || !semaphore ||
		    bucket_of(semaphore) != bucket ||
		    !g_hash_table_add(look->semaphores, NUMBER_KEY(semaphore))) {
			may_have_lock = true;
			continue;
		}
		may_have_lock |= note_semaphore(look, semaphore, waiter, (uint32_t)ticket);
		for (size_t side = 0; side < G_N_ELEMENTS(children); side++)
			if (children[side])
				g_array_append_val(nodes, children[side]);
	}
	return may_have_lock;
}

static void walk_table(struct look *look)
{
	const struct go_vm *vm = &look->reader->vm;
	struct go_locks *locks = look->locks;
	struct semaphore_bucket buckets[SEMAPHORE_SLOTS];

	if (!go_read_semaphores(vm, vm->semaphores, buckets))
		return;
	for (unsigned int step = 0; step < SEMAPHORE_BUCKETS; step++) {
		unsigned int i = (locks->looks + step) % SEMAPHORE_BUCKETS;
		typeof(locks->quiet[0]) *quiet = &locks->quiet[i];

		if (!buckets[i].tree ||
		    (quiet->tree == buckets[i].tree && quiet->waiters == buckets[i].waiters &&
		     (locks->looks + i) % LOOKS_PER_RECHECK))
			continue;
		quiet->tree = walk_tree(look, buckets[i].tree, i) ? 0 : buckets[i].tree;
		quiet->waiters = buckets[i].waiters;
	}
	locks->looks++;
}

/* A waiter that has been woken is not counted, but is still waiting. */
static void read_state(const struct look *look, struct go_lock *lock)
{
	struct rwmutex words = {0};

	process_read(look->reader->vm.process, lock->identity.address, &words,
		     lock->is_rwlock ? sizeof(words) : sizeof(words.state));

	bool has_writer = words.readers < 0;
	int64_t departing = has_writer ? MAX(words.departing_readers, 0) : 0;
	int64_t readers = has_writer ? MAX((int64_t)words.readers + MAX_READERS - departing, 0) : 0;
	int64_t waiters = (words.state >> MUTEX_WAITER_SHIFT) + !!(words.state & MUTEX_WOKEN) +
			  readers + (departing > 0);

	lock->waiters = waiters <= look->census->all->len ? (unsigned int)waiters : 0;
	lock->state = departing			   ? LOCK_IS_READ
		      : words.state & MUTEX_LOCKED ? LOCK_IS_HELD
						   : LOCK_IS_FREE;
}

static void note_progress(struct go_lock *lock, uint64_t now)
{
	bool had_waiters = false, has_moved = false;

	for (int i = 0; i < SEMAPHORES_PER_LOCK; i++) {
		had_waiters |= lock->marks[i] != 0;
		has_moved |= lock->marks[i] && lock->marks[i] != lock->new_marks[i];
		lock->marks[i] = lock->new_marks[i];
		lock->new_marks[i] = 0;
	}
	if (has_moved || lock->seen_at != now)
		lock->moved_at = now;
	if (has_moved || !had_waiters)
		lock->still_since = now;
}

static gboolean update_or_forget(void *address, void *data, void *context)
{
	const struct look *look = context;
	struct go_lock *lock = data;
	uint64_t now = look->reader->now;

	(void)address;
	lock->waiters = 0;
	if (now < lock->seen_at + TRUSTED_NS)
		read_state(look, lock);
	/* Until a census has counted them, the first waiter stands for all. */
	if (lock->seen_at == now && lock->first->readings && lock->moved_at > lock->counted_at &&
	    !go_lock_is_of_note(lock, now))
		g_array_set_size(lock->crowds, 0);
	if (lock->seen_at == now && lock->first->readings && !lock->crowds->len)
		crowds_add(lock->crowds, lock->first);
	lock->sightings += lock->seen_at == now;
	lock->usual_waiters += NEWEST_LOOK_WEIGHT * (lock->waiters - lock->usual_waiters);
	note_progress(lock, now);
	return now > lock->seen_at + FORGOTTEN_NS;
}

void go_locks_look(struct go_locks *locks, struct go_reader *reader, struct go_census *census)
{
	g_autoptr(GHashTable) semaphores = g_hash_table_new(NULL, NULL);
	struct look look = {locks, reader, census, .semaphores = semaphores};

	go_budget_start(go_budget_of(reader->vm.functions), STAGE_SECONDS);
	walk_table(&look);
	locks->unfinished_looks = look.is_unfinished ? locks->unfinished_looks + 1 : 0;
	g_hash_table_foreach_remove(locks->by_address, update_or_forget, &look);
}
