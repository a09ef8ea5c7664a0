#include "target.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each function that is wrapped here is in WRAPPED, in fuzz.mk. */
#include "../unit/wrap.h"

#define MEMORY_SPAN (1ULL << 30)
/* A real read takes about a microsecond, and as long again for each page that it copies. */
#define MAX_READS 1000000
#define PAGE_BYTES 4096
/* For a process that the product opens. Less than it asks for, so that each run is short. */
#define READS_PER_STAGE 20000

struct target target = {.file = -1};

/* libFuzzer counts these as coverage, so it keeps an input that costs more than any before. */
__attribute__((section("__libfuzzer_extra_counters"), used)) static uint8_t costs[64];

static bool is_opening;
static int opened_descriptor;

/* Both are really this process. Only their reads of memory are replaced. */
static struct stand_in {
	struct process *process;
	int memory;
} shared = {.memory = -1}, products = {.memory = -1};

ssize_t real_pread(int descriptor, void *out, size_t size, off_t offset) __asm__("__real_pread");
char *real_read_text_file(const char *directory, const char *name) __asm__("__real_read_text_file");
struct process *real_open(pid_t pid, uint64_t start, GError **error) __asm__("__real_process_open");
int real_clock(clockid_t clock, struct timespec *out) __asm__("__real_clock_gettime");
void real_close(struct process *process) __asm__("__real_process_close");
void real_allow(struct process *process, uint64_t reads) __asm__("__real_process_allow_reads");

static size_t read_memory(uint64_t at, uint8_t *out, size_t size)
{
	size = target.memory_size && at < MEMORY_SPAN ? MIN(size, MEMORY_SPAN - at) : 0;
	for (size_t done = 0, count; done < size; done += count) {
		size_t from = (at + done) % target.memory_size;

		count = MIN(size - done, target.memory_size - from);
		memcpy(out + done, target.memory + from, count);
	}
	return size;
}

WRAP(ssize_t, pread, int descriptor, void *out, size_t size, off_t offset)
{
	if (is_opening)
		opened_descriptor = descriptor;
	if (descriptor != shared.memory && descriptor != products.memory)
		return real_pread(descriptor, out, size, offset);

	size_t count = read_memory(offset - MEMORY_START, out, size);

	target.reads += 1 + count / PAGE_BYTES;
	if (target.reads > MAX_READS)
		g_error("one question took over %d reads", MAX_READS);
	return (ssize_t)count;
}

static char *text_of(const char *name)
{
	return g_strdup((target.files ? g_hash_table_lookup(target.files, name) : NULL)
				?: target.text);
}

WRAP(char *, read_text_file, const char *directory, const char *name)
{
	return is_opening ? real_read_text_file(directory, name) : text_of(name);
}

WRAP(char *, g_file_read_link, const char *path, GError **error)
{
	(void)error;
	return text_of(g_str_has_suffix(path, "/exe") ? "exe" : "fd");
}

static struct stand_in open_stand_in(void)
{
	is_opening = true;

	struct process *process = real_open(getpid(), 0, NULL);

	g_assert_nonnull(process);
	/* This shows which descriptor is its memory. */
	process_word(process, 0);
	is_opening = false;
	return (struct stand_in){process, opened_descriptor};
}

/* A new one each time, since a process remembers what it has mapped. */
WRAP(struct process *, process_open, pid_t pid, uint64_t start_ns, GError **error)
{
	(void)pid, (void)start_ns, (void)error;
	g_assert_null(products.process);
	products = open_stand_in();
	return products.process;
}

WRAP(void, process_close, struct process *process)
{
	products = (struct stand_in){.memory = -1};
	real_close(process);
}

WRAP(void, process_allow_reads, struct process *process, uint64_t reads)
{
	real_allow(process, process == products.process ? MIN(reads, READS_PER_STAGE) : reads);
}

WRAP(int, process_open_mapped, const struct process *process, const struct mapping *mapping)
{
	(void)process, (void)mapping;
	return dup(target.file);
}

WRAP(int, process_open_path, const struct process *process, const char *path)
{
	(void)process, (void)path;
	return dup(target.file);
}

WRAP(void, g_usleep, gulong microseconds)
{
	(void)microseconds;
}

WRAP(int, clock_gettime, clockid_t clock, struct timespec *out)
{
	const uint64_t second = 1000000000;
	int status = real_clock(clock, out);

	if (!status && clock == CLOCK_MONOTONIC) {
		uint64_t ns = out->tv_nsec + target.skipped_ns;

		*out = (struct timespec){out->tv_sec + (time_t)(ns / second), (long)(ns % second)};
	}
	return status;
}

/* These two look for what an option names. */

WRAP(bool, resolve_targets, GArray *pids, char **cgroup, GPtrArray *notes, GError **error)
{
	(void)pids, (void)cgroup, (void)notes, (void)error;
	return true;
}

WRAP(bool, node_check_pod_logs, const void *node, GError **error)
{
	(void)node, (void)error;
	return true;
}

struct process *target_process(void)
{
	if (!shared.process)
		shared = open_stand_in();
	return shared.process;
}

void target_ask(void)
{
	costs[g_bit_storage((gulong)target.reads * target.reads)] = 1;
	target.reads = 0;
}

int file_of(const void *bytes, size_t size)
{
	int file = memfd_create("input", MFD_CLOEXEC);

	g_assert_true(write(file, bytes, size) == (ssize_t)size);
	return file;
}

char *target_mapping(uint64_t offset, const char *path)
{
	return g_strdup_printf("%llx-%llx r-xp %zx 00:01 1 %s\n", MEMORY_START,
			       MEMORY_START + 0x10000, offset, path);
}

struct address_space *target_map(struct binary_cache *cache, int file, uint64_t offset,
				 const char *path)
{
	g_autofree char *maps = target_mapping(offset, path);
	struct address_space *space = address_space_new(target_process(), cache);

	target.text = maps;
	target.file = file;
	address_space_refresh(space);
	target.text = NULL;
	return space;
}
