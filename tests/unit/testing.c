#include "testing.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/process.h"

/* Walks over hostile input must end. A test that hangs dies instead of stalling the suite. */
#define TEST_SECONDS 60

struct cleanup {
	void *object;
	GDestroyNotify release;
};

struct test_file {
	const char *path;
	GArray *tests;
};

static GArray *files;
static GArray *cleanups;

static void run_one(void **state)
{
	alarm(TEST_SECONDS);
	((void (*)(void))(*state))();
}

static int clean_up(void **state)
{
	(void)state;
	for (guint i = cleanups->len; i-- > 0;) {
		const struct cleanup *cleanup = &g_array_index(cleanups, struct cleanup, i);

		cleanup->release(cleanup->object);
	}
	g_array_set_size(cleanups, 0);
	return 0;
}

void register_test(const char *file, const char *name, void (*run)(void))
{
	files = files ?: array_new(sizeof(struct test_file), NULL);
	if (!files->len ||
	    strcmp(g_array_index(files, struct test_file, files->len - 1).path, file) != 0)
		*(struct test_file *)array_add(files) =
			(struct test_file){file, array_new(sizeof(struct CMUnitTest), NULL)};
	*(struct CMUnitTest *)array_add(
		g_array_index(files, struct test_file, files->len - 1).tests) =
		(struct CMUnitTest){.name = name,
				    .test_func = run_one,
				    .teardown_func = clean_up,
				    .initial_state = run};
}

/* In a process of its own, so that a crash, a leak or a changed environment is that file's. */
static bool passes(const struct test_file *file)
{
	int status = -1;

	puts(file->path);
	fflush(stdout);

	pid_t child = fork();

	if (!child)
		exit(_cmocka_run_group_tests(file->path, (void *)file->tests->data,
					     file->tests->len, NULL, NULL) != 0);
	waitpid(child, &status, 0);
	if (status)
		fprintf(stderr, "%s failed\n", file->path);
	return !status;
}

/* With an argument, only the files whose paths contain it. */
int main(int count, char **arguments)
{
	unsigned int ran = 0, passed = 0;

	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	cleanups = array_new(sizeof(struct cleanup), NULL);
	for_each_element(const struct test_file, file, files) {
		if (count > 1 && !strstr(file->path, arguments[1]))
			continue;
		ran++;
		passed += passes(file);
	}
	printf("%u of %u files passed\n", passed, ran);
	return !ran || passed < ran;
}

void *release_later(void *object, GDestroyNotify release)
{
	if (object)
		*(struct cleanup *)array_add(cleanups) = (struct cleanup){object, release};
	return object;
}

const char *scoped_text(char *text)
{
	return scoped(text, g_free);
}

const char *text_of(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	return scoped_text(text);
}

const char *repeated(const char *text, size_t times)
{
	GString *out = g_string_new("");

	while (times--)
		g_string_append(out, text);
	return scoped_text(g_string_free(out, false));
}

GRand *seeded_random(guint32 seed)
{
	return scoped(g_rand_new_with_seed(seed), g_rand_free);
}

struct process *own_process(void)
{
	struct process *process = process_open(getpid(), 0, NULL);

	assert_non_null(process);
	return scoped(process, process_close);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

static void remove_tree(void *path)
{
	nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	g_free(path);
}

const char *temporary_directory(void)
{
	char *path = g_dir_make_tmp("waitwho-unit-XXXXXX", NULL);

	assert_non_null(path);
	return scoped(path, remove_tree);
}

const char *put_file(const char *directory, const char *name, const char *text)
{
	const char *path = text_of("%s/%s", directory, name);

	g_mkdir_with_parents(scoped_text(g_path_get_dirname(path)), 0755);
	assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644, NULL));
	return path;
}

static void expect(bool holds, const char *complaint, const char *file, int line)
{
	_assert_true(holds, complaint, file, line);
}

void check_near(double actual, double expected, const char *file, int line)
{
	if (!(fabs(actual - expected) < 1e-6))
		expect(false, text_of("%.9f is not %.9f", actual, expected), file, line);
}

void check_part(const char *text, const char *part, bool wanted, const char *file, int line)
{
	if (!text || (strstr(text, part) != NULL) != wanted)
		expect(false,
		       text_of("\"%s\" is %s:\n%s", part, wanted ? "not in" : "in", text ?: "NULL"),
		       file, line);
}

void check_text(const char *actual, const char *expected, const char *file, int line)
{
	if (g_strcmp0(actual, expected) != 0)
		expect(false, text_of("\"%s\" is not \"%s\"", actual ?: "NULL", expected ?: "NULL"),
		       file, line);
}

void check_refusal(GError **error, const char *cause, const char *file, int line)
{
	char **lines = scoped(g_strsplit(*error ? (*error)->message : "", "\n", 2), g_strfreev);

	g_clear_error(error);
	check_part(lines[0], cause, true, file, line);
	expect(lines[1] && *lines[1], "the error gives no fix", file, line);
}
