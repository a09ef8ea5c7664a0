#include "symbols/dwarf_children.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* At their limit on memory, these take under 600 MiB together. */
#define MAX_CHILDREN 6
/* Each costs a limit's worth of memory or time. */
#define MAX_DEATHS 3

/*
 * Readings wait for answers, and on a starved machine must not come too late for the report. So all
 * files share one budget of time on the clock. The first question about the largest programs takes
 * 2 s of CPU, and a new child that could not finish would waste its time.
 */
static const double SHARED_SECONDS = 6, SHARED_EARNED_SHARE = 0.1, NEW_CHILD_SECONDS = 3;
static const double IDLE_SECONDS = 10;
static const double WAIT_FOR_ROOM_SECONDS = 1;
/* The time that a file may take at once, and the share of all time by which that is refilled. */
static const double SAVED_SECONDS = 20, EARNED_SHARE = 0.01;

struct dwarf_source {
	struct dwarf_children *children;
	struct dwarf_files files;
	unsigned int deaths;
	double saved_seconds;
	double paid_at;
	/* Under the children's lock, unless `is_asked`. */
	bool is_asked;
	double asked_at;
	pid_t pid;
	int socket;
};

struct dwarf_children {
	GMutex lock;
	GCond has_room;
	GPtrArray *running; /* struct dwarf_source */
	GArray *dying;	    /* pid_t. One that is in a hung read may take long. */
	unsigned int asked; /* how many of the running are */
	double saved_seconds;
	double paid_at;
};

struct dwarf_children *dwarf_children_new(void)
{
	struct dwarf_children *children = g_new0(struct dwarf_children, 1);

	/* Were it ignored, a dead child's pid could be another's by the time it is killed. */
	signal(SIGCHLD, SIG_DFL);
	children->running = g_ptr_array_new();
	children->saved_seconds = SHARED_SECONDS;
	children->dying = array_new(sizeof(pid_t), NULL);
	return children;
}

static void reap(struct dwarf_children *children)
{
	for (guint i = children->dying->len; i-- > 0;)
		if (waitpid(g_array_index(children->dying, pid_t, i), NULL, WNOHANG))
			g_array_remove_index_fast(children->dying, i);
}

void dwarf_children_free(struct dwarf_children *children)
{
	/* Briefly, since a container's first process may reap no orphans. */
	for (int attempt = 0; children->dying->len && attempt < 100; attempt++) {
		g_usleep(1000);
		reap(children);
	}
	g_ptr_array_unref(children->running);
	g_array_unref(children->dying);
	g_free(children);
}

/* Call with the lock. */
static void end_child(struct dwarf_source *source)
{
	struct dwarf_children *children = source->children;

	if (source->pid) {
		kill(source->pid, SIGKILL);
		close(source->socket);
		g_array_append_val(children->dying, source->pid);
	}
	source->pid = 0;
	g_ptr_array_remove(children->running, source);
	reap(children);
}

void dwarf_children_trim(struct dwarf_children *children)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&children->lock);

	reap(children);
	for (guint i = children->running->len; i-- > 0;) {
		struct dwarf_source *source = children->running->pdata[i];

		if (!source->is_asked && monotonic_seconds() - source->asked_at > IDLE_SECONDS)
			end_child(source);
	}
}

struct dwarf_source *dwarf_source_new(struct dwarf_children *children, struct dwarf_files files)
{
	return g_memdup2(&(struct dwarf_source){children, files, .saved_seconds = SAVED_SECONDS},
			 sizeof(struct dwarf_source));
}

void dwarf_source_free(struct dwarf_source *source)
{
	if (!source)
		return;
	g_mutex_lock(&source->children->lock);
	end_child(source);
	g_mutex_unlock(&source->children->lock);
	g_free(source);
}

/* Above the child's own numbers, so that putting one in its place overwrites no other. */
static int copy_high(int descriptor)
{
	return descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, CHILD_DESCRIPTORS);
}

/* It gets none of waitwho's memory, and of its environment only what the loader needs. */
static pid_t spawn(const int *descriptors)
{
	const char *libraries = g_getenv("LD_LIBRARY_PATH");
	g_autofree char *setting =
		libraries ? g_strconcat("LD_LIBRARY_PATH=", libraries, NULL) : NULL;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	for (int i = 0; i < CHILD_DESCRIPTORS; i++) {
		if (descriptors[i] >= 0)
			posix_spawn_file_actions_adddup2(&actions, descriptors[i], i);
		else
			posix_spawn_file_actions_addclose(&actions, i);
	}
	/* Ctrl-C asks for the report, which needs the child. */
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	if (posix_spawn(&pid, "/proc/self/exe", &actions, &attributes,
			(char *[]){(char *)DWARF_CHILD_NAME, NULL}, (char *[]){setting, NULL}))
		pid = 0;
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return pid;
}

static void start_child(struct dwarf_source *source)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return;

	auto_close int near = ends[0], far = ends[1];
	auto_close int socket = copy_high(far), file = copy_high(source->files.file),
		       supplement = copy_high(source->files.supplement);

	if (socket < 0 || file < 0 || (supplement < 0 && source->files.supplement >= 0))
		return;
	source->pid = spawn((const int[CHILD_DESCRIPTORS]){socket, file, supplement});
	if (source->pid)
		source->socket = g_steal_fd(&near);
}

/* A large file is dear to open again, and one that was just asked is likely to be asked again. */
static struct dwarf_source *cheapest_to_end(const struct dwarf_children *children)
{
	struct dwarf_source *cheapest = NULL;
	double now = monotonic_seconds();

	for_each_pointer(struct dwarf_source, source, children->running)
		if (!source->is_asked &&
		    (!cheapest || (double)source->files.bytes * (now - cheapest->asked_at) <
					  (double)cheapest->files.bytes * (now - source->asked_at)))
			cheapest = source;
	return cheapest;
}

/* Call with the lock. */
static double settle_budget(struct dwarf_children *children)
{
	double now = monotonic_seconds();
	double rate = children->asked ? -1 : SHARED_EARNED_SHARE;

	children->saved_seconds = CLAMP(children->saved_seconds + rate * (now - children->paid_at),
					0, SHARED_SECONDS);
	children->paid_at = now;
	return children->saved_seconds;
}

/*
 * Gives the source a place among the running, which no other thread takes until `release`. Returns
 * the seconds that it has for an answer, or 0 for no place.
 */
static double reserve(struct dwarf_source *source)
{
	struct dwarf_children *children = source->children;
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&children->lock);
	gint64 deadline = g_get_monotonic_time() + (gint64)(WAIT_FOR_ROOM_SECONDS * G_USEC_PER_SEC);

	if (settle_budget(children) <= (source->pid ? 0 : NEW_CHILD_SECONDS))
		return 0;
	while (!source->pid && children->running->len >= MAX_CHILDREN) {
		struct dwarf_source *idle = cheapest_to_end(children);

		if (idle)
			end_child(idle);
		else if (!g_cond_wait_until(&children->has_room, &children->lock, deadline))
			return 0;
	}
	if (!source->pid)
		g_ptr_array_add(children->running, source);
	settle_budget(children);
	children->asked++;
	source->is_asked = true;
	return MAX(children->saved_seconds, G_MINDOUBLE);
}

static void release(struct dwarf_source *source, bool keeps_child)
{
	struct dwarf_children *children = source->children;
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&children->lock);

	settle_budget(children);
	children->asked--;
	source->is_asked = false;
	source->asked_at = monotonic_seconds();
	if (!keeps_child)
		end_child(source);
	g_cond_signal(&children->has_room);
}

/* DWARF_UNAVAILABLE if the time ran out, which may be the machine's fault. */
static enum dwarf_outcome exchange(int socket, double seconds,
				   const struct dwarf_question *question,
				   struct dwarf_answer *answer)
{
	struct pollfd reply = {socket, POLLIN, 0};

	if (send(socket, question, sizeof(*question), MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
		return DWARF_TOO_COSTLY;
	if (TEMP_FAILURE_RETRY(poll(&reply, 1, (int)(seconds * 1000))) <= 0)
		return DWARF_UNAVAILABLE;
	return recv(socket, answer, sizeof(*answer), MSG_DONTWAIT) == sizeof(*answer)
		       ? DWARF_ANSWERED
		       : DWARF_TOO_COSTLY;
}

/* A child that its file has taken over can send anything. */
static void make_safe(struct dwarf_answer *answer)
{
	answer->member[DWARF_TEXT_BYTES - 1] = '\0';
	answer->depth = CLAMP(answer->depth, 1, MAX_INLINE_DEPTH);
	for (int i = 0; i < MAX_INLINE_DEPTH; i++) {
		struct source_position *position = &answer->positions[i];

		position->inlined_function[DWARF_TEXT_BYTES - 1] = '\0';
		position->path[DWARF_TEXT_BYTES - 1] = '\0';
		position->line = MAX(position->line, 0);
	}
}

static enum dwarf_outcome ask_child(struct dwarf_source *source,
				    const struct dwarf_question *question,
				    struct dwarf_answer *answer)
{
	double seconds = reserve(source);

	if (seconds <= 0)
		return DWARF_UNAVAILABLE;

	bool is_fresh = !source->pid;

	if (is_fresh)
		start_child(source);

	enum dwarf_outcome outcome = source->pid
					     ? exchange(source->socket, seconds, question, answer)
					     : DWARF_UNAVAILABLE;

	release(source, outcome == DWARF_ANSWERED);
	return outcome == DWARF_TOO_COSTLY && !is_fresh ? DWARF_UNAVAILABLE : outcome;
}

enum dwarf_outcome dwarf_source_ask(struct dwarf_source *source,
				    const struct dwarf_question *question,
				    struct dwarf_answer *answer)
{
	enum dwarf_outcome outcome =
		source->deaths < MAX_DEATHS ? DWARF_UNAVAILABLE : DWARF_TOO_COSTLY;

	/* A child keeps all that it has decoded, so it may die of its earlier questions. */
	for (int attempt = 0; attempt < 2 && outcome == DWARF_UNAVAILABLE; attempt++) {
		double began = monotonic_seconds();

		source->saved_seconds =
			MIN(source->saved_seconds + (began - source->paid_at) * EARNED_SHARE,
			    SAVED_SECONDS);
		source->paid_at = began;
		if (source->saved_seconds <= 0)
			break;
		outcome = ask_child(source, question, answer);
		source->saved_seconds -= monotonic_seconds() - began;
		source->deaths += outcome == DWARF_TOO_COSTLY;
	}
	if (outcome == DWARF_ANSWERED)
		make_safe(answer);
	else
		answer->has_member = false;
	return outcome;
}
