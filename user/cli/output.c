#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/caller.h"

#define MAX_LINKS 40
#define DRAFT ".waitwho-XXXXXX"
/* Not hidden, since a run that is killed leaves its recording there. */
#define UNFINISHED "unfinished-XXXXXX.waitwho"

static bool cannot_write(const char *path, GError **error)
{
	return fail(error, "cannot write %s: %s\n%s", path ?: "to standard output",
		    g_strerror(errno),
		    path ? "Give -o a file in a directory that exists, is writable and has room."
			 : "Write the report to a file with -o.");
}

/* A device, a pipe or /dev/stdout cannot be replaced, only written to. */
static bool is_stream(const char *path)
{
	struct stat status;

	return g_str_has_prefix(path, "/dev/std") || g_str_has_prefix(path, "/dev/fd/") ||
	       g_str_has_prefix(path, "/proc/self/fd/") ||
	       (!stat(path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

/* A trial would end the input of whoever reads a FIFO. */
static bool can_open_stream(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return false;

	auto_close int trial = S_ISFIFO(status.st_mode)
				       ? -1
				       : open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	return S_ISFIFO(status.st_mode) || trial >= 0;
}

/* A symbolic link stays, and the file that it leads to is replaced. */
static char *final_path(const char *path)
{
	char *file = g_strdup(path);

	for (int i = 0; i < MAX_LINKS; i++) {
		g_autofree char *target = g_file_read_link(file, NULL);
		g_autofree char *directory = g_path_get_dirname(file);

		if (!target)
			break;
		g_free(file);
		file = g_path_is_absolute(target) ? g_strdup(target)
						  : g_build_filename(directory, target, NULL);
	}
	return file;
}

/* Beside the file, so that renaming it is atomic. */
static int create_draft(const char *file, const char *pattern, char **draft)
{
	g_autofree char *directory = g_path_get_dirname(file);

	*draft = g_build_filename(directory, pattern, NULL);
	return g_mkstemp_full(*draft, O_WRONLY | O_CLOEXEC, 0666);
}

bool output_check(const char *path, GError **error)
{
	if (!path)
		return fcntl(STDOUT_FILENO, F_GETFD) >= 0 || cannot_write(path, error);
	if (g_file_test(path, G_FILE_TEST_IS_DIR) || g_str_has_suffix(path, "/")) {
		errno = EISDIR;
		return cannot_write(path, error);
	}
	if (access(path, W_OK) && errno != ENOENT)
		return cannot_write(path, error);
	if (is_stream(path))
		return can_open_stream(path) || cannot_write(path, error);

	g_autofree char *file = final_path(path);
	g_autofree char *draft = NULL;
	auto_close int trial = create_draft(file, DRAFT, &draft);

	return (trial >= 0 && !unlink(draft)) || cannot_write(path, error);
}

static bool write_all(int descriptor, const char *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(descriptor, bytes + done, size - done);

		if (count < 0)
			return false;
		done += (size_t)count;
	}
	return true;
}

/* A replaced file keeps its owner and mode. A new one belongs to whoever called sudo. */
static void set_ownership(int draft, const char *file)
{
	struct stat old;

	if (!stat(file, &old))
		fchmod(draft, old.st_mode & ACCESSPERMS);
	else if (!find_sudo_caller(&old.st_uid, &old.st_gid))
		return;
	/* Some file systems have no owners, and the report matters more. */
	G_GNUC_UNUSED int ignored = fchown(draft, old.st_uid, old.st_gid);
}

static bool replace_file(const char *path, const GString *report, GError **error)
{
	g_autofree char *file = final_path(path);
	g_autofree char *draft_path = NULL;
	auto_close int draft = create_draft(file, DRAFT, &draft_path);

	if (draft < 0)
		return cannot_write(path, error);
	set_ownership(draft, file);
	if (write_all(draft, report->str, report->len) && !fsync(draft) &&
	    !rename(draft_path, file))
		return true;
	cannot_write(path, error);
	unlink(draft_path);
	return false;
}

bool output_write(const char *path, const GString *report, GError **error)
{
	if (path && !is_stream(path))
		return replace_file(path, report, error);

	auto_close int stream =
		path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : dup(STDOUT_FILENO);

	/* A reader such as head has all that it wanted. */
	return write_all(stream, report->str, report->len) || errno == EPIPE ||
	       cannot_write(path, error);
}

struct growing_file {
	char *path;
	char *file;  /* where that leads */
	char *draft; /* NULL unless it waits to replace a file */
	int descriptor;
	int problem; /* the first errno */
};

struct growing_file *growing_file_new(const char *path)
{
	if (!path || is_stream(path))
		return NULL;

	struct growing_file *growing = g_new(struct growing_file, 1);

	*growing = (struct growing_file){g_strdup(path), final_path(path), .descriptor = -1};
	return growing;
}

void growing_file_free(void *data)
{
	struct growing_file *growing = data;

	if (!growing)
		return;
	close_descriptor(&growing->descriptor);
	g_free(growing->path);
	g_free(growing->file);
	g_free(growing->draft);
	g_free(growing);
}

static bool start_growing(struct growing_file *growing)
{
	growing->descriptor = create_draft(growing->file, UNFINISHED, &growing->draft);
	if (growing->descriptor < 0) {
		g_clear_pointer(&growing->draft, g_free);
		return false;
	}
	set_ownership(growing->descriptor, growing->file);
	if (!renameat2(AT_FDCWD, growing->draft, AT_FDCWD, growing->file, RENAME_NOREPLACE))
		g_clear_pointer(&growing->draft, g_free);
	return true;
}

void growing_file_append(struct growing_file *growing, const char *bytes, size_t size)
{
	if (!growing->problem && !((growing->descriptor >= 0 || start_growing(growing)) &&
				   write_all(growing->descriptor, bytes, size)))
		growing->problem = errno;
}

bool growing_file_finish(struct growing_file *growing, GError **error)
{
	if (!growing->problem && !fsync(growing->descriptor) &&
	    (!growing->draft || !rename(growing->draft, growing->file)))
		return true;
	errno = growing->problem ?: errno;
	if (growing->descriptor < 0)
		return cannot_write(growing->path, error);
	return fail(error, "cannot write %s: %s\nWhat was saved before that is in %s.",
		    growing->path, g_strerror(errno), growing->draft ?: growing->path);
}
