#include "history/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Far more than the daemon puts in one. */
#define MAX_FILE_BYTES (256 << 20)

static const char *const ENDINGS[] = {[FILE_RECORDING] = "waitwho",
				      [FILE_FINDINGS] = "findings.jsonl",
				      [FILE_LOSSES] = "losses.jsonl"};

char *file_name(const struct file_facts *file)
{
	g_autoptr(GDateTime) time =
		g_date_time_new_from_unix_utc(file->started_at / G_USEC_PER_SEC);
	g_autofree char *start = g_date_time_format(time, "%Y%m%dT%H%M%SZ");

	return g_strdup_printf("%08" PRIu64 "-%s.%s", file->number, start, ENDINGS[file->kind]);
}

static bool read_name(const char *name, struct file_facts *file)
{
	g_auto(GStrv) parts =
		g_regex_split_simple("^(\\d{8,18})-(\\d{8}T\\d{6}Z)\\.", name, G_REGEX_RAW, 0);
	g_autoptr(GDateTime) time =
		g_strv_length(parts) == 4 ? g_date_time_new_from_iso8601(parts[2], NULL) : NULL;

	for (file->kind = 0; time && file->kind < FILE_KIND_COUNT; file->kind++)
		if (!strcmp(parts[3], ENDINGS[file->kind])) {
			file->number = g_ascii_strtoull(parts[1], NULL, 10);
			file->started_at = g_date_time_to_unix(time) * G_USEC_PER_SEC;
			return true;
		}
	return false;
}

int directory_open(const char *path)
{
	int directory = g_mkdir_with_parents(path, 0700)
				? -1
				: open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (directory < 0 ||
	    (!flock(directory, LOCK_EX | LOCK_NB) && !faccessat(directory, ".", W_OK, AT_EACCESS)))
		return directory;

	int problem = errno;

	close(directory);
	errno = problem;
	return -1;
}

static int by_number(const void *left, const void *right)
{
	const struct file_facts *a = left, *b = right;

	return (a->number > b->number) - (a->number < b->number);
}

GArray *directory_list(const char *path)
{
	GArray *files = array_new(sizeof(struct file_facts), NULL);
	g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);

	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		g_autofree char *whole = g_build_filename(path, name, NULL);
		struct file_facts file;
		struct stat status;

		if (!read_name(name, &file) || lstat(whole, &status) || !S_ISREG(status.st_mode) ||
		    status.st_uid != geteuid())
			continue;
		/* Rounded up, since a file system's clock is coarse. */
		file.ended_at = MAX((status.st_mtime + 1) * G_USEC_PER_SEC, file.started_at);
		file.size = (size_t)status.st_size;
		g_array_append_val(files, file);
	}
	g_array_sort(files, by_number);
	return files;
}

bool directory_write(int directory, const struct file_facts *file, const void *bytes, size_t size,
		     size_t offset)
{
	g_autofree char *name = file_name(file);

	/* What has the name may be a failed try, or somebody's link to another file. */
	if (!offset)
		unlinkat(directory, name, 0);

	int descriptor = openat(directory, name,
				O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC |
					(offset ? 0 : O_CREAT | O_EXCL),
				0600);
	struct stat status;

	if (descriptor < 0)
		return false;

	int problem = !fstat(descriptor, &status) && status.st_uid == geteuid() &&
				      status.st_nlink == 1 && (size_t)status.st_size >= offset
			      ? 0
			      : ENOENT;

	for (size_t done = 0; !problem && done < size;) {
		ssize_t count = pwrite(descriptor, (const char *)bytes + done, size - done,
				       (off_t)(offset + done));

		problem = count < 0 ? errno : 0;
		done += (size_t)count;
	}
	close(descriptor);
	errno = problem;
	return !problem;
}

void directory_remove(int directory, const struct file_facts *file)
{
	g_autofree char *name = file_name(file);

	unlinkat(directory, name, 0);
}

GBytes *directory_read(const char *path, const struct file_facts *file)
{
	g_autofree char *name = file_name(file);
	g_autofree char *whole = g_build_filename(path, name, NULL);
	auto_close int descriptor = open(whole, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	size_t size = MIN(file->size, (size_t)MAX_FILE_BYTES);
	g_autofree char *bytes = g_malloc(size + 1);
	ssize_t count = read(descriptor, bytes, size);

	return count < 0 ? NULL : g_bytes_new_take(g_steal_pointer(&bytes), (size_t)count);
}
