#include "runtime/native/forks.h"

#include <string.h>

#include "process/status.h"

#define MAX_PARENT_THREADS 4096
/* Other threads' stacks lie at least twice as far below the first one's. */
#define FIRST_STACK_BYTES (64 << 20)

struct forks {
	const struct runtime_context *context;
	bool was_read;
	struct process_status status; /* as it was then, like the next */
	pid_t inner_pid;
	/* A struct holder for each of the parent's threads that is older than this, by inner tid.
	 */
	GHashTable *left_behind;
};

struct forks *forks_new(const struct runtime_context *context)
{
	struct forks *forks = g_new(struct forks, 1);

	*forks = (struct forks){context,
				.left_behind = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
	return forks;
}

void forks_free(struct forks *forks)
{
	g_hash_table_unref(forks->left_behind);
	g_free(forks);
}

static bool read_status(pid_t id, struct process_status *out)
{
	g_autofree char *stat = read_proc(id, "stat");

	return stat && parse_process_stat(stat, out);
}

static void add_parent_thread(struct forks *forks, pid_t parent, pid_t tid)
{
	g_autofree char *name = read_proc(tid, "comm");
	struct holder holder = {HOLDER_EXITED, .recorded_tid = innermost_pid(tid),
				.is_inherited = true, .parent_pid = parent, .parent_tid = tid};
	struct process_status status;

	if (!name || !read_status(tid, &status) || status.start_ticks > forks->status.start_ticks)
		return;
	g_strlcpy(holder.name, g_strchomp(name), sizeof(holder.name));
	g_hash_table_insert(forks->left_behind, NUMBER_KEY(holder.recorded_tid),
			    g_memdup2(&holder, sizeof(holder)));
}

/* Once: a thread that starts in the parent later has nothing to do with this process. */
static bool is_forked(struct forks *forks)
{
	if (forks->was_read)
		return forks->status.is_forked;
	for_each_value(const struct raw_thread_state, thread, forks->context->threads) {
		if (thread->who.tid != thread->who.pid)
			continue;
		forks->inner_pid = (pid_t)thread->who.inner_tid;
		forks->was_read = read_status((pid_t)thread->who.pid, &forks->status);

		g_autofree char *path = g_strdup_printf("/proc/%d/task", (pid_t)thread->parent_pid);
		g_autoptr(GDir) tasks = forks->status.is_forked ? g_dir_open(path, 0, NULL) : NULL;
		const char *name;

		for (int i = 0; tasks && i < MAX_PARENT_THREADS && (name = g_dir_read_name(tasks));
		     i++)
			add_parent_thread(forks, (pid_t)thread->parent_pid,
					  (pid_t)g_ascii_strtoll(name, NULL, 10));
	}
	return forks->status.is_forked;
}

/* The thread that forks goes on in the child under another id, and may yet release its locks. */
static const struct raw_thread_state *own_copy_of(const struct forks *forks,
						  const struct holder *holder, remote_addr futex)
{
	const struct raw_thread_state *first =
		g_hash_table_lookup(forks->context->threads, NUMBER_KEY(forks->inner_pid));

	if (!first || holder->parent_tid != holder->parent_pid ||
	    forks->status.stack_start - first->regs.value[USER_SP] > FIRST_STACK_BYTES ||
	    (first->phase == PHASE_BLOCKED && first->cause.address == futex))
		return NULL;
	return first;
}

/* Ids grow until they wrap around, which a later thread with a lower one would show. */
static bool is_older(const struct forks *forks, pid_t owner)
{
	if (owner >= forks->inner_pid)
		return false;
	for_each_value(const struct raw_thread_state, thread, forks->context->threads)
		if ((pid_t)thread->who.inner_tid < forks->inner_pid)
			return false;
	return true;
}

struct holder forks_missing_holder(struct forks *forks, pid_t owner, remote_addr futex)
{
	if (!is_forked(forks))
		return (struct holder){HOLDER_EXITED, .recorded_tid = owner};

	const struct holder *holder = g_hash_table_lookup(forks->left_behind, NUMBER_KEY(owner));

	if (!holder)
		return (struct holder){HOLDER_EXITED, .recorded_tid = owner,
				       .is_inherited = is_older(forks, owner)};

	const struct raw_thread_state *copy = own_copy_of(forks, holder, futex);

	return copy ? (struct holder){HOLDER_ALIVE, .thread = copy->who.serial} : *holder;
}

bool forks_left_threads_behind(struct forks *forks)
{
	return is_forked(forks) && g_hash_table_size(forks->left_behind) > 1;
}
