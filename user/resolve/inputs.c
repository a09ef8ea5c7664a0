#include "resolve/inputs.h"

#include <string.h>
#include <unistd.h>

#include "runtime/native/syscalls.h"

/* pipe() returns the two lowest free descriptors. */
#define NEARBY_DESCRIPTORS 8
/* Some servers speak first on a new connection, and usually do so within this. */
#define GREETING_NS 200000000

struct read {
	const struct process *process;
	const struct raw_thread_state *thread;
	int descriptor;
	const char *name;
	bool is_in_turns;
	bool is_unasked; /* another thread has had a turn, with nothing sent in between */
};

/* What a thread's counts of calls say of whether it has asked for what it reads. */
enum question {
	QUESTION_NONE,
	QUESTION_OPEN,
	QUESTION_POSSIBLE,
};

static GPtrArray *nearby_names(const struct process *process, int descriptor, int lowest)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

	for (int other = MAX(descriptor - NEARBY_DESCRIPTORS, lowest);
	     other - NEARBY_DESCRIPTORS <= descriptor && other < G_MAXINT; other++) {
		char *name = other == descriptor ? NULL : descriptor_name(process, other);

		if (name)
			g_ptr_array_add(names, name);
	}
	return names;
}

bool has_other_end(const struct process *process, int descriptor, const char *name)
{
	g_autoptr(GPtrArray) names = nearby_names(process, descriptor, 0);

	return g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL);
}

static bool is_pipe(const char *name)
{
	return g_str_has_prefix(name, "pipe:");
}

/* A reply needs a way to ask for it: another pipe or, beside an eventfd, another of those. */
static bool has_second_channel(const struct read *read)
{
	g_autoptr(GPtrArray) names =
		nearby_names(read->process, read->descriptor, STDERR_FILENO + 1);
	bool is_anonymous = g_str_has_prefix(read->name, "anon_inode:");

	for_each_pointer(const char, name, names)
		if (strcmp(name, read->name) ? is_pipe(name) : is_anonymous)
			return true;
	return false;
}

/* A worker that writes one result for each job has as many writes as finished reads. */
static enum question question_of(const struct read *read)
{
	const struct io_counts *io = &read->thread->io;

	if ((io->are_known && (!io->writes || io->writes == io->reads)) ||
	    !has_second_channel(read))
		return QUESTION_NONE;
	return io->writes == io->reads + 1 ? QUESTION_OPEN : QUESTION_POSSIBLE;
}

/* Those that have exited count, until they are waited for. */
static bool has_started_child(const struct read *read)
{
	g_autofree char *file = g_strdup_printf("task/%u/children", read->thread->who.tid);
	g_autofree char *children = process_read_proc(read->process, file);

	return children && *children;
}

/* A sample does not show what has been sent, so the next sweep tells whether its turn counts. */
static void note_question(struct seen_source *source, const struct raw_thread_state *thread)
{
	if (thread->asked && source->asked != thread->asked) {
		source->asked = thread->asked;
		source->first_since = thread->who.serial;
		source->has_next_reader = false;
	}
	source->has_next_reader |= source->first_since != thread->who.serial;
}

/* A child's output is read by one thread, once. Threads take turns at a source that lasts. */
static const struct seen_source *note_reader(struct seen_sources *seen, const char *name,
					     const struct raw_thread_state *thread)
{
	guint hash = g_str_hash(name);
	struct seen_source *source = &seen->slots[hash % REMEMBERED_SOURCES];

	if (source->name != hash) {
		*source = (struct seen_source){.name = hash};
		/* A sample may be older than what its descriptor stands for now. */
		if (!thread->blocks)
			return source;
	}
	source->reader = source->reader ?: thread->who.serial;
	source->has_other_readers |= source->reader != thread->who.serial;
	note_question(source, thread);
	return source;
}

/* Of an eventfd, a FIFO, or a pipe that the process itself can write to. */
static enum read_purpose purpose_of_own(const struct read *read)
{
	enum question question = question_of(read);

	if (question == QUESTION_NONE || (question == QUESTION_POSSIBLE && read->is_in_turns))
		return READ_LIKELY_JOB;
	return read->is_in_turns ? READ_UNKNOWN_IN_TURNS : READ_UNKNOWN;
}

static enum read_purpose purpose_of_pipe(const struct read *read)
{
	if (read->descriptor == STDIN_FILENO)
		return READ_JOB;
	if (!read->is_in_turns && has_started_child(read))
		return READ_REPLY;
	if (has_other_end(read->process, read->descriptor, read->name))
		return purpose_of_own(read);
	if (question_of(read) != QUESTION_NONE)
		return READ_REPLY;
	if (read->is_in_turns)
		return READ_JOB;
	/* Once it has moved on, its child may be gone, and its descriptor another pipe's. */
	return is_in_same_wait(read->process, read->thread) ? READ_UNKNOWN : READ_REPLY;
}

/* Each reply follows a question. */
static enum read_purpose purpose_of_connection(const struct read *read)
{
	const struct raw_thread_state *thread = read->thread;

	if (thread->asked > 1)
		return read->is_unasked ? READ_UNASKED : READ_REPLY;
	if (read->is_in_turns)
		return READ_JOB;
	return thread->time < thread->wait_start + GREETING_NS ? READ_REPLY : READ_UNASKED;
}

static enum read_purpose purpose_of_socket(const struct read *read, struct sockets *sockets)
{
	if (read->thread->asked)
		return purpose_of_connection(read);
	/* A resolver polls for its answer, since that may never come. */
	if (polls_or_accepts(&read->thread->cause) ||
	    process_socket_is_tcp(read->process, read->descriptor))
		return READ_REPLY;
	switch (datagram_role(sockets, read->name)) {
	case DATAGRAM_SERVER:
		return READ_JOB;
	case DATAGRAM_UNCONNECTED:
		return read->is_in_turns ? READ_UNKNOWN_IN_TURNS : READ_UNKNOWN;
	default:
		return READ_REPLY;
	}
}

/* A client polls its connection together with something that can interrupt it. */
static bool polls_only_one(const struct process *process, const struct raw_thread_state *thread)
{
	struct blocked_call call;

	return !polled_descriptors(thread) ||
	       (process_thread_call(process, (pid_t)thread->who.tid, &call) &&
		call.arguments[1] == 1);
}

enum read_purpose purpose_of_read(const struct process *process, struct sockets *sockets,
				  struct seen_sources *seen, const struct raw_thread_state *thread)
{
	int descriptor = awaited_descriptor(process, thread);
	g_autofree char *name = descriptor < 0 ? NULL : descriptor_name(process, descriptor);

	if (!name || awaits_output(process, thread) || !polls_only_one(process, thread))
		return READ_REPLY;

	const struct seen_source *source = note_reader(seen, name, thread);
	const struct read read = {process,
				  thread,
				  descriptor,
				  name,
				  source->has_other_readers,
				  source->has_next_reader};

	if (is_pipe(name))
		return purpose_of_pipe(&read);
	if (g_str_has_prefix(name, "socket:"))
		return purpose_of_socket(&read, sockets);
	return g_str_has_prefix(name, "anon_inode:") ||
			       process_descriptor_is_fifo(process, descriptor)
		       ? purpose_of_own(&read)
		       : READ_REPLY;
}
