#include "chains/reached.h"

#include <unistd.h>

#include "process/status.h"
#include "runtime/native/syscalls.h"

/* Longer than the gap between two sweeps, or between a victim's two tries. */
static const double UNUSED_SECONDS = 6;
#define MAX_REACHED 512
/* Of those, the ones whose stacks are read. */
#define MAX_READERS 32
#define MAX_NOTES 1024

struct reached_processes {
	struct inspection *inspection;
	struct binary_cache *binaries;
	struct node *node;
	GHashTable *by_pid;
	unsigned int round;
	unsigned int readers;
};

struct known_look {
	struct raw_thread_state thread;
	struct thread_look *look;
	unsigned int checked_in_round;
};

static void known_look_free(void *known)
{
	thread_look_free(((struct known_look *)known)->look);
	g_free(known);
}

static void reached_free(void *data)
{
	struct reached_process *process = data;

	process->all->readers -= process->reader != NULL;
	g_clear_pointer(&process->reader, thread_reader_free);
	g_clear_pointer(&process->threads, g_array_unref);
	g_hash_table_unref(process->looks);
	g_hash_table_unref(process->notes);
	container_unref(process->container);
	g_free(process->name);
	process_close(process->process);
	g_free(process);
}

struct reached_processes *reached_processes_new(struct inspection *inspection,
						struct binary_cache *binaries, struct node *node)
{
	struct reached_processes *all = g_new(struct reached_processes, 1);

	*all = (struct reached_processes){
		inspection, binaries, node,
		.by_pid = g_hash_table_new_full(NULL, NULL, NULL, reached_free)};
	return all;
}

void reached_processes_free(struct reached_processes *all)
{
	g_hash_table_unref(all->by_pid);
	g_free(all);
}

void reached_processes_begin_round(struct reached_processes *all)
{
	all->round++;
}

static gboolean is_unused(void *pid, void *data, void *now)
{
	struct reached_process *process = data;

	(void)pid;
	if (g_hash_table_size(process->notes) > MAX_NOTES)
		g_hash_table_remove_all(process->notes);
	if (g_hash_table_size(process->looks) > MAX_NOTES)
		g_hash_table_remove_all(process->looks);
	return process->used_at + UNUSED_SECONDS < *(double *)now;
}

bool reached_processes_expire(struct reached_processes *all)
{
	double now = monotonic_seconds();

	g_hash_table_foreach_remove(all->by_pid, is_unused, &now);
	return g_hash_table_size(all->by_pid) > 0;
}

/* A server's backends are forks of one process, so one search of its symbols serves them all. */
static struct postgres find_postgres(const struct reached_process *process)
{
	for_each_value(const struct reached_process, other, process->all->by_pid)
		if (other->postgres.proc && other->parent == process->parent &&
		    postgres_session(&other->postgres, process->process).state > SESSION_UNREADABLE)
			return other->postgres;

	struct address_space *space = address_space_new(process->process, process->all->binaries);

	address_space_refresh(space);

	struct postgres postgres = postgres_find(space);

	address_space_free(space);
	return postgres;
}

static struct reached_process *open_process(struct reached_processes *all, pid_t pid)
{
	struct process *opened = process_open(pid, 0, NULL);
	char *name = opened ? process_executable_name(opened) : NULL;

	if (!name) {
		process_close(opened);
		return NULL;
	}

	struct reached_process *process = g_new(struct reached_process, 1);
	g_autofree char *membership = process_read_proc(opened, "cgroup");

	*process = (struct reached_process){
		pid,
		innermost_pid(pid),
		parent_of(pid),
		opened,
		name,
		membership ? node_container(all->node, membership) : NULL,
		.notes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.all = all,
		.looks = g_hash_table_new_full(NULL, NULL, NULL, known_look_free),
	};
	if (is_postgres_name(name))
		process->postgres = find_postgres(process);
	g_hash_table_insert(all->by_pid, NUMBER_KEY(pid), process);
	return process;
}

/* Its pid may be another's now, or it may run another program. */
static bool has_changed(const struct reached_process *process)
{
	g_autofree char *name = process_executable_name(process->process);

	return g_strcmp0(name, process->name) != 0;
}

struct reached_process *reach(struct reached_processes *all, pid_t pid)
{
	struct reached_process *process = g_hash_table_lookup(all->by_pid, NUMBER_KEY(pid));

	if (process && process->checked_in_round != all->round && has_changed(process)) {
		g_hash_table_remove(all->by_pid, NUMBER_KEY(pid));
		process = NULL;
	}
	if (!process && pid > 0 && pid != getpid() && g_hash_table_size(all->by_pid) < MAX_REACHED)
		process = open_process(all, pid);
	if (process) {
		process->checked_in_round = all->round;
		process->used_at = monotonic_seconds();
	}
	return process;
}

const GArray *reached_threads(struct reached_process *process)
{
	if (process->listed_in_round == process->all->round)
		return process->threads;
	g_clear_pointer(&process->threads, g_array_unref);
	process->threads = inspect_threads(process->all->inspection,
					   (struct thread_query){.pid = (uint32_t)process->pid});
	process->listed_in_round = process->all->round;
	process->is_reader_behind = true;
	return process->threads;
}

/* NULL if there are too many. */
static struct thread_reader *reader_of(struct reached_process *process)
{
	struct reached_processes *all = process->all;

	if (!process->reader && all->readers < MAX_READERS) {
		process->reader = thread_reader_new(process->pid, all->binaries, all->node);
		all->readers++;
	}
	if (process->reader && process->is_reader_behind) {
		thread_reader_update(process->reader, process->threads);
		process->is_reader_behind = false;
	}
	return process->reader;
}

bool reached_is_still(struct reached_process *process, pid_t tid)
{
	struct known_look *known = g_hash_table_lookup(process->looks, NUMBER_KEY(tid));

	if (known && known->checked_in_round != process->all->round &&
	    is_in_same_wait(process->process, &known->thread)) {
		known->checked_in_round = process->all->round;
		known->look->activity.age_seconds =
			seconds_from_ns(monotonic_ns() - known->thread.wait_start);
	}
	return known && known->checked_in_round == process->all->round;
}

const struct thread_look *reached_look(struct reached_process *process, pid_t tid)
{
	if (reached_is_still(process, tid))
		return ((struct known_look *)g_hash_table_lookup(process->looks, NUMBER_KEY(tid)))
			->look;

	const GArray *threads = reached_threads(process);

	for_each_element(const struct raw_thread_state, thread, threads) {
		if ((pid_t)thread->who.tid != tid || !reader_of(process))
			continue;

		struct known_look *known = g_new(struct known_look, 1);

		*known = (struct known_look){*thread, thread_reader_look(process->reader, thread),
					     process->all->round};
		g_hash_table_insert(process->looks, NUMBER_KEY(tid), known);
		return known->look;
	}
	return NULL;
}

GArray *reached_descriptors(struct reached_process *process, const struct raw_thread_state *thread)
{
	return reader_of(process) ? thread_reader_descriptors(process->reader, thread)
				  : array_new(sizeof(struct thread_descriptor), NULL);
}
