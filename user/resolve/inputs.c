#include "resolve/inputs.h"

#include <unistd.h>

#include "runtime/native/syscalls.h"

/* pipe() returns the two lowest free descriptors. */
#define NEARBY_DESCRIPTORS 8

/* `pattern` may have a `*`. */
static bool has_nearby(const struct process *process, int descriptor, int lowest,
		       const char *pattern)
{
	for (int other = MAX(descriptor - NEARBY_DESCRIPTORS, lowest);
	     other - NEARBY_DESCRIPTORS <= descriptor && other < G_MAXINT; other++) {
		g_autofree char *name =
			other == descriptor ? NULL : descriptor_name(process, other);

		if (name && g_pattern_match_simple(pattern, name))
			return true;
	}
	return false;
}

bool has_other_end(const struct process *process, int descriptor, const char *name)
{
	return has_nearby(process, descriptor, 0, name);
}

/* A child's output is read by one thread, once. Threads take turns only at a source of work. */
static bool is_read_in_turns(struct seen_pipes *seen, const char *name, uint32_t reader)
{
	guint hash = g_str_hash(name);
	struct seen_pipe *pipe = &seen->slots[hash % REMEMBERED_PIPES];

	if (pipe->name != hash)
		*pipe = (struct seen_pipe){hash, reader, false};
	pipe->has_other_readers |= pipe->reader != reader;
	return pipe->has_other_readers;
}

/* With a second pipe beside it, the process asks on that one, and this one brings the replies. */
static bool is_job_pipe(const struct process *process, struct seen_pipes *seen,
			const struct raw_thread_state *thread, int descriptor, const char *name)
{
	return descriptor == STDIN_FILENO || has_other_end(process, descriptor, name) ||
	       (is_read_in_turns(seen, name, thread->who.serial) &&
		!has_nearby(process, descriptor, STDERR_FILENO + 1, "pipe:*"));
}

/* A client polls its connection together with something that can interrupt it. */
static bool polls_only_one(const struct process *process, const struct raw_thread_state *thread)
{
	struct blocked_call call;

	return !polled_descriptors(thread) ||
	       (process_thread_call(process, (pid_t)thread->who.tid, &call) &&
		call.arguments[1] == 1);
}

bool reads_input(const struct process *process, struct sockets *sockets, struct seen_pipes *seen,
		 const struct raw_thread_state *thread)
{
	int descriptor = awaited_descriptor(process, thread);
	g_autofree char *name = descriptor < 0 ? NULL : descriptor_name(process, descriptor);

	if (!name || awaits_output(process, thread) || !polls_only_one(process, thread))
		return false;
	if (g_str_has_prefix(name, "pipe:"))
		return is_job_pipe(process, seen, thread, descriptor, name);
	/* A resolver polls for its answer, since that may never come. */
	if (g_str_has_prefix(name, "socket:"))
		return !polls_or_accepts(&thread->cause) &&
		       !process_socket_is_tcp(process, descriptor) &&
		       socket_is_unconnected_udp(sockets, name);
	/* Eventfds, timers and their like only ever bring news. */
	return g_str_has_prefix(name, "anon_inode:") ||
	       process_descriptor_is_fifo(process, descriptor);
}
