/* The text of /proc and of a cgroup's files, and the names of containers' logs. */
#include <unistd.h>

#include "fuzz.h"
#include "process/cgroup.h"
#include "process/container_ids.h"

#include "process/sockets.h"
#include "process/status.h"
#include "target.h"

HARNESS(proc)
{
	struct process *process = target_process();
	g_autofree char *text = take_text(input);

	target.text = text;

	struct sockets *sockets = sockets_new(process);
	g_autofree char *socket = socket_name(process, 0);

	socket_role(sockets, socket);
	for (unsigned int inode = 1; inode <= 16; inode++) {
		g_autofree char *name = g_strdup_printf("socket:[%u]", inode);

		socket_role(sockets, name);
		check_name(socket_peer(sockets, name));
	}
	g_free(own_sockets(sockets).outbound);
	sockets_free(sockets);
	check_name(process_executable_name(process));
	parse_process_stat(text, &(struct process_status){0});
	resolve_pid(1, NULL);
	innermost_pid(1);
	process_memory_use(process, &(struct memory_use){0});
	g_array_unref(process_code_mappings(process));
	process_thread_call(process, 1, &(struct blocked_call){0});
	process_thread_blocks(process, 1);

	/* This one comes from the target's own root, so the target may have written it. */
	auto_close int file = target.file = file_of(text, strlen(text));
	lseek(file, 0, SEEK_SET);
	process_neighbour_syscall(process, 1);
	target.file = -1;
	target.text = NULL;
}

HARNESS(cgroup)
{
	g_autofree char *membership = take_text(input);
	g_autofree char *contents = take_text(input);
	g_autofree char *id = NULL;
	/* Nothing can be below this mount, so no real cgroup is listed. */
	struct cgroup_view *view = cgroup_view_new("/dev/null", "1:cpu:/\n0::/\n", 1);

	target.text = contents;
	cgroup_throttling(view, membership);
	cgroup_memory_limit(view, membership);
	is_pod_membership(membership);
	g_ptr_array_unref(container_ids(membership));
	container_unref(container_of_log(membership, "node", &id));
	cgroup_view_free(view);
	target.text = NULL;
}
