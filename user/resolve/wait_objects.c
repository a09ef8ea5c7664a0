#include "resolve/wait_objects.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/mounts.h"
#include "process/status.h"
#include "runtime/native/syscalls.h"

#define MAX_CHILDREN 64
/* A server's worker has few. */
#define WORKER_DESCRIPTORS 64

struct known_object {
	uint64_t wait_start;
	struct wait_object *object;
};

/* An object in the making, which owns its strings. */
struct draft {
	struct process_image *image;
	const struct process *process;
	const struct raw_thread_state *thread;
	struct blocked_call call;
	struct wait_object object;
	int descriptor; /* or -1 */
	bool is_unlisted_socket;
};

static void draft_clear(struct draft *draft)
{
	g_free(draft->object.name);
	g_free(draft->object.kernel_function);
	g_free(draft->object.device);
}

static char *read_task_file(const struct draft *draft, pid_t tid, const char *name)
{
	g_autofree char *file = g_strdup_printf("task/%d/%s", tid, name);

	return process_read_proc(draft->process, file);
}

static char *name_pipe(int descriptor)
{
	static const char *const names[] = {"standard input", "standard output", "standard error"};

	return descriptor <= STDERR_FILENO ? g_strdup(names[descriptor]) : NULL;
}

static void name_socket(struct draft *draft, const char *name)
{
	enum socket_role role = socket_role(draft->image->sockets, name);

	draft->object.kind = role == SOCKET_LISTENER ? OBJECT_LISTENER : OBJECT_SOCKET;
	draft->object.name = socket_peer(draft->image->sockets, name);
	draft->object.is_client = role == SOCKET_ACCEPTED;
	draft->is_unlisted_socket = role == SOCKET_OTHER;
}

static bool name_descriptor(struct draft *draft, int descriptor)
{
	g_autofree char *name = descriptor < 0 ? NULL : descriptor_name(draft->process, descriptor);
	struct wait_object *object = &draft->object;

	if (!name)
		return false;
	draft->descriptor = descriptor;
	if (draft->thread)
		object->is_output = awaits_output(draft->process, draft->thread);
	if (g_str_has_prefix(name, "socket:")) {
		name_socket(draft, name);
	} else if (g_str_has_prefix(name, "pipe:")) {
		object->kind = OBJECT_PIPE;
		object->name = name_pipe(descriptor);
	} else if (g_str_has_prefix(name, "anon_inode:")) {
		object->kind = OBJECT_EVENTS;
		object->name = g_strstrip(g_strdelimit(g_strdup(strchr(name, ':') + 1), "[]", ' '));
	} else {
		object->kind =
			process_descriptor_is_fifo(draft->process, descriptor) ? OBJECT_PIPE
			: g_str_has_prefix(name, "/dev/") && !g_str_has_prefix(name, "/dev/shm/")
				? OBJECT_DEVICE
				: OBJECT_FILE;
		object->name = g_steal_pointer(&name);
	}
	return true;
}

/* It listens, and has no client. */
static bool is_between_clients(const struct draft *draft)
{
	bool listens = false;

	for (int descriptor = 0; descriptor < WORKER_DESCRIPTORS; descriptor++) {
		g_autofree char *name = socket_name(draft->process, descriptor);
		enum socket_role role = socket_role(draft->image->sockets, name);

		if (role == SOCKET_ACCEPTED)
			return false;
		listens |= role == SOCKET_LISTENER;
	}
	return listens;
}

static bool name_file_lock(struct draft *draft)
{
	draft->object.kind = OBJECT_FILE_LOCK;
	draft->object.name = descriptor_name(draft->process, (int)draft->call.arguments[0]);
	draft->object.may_guard_accept = is_between_clients(draft);
	return true;
}

/* The calls that only some processors have take no directory. */
static bool name_path(struct draft *draft)
{
	bool has_directory = common_syscall(draft->call.number) == draft->call.number;
	int directory = has_directory ? (int)draft->call.arguments[0] : AT_FDCWD;
	char path[PATH_MAX] = "";

	process_read_some(draft->process, draft->call.arguments[has_directory], path,
			  sizeof(path) - 1);

	g_autofree char *base = *path == '/' ? NULL
				: directory == AT_FDCWD
					? process_read_link(draft->process, "cwd")
					: descriptor_name(draft->process, directory);

	draft->object.kind = OBJECT_FILE;
	draft->object.name = g_build_filename(base ?: "", path, NULL);
	return true;
}

/* `wanted` is as the target knows it, or 0 for any. A thread's own children come first. */
static bool name_child(struct draft *draft, pid_t wanted)
{
	const pid_t parents[] = {draft->thread ? (pid_t)draft->thread->who.tid : 0,
				 draft->image->pid};

	draft->object.kind = OBJECT_CHILD;
	for (size_t i = 0; i < G_N_ELEMENTS(parents) && !draft->object.name; i++) {
		g_autoptr(GArray) children = children_of(draft->image->pid, parents[i]);

		for (guint j = 0; j < MIN(children->len, MAX_CHILDREN) && !draft->object.name;
		     j++) {
			pid_t pid = g_array_index(children, pid_t, j);

			if (wanted ? innermost_pid(pid) != wanted : children->len > 1)
				continue;
			draft->object.child = pid;
			draft->object.name = read_proc(pid, "comm");
		}
		if (!wanted && children->len)
			break;
	}
	if (draft->object.name)
		g_strchomp(draft->object.name);
	return true;
}

static bool name_as(struct draft *draft, enum object_kind kind, bool is_output)
{
	draft->object.kind = kind;
	draft->object.is_output = is_output;
	return true;
}

static bool name_by_call(struct draft *draft, const struct thread_state *state)
{
	const uint64_t *arguments = draft->call.arguments;
	int number = common_syscall(draft->call.number);

	draft->object.call = (char *)syscall_name(number);
	if (takes_path(number))
		return name_path(draft);
	switch (number) {
	case SYS_flock:
	case SYS_fcntl:
		return name_file_lock(draft);
	case SYS_wait4:
		return name_child(draft, MAX((pid_t)arguments[0], 0));
	case SYS_waitid:
		return name_child(draft, draft->call.number == number && arguments[0] == P_PID
						 ? (pid_t)arguments[1]
						 : 0);
	case SYS_semop:
	case SYS_semtimedop:
		draft->object.name =
			g_strdup_printf("System V semaphore set %d", (int)arguments[0]);
		return name_as(draft, OBJECT_SEMAPHORE, false);
	case SYS_msgsnd:
	case SYS_mq_timedsend:
		return name_as(draft, OBJECT_QUEUE, true);
	case SYS_msgrcv:
	case SYS_mq_timedreceive:
		return name_as(draft, OBJECT_QUEUE, false);
	case SYS_rt_sigtimedwait:
	case SYS_rt_sigsuspend:
		return name_as(draft, OBJECT_SIGNAL, false);
	case SYS_accept:
	case SYS_accept4:
		return name_as(draft, OBJECT_LISTENER, false);
	default:
		break;
	}
	if (!polls_or_accepts(&draft->thread->cause))
		return takes_descriptor(number) && name_descriptor(draft, (int)arguments[0]);
	/* A runtime may also sleep, or wait on a queue, in a poll of one descriptor. */
	if (state->activity == ACTIVITY_IO || state->kind == WAIT_IO)
		return name_descriptor(draft, awaited_descriptor(draft->process, draft->thread)) ||
		       name_as(draft, OBJECT_EVENTS, false);
	return (!(draft->thread->cause.flags & CAUSE_ONE_CONNECTION) || number == SYS_pselect6) &&
	       state->activity == ACTIVITY_WAITING_FOR_WORK && name_as(draft, OBJECT_EVENTS, false);
}

bool awaits_process(const struct thread_state *state)
{
	const struct stack *stack = state->of.stack;
	bool is_in_call = state->activity == ACTIVITY_JOINING;

	for (size_t i = 0; stack && i < stack->depth; i++) {
		const char *function = stack->frames[i]->function;

		is_in_call &= stack->frames[i]->role != FRAME_OWN;
		if (strstr(function, "SyncProcessRunner") ||
		    (is_in_call && (!fnmatch("*Process*wait*", function, 0) ||
				    g_str_has_suffix(function, "system"))))
			return true;
	}
	return false;
}

static void name_kernel_wait(struct draft *draft)
{
	struct wait_object *object = &draft->object;
	g_autofree char *function = read_task_file(draft, (pid_t)draft->thread->who.tid, "wchan");

	/* Before Linux 6.1, a frozen cgroup's threads are in that state too. */
	if (!g_strcmp0(function, "__refrigerator"))
		return;
	object->is_uninterruptible = true;
	if (function && *function && strcmp(function, "0") != 0)
		object->kernel_function = g_steal_pointer(&function);
	if (object->kind == OBJECT_FILE)
		object->device = draft->descriptor >= 0
					 ? device_of_descriptor(draft->process, draft->descriptor)
					 : device_of_path(draft->process, object->name);
}

static struct wait_object *find_object(struct process_image *image,
				       const struct thread_state *state,
				       const struct raw_thread_state *thread)
{
	__attribute__((cleanup(draft_clear))) struct draft draft = {
		image, image->context.process, thread, .object.is_output = state->task.is_output,
		.descriptor = -1};
	bool is_named = false;

	if (state->activity == ACTIVITY_WAITING_FOR_ROOM)
		is_named = name_as(&draft, OBJECT_QUEUE, true);
	else if (state->task.has_descriptor)
		is_named = name_descriptor(&draft, state->task.descriptor);
	else if (thread && thread->cause.class == CAUSE_PAGE_FAULT)
		is_named = name_as(&draft, OBJECT_PAGE, false);
	else if (thread &&
		 process_thread_call(draft.process, (pid_t)thread->who.tid, &draft.call) &&
		 draft.call.sp == thread->regs.value[USER_SP] &&
		 draft.call.pc == thread->regs.value[USER_PC])
		is_named = name_by_call(&draft, state);
	if ((!is_named || (draft.object.kind == OBJECT_EVENTS && !draft.object.name)) &&
	    awaits_process(state))
		is_named = name_child(&draft, 0);
	/* Its connection may have been closed before its table was read. */
	if (draft.is_unlisted_socket && thread && !is_in_same_wait(draft.process, thread))
		return NULL;
	if (thread && thread->is_uninterruptible)
		name_kernel_wait(&draft);
	return is_named || draft.object.is_uninterruptible ? wait_object_new(&draft.object) : NULL;
}

static void known_object_free(void *known)
{
	wait_object_unref(((struct known_object *)known)->object);
	g_free(known);
}

struct wait_object *wait_object_of(struct process_image *image, const struct thread_state *state,
				   const struct raw_thread_state *raw_state)
{
	void *thread = NUMBER_KEY(state->of.thread);

	if (!state->is_waiting || state->of.lock || state->kind == WAIT_CPU ||
	    state->kind == WAIT_GC || state->activity == ACTIVITY_STOPPED)
		return NULL;
	if (!image->objects)
		image->objects = g_hash_table_new_full(NULL, NULL, NULL, known_object_free);

	struct known_object *known = g_hash_table_lookup(image->objects, thread);

	if (!known) {
		known = g_new(struct known_object, 1);
		*known = (struct known_object){state->wait_start,
					       find_object(image, state, raw_state)};
		g_hash_table_insert(image->objects, thread, known);
	}
	return known->object;
}

void forget_ended_objects(struct process_image *image)
{
	g_autoptr(GHashTable) before = g_steal_pointer(&image->objects);

	if (!before || !g_hash_table_size(before))
		return;
	image->objects = g_hash_table_new_full(NULL, NULL, NULL, known_object_free);
	for_each_element(const struct thread_state, state, image->resolved->thread_states) {
		void *thread = NUMBER_KEY(state->of.thread);
		struct known_object *known = g_hash_table_lookup(before, thread);

		if (known && state->is_waiting && known->wait_start == state->wait_start &&
		    g_hash_table_steal(before, thread))
			g_hash_table_insert(image->objects, thread, known);
	}
}
