#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/process.h"
#include "process/status.h"
#include "testing.h"

static const char *stat_line(const char *name, unsigned int flags)
{
	return text_of("42 (%s) S 1 42 42 0 -1 %u 10 0 0 0 5 6 0 0 20 0 17 0 98765 4096 1\n", name,
		       flags);
}

TEST(a_name_cannot_forge_the_fields_after_it)
{
	const char *const names[] = {"ruby", "", "puma: cluster 0", ") Z 1 (", "))", "a\n) R 2"};
	struct process_status status;

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		assert_true(parse_process_stat(stat_line(names[i], 0x400100), &status));
		assert_int_equal(status.state, 'S');
		assert_int_equal(status.threads, 17);
		assert_int_equal(status.start_ticks, 98765);
		assert_false(status.is_kernel_thread);
	}
	assert_true(parse_process_stat(stat_line("kthreadd", 0x208040), &status));
	assert_true(status.is_kernel_thread);
}

TEST(a_cut_line_is_refused)
{
	const char *const lines[] = {"", "42 (ruby", "42 (ruby)", "42 (ruby) ", "42 (ruby) S 1 42"};
	struct process_status status;

	for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
		assert_false(parse_process_stat(lines[i], &status));
}

TEST(pids_that_cannot_be_profiled_are_refused_with_the_reason)
{
	GError *error = NULL;
	siginfo_t exit;
	pid_t child = fork();

	if (!child)
		_exit(0);
	assert_int_equal(waitid(P_PID, child, &exit, WEXITED | WNOWAIT), 0);
	assert_int_equal(resolve_pid(child, &error), 0);
	assert_refusal(&error, "zombie");
	waitpid(child, NULL, 0);
	assert_int_equal(resolve_pid(G_MAXINT, &error), 0);
	assert_refusal(&error, "no such process");
	assert_int_equal(resolve_pid(getpid(), &error), 0);
	assert_refusal(&error, "itself");
}

TEST(a_pid_with_another_start_time_is_another_process)
{
	assert_null(process_open(getpid(), UINT64_MAX, NULL));
}

TEST(reads_stop_at_the_allowance_until_it_is_renewed)
{
	struct process *process = own_process();
	const uint64_t word = 7;

	process_allow_reads(process, 1);
	assert_int_equal(process_word(process, (uintptr_t)&word), word);
	assert_false(process_has_run_out(process));
	assert_int_equal(process_word(process, (uintptr_t)&word), 0);
	process_allow_reads(process, 1);
	assert_int_equal(process_word(process, (uintptr_t)&word), word);
	assert_true(process_has_run_out(process));
}

TEST(a_read_stops_where_the_memory_does)
{
	const struct process *process = own_process();
	char *page = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	remote_addr end = (uintptr_t)page + 4096;
	char bytes[64];

	munmap(page + 4096, 4096);
	assert_int_equal(process_read_some(process, end - 10, bytes, sizeof(bytes)), 10);
	assert_false(process_read(process, end - 10, bytes, sizeof(bytes)));
	assert_int_equal(process_word(process, UINT64_MAX - 7), 0);
	munmap(page, 4096);
}

static bool opens(const char *path)
{
	auto_close int file = process_open_path(own_process(), path);

	return file >= 0;
}

static const char *link_to(const char *target)
{
	const char *path = text_of("%s/link", temporary_directory());

	assert_int_equal(symlink(target, path), 0);
	return path;
}

TEST(only_regular_files_are_opened)
{
	const char *directory = temporary_directory(), *fifo = text_of("%s/fifo", directory);
	const char *file = put_file(directory, "file", "text");

	assert_int_equal(mkfifo(fifo, 0600), 0);
	assert_true(opens(file));
	assert_true(opens(link_to(file)));
	assert_false(opens(fifo));
	assert_false(opens(link_to(fifo)));
	assert_false(opens(directory));
	assert_false(opens(link_to("link")));
}

TEST(a_link_through_proc_is_not_followed_since_it_could_leave_the_targets_root)
{
	const char *file = put_file(temporary_directory(), "file", "text");

	assert_false(opens(link_to(text_of("/proc/self/root%s", file))));
}

struct renamer {
	const char *names[2];
	gint stops;
};

static void *keep_renaming(void *data)
{
	struct renamer *renamer = data;

	for (int turn = 0; !g_atomic_int_get(&renamer->stops); turn = !turn) {
		rename(renamer->names[turn], renamer->names[!turn]);
		g_usleep(100);
	}
	return NULL;
}

TEST(a_path_with_dots_opens_while_another_file_is_being_renamed)
{
	const char *directory = temporary_directory();
	struct renamer renamer = {
		.names = {put_file(directory, "a/b", ""), text_of("%s/a/c", directory)}};
	const char *path = text_of("%s/%sfile", directory, repeated("a/../", 100));
	GThread *thread = g_thread_new("renamer", keep_renaming, &renamer);
	int failures = 0;

	put_file(directory, "file", "text");
	for (int i = 0; i < 2000; i++)
		failures += !opens(path);
	g_atomic_int_set(&renamer.stops, true);
	g_thread_join(thread);
	assert_int_equal(failures, 0);
}

TEST(a_path_does_not_stand_in_for_a_file_that_was_replaced)
{
	const char *file = put_file(temporary_directory(), "libapp.so", "new");
	struct stat status;

	assert_int_equal(stat(file, &status), 0);
	assert_int_equal(
		process_open_mapped(own_process(), &(struct mapping){.inode = status.st_ino + 1,
								     .path = (char *)file}),
		-1);
}

TEST(code_past_the_cap_is_left_out_and_that_is_known)
{
	const size_t page = 4096, count = MAX_CODE_MAPPINGS + 1;
	struct process *process = own_process();
	auto_close int code = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	char *pages = mmap(NULL, count * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	g_array_unref(process_code_mappings(process));
	assert_false(process_maps_too_much_code(process));
	for (size_t i = 0; i < count; i++)
		assert_ptr_equal(mmap(pages + i * page, page, PROT_READ | PROT_EXEC,
				      MAP_PRIVATE | MAP_FIXED, code, 0),
				 pages + i * page);
	assert_int_equal(scoped(process_code_mappings(process), g_array_unref)->len,
			 MAX_CODE_MAPPINGS);
	assert_true(process_maps_too_much_code(process));
	munmap(pages, count * page);
}
