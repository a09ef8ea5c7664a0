#include "chains/links.h"

#include <unistd.h>

#include "chains/file_locks.h"
#include "process/sockets.h"
#include "process/status.h"

#define MAX_OTHERS 64

void link_clear(struct link *link)
{
	g_free(link->name);
	g_array_unref(link->others);
}

static bool has_pid(const GArray *pids, pid_t pid)
{
	for_each_element(const pid_t, one, pids)
		if (*one == pid)
			return true;
	return false;
}

static void add_other(struct link *link, pid_t pid)
{
	if (link->others->len < MAX_OTHERS && !has_pid(link->others, pid))
		g_array_append_val(link->others, pid);
}

/* Forks share an open file. The eldest stands for them, since it mostly waits for the rest. */
static void choose_end(const struct link_tools *tools, const GPtrArray *ends, struct link *link)
{
	g_autoptr(GArray) pids = array_new(sizeof(pid_t), NULL);
	const struct file_end *chosen = NULL;

	for_each_pointer(const struct file_end, end, ends)
		g_array_append_val(pids, end->pid);
	for_each_pointer(const struct file_end, end, ends)
		if (!chosen && (ends->len == 1 || !has_pid(pids, parent_of(end->pid))))
			chosen = end;
	if (!chosen)
		return;
	for_each_element(const pid_t, pid, pids)
		if (*pid != chosen->pid)
			add_other(link, *pid);
	link->process = reach(tools->processes, chosen->pid);
	link->descriptor = chosen->descriptor;
	link->stranger = link->process ? NULL : ANOTHER_PROCESS;
}

static char *read_fdinfo(const struct file_end *end)
{
	g_autofree char *name = g_strdup_printf("fdinfo/%d", end->descriptor);

	return read_proc(end->pid, name);
}

static GPtrArray *lock_holders(const struct other_ends *found, pid_t waiter,
			       const struct file_lock_request *request)
{
	GPtrArray *holders = g_ptr_array_new();

	for_each_element(struct file_end, end, found->ends) {
		g_autofree char *fdinfo = read_fdinfo(end);

		if (has_conflicting_lock(fdinfo, request, end->pid == waiter) && is_still_open(end))
			g_ptr_array_add(holders, end);
	}
	return holders;
}

static void follow_file_lock(const struct link_tools *tools, const struct reached_process *from,
			     const struct file_lock_request *request, struct link *link)
{
	struct file_query query = {from->pid, .descriptor = request->descriptor};
	g_autofree char *path = descriptor_name(from->process, request->descriptor);

	if (!path)
		return;
	link->name = g_utf8_make_valid(path, -1);
	link->key = hash_mix(g_str_hash(path), descriptor_inode(from->pid, request->descriptor));
	link->problem =
		"Its holder was not found. It may be outside waitwho's pid namespace, or on "
		"another machine.";
	for (int try = 0; try < 2; try++, query.is_stale = true) {
		const struct other_ends *found = find_other_ends(tools->files, &query);
		g_autoptr(GPtrArray) holders =
			found ? lock_holders(found, from->pid, request) : NULL;

		if (holders && holders->len) {
			link->problem = NULL;
			choose_end(tools, holders, link);
			return;
		}
	}
}

/* waitwho has the pipes of a command that it starts. False if one has been closed. */
static bool add_open_ends(const struct other_ends *found, GPtrArray *ends)
{
	for_each_element(struct file_end, end, found->ends) {
		if (!is_still_open(end))
			return false;
		if (end->pid != getpid())
			g_ptr_array_add(ends, end);
	}
	return true;
}

/* A process that has both ends may only have forgotten to close one. */
static void drop_own_ends(GPtrArray *ends, pid_t pid, struct link *link)
{
	for (guint i = ends->len; i-- > 0;) {
		if (((struct file_end *)ends->pdata[i])->pid == pid && ends->len > 1) {
			g_ptr_array_remove_index(ends, i);
			add_other(link, pid);
		}
	}
}

static void follow_descriptor(const struct link_tools *tools, const struct reached_process *from,
			      const struct awaited *awaited, struct link *link)
{
	struct file_query query = {from->pid, awaited->id, .is_output = awaited->is_output};
	const struct other_ends *found = find_other_ends(tools->files, &query);
	g_autoptr(GPtrArray) ends = g_ptr_array_new();

	if (found && !add_open_ends(found, ends)) {
		g_ptr_array_set_size(ends, 0);
		query.is_stale = true;
		found = find_other_ends(tools->files, &query);
		found = found && add_open_ends(found, ends) ? found : NULL;
	}
	if (!found)
		return;
	link->name = g_strdup(found->peer ?: link_kind_name(awaited->link));
	link->is_never_read = found->is_never_read && awaited->is_output;
	link->is_unaccepted = found->is_unaccepted;
	link->stranger = found->is_hidden ? ANOTHER_PROCESS : NULL;
	drop_own_ends(ends, from->pid, link);
	/* A signal handler, or any thread, may write to a process's own pipe. */
	if (ends->len && (((struct file_end *)ends->pdata[0])->pid != from->pid ||
			  awaited->is_output || awaited->link != LINK_PIPE))
		choose_end(tools, ends, link);
}

/* A shell waits for any of a pipeline's stages, and the last one decides when it ends. */
static void follow_child(const struct link_tools *tools, const struct reached_process *from,
			 pid_t tid, pid_t wanted, struct link *link)
{
	g_autoptr(GArray) children = children_of(from->pid, tid);
	pid_t chosen = 0;

	if (!children->len) {
		g_array_unref(children);
		children = children_of(from->pid, from->pid);
	}
	for_each_element(const pid_t, child, children) {
		if (wanted && *child != wanted && innermost_pid(*child) != wanted)
			continue;
		if (chosen)
			add_other(link, chosen);
		chosen = *child;
	}
	if (!chosen && wanted && from->pid == from->inner_pid && parent_of(wanted) == from->pid)
		chosen = wanted;
	link->process = reach(tools->processes, chosen);
	if (!link->process)
		return;

	/* As its parent's wait has it. A script's executable is only its interpreter. */
	g_autofree char *command = read_proc(chosen, "comm");

	link->name = command ? g_utf8_make_valid(g_strchomp(command), -1)
			     : g_strdup(link->process->name);
}

static pid_t backend_with_pid(const struct link_tools *tools, struct reached_process *waiter,
			      pid_t inner)
{
	if (waiter->pid == waiter->inner_pid)
		return parent_of(inner) == waiter->parent ? inner : 0;

	void *key = NUMBER_KEY(hash_mix(LINK_DATABASE_LOCK, inner));
	const pid_t *known = g_hash_table_lookup(waiter->notes, key);
	const struct reached_process *backend = known ? reach(tools->processes, *known) : NULL;

	if (backend && backend->inner_pid == inner)
		return backend->pid;

	g_autoptr(GArray) backends = children_of(waiter->parent, waiter->parent);

	for_each_element(const pid_t, pid, backends) {
		if (innermost_pid(*pid) == inner) {
			g_hash_table_insert(waiter->notes, key, g_memdup2(pid, sizeof(*pid)));
			return *pid;
		}
	}
	return 0;
}

static void follow_database_lock(const struct link_tools *tools, struct reached_process *from,
				 struct link *link)
{
	const struct postgres_session session = postgres_session(&from->postgres, from->process);
	g_autoptr(GArray) blockers = postgres_blockers(&from->postgres, from->process);

	if (session.state != SESSION_BLOCKED || !blockers->len)
		return;
	link->name = g_strdup_printf("%s in %s", session.lock, from->name);
	link->key = hash_mix(session.lock_key, from->parent);
	link->has_timeout = session.has_timeout;
	link->ends_with_transaction = session.ends_with_transaction;
	link->stranger =
		g_array_index(blockers, pid_t, 0) ? ANOTHER_PROCESS : "a prepared transaction";
	for (guint i = 0; i < MIN(blockers->len, MAX_OTHERS); i++) {
		pid_t pid = backend_with_pid(tools, from, g_array_index(blockers, pid_t, i));

		if (!i)
			link->process = reach(tools->processes, pid);
		else if (pid)
			add_other(link, pid);
	}
	if (link->process)
		link->stranger = NULL;
}

struct link follow_link(const struct link_tools *tools, struct reached_process *from, pid_t tid,
			const struct awaited *awaited)
{
	struct link link = {.has_timeout = awaited->has_timeout,
			    .descriptor = -1,
			    .others = array_new(sizeof(pid_t), NULL)};

	switch (awaited->link) {
	case LINK_FILE_LOCK:
		follow_file_lock(tools, from, &awaited->lock, &link);
		break;
	case LINK_DATABASE_LOCK:
		follow_database_lock(tools, from, &link);
		break;
	case LINK_SHARED_MUTEX:
		follow_shared_mutex(tools, from, awaited, &link);
		break;
	case LINK_SEMAPHORE:
		follow_semaphore(tools, from, awaited, &link);
		break;
	case LINK_CHILD:
		follow_child(tools, from, tid, awaited->id, &link);
		break;
	case LINK_LOCK:
	case LINK_THREAD:
		link.name = g_strdup(link_kind_name(awaited->link));
		link.process = from;
		link.tid = awaited->id;
		break;
	default:
		follow_descriptor(tools, from, awaited, &link);
	}
	return link;
}
