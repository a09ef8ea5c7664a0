#include "process/polled.h"

#include <poll.h>
#include <string.h>
#include <sys/select.h>

#include "process/sockets.h"

#define MEMBER_LABEL "\ntfd:"

GArray *epoll_members(const struct process *process, int epoll)
{
	g_autofree char *file = g_strdup_printf("fdinfo/%d", epoll);
	g_autofree char *info = process_read_proc(process, file);
	GArray *members = array_new(sizeof(int), NULL);

	for (const char *line = info;
	     line && members->len < MAX_POLLED && (line = strstr(line, MEMBER_LABEL)); line++)
		*(int *)array_add(members) = (int)number_after(line, MEMBER_LABEL);
	return members;
}

GArray *poll_members(const struct process *process, remote_addr array, uint32_t count)
{
	struct pollfd entries[MAX_POLLED];
	size_t bytes = process_read_some(process, array, entries,
					 MIN(count, MAX_POLLED) * sizeof(entries[0]));
	GArray *members = array_new(sizeof(int), NULL);

	for (size_t i = 0; i < bytes / sizeof(entries[0]); i++)
		g_array_append_val(members, entries[i].fd);
	return members;
}

GArray *set_members(const uint8_t *bits, uint32_t count)
{
	GArray *members = array_new(sizeof(int), NULL);

	for (int descriptor = 0; descriptor < (int)count && members->len < MAX_POLLED; descriptor++)
		if (bits[descriptor / 8] >> descriptor % 8 & 1)
			g_array_append_val(members, descriptor);
	return members;
}

static GArray *members_at(const struct process *process, remote_addr set, uint32_t count)
{
	uint8_t bits[FD_SETSIZE / 8] = {0};

	count = MIN(count, FD_SETSIZE);
	process_read_some(process, set, bits, (count + 7) / 8);
	return set_members(bits, count);
}

GArray *epoll_sets(const struct process *process)
{
	GArray *sets = array_new(sizeof(int), NULL);

	for (int descriptor = 0; descriptor < MAX_POLLED; descriptor++) {
		g_autofree char *name = descriptor_name(process, descriptor);

		if (!g_strcmp0(name, "anon_inode:[eventpoll]"))
			g_array_append_val(sets, descriptor);
	}
	return sets;
}

GArray *select_members(const struct process *process, pid_t tid, int syscall)
{
	struct blocked_call call;

	return process_thread_call(process, tid, &call) && call.number == syscall
		       ? members_at(process, call.arguments[1], call.arguments[0])
		       : NULL;
}
