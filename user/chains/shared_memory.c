/* The links through mutexes and semaphores that processes share. */
#include "chains/links.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/sem.h>
#include <sys/syscall.h>

#include "process/status.h"

/* Only there can waitwho be sure to see every process. */
#define FIRST_PID_NAMESPACE "pid:[4026531836]"
#define MAX_RELATIVES 64

/* One byte of a file, or of memory that forks share. */
struct shared_place {
	char device[16];
	uint64_t inode; /* 0 if there is none */
	uint64_t offset;
	bool is_anonymous;
};

struct shared_mapping {
	remote_addr start, end;
	struct shared_place place;
};

static GArray *shared_mappings(pid_t pid)
{
	g_autofree char *maps = read_proc(pid, "maps");
	GArray *mappings = array_new(sizeof(struct shared_mapping), NULL);

	for (char *line, *rest = maps; (line = strsep(&rest, "\n"));) {
		struct shared_mapping mapping = {.place.is_anonymous = strstr(line, " /dev/zero")};

		if (strstr(line, "s ") &&
		    sscanf(line, "%" SCNx64 "-%" SCNx64 " %*3[-rwx]s %" SCNx64 " %15s %" SCNu64,
			   &mapping.start, &mapping.end, &mapping.place.offset,
			   mapping.place.device, &mapping.place.inode) == 5)
			g_array_append_val(mappings, mapping);
	}
	return mappings;
}

static struct shared_place place_of(pid_t pid, remote_addr address)
{
	g_autoptr(GArray) mappings = shared_mappings(pid);

	for_each_element(struct shared_mapping, mapping, mappings) {
		if (address >= mapping->start && address < mapping->end) {
			mapping->place.offset += address - mapping->start;
			return mapping->place;
		}
	}
	return (struct shared_place){0};
}

/* Where the process has it, or 0. */
static remote_addr address_of(pid_t pid, const struct shared_place *place)
{
	g_autoptr(GArray) mappings = shared_mappings(pid);

	for_each_element(const struct shared_mapping, mapping, mappings)
		if (mapping->place.inode == place->inode &&
		    g_str_equal(mapping->place.device, place->device) &&
		    place->offset - mapping->place.offset < mapping->end - mapping->start)
			return mapping->start + place->offset - mapping->place.offset;
	return 0;
}

static bool sees_all_sharers(const struct shared_place *place)
{
	g_autofree char *namespace = g_file_read_link("/proc/self/ns/pid", NULL);

	return place->is_anonymous || !g_strcmp0(namespace, FIRST_PID_NAMESPACE);
}

struct known_owner {
	pid_t pid, tid;
	uint64_t key;
	bool has_exited;
};

/* The mutex has the id that its owner has in its own namespace, where others may have it too. */
static struct known_owner find_owner(const struct link_tools *tools, pid_t waiter,
				     const struct awaited *awaited)
{
	const struct shared_place place = place_of(waiter, awaited->address);
	g_autoptr(GArray) threads = inspect_threads(
		tools->inspection, (struct thread_query){.inner_tid = (uint32_t)awaited->id});
	struct known_owner owner = {.key = hash_mix(place.inode, place.offset)};

	for_each_element(const struct raw_thread_state, thread, threads) {
		if (place.inode && address_of((pid_t)thread->who.tid, &place)) {
			owner.pid = (pid_t)thread->who.pid;
			owner.tid = (pid_t)thread->who.tid;
		}
	}
	/* A listing that has failed is empty too, so one that must succeed checks it. */
	if (!owner.pid && place.inode && sees_all_sharers(&place)) {
		g_autoptr(GArray) own = inspect_threads(
			tools->inspection, (struct thread_query){.pid = (uint32_t)waiter});

		owner.has_exited = own->len && !threads->len;
	}
	return owner;
}

void follow_shared_mutex(const struct link_tools *tools, struct reached_process *from,
			 const struct awaited *awaited, struct link *link)
{
	void *key = NUMBER_KEY(hash_mix(awaited->address, awaited->id));
	const struct known_owner *known = g_hash_table_lookup(from->notes, key);
	struct reached_process *process = known ? reach(tools->processes, known->pid) : NULL;
	bool is_current =
		known && (known->has_exited || (process && reached_is_still(process, known->tid)));
	struct known_owner owner = is_current ? *known : find_owner(tools, from->pid, awaited);

	g_hash_table_insert(from->notes, key, g_memdup2(&owner, sizeof(owner)));
	link->name = g_strdup(SHARED_MUTEX);
	link->key = owner.key;
	link->process = reach(tools->processes, owner.pid);
	link->tid = owner.tid;
	link->has_exited = owner.has_exited;
	link->stranger = link->process || owner.has_exited ? NULL : ANOTHER_PROCESS;
}

/* A set's id means something only in its own IPC namespace. */
static pid_t last_to_operate(const struct reached_process *from, const struct awaited *awaited)
{
	g_autofree char *own = g_file_read_link("/proc/self/ns/ipc", NULL);
	g_autofree char *its = process_read_link(from->process, "ns/ipc");

	return own && !g_strcmp0(own, its) ? semctl(awaited->id, (int)awaited->semaphore, GETPID)
					   : 0;
}

static bool waits_on(pid_t pid, remote_addr address)
{
	g_autofree char *call = read_proc(pid, "syscall");
	g_autofree char *start = g_strdup_printf("%d 0x%" PRIx64 " ", SYS_futex, address);

	return call && g_str_has_prefix(call, start);
}

static void add_bystanders(const GArray *pids, pid_t waiter, const struct shared_place *place,
			   GArray *found)
{
	for (guint i = 0; i < MIN(pids->len, MAX_RELATIVES); i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		remote_addr address = pid == waiter ? 0 : address_of(pid, place);

		if (address && !waits_on(pid, address))
			g_array_append_val(found, pid);
	}
}

/* A sem_t records nobody. This is the one relative that shares it, and does not wait for it. */
static pid_t only_bystander(const struct reached_process *from, remote_addr address)
{
	const struct shared_place place = place_of(from->pid, address);
	g_autoptr(GArray) siblings = children_of(from->parent, from->parent);
	g_autoptr(GArray) children = children_of(from->pid, from->pid);
	g_autoptr(GArray) found = array_new(sizeof(pid_t), NULL);

	if (!place.inode)
		return 0;
	add_bystanders(siblings, from->pid, &place, found);
	add_bystanders(children, from->pid, &place, found);
	if (!found->len)
		add_bystanders(&(GArray){(char *)&from->parent, 1}, from->pid, &place, found);
	return found->len == 1 ? g_array_index(found, pid_t, 0) : 0;
}

void follow_semaphore(const struct link_tools *tools, struct reached_process *from,
		      const struct awaited *awaited, struct link *link)
{
	pid_t pid = awaited->address ? only_bystander(from, awaited->address)
				     : last_to_operate(from, awaited);

	link->name = awaited->address ? g_strdup("shared semaphore")
				      : g_strdup_printf("System V semaphore set %d", awaited->id);
	link->process = pid == from->pid ? NULL : reach(tools->processes, pid);
	link->is_suspect = true;
}
