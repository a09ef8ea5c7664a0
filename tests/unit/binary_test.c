/* A target may map any file as code. Each here is a copy of a small library, whole or damaged. */
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/runtime.h"
#include "symbols/binary.h"
#include "testing.h"

#define EXPORTED "_cmocka_run_group_tests"

/* Declared here, since the linter may lack the sanitizers' headers. */
void __lsan_disable(void); // NOLINT(*-reserved-identifier)
void __lsan_enable(void);  // NOLINT(*-reserved-identifier)

struct image {
	char *bytes;
	size_t size;
};

static struct image image_of(const char *path)
{
	struct image image;

	assert_true(g_file_get_contents(path, &image.bytes, &image.size, NULL));
	release_later(image.bytes, g_free);
	return image;
}

static struct image small_library(void)
{
	Dl_info library;

	assert_true(dladdr(dlsym(RTLD_DEFAULT, EXPORTED), &library));
	return image_of(library.dli_fname);
}

/* Maps the image from a file, and opens it as waitwho would. Returns NULL if it refuses. */
static struct binary *open_image(struct image image, const char **path)
{
	const char *file = text_of("%s/libcopy.so", temporary_directory());

	assert_true(g_file_set_contents_full(file, image.bytes, (gssize)image.size, 0, 0644, NULL));

	auto_close int descriptor = open(file, O_RDONLY | O_CLOEXEC);
	struct stat status;
	/* Not executable, which a temporary directory may forbid. */
	void *start = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, descriptor, 0);

	assert_true(start != MAP_FAILED && !fstat(descriptor, &status));

	const struct mapping mapping = {(uintptr_t)start, (uintptr_t)start + 4096, 0, status.st_ino,
					(char *)file};
	bool may_pass;
	struct binary *binary =
		binary_open(scoped(binary_cache_new(is_runtime_file), binary_cache_free),
			    own_process(), &mapping, &may_pass);

	munmap(start, 4096);
	if (path)
		*path = file;
	return scoped(binary, binary_unref);
}

/* Whatever the file holds, each address has a frame with a name. */
static void exercise(struct binary *binary)
{
	const uint8_t zeroes[256] = {0};
	const struct stack_copy stack = {0x7000, zeroes, sizeof(zeroes)};

	for (uint64_t address = 0; binary && address < 0x10000; address += 0x101) {
		g_autoptr(GPtrArray) frames = frame_list_new();
		struct unwind_state state = {.regs = {[USER_SP] = 0x7000, [USER_FP] = 0x7010}};
		uint8_t code[32];

		binary_add_frames(binary, LINES_ALWAYS, address, frames);
		assert_true(frames->len && *((struct frame *)frames->pdata[0])->function);
		assert_true(binary_read(binary, address, code, sizeof(code)) <= sizeof(code));
		binary_unwind(binary, address, &stack, &state);
	}
}

static const struct frame *frame_with(enum line_effort effort, struct binary *binary,
				      uint64_t address)
{
	GPtrArray *frames = scoped(frame_list_new(), g_ptr_array_unref);

	binary_add_frames(binary, effort, address, frames);
	return frames->pdata[frames->len - 1];
}

static const struct frame *frame_at(struct binary *binary, uint64_t address)
{
	return frame_with(LINES_ALWAYS, binary, address);
}

static struct binary *open_self(const char **path)
{
	return open_image(image_of("/proc/self/exe"), path);
}

static int line_of(struct binary *binary, enum line_effort effort, const char *function)
{
	const struct frame *frame =
		frame_with(effort, binary, binary_find_symbol(binary, function)->address);

	assert_text(frame->function, function);
	return frame->line;
}

/* The pids of this process's live children. */
static GArray *children(void)
{
	GArray *pids = scoped(array_new(sizeof(pid_t), NULL), g_array_unref);
	g_autoptr(GDir) all = g_dir_open("/proc", 0, NULL);

	for (const char *name; (name = g_dir_read_name(all));) {
		g_autofree char *status = read_text_file(text_of("/proc/%s", name), "status");

		if (number_after(status, "\nPPid:") == getpid() && !strstr(status, "(zombie)"))
			*(pid_t *)array_add(pids) = (pid_t)number_after(status, "\nPid:");
	}
	return pids;
}

TEST(no_child_starts_until_a_line_is_wanted)
{
	struct binary *binary = open_self(NULL);

	assert_int_equal(line_of(binary, LINES_NONE, "main"), 0);
	assert_int_equal(children()->len, 0);
	assert_true(line_of(binary, LINES_IF_CHEAP, "main"));
	assert_int_equal(children()->len, 1);
	assert_false(binary_lacks_lines(binary));
}

TEST(a_child_that_dies_between_questions_is_replaced)
{
	struct binary *binary = open_self(NULL);

	assert_true(line_of(binary, LINES_ALWAYS, "main"));
	assert_int_equal(kill(g_array_index(children(), pid_t, 0), SIGKILL), 0);
	assert_true(line_of(binary, LINES_ALWAYS, "register_test"));
	assert_false(binary_lacks_lines(binary));
}

TEST(a_file_that_kills_its_children_loses_only_its_further_lines)
{
	const char *path;
	struct binary *binary = open_self(&path);

	assert_true(line_of(binary, LINES_ALWAYS, "main"));
	assert_int_equal(truncate(path, 0), 0);
	assert_int_equal(line_of(binary, LINES_ALWAYS, "stack_new"), 0);
	assert_true(binary_lacks_lines(binary));
	assert_true(line_of(binary, LINES_ALWAYS, "main"));
	assert_true(line_of(open_self(NULL), LINES_ALWAYS, "stack_new"));
}

TEST(an_open_file_still_resolves_once_it_is_emptied_and_deleted)
{
	const char *path;
	struct binary *binary = open_image(small_library(), &path);

	assert_true(!truncate(path, 0) && !unlink(path));
	assert_text(frame_at(binary, binary_find_symbol(binary, EXPORTED)->address + 1)->function,
		    EXPORTED);
	exercise(binary);
}

TEST(a_stripped_file_gives_library_and_offset)
{
	struct image image = small_library();
	uint64_t start = binary_find_symbol(open_image(image, NULL), EXPORTED)->address;
	Elf64_Ehdr *header = (void *)image.bytes;

	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;

	struct binary *binary = open_image(image, NULL);

	assert_text(frame_at(binary, start + 9)->function,
		    text_of("libcopy.so+0x%jx", (uintmax_t)start + 9));
	assert_int_equal(binary_function_start(binary, start + 9), start);
	assert_int_equal(frame_at(binary, start + 9)->function_id,
			 frame_at(binary, start + 20)->function_id);
}

TEST(files_that_are_no_x86_64_elf_are_refused)
{
	struct image image = small_library();

	assert_null(open_image((struct image){image.bytes, 0}, NULL));
	assert_null(open_image((struct image){image.bytes, 20}, NULL));
	assert_null(open_image((struct image){image.bytes + 1, image.size - 1}, NULL));
	((Elf64_Ehdr *)image.bytes)->e_machine = EM_AARCH64;
	assert_null(open_image(image, NULL));
}

TEST(a_truncated_file_is_harmless)
{
	struct image image = small_library();

	for (; image.size > 32; image.size = image.size * 3 / 4)
		exercise(open_image(image, NULL));
}

TEST(a_damaged_file_is_harmless)
{
	GRand *random = seeded_random(1);

	/* libelf 0.188 leaks in elf_strptr when section headers are damaged. */
	__lsan_disable();
	for (int round = 0; round < 60; round++) {
		struct image image = small_library();
		int size = (int)image.size;
		/* The program headers, the section headers, or anywhere. */
		const int ranges[][3] = {{24, 700, 8}, {size - 2000, size, 30}, {64, size, 1000}};
		const int *range = ranges[round % 3];

		for (int i = 0; i < range[2]; i++)
			image.bytes[g_rand_int_range(random, range[0], range[1])] =
				(char)g_rand_int(random);
		exercise(open_image(image, NULL));
	}
	__lsan_enable();
}
