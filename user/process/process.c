#include "process/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "process/status.h"

/* For sweeps, on-demand probes, HTTP, the report, and files that are closed again at once. */
#define RESERVED_DESCRIPTORS 64
#define DELETED_SUFFIX " (deleted)"
#define PAGE_BYTES 4096
#define MAX_LOOK_UPS 64

struct allowance {
	uint64_t reads;
	bool has_run_out;
};

struct process {
	pid_t pid;
	int directory;
	/* That of a live thread: once the first thread exits, the process's own has no memory. */
	int thread_directory;
	int memory;
	bool maps_device;
	bool maps_too_much_code;
	struct allowance *allowance; /* apart, since a reader has a const process */
};

/* A new descriptor is the lowest free one, so refusing the highest keeps them free. */
static int unless_reserved(int descriptor)
{
	struct rlimit limit;

	if (descriptor < 0 || getrlimit(RLIMIT_NOFILE, &limit) ||
	    (rlim_t)descriptor < limit.rlim_cur - MIN(RESERVED_DESCRIPTORS, limit.rlim_cur / 4))
		return descriptor;
	close(descriptor);
	errno = EMFILE;
	return -1;
}

static int open_directory(pid_t id)
{
	g_autofree char *path = g_strdup_printf("/proc/%d", id);

	return unless_reserved(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

static char *path_of_descriptor(int descriptor, const char *name)
{
	return g_strdup_printf("/proc/self/fd/%d%s%s", descriptor, name ? "/" : "", name ?: "");
}

static bool has_memory(int directory)
{
	char first;

	return readlinkat(directory, "exe", &first, 1) == 1 || errno != ENOENT;
}

static void find_live_thread(struct process *process)
{
	if (process->thread_directory >= 0 && has_memory(process->thread_directory))
		return;

	g_autofree char *path = path_of_descriptor(process->directory, "task");
	g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);

	for (const char *name; threads && (name = g_dir_read_name(threads));) {
		/* Not task/TID, which lacks map_files. */
		int directory = open_directory((pid_t)g_ascii_strtoll(name, NULL, 10));

		if (directory >= 0 && has_memory(directory)) {
			close_descriptor(&process->thread_directory);
			process->thread_directory = directory;
			return;
		}
		close_descriptor(&directory);
	}
}

static bool started_at(const struct process *process, uint64_t start_ns)
{
	g_autofree char *stat = process_read_proc(process, "stat");
	struct process_status status;
	uint64_t ns_per_tick = (uint64_t)NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);

	return stat && parse_process_stat(stat, &status) &&
	       (!start_ns || status.start_ticks == start_ns / ns_per_tick);
}

struct process *process_open(pid_t pid, uint64_t start_ns, GError **error)
{
	struct process *process = g_new(struct process, 1);

	*process = (struct process){pid, open_directory(pid), -1, -1,
				    .allowance = g_new0(struct allowance, 1)};
	process_allow_reads(process, UINT64_MAX);
	if (process->directory >= 0 && started_at(process, start_ns))
		find_live_thread(process);
	if (process->thread_directory >= 0)
		process->memory = unless_reserved(
			openat(process->thread_directory, "mem", O_RDONLY | O_CLOEXEC));
	if (process->memory >= 0)
		return process;

	if (lacks_descriptors())
		fail(error, "cannot read process %d: %s\nRaise the limit with `ulimit -n`.", pid,
		     g_strerror(errno));
	else if (process->thread_directory < 0 || errno == ESRCH || errno == ENOENT)
		fail(error, "process %d ended before it could be read", pid);
	else
		fail(error,
		     "cannot read the memory of process %d: %s\nIt needs CAP_SYS_PTRACE and "
		     "CAP_DAC_READ_SEARCH. Run it with sudo, or see `waitwho doctor --pid %d`.",
		     pid, g_strerror(errno), pid);
	process_close(process);
	return NULL;
}

void process_close(struct process *process)
{
	if (!process)
		return;
	close_descriptor(&process->directory);
	close_descriptor(&process->thread_directory);
	close_descriptor(&process->memory);
	g_free(process->allowance);
	g_free(process);
}

bool process_is_readable(pid_t pid, GError **error)
{
	struct process *process = process_open(pid, 0, error);
	bool opened = process != NULL;

	process_close(process);
	return opened;
}

void process_allow_reads(struct process *process, uint64_t reads)
{
	process->allowance->reads = reads;
}

bool process_has_run_out(const struct process *process)
{
	return process->allowance->has_run_out;
}

size_t process_read_some(const struct process *process, remote_addr address, void *out, size_t size)
{
	struct allowance *allowance = process->allowance;
	uint64_t cost = 1 + size / PAGE_BYTES;

	if (cost > allowance->reads) {
		*allowance = (struct allowance){.has_run_out = true};
		return 0;
	}
	allowance->reads -= cost;

	ssize_t count = address > INT64_MAX ? 0 : pread(process->memory, out, size, (off_t)address);

	return count > 0 ? (size_t)count : 0;
}

bool process_read(const struct process *process, remote_addr address, void *out, size_t size)
{
	return process_read_some(process, address, out, size) == size;
}

uint64_t process_word(const struct process *process, remote_addr address)
{
	uint64_t word;

	return process_read(process, address, &word, sizeof(word)) ? word : 0;
}

static char *read_file_in(int directory, const char *name)
{
	g_autofree char *path = path_of_descriptor(directory, NULL);

	return read_text_file(path, name);
}

bool process_socket_is_tcp(const struct process *process, int descriptor)
{
	g_autofree char *link = g_strdup_printf("fd/%d", descriptor);
	g_autofree char *path = path_of_descriptor(process->thread_directory, link);
	char protocol[32] = "";

	getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
	return g_str_has_prefix(protocol, "TCP");
}

bool process_descriptor_is_fifo(const struct process *process, int descriptor)
{
	g_autofree char *link = g_strdup_printf("fd/%d", descriptor);
	struct statx status;

	/* Without asking a file server, which may be what the thread is waiting for. */
	return !statx(process->thread_directory, link, AT_STATX_DONT_SYNC, STATX_TYPE, &status) &&
	       S_ISFIFO(status.stx_mode);
}

char *process_read_proc(const struct process *process, const char *name)
{
	return read_file_in(process->directory, name);
}

bool process_memory_use(const struct process *process, struct memory_use *out)
{
	g_autofree char *status = read_file_in(process->thread_directory, "status");

	*out = (struct memory_use){
		(uint64_t)number_after(status, "\nVmRSS:") << 10,
		(uint64_t)(number_after(status, "\nRssAnon:") + number_after(status, "\nVmSwap:"))
			<< 10};
	return out->resident_bytes > 0;
}

static char *drop_deleted_suffix(char *path)
{
	if (g_str_has_suffix(path, DELETED_SUFFIX))
		path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
	return path;
}

static void mapping_clear(void *mapping)
{
	g_free(((struct mapping *)mapping)->path);
}

static bool is_device(const char *path)
{
	static const char *const plain[] = {"/dev/shm/", "/dev/zero", "/dev/hugepages", NULL};
	static const char *const devices[] = {
		"/dev/", "/sys/", "/proc/", "/dmabuf", "anon_inode:[vfio", NULL};

	return has_any_prefix(path, devices) && !has_any_prefix(path, plain);
}

bool process_maps_device(const struct process *process)
{
	return process->maps_device;
}

bool process_maps_device_now(const struct process *process)
{
	g_autofree char *text = read_file_in(process->thread_directory, "maps");

	for (char *line, *rest = text; (line = strsep(&rest, "\n"));)
		if (is_device(strstr(line, "anon_inode:") ?: strchr(line, '/') ?: ""))
			return true;
	return false;
}

bool process_maps_too_much_code(const struct process *process)
{
	return process->maps_too_much_code;
}

GArray *process_code_mappings(struct process *process)
{
	GArray *mappings = array_new(sizeof(struct mapping), mapping_clear);

	find_live_thread(process);

	g_autofree char *text = read_file_in(process->thread_directory, "maps");
	char *rest = text;

	for (char *line; (line = strsep(&rest, "\n"));) {
		struct mapping mapping;
		char permissions[5];
		int path_at = 0;

		/* sscanf is slow, and most lines name no path, [vdso] or anon_inode. */
		if (!strpbrk(line, "/[_") ||
		    sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
			   &mapping.start, &mapping.end, permissions, &mapping.offset,
			   &mapping.inode, &path_at) != 5)
			continue;
		process->maps_device |= is_device(line + path_at);
		if (!strchr(permissions, 'x') ||
		    (!mapping.inode && strcmp(line + path_at, "[vdso]") != 0))
			continue;
		/* The rest is still read, since a device may be among it. */
		if (mappings->len == MAX_CODE_MAPPINGS) {
			process->maps_too_much_code = true;
			continue;
		}
		mapping.path = drop_deleted_suffix(g_strdup(line + path_at));
		g_array_append_val(mappings, mapping);
	}
	return mappings;
}

/* Opening a device or a FIFO can block or act, so look before opening. Consumes `location`. */
static int open_if_regular(int location)
{
	auto_close int handle = location;
	struct stat status;

	if (handle < 0 || fstat(handle, &status) || !S_ISREG(status.st_mode))
		return -1;

	g_autofree char *path = path_of_descriptor(handle, NULL);

	return unless_reserved(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

int process_open_path(const struct process *process, const char *path)
{
	auto_close int root = openat(process->thread_directory, "root", O_PATH | O_CLOEXEC);
	struct open_how how = {.flags = O_PATH | O_CLOEXEC,
			       .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};

	/* The kernel gives up on a ".." if anything on the machine is renamed or mounted meanwhile.
	 */
	for (int attempt = 0; root >= 0 && attempt < MAX_LOOK_UPS; attempt++) {
		int location = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

		if (location >= 0 || errno != EAGAIN)
			return open_if_regular(location);
	}
	return -1;
}

int process_open_mapped(const struct process *process, const struct mapping *mapping)
{
	g_autofree char *name =
		g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
	int file = open_if_regular(openat(process->thread_directory, name, O_PATH | O_CLOEXEC));
	struct stat status;

	if (file >= 0 || lacks_descriptors())
		return file;
	/* map_files needs one more capability. The path will do while it leads to the same file. */
	file = process_open_path(process, mapping->path);
	if (file >= 0 && !fstat(file, &status) && status.st_ino == mapping->inode)
		return file;
	close_descriptor(&file);
	return -1;
}

char *process_read_link(const struct process *process, const char *name)
{
	g_autofree char *link = path_of_descriptor(process->thread_directory, name);

	return g_file_read_link(link, NULL);
}

char *process_executable_name(const struct process *process)
{
	g_autofree char *path = process_read_link(process, "exe");
	g_autofree char *name = path ? g_path_get_basename(drop_deleted_suffix(path)) : NULL;

	return name ? g_utf8_make_valid(name, -1) : NULL;
}

char **process_first_arguments(const struct process *process, unsigned int count)
{
	auto_close int file = openat(process->thread_directory, "cmdline", O_RDONLY | O_CLOEXEC);
	char bytes[PAGE_BYTES] = "";
	char **words = g_new0(char *, count + 1);
	ssize_t size = read(file, bytes, sizeof(bytes) - 1);

	for (size_t i = 0, at = 0; i < count && (ssize_t)at < size; at += strlen(words[i++]) + 1)
		words[i] = g_strdup(bytes + at);
	return words;
}

bool process_thread_is_at(const struct process *process, pid_t tid, const struct user_regs *regs)
{
	g_autofree char *name = g_strdup_printf("task/%d/syscall", tid);
	g_autofree char *call = process_read_proc(process, name);
	g_autofree char *position =
		g_strdup_printf(" 0x%llx 0x%llx\n", regs->value[USER_SP], regs->value[USER_PC]);

	return call && g_str_has_suffix(call, position);
}

bool process_thread_call(const struct process *process, pid_t tid, struct blocked_call *out)
{
	g_autofree char *name = g_strdup_printf("task/%d/syscall", tid);
	g_autofree char *call = process_read_proc(process, name);
	g_auto(GStrv) words = g_strsplit(call ?: "", " ", 0);

	if (g_strv_length(words) != SYSCALL_ARGUMENTS + 3)
		return false;
	out->number = (int)g_ascii_strtoll(words[0], NULL, 10);
	for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
		out->arguments[i] = g_ascii_strtoull(words[i + 1], NULL, 16);
	out->sp = g_ascii_strtoull(words[SYSCALL_ARGUMENTS + 1], NULL, 16);
	out->pc = g_ascii_strtoull(words[SYSCALL_ARGUMENTS + 2], NULL, 16);
	return true;
}

uint64_t process_thread_blocks(const struct process *process, pid_t tid)
{
	g_autofree char *name = g_strdup_printf("task/%d/status", tid);
	g_autofree char *status = process_read_proc(process, name);

	return (uint64_t)number_after(status, "\nvoluntary_ctxt_switches:");
}

/* The target's own /proc has its pid namespace's numbers. */
int process_neighbour_syscall(const struct process *process, pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/syscall", tid);
	auto_close int file = process_open_path(process, path);
	char text[16] = "";

	if (file < 0 || read(file, text, sizeof(text) - 1) <= 0 || !g_ascii_isdigit(text[0]))
		return -1;
	return (int)MIN(g_ascii_strtoull(text, NULL, 10), G_MAXUINT16);
}
