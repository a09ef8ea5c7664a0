#include "history/store.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/words.h"
#include "history/retention.h"

#define SECOND ((int64_t)G_USEC_PER_SEC)
/* For a directory to answer, and for a daemon that is ending to let go of it. */
#define OPENING_MICROSECONDS (2 * SECOND)
#define LOCK_RETRY_MICROSECONDS (SECOND / 10)
#define RETRY_MICROSECONDS (2 * SECOND)
/* A recording is read from its start, so these bound the time that any stretch takes. */
#define MAX_RECORDING_MICROSECONDS (300 * SECOND)
#define MAX_FILE_BYTES (1 << 20)
/* Files go whole, so each is a small part of what is kept. */
#define FILES_IN_AGE 4
#define FILES_IN_SIZE 8

struct store {
	char *path;
	int64_t keep_microseconds;
	size_t keep_bytes;
	void (*on_loaded)(void *context, struct store *store);
	void *context;
	GThread *thread;

	/* The thread's own. */
	int directory;
	uint64_t last_number;

	GMutex lock; /* guards the rest, and the files */
	GCond changed;
	GPtrArray *files; /* struct stored_file, oldest first */
	struct stored_file *current[FILE_KIND_COUNT];
	GQueue dropped; /* struct stored_file, which the directory may still have */
	int64_t protects_until;
	uint64_t failed_writes;
	int problem;	 /* an errno, from the latest try */
	bool has_listed; /* an earlier daemon's files */
	bool is_loaded;	 /* and `on_loaded` has returned */
	bool has_opened;
	bool is_closing;
};

static void file_clear(void *file)
{
	g_free(((struct stored_file *)file)->bytes);
}

static void file_unref(void *file)
{
	g_atomic_rc_box_release_full(file, file_clear);
}

static struct stored_file *file_new(struct file_facts facts)
{
	struct stored_file *file = g_atomic_rc_box_new(struct stored_file);

	*file = (struct stored_file){facts, .saved = facts.size};
	return file;
}

static void drop(struct store *store, struct stored_file *file)
{
	if (file->facts.number)
		g_queue_push_tail(&store->dropped, g_atomic_rc_box_acquire(file));
	g_ptr_array_remove(store->files, file);
}

static void drop_excess(struct store *store, int64_t now)
{
	struct stored_file *file;

	for (guint i = store->files->len; i-- > 0;) {
		file = store->files->pdata[i];
		if (!file->is_current &&
		    (!file->facts.size || file->facts.ended_at < now - store->keep_microseconds))
			drop(store, file);
	}
	while ((file = next_to_drop(store->files, store->keep_bytes, false)
			       ?: next_to_drop(store->files, MAX_MEMORY_MIB << 20, true))) {
		/* A write that blocks must not keep it. */
		g_clear_pointer(&file->bytes, g_free);
		drop(store, file);
	}
}

/* The thread's calls below have the lock, and let go of it around whatever may block. */

static int open_directory(struct store *store)
{
	g_mutex_unlock(&store->lock);
	store->directory = directory_open(store->path);

	int problem = store->directory < 0 ? errno : 0;
	g_autoptr(GArray) found = problem || store->has_listed ? NULL : directory_list(store->path);

	g_mutex_lock(&store->lock);
	if (!found)
		return problem;
	store->has_listed = true;
	for (guint i = 0; i < found->len; i++) {
		g_ptr_array_insert(store->files, (gint)i,
				   file_new(g_array_index(found, struct file_facts, i)));
		store->last_number = g_array_index(found, struct file_facts, i).number;
	}
	g_mutex_unlock(&store->lock);
	store->on_loaded(store->context, store);
	g_mutex_lock(&store->lock);
	store->is_loaded = true;
	return 0;
}

static void remove_dropped(struct store *store)
{
	for (struct stored_file *file; (file = g_queue_pop_head(&store->dropped));
	     file_unref(file)) {
		const struct file_facts facts = file->facts;

		g_mutex_unlock(&store->lock);
		directory_remove(store->directory, &facts);
		g_mutex_lock(&store->lock);
	}
}

static int save(struct store *store, struct stored_file *file)
{
	file->facts.number = file->facts.number ?: ++store->last_number;

	const struct file_facts facts = file->facts;
	size_t offset = file->saved;
	g_autofree char *bytes = g_memdup2(file->bytes + offset, facts.size - offset);

	g_atomic_rc_box_acquire(file);
	g_mutex_unlock(&store->lock);

	int problem = directory_write(store->directory, &facts, bytes, facts.size - offset, offset)
			      ? 0
			      : errno;

	g_mutex_lock(&store->lock);
	file->saved = problem ? offset : facts.size;
	/* Somebody has removed or cut the file, or the whole directory. */
	if (problem == ENOENT) {
		file->saved = 0;
		close(store->directory);
		store->directory = -1;
	}
	file_unref(file);
	return problem;
}

static struct stored_file *next_to_save(const struct store *store)
{
	for_each_pointer(struct stored_file, file, store->files) {
		if (file->bytes && file->saved < file->facts.size)
			return file;
		if (!file->is_current)
			g_clear_pointer(&file->bytes, g_free);
	}
	return NULL;
}

/* Returns an errno, or 0 once the directory has all. */
static int catch_up(struct store *store)
{
	int problem = store->directory < 0 ? open_directory(store) : 0;

	while (!problem) {
		remove_dropped(store);

		struct stored_file *file = next_to_save(store);

		if (!file)
			break;
		problem = save(store, file);
	}
	return problem;
}

/* Standard error may block too. */
static void tell(struct store *store, int problem)
{
	g_autofree char *path = words_printable(store->path);

	g_mutex_unlock(&store->lock);
	if (problem)
		fprintf(stderr,
			"waitwho: cannot write the history to %s: %s\nThe daemon goes on, keeps "
			"the "
			"latest %d MiB in memory, and tries again.\n",
			path,
			problem == EWOULDBLOCK ? "another daemon has it" : g_strerror(problem),
			MAX_MEMORY_MIB);
	else
		fprintf(stderr, "waitwho: the history is written to %s again\n", path);
	g_mutex_lock(&store->lock);
}

static void rest(struct store *store)
{
	int64_t until = g_get_monotonic_time() +
			(store->has_opened ? RETRY_MICROSECONDS : LOCK_RETRY_MICROSECONDS);

	if (!store->problem && !store->is_closing && !store->dropped.length && !next_to_save(store))
		g_cond_wait(&store->changed, &store->lock);
	while (store->problem && !store->is_closing &&
	       g_cond_wait_until(&store->changed, &store->lock, until))
		;
}

static void *keep_saving(void *data)
{
	struct store *store = data;

	g_mutex_lock(&store->lock);
	for (bool is_last = false, has_told = false; !is_last; rest(store)) {
		is_last = store->is_closing;
		store->problem = catch_up(store);
		store->failed_writes += store->problem && store->has_opened;
		g_cond_broadcast(&store->changed);
		if (store->has_opened && has_told != !!store->problem) {
			has_told = !has_told;
			tell(store, store->problem);
		}
	}
	g_mutex_unlock(&store->lock);
	return NULL;
}

/* Only a path that is wrong fails. Any other trouble may pass, and the daemon is needed meanwhile.
 */
static bool wait_for_directory(struct store *store, GError **error)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
	int64_t until = g_get_monotonic_time() + OPENING_MICROSECONDS;

	while (!store->is_loaded && (!store->problem || store->problem == EWOULDBLOCK) &&
	       g_cond_wait_until(&store->changed, &store->lock, until))
		;
	switch (store->problem) {
	case ENOENT:
	case ENOTDIR:
	case EEXIST:
	case ELOOP:
	case ENAMETOOLONG:
		return fail(error,
			    "cannot keep the history in %s: %s\nGive --state-dir a directory that "
			    "the daemon may write.",
			    store->path, g_strerror(store->problem));
	default:
		store->has_opened = true;
		return true;
	}
}

struct store *store_open(struct store_options options,
			 void (*on_loaded)(void *context, struct store *store), void *context,
			 GError **error)
{
	struct store *store = g_new(struct store, 1);

	*store = (struct store){
		g_strdup(options.directory),
		(int64_t)(options.keep_seconds * SECOND),
		(size_t)MIN(options.keep_bytes, options.directory ? 0x1p60 : MAX_MEMORY_MIB << 20),
		on_loaded,
		context,
		.directory = -1,
		.protects_until = -1,
		.files = g_ptr_array_new_with_free_func(file_unref)};
	if (!store->path)
		return store;
	store->thread = g_thread_new("history", keep_saving, store);
	if (!wait_for_directory(store, error))
		g_clear_pointer(&store, store_close);
	return store;
}

void store_close(struct store *store)
{
	g_mutex_lock(&store->lock);
	store->is_closing = true;
	g_cond_broadcast(&store->changed);
	g_mutex_unlock(&store->lock);
	if (store->thread)
		g_thread_join(store->thread);
	close_descriptor(&store->directory);
	g_queue_clear_full(&store->dropped, file_unref);
	g_ptr_array_unref(store->files);
	g_free(store->path);
	g_free(store);
}

static int64_t longest_file(const struct store *store, enum file_kind kind)
{
	return MIN(kind == FILE_RECORDING ? MAX_RECORDING_MICROSECONDS
					  : MAX_LINES_FILE_SECONDS * SECOND,
		   store->keep_microseconds / FILES_IN_AGE);
}

bool store_is_file_due(struct store *store, enum file_kind kind, int64_t now)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
	const struct stored_file *file = store->current[kind];

	return !file || now < file->facts.ended_at - SECOND ||
	       now - file->facts.started_at > longest_file(store, kind) ||
	       file->facts.size - file->preamble >=
		       MIN((size_t)MAX_FILE_BYTES, store->keep_bytes / FILES_IN_SIZE);
}

void store_begin_file(struct store *store, enum file_kind kind, int64_t now)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
	struct stored_file *file = file_new((struct file_facts){kind, .started_at = now, now});

	if (store->current[kind])
		store->current[kind]->is_current = false;
	file->is_current = true;
	file->is_protected = now <= store->protects_until;
	store->current[kind] = file;
	g_ptr_array_add(store->files, file);
}

void store_append(struct store *store, enum file_kind kind, const void *bytes, size_t size,
		  int64_t now)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
	struct stored_file *file = store->current[kind];

	file->bytes = g_realloc(file->bytes, file->facts.size + size + 1);
	memcpy(file->bytes + file->facts.size, bytes, size);
	file->facts.size += size;
	file->facts.ended_at = MAX(file->facts.ended_at, now);
	/* Until then it is not known which of an earlier daemon's files are protected. */
	if (store->is_loaded || !store->has_listed)
		drop_excess(store, now);
	g_cond_broadcast(&store->changed);
}

void store_mark_preamble(struct store *store, enum file_kind kind)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);

	store->current[kind]->preamble = store->current[kind]->facts.size;
}

static bool overlaps(const struct stored_file *file, enum file_kind kind, int64_t from,
		     int64_t until)
{
	return file->facts.kind == kind && file->facts.started_at <= until &&
	       (file->is_current || file->facts.ended_at >= from);
}

void store_protect(struct store *store, int64_t from, int64_t until)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);

	store->protects_until = MAX(store->protects_until, until);
	for_each_pointer(struct stored_file, file, store->files)
		file->is_protected |= overlaps(file, FILE_RECORDING, from, until);
}

static GBytes *bytes_of(struct store *store, const struct stored_file *file)
{
	g_mutex_lock(&store->lock);

	const struct file_facts facts = file->facts;
	GBytes *bytes = file->bytes || !facts.size ? g_bytes_new(file->bytes, facts.size) : NULL;

	g_mutex_unlock(&store->lock);
	return bytes || !facts.number ? bytes : directory_read(store->path, &facts);
}

void store_read(struct store *store, enum file_kind kind, int64_t from, int64_t until,
		store_visitor *visit, void *context)
{
	g_autoptr(GPtrArray) wanted = g_ptr_array_new_with_free_func(file_unref);

	g_mutex_lock(&store->lock);
	for_each_pointer(struct stored_file, file, store->files)
		if (file->facts.size && overlaps(file, kind, from, until))
			g_ptr_array_add(wanted, g_atomic_rc_box_acquire(file));
	g_mutex_unlock(&store->lock);
	for_each_pointer(const struct stored_file, file, wanted) {
		g_autoptr(GBytes) bytes = bytes_of(store, file);

		if (!visit(context, bytes))
			return;
	}
}

struct store_health store_health(struct store *store, int64_t now)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
	struct store_health health = {.failed_writes = store->failed_writes};

	for_each_pointer(const struct stored_file, file, store->files) {
		health.bytes += stored_size(file);
		if (!health.starts_at && file->facts.kind == FILE_RECORDING)
			health.starts_at =
				MAX(file->facts.started_at, now - store->keep_microseconds);
	}
	return health;
}
