#include "process/status.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000
#define MAX_CHILDREN 8192

/* Fields of /proc/PID/stat, counted from the one after the name. */
enum {
	FIELD_STATE = 0,
	FIELD_PARENT = 1,
	FIELD_FLAGS = 6,
	FIELD_THREADS = 17,
	FIELD_START = 19,
	FIELD_STACK_START = 25
};

bool parse_process_stat(const char *text, struct process_status *out)
{
	/* The name may hold anything, brackets and spaces included. */
	const char *name_end = strrchr(text, ')');

	if (!name_end || name_end[1] != ' ')
		return false;

	g_auto(GStrv) fields = g_strsplit(name_end + 2, " ", 0);

	if (g_strv_length(fields) <= FIELD_START)
		return false;
	*out = (struct process_status){
		.state = fields[FIELD_STATE][0],
		.is_kernel_thread = g_ascii_strtoull(fields[FIELD_FLAGS], NULL, 10) & PF_KTHREAD,
		.is_forked = g_ascii_strtoull(fields[FIELD_FLAGS], NULL, 10) & PF_FORKNOEXEC,
		.parent = (pid_t)g_ascii_strtoll(fields[FIELD_PARENT], NULL, 10),
		.threads = g_ascii_strtoull(fields[FIELD_THREADS], NULL, 10),
		.start_ticks = g_ascii_strtoull(fields[FIELD_START], NULL, 10),
	};
	if (g_strv_length(fields) > FIELD_STACK_START)
		out->stack_start = g_ascii_strtoull(fields[FIELD_STACK_START], NULL, 10);
	return true;
}

char *read_proc(pid_t id, const char *name)
{
	g_autofree char *directory = g_strdup_printf("/proc/%d", id);

	return read_text_file(directory, name);
}

struct process_status status_of(pid_t pid)
{
	g_autofree char *stat = read_proc(pid, "stat");
	struct process_status status;

	return stat && parse_process_stat(stat, &status) ? status : (struct process_status){0};
}

GArray *children_of(pid_t pid, pid_t tid)
{
	g_autofree char *name = g_strdup_printf("task/%d/children", tid);
	g_autofree char *text = read_proc(pid, name);
	GArray *children = array_new(sizeof(pid_t), NULL);
	pid_t child;

	for (char *rest = text; rest && children->len < MAX_CHILDREN &&
				(child = (pid_t)g_ascii_strtoll(rest, &rest, 10)) > 0;)
		g_array_append_val(children, child);
	return children;
}

uint64_t descriptor_inode(pid_t pid, int descriptor)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", pid, descriptor);
	struct statx status;

	/* Without asking a file server, which may be hung. */
	return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &status) ? 0 : status.stx_ino;
}

pid_t resolve_pid(pid_t id, GError **error)
{
	static const char tgid_label[] = "\nTgid:";
	g_autofree char *details = read_proc(id, "status");
	const char *tgid = details ? strstr(details, tgid_label) : NULL;
	pid_t pid = tgid ? (pid_t)g_ascii_strtoll(tgid + strlen(tgid_label), NULL, 10) : 0;
	g_autofree char *stat = pid ? read_proc(pid, "stat") : NULL;
	struct process_status status;

	if (!stat || !parse_process_stat(stat, &status))
		return fail(error,
			    "no such process: %d\nCheck the pid with `ps`. For a process in a "
			    "container, give the pid that it has where waitwho runs.",
			    id);
	if (status.is_kernel_thread)
		return fail(error,
			    "%d is a kernel thread, which has no user code to profile\n"
			    "Give the pid of a program.",
			    id);
	if (status.state == 'Z' && status.threads <= 1)
		return fail(
			error,
			"process %d has exited, and is a zombie that its parent has not reaped\n"
			"Give the pid of a running process, such as its parent.",
			id);
	if (pid == getpid())
		return fail(error, "process %d is waitwho itself\nGive another pid.", id);
	return pid;
}

pid_t innermost_pid(pid_t pid)
{
	static const char label[] = "\nNSpid:";
	g_autofree char *details = read_proc(pid, "status");
	char *ids = details ? strstr(details, label) : NULL;
	pid_t innermost = 0;

	for (ids = ids ? ids + strlen(label) : NULL;
	     ids && *ids == '\t' && g_ascii_isdigit(ids[1]);)
		innermost = (pid_t)g_ascii_strtoll(ids, &ids, 10);
	return innermost;
}

struct resource_use own_resource_use(void)
{
	g_autofree char *pages = read_text_file("/proc/self", "statm");
	g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
	struct resource_use use = {.cpu_seconds = (double)clock() / CLOCKS_PER_SEC};
	double page_bytes = (double)sysconf(_SC_PAGESIZE);
	struct rlimit limit;
	char *rest = pages;

	if (pages) {
		use.virtual_bytes = page_bytes * g_ascii_strtod(rest, &rest);
		use.resident_bytes = page_bytes * g_ascii_strtod(rest, &rest);
	}
	while (descriptors && g_dir_read_name(descriptors))
		use.open_descriptors++;
	if (!getrlimit(RLIMIT_NOFILE, &limit))
		use.max_descriptors = (double)limit.rlim_cur;
	return use;
}

double own_resident_bytes(void)
{
	/* The size, then the resident pages. `status` costs the kernel more to make. */
	g_autofree char *sizes = read_text_file("/proc/self", "statm");

	return (double)number_after(sizes, " ") * getpagesize();
}
