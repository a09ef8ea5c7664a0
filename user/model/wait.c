#include "model/wait.h"

const char *wait_kind_name(enum wait_kind kind)
{
	static const char *const names[WAIT_KIND_COUNT] = {
		[WAIT_LOCK] = "lock",	    [WAIT_GVL] = "gvl",	  [WAIT_GC] = "gc",
		[WAIT_CPU] = "cpu",	    [WAIT_IO] = "io",	  [WAIT_IDLE] = "idle",
		[WAIT_UNKNOWN] = "unknown", [WAIT_POOL] = "pool", [WAIT_AWAIT] = "await",
	};

	return names[kind];
}

const char *activity_phrase(enum activity activity)
{
	static const char *const phrases[ACTIVITY_COUNT] = {
		[ACTIVITY_UNKNOWN] = NULL,
		[ACTIVITY_RUNNING] = "running",
		[ACTIVITY_LOCKING] = "waiting for another lock",
		[ACTIVITY_WAITING_FOR_WORK] = "idle, waiting for work",
		[ACTIVITY_WAITING_FOR_ROOM] = "waiting for room in a full queue",
		[ACTIVITY_SLEEPING] = "sleeping",
		[ACTIVITY_JOINING] = "waiting for another thread or process",
		[ACTIVITY_IO] = "waiting for I/O",
		[ACTIVITY_STOPPED] = "stopped",
		[ACTIVITY_PAUSED] = "paused by the runtime",
		[ACTIVITY_ASKING_PAUSE] = "waiting for a collection or another pause",
		[ACTIVITY_WAITING_FOR_CONNECTION] = "waiting for a connection",
	};

	return phrases[activity];
}

static const struct {
	const char *name;
	const char *phrase;
} FRAME_ACTIVITIES[FRAME_ACTIVITY_COUNT] = {
	[FRAME_ACTIVITY_UNKNOWN] = {"unknown", "waiting"},
	[FRAME_ACTIVITY_RUNNING] = {"running", "running"},
	[FRAME_ACTIVITY_IDLE] = {"idle", "idle"},
	[FRAME_ACTIVITY_SLEEP] = {"sleep", "sleeping"},
	[FRAME_ACTIVITY_LOCK] = {"lock", "waiting for a lock"},
	[FRAME_ACTIVITY_POOL] = {"pool", "waiting for a connection"},
	[FRAME_ACTIVITY_IO] = {"io", "waiting for I/O"},
	[FRAME_ACTIVITY_SOCKET] = {"socket", "waiting on a socket"},
	[FRAME_ACTIVITY_HTTP] = {"http", "waiting for an HTTP call"},
	[FRAME_ACTIVITY_QUERY] = {"query", "busy with a query"},
	[FRAME_ACTIVITY_FUTURE] = {"future", "waiting for a future"},
	[FRAME_ACTIVITY_LATCH] = {"latch", "waiting for a latch"},
	[FRAME_ACTIVITY_QUEUE] = {"queue", "waiting on a queue or a condition"},
	[FRAME_ACTIVITY_THREAD] = {"thread", "waiting for another thread or process"},
	[FRAME_ACTIVITY_OWN_QUEUE] = {"own_queue",
				      "waiting for tasks queued in their own executor"},
};

const char *frame_activity_name(enum frame_activity frame_activity)
{
	return FRAME_ACTIVITIES[frame_activity].name;
}

const char *frame_activity_phrase(enum frame_activity frame_activity)
{
	return FRAME_ACTIVITIES[frame_activity].phrase;
}

bool lock_is_initialiser(const struct lock_identity *lock)
{
	static const char *const types[] = {"class_init", "static_init", "once", "autoload",
					    "require",	  "import",	 NULL};

	return g_strv_contains(types, lock->type);
}

static void lock_free(void *lock)
{
	g_free(((struct lock_identity *)lock)->name);
	g_free(lock);
}

GHashTable *lock_table_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, lock_free);
}

struct lock_identity *lock_table_get(GHashTable *table, remote_addr address, enum wait_kind kind,
				     const char *type)
{
	struct lock_identity *lock = g_hash_table_lookup(table, NUMBER_KEY(address));

	if (lock)
		return lock;
	lock = g_new(struct lock_identity, 1);
	*lock = (struct lock_identity){.address = address, .kind = kind, .type = type};
	g_hash_table_insert(table, NUMBER_KEY(address), lock);
	return lock;
}

void lock_identity_update(struct lock_identity *lock, const struct lock_identity *from)
{
	bool is_another = from->generation && from->generation != lock->generation;
	const struct lock_identity old = *lock;

	*lock = *from;
	lock->generation = from->generation ?: old.generation;
	lock->owner_word = from->owner_word ?: old.owner_word;
	lock->name = old.name;
	if (is_another || (from->name && g_strcmp0(from->name, old.name) != 0)) {
		g_free(old.name);
		lock->name = g_strdup(from->name);
	}
}
