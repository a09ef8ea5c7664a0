#include "chains/file_users.h"

#include "process/status.h"
#include "runtime/native/syscalls.h"

/* For one search. Most threads of a large process are idle, and come last. */
static const double SEARCH_SECONDS = 0.05;
/* Until the next search, after one in vain. It doubles: the first is the slowest. */
static const double FIRST_PAUSE_SECONDS = 0.2, MAX_PAUSE_SECONDS = 10;
#define MAX_SEARCHED_THREADS 2048
/* A command may be started through a shell or two. */
#define MAX_GENERATIONS 4

struct known_user {
	struct file_user user;
	double found_at, pause;
};

enum reference {
	REFERENCE_NONE,
	REFERENCE_PLAIN,
	REFERENCE_BORROWED,
};

static enum reference reference_to(struct reached_process *process,
				   const struct raw_thread_state *thread, int descriptor)
{
	g_autoptr(GArray) descriptors = reached_descriptors(process, thread);
	enum reference best = REFERENCE_NONE;

	for_each_element(const struct thread_descriptor, one, descriptors)
		if (one->descriptor == descriptor)
			best = MAX(best, one->is_borrowed ? REFERENCE_BORROWED : REFERENCE_PLAIN);
	return best;
}

static bool is_in_a_job(struct reached_process *process, pid_t tid)
{
	const struct thread_look *look = reached_look(process, tid);

	return look && look->activity.frame_activity != FRAME_ACTIVITY_IDLE;
}

static int likeliest_first(const void *left, const void *right, void *previous)
{
	const struct raw_thread_state *a = *(struct raw_thread_state *const *)left;
	const struct raw_thread_state *b = *(struct raw_thread_state *const *)right;

	return descending(a->who.tid == GPOINTER_TO_UINT(previous),
			  b->who.tid == GPOINTER_TO_UINT(previous))
		       ?: descending(a->cause.class != CAUSE_FUTEX, b->cause.class != CAUSE_FUTEX);
}

/* The thread that has borrowed it from a pool, or the only one at work whose frames refer to it. */
static struct file_user by_frames(struct reached_process *process, int descriptor, pid_t previous)
{
	const GArray *threads = reached_threads(process);
	g_autoptr(GPtrArray) order = g_ptr_array_new();
	double deadline = 0;
	struct file_user user = {.is_presumed = true};
	unsigned int count = 0;

	for_each_element(struct raw_thread_state, thread, threads)
		g_ptr_array_add(order, thread);
	g_ptr_array_sort_with_data(order, likeliest_first, GINT_TO_POINTER(previous));
	for_each_pointer(const struct raw_thread_state, thread, order) {
		enum reference reference = reference_to(process, thread, descriptor);

		if (reference == REFERENCE_BORROWED)
			return (struct file_user){.tid = (pid_t)thread->who.tid};
		if (reference && is_in_a_job(process, (pid_t)thread->who.tid) && !count++)
			user.tid = (pid_t)thread->who.tid;
		/* The first look opens the runtime. */
		deadline = deadline ?: thread_cpu_seconds() + SEARCH_SECONDS;
		if (thread_cpu_seconds() > deadline)
			return (struct file_user){0};
	}
	return count == 1 ? user : (struct file_user){0};
}

/* The child of `ancestor` from which `process` descends, or 0. */
static pid_t branch_to(const struct reached_process *ancestor,
		       const struct reached_process *process)
{
	pid_t pid = process->pid, parent = process->parent;

	for (int i = 0; i < MAX_GENERATIONS && parent; i++, pid = parent, parent = parent_of(pid))
		if (parent == ancestor->pid)
			return pid;
	return 0;
}

/* Whoever has started a command, and waits for it, is the one that should read its pipes. */
static pid_t starter_of(struct reached_process *process, pid_t child)
{
	const GArray *threads = reached_threads(process);

	for (guint i = 0; i < MIN(threads->len, MAX_SEARCHED_THREADS); i++) {
		pid_t tid = (pid_t)g_array_index(threads, struct raw_thread_state, i).who.tid;
		g_autoptr(GArray) children = children_of(process->pid, tid);

		for_each_element(const pid_t, pid, children) {
			const struct thread_look *look =
				*pid == child ? reached_look(process, tid) : NULL;

			if (look &&
			    (look->awaited.link == LINK_CHILD || look->awaited.link == LINK_PIPE))
				return tid;
		}
	}
	return 0;
}

/* A thread that waits to read a connection need not be the one that answers on it. */
static pid_t blocked_writer(struct reached_process *process, int descriptor)
{
	const GArray *threads = reached_threads(process);

	for_each_element(const struct raw_thread_state, thread, threads)
		if (thread->phase == PHASE_BLOCKED && thread->cause.class == CAUSE_SYSCALL &&
		    awaited_descriptor(process->process, thread) == descriptor &&
		    awaits_output(process->process, thread))
			return (pid_t)thread->who.tid;
	return 0;
}

static struct file_user search(struct reached_process *process, int descriptor,
			       const struct reached_process *partner, pid_t previous)
{
	const GArray *threads = reached_threads(process);

	if (threads->len == 1)
		return (struct file_user){
			.tid = (pid_t)g_array_index(threads, struct raw_thread_state, 0).who.tid};

	pid_t child = partner ? branch_to(process, partner) : 0;
	pid_t tid = child ? starter_of(process, child) : 0;

	tid = tid ?: blocked_writer(process, descriptor);
	return tid ? (struct file_user){tid, true} : by_frames(process, descriptor, previous);
}

struct file_user find_file_user(struct reached_process *process, int descriptor,
				const struct reached_process *partner)
{
	void *key = NUMBER_KEY(hash_mix(descriptor, descriptor_inode(process->pid, descriptor)));
	const struct known_user *known = g_hash_table_lookup(process->notes, key);
	double now = monotonic_seconds();

	if (known && (known->user.tid ? reached_is_still(process, known->user.tid)
				      : now < known->found_at + known->pause))
		return known->user;

	struct known_user found = {
		search(process, descriptor, partner, known ? known->user.tid : 0), now,
		known && !known->user.tid ? MIN(2 * known->pause, MAX_PAUSE_SECONDS)
					  : FIRST_PAUSE_SECONDS};

	g_hash_table_insert(process->notes, key, g_memdup2(&found, sizeof(found)));
	return found.user;
}
