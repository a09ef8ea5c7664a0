#include "process/mounts.h"

#include <string.h>

/* The fields of a line of mountinfo, before and after its " - ". */
enum {
	MOUNT_ID,
	MOUNT_POINT = 4
};
enum {
	MOUNT_TYPE,
	MOUNT_SOURCE
};

static bool is_under(const char *path, const char *point)
{
	size_t length = strlen(point);

	return g_str_has_prefix(path, point) &&
	       (length == 1 || !path[length] || path[length] == '/');
}

/* The mount with `id` or, given a `path`, the latest of the deepest that have it. */
static char *find_device(const struct process *process, uint64_t id, const char *path)
{
	g_autofree char *text = process_read_proc(process, "mountinfo");
	char *found = NULL;
	size_t deepest = 0;

	for (char *line, *rest = text; (line = strsep(&rest, "\n"));) {
		const char *second_part = strstr(line, " - ");
		g_auto(GStrv) mount = g_strsplit(line, " ", MOUNT_POINT + 2);
		g_auto(GStrv) system = g_strsplit(second_part ? second_part + 3 : "", " ", 0);

		if (g_strv_length(mount) <= MOUNT_POINT || g_strv_length(system) <= MOUNT_SOURCE)
			continue;

		g_autofree char *point = g_strcompress(mount[MOUNT_POINT]);
		g_autofree char *source = g_strcompress(system[MOUNT_SOURCE]);

		if (path ? !is_under(path, point) || strlen(point) < deepest
			 : g_ascii_strtoull(mount[MOUNT_ID], NULL, 10) != id)
			continue;
		deepest = strlen(point);
		g_free(found);
		found = g_strdup_printf("%s (%s at %s)", source, system[MOUNT_TYPE], point);
	}
	return found;
}

char *device_of_descriptor(const struct process *process, int descriptor)
{
	g_autofree char *file = g_strdup_printf("fdinfo/%d", descriptor);
	g_autofree char *info = process_read_proc(process, file);

	return info ? find_device(process, (uint64_t)number_after(info, "\nmnt_id:"), NULL) : NULL;
}

char *device_of_path(const struct process *process, const char *path)
{
	return find_device(process, 0, path);
}
