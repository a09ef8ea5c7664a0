#include "capture/iterators.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "events.h"

#define STATES_PER_READ 64
#define ATTEMPTS 3

struct iterators iterators_start(int program, int link, struct control *control)
{
	return (struct iterators){program, link, control, g_byte_array_new(), .next = -1};
}

void iterators_end(struct iterators *iterators)
{
	if (!iterators->raw_states)
		return;
	g_clear_pointer(&iterators->raw_states, g_byte_array_unref);
	close_descriptor(&iterators->next);
}

bool iterators_prepare(struct iterators *iterators)
{
	if (iterators->next < 0)
		iterators->next = bpf_iter_create(iterators->link);
	return iterators->next >= 0 || !lacks_descriptors();
}

static bool read_all(int iterator, GByteArray *raw_states)
{
	struct raw_thread_state chunk[STATES_PER_READ];

	while (iterator >= 0) {
		ssize_t size = read(iterator, chunk, sizeof(chunk));

		if (size == 0)
			return true;
		if (size > 0)
			g_byte_array_append(raw_states, (const uint8_t *)chunk, size);
		else if (errno != EAGAIN && errno != EINTR)
			break;
	}
	return false;
}

static bool list_process(struct iterators *iterators, const struct listed_process *process)
{
	union bpf_iter_link_info scope = {0};

	*(process->is_first_thread_only ? &scope.task.tid : &scope.task.pid) = process->pid;

	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &scope,
		    .iter_info_len = sizeof(scope));
	auto_close int link = bpf_link_create(iterators->program, 0, BPF_TRACE_ITER, &options);
	guint before = iterators->raw_states->len;

	iterators->is_whole_only = link < 0 && !lacks_descriptors() && errno != ENOMEM;
	/* The kernel ends a process's list early if the thread at which it stands exits. */
	for (int attempt = 0; link >= 0 && attempt < ATTEMPTS; attempt++) {
		auto_close int iterator = bpf_iter_create(link);

		iterators->control->has_more_threads = false;
		g_byte_array_set_size(iterators->raw_states, before);
		if (!read_all(iterator, iterators->raw_states))
			break;
		if (process->is_first_thread_only || !iterators->control->has_more_threads)
			return true;
	}
	return false;
}

static bool list_processes(struct iterators *iterators, const GArray *processes)
{
	for_each_element(const struct listed_process, process, processes)
		if (!list_process(iterators, process))
			return false;
	return true;
}

bool iterators_run(struct iterators *iterators, const GArray *processes)
{
	g_byte_array_set_size(iterators->raw_states, 0);
	iterators->control->lists_one_process = true;
	if (processes && !iterators->is_whole_only && list_processes(iterators, processes))
		return true;
	iterators->control->lists_one_process = false;
	g_byte_array_set_size(iterators->raw_states, 0);
	iterators_prepare(iterators);

	auto_close int iterator = iterators->next;

	iterators->next = -1;
	return read_all(iterator, iterators->raw_states);
}
