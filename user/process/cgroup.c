#include "process/cgroup.h"

#include <string.h>
#include <unistd.h>

static bool is_cgroup(const char *directory)
{
	g_autofree char *members = g_build_filename(directory, "cgroup.procs", NULL);

	return access(members, R_OK) == 0;
}

char *cgroup_resolve(const char *path, GError **error)
{
	static const char *const mounts[] = {CGROUP_MOUNT, CGROUP_MOUNT "/unified",
					     CGROUP_MOUNT "/systemd", CGROUP_MOUNT "/cpu"};

	if (*path && is_cgroup(path))
		return g_canonicalize_filename(path, NULL);
	/* A whole line of /proc/PID/cgroup, pasted. */
	if (g_str_has_prefix(path, "0::"))
		path += strlen("0::");
	for (size_t i = 0; *path && i < G_N_ELEMENTS(mounts); i++) {
		g_autofree char *directory = g_build_filename(mounts[i], path, NULL);

		if (is_cgroup(directory))
			return g_steal_pointer(&directory);
	}
	fail(error,
	     "no such cgroup: %s\nGive a directory under " CGROUP_MOUNT
	     ", or a path as /proc/PID/cgroup shows it.",
	     path);
	return NULL;
}

char *cgroup_paths(const char *membership)
{
	g_auto(GStrv) lines = g_strsplit(membership, "\n", 0);
	g_autoptr(GString) paths = g_string_new("\n");

	for (char **line = lines; *line; line++) {
		g_autofree char *path = g_strconcat("\n", strchr(*line, '/') ?: "/", "\n", NULL);

		if (strcmp(path, "\n/\n") != 0 && !strstr(paths->str, path))
			g_string_append(paths, path + 1);
	}
	return g_utf8_make_valid(paths->str + 1, -1);
}

/* With v2 alone the mount is a cgroup. Otherwise each hierarchy has a directory in it. */
static const char *path_in_hierarchy(const char *cgroup)
{
	if (!g_str_has_prefix(cgroup, CGROUP_MOUNT))
		return g_str_has_prefix(cgroup, "0::") ? cgroup + strlen("0::") : cgroup;
	cgroup += strlen(CGROUP_MOUNT);
	return is_cgroup(CGROUP_MOUNT) || !*cgroup ? cgroup : strchrnul(cgroup + 1, '/');
}

bool cgroup_paths_are_in(const char *paths, const char *cgroup)
{
	g_autofree char *absolute = g_strconcat("/./", path_in_hierarchy(cgroup), NULL);
	g_autofree char *wanted = g_canonicalize_filename(absolute, NULL);
	g_auto(GStrv) lines = g_strsplit(paths, "\n", 0);

	for (char **path = lines; *path; path++)
		if (g_str_has_prefix(*path, wanted) && strchr("/", (*path)[strlen(wanted)]))
			return true;
	return !strcmp(wanted, "/");
}

static void add_members(const char *directory, GArray *pids)
{
	g_autofree char *text = read_text_file(directory, "cgroup.procs");
	char *rest = text;

	for (char *line; (line = strsep(&rest, "\n"));) {
		pid_t pid = (pid_t)g_ascii_strtoll(line, NULL, 10);

		/* A member outside this pid namespace shows as 0. */
		if (pid > 0)
			g_array_append_val(pids, pid);
	}
}

/* `directory` and those below it, shallowest first. */
static GPtrArray *groups_under(const char *directory)
{
	GPtrArray *groups = g_ptr_array_new_with_free_func(g_free);

	g_ptr_array_add(groups, g_strdup(directory));
	for (guint i = 0; i < groups->len; i++) {
		const char *group = groups->pdata[i];
		g_autoptr(GDir) entries = g_dir_open(group, 0, NULL);

		for (const char *name; entries && (name = g_dir_read_name(entries));) {
			g_autofree char *child = g_build_filename(group, name, NULL);

			if (groups->len < MAX_CGROUPS && g_file_test(child, G_FILE_TEST_IS_DIR))
				g_ptr_array_add(groups, g_steal_pointer(&child));
		}
	}
	return groups;
}

GArray *cgroup_pids(const char *directory, bool *is_cut_short)
{
	GArray *pids = array_new(sizeof(pid_t), NULL);
	g_autoptr(GPtrArray) groups = groups_under(directory);

	for_each_pointer(const char, group, groups)
		add_members(group, pids);
	*is_cut_short = groups->len == MAX_CGROUPS;
	return pids;
}

/* The hierarchy that has one controller. */
struct hierarchy {
	const char *controller;
	char *root;
	char *home; /* the directory in it that is "/" to this process */
};

struct cgroup_view {
	struct hierarchy cpu, memory;
};

/* The controllers and the path in the line of `membership` that has `controller`, or NULL. */
static char **line_for(const char *controller, const char *membership)
{
	g_auto(GStrv) lines = g_strsplit(membership, "\n", 0);
	char **found = NULL;

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, ":", 3);

		if (g_strv_length(fields) != 3)
			continue;

		g_auto(GStrv) controllers = g_strsplit(fields[1], ",", 0);

		/* v2 has no list of controllers, and has this one unless v1 does. */
		if (*fields[1] ? g_strv_contains((const char *const *)controllers, controller)
			       : !found) {
			g_strfreev(found);
			found = g_strdupv(fields + 1);
		}
	}
	return found;
}

static bool has_member(const char *directory, const char *path, pid_t pid)
{
	g_autofree char *group = g_build_filename(directory, path, NULL);
	g_autoptr(GArray) members = array_new(sizeof(pid_t), NULL);

	add_members(group, members);
	for_each_element(const pid_t, member, members)
		if (*member == pid)
			return true;
	return false;
}

/* The kernel does not say where a cgroup namespace begins, but it lists each cgroup's members. */
static char *find_home(const char *hierarchy, const char *own_path, pid_t own_pid)
{
	if (!is_cgroup(hierarchy) || has_member(hierarchy, own_path, own_pid))
		return g_strdup(hierarchy);

	g_autoptr(GPtrArray) groups = groups_under(hierarchy);

	for_each_pointer(const char, group, groups)
		if (has_member(group, own_path, own_pid))
			return g_strdup(group);
	return g_strdup(hierarchy);
}

static struct hierarchy find_hierarchy(const char *controller, const char *mount,
				       const char *own_membership, pid_t own_pid)
{
	g_auto(GStrv) own = line_for(controller, own_membership);
	char *root = g_build_filename(mount, own ? own[0] : "", NULL);

	return (struct hierarchy){controller, root, find_home(root, own ? own[1] : "/", own_pid)};
}

struct cgroup_view *cgroup_view_new(const char *mount, const char *own_membership, pid_t own_pid)
{
	struct cgroup_view *view = g_new(struct cgroup_view, 1);

	view->cpu = find_hierarchy("cpu", mount, own_membership, own_pid);
	view->memory = find_hierarchy("memory", mount, own_membership, own_pid);
	return view;
}

void cgroup_view_free(struct cgroup_view *view)
{
	g_free(view->cpu.root);
	g_free(view->cpu.home);
	g_free(view->memory.root);
	g_free(view->memory.home);
	g_free(view);
}

/* The directories of a process's cgroup and of its ancestors, since a limit on any holds for it. */
static GPtrArray *lineage(const struct hierarchy *hierarchy, const char *membership)
{
	GPtrArray *directories = g_ptr_array_new_with_free_func(g_free);
	g_auto(GStrv) line = line_for(hierarchy->controller, membership);

	if (!line)
		return directories;

	g_autofree char *path = g_build_filename(hierarchy->home, line[1], NULL);
	g_autofree char *directory = g_canonicalize_filename(path, "/");

	for (; g_str_has_prefix(directory, hierarchy->root); *strrchr(directory, '/') = '\0')
		g_ptr_array_add(directories, g_strdup(directory));
	return directories;
}

static double number_in(const char *directory, const char *name)
{
	g_autofree char *text = read_text_file(directory, name);

	return number_after(text, "");
}

/* v2, whose "max" reads as 0; and v1, where no limit is -1. */
static double cpu_quota(const char *directory)
{
	g_autofree char *both = read_text_file(directory, "cpu.max");
	double quota = both ? number_after(both, "") : number_in(directory, "cpu.cfs_quota_us");
	double period = both ? number_after(both, " ") : number_in(directory, "cpu.cfs_period_us");

	return quota > 0 && period > 0 ? quota / period : 0;
}

struct throttling cgroup_throttling(const struct cgroup_view *view, const char *membership)
{
	g_autoptr(GPtrArray) directories = lineage(&view->cpu, membership);
	struct throttling throttling = {0};
	const char *worst = NULL;
	double most = 0;

	for_each_pointer(const char, directory, directories) {
		g_autofree char *stat = read_text_file(directory, "cpu.stat");
		double seconds = number_after(stat, "\nthrottled_usec ") / G_USEC_PER_SEC +
				 number_after(stat, "\nthrottled_time ") / NS_PER_SECOND;

		throttling.seconds += seconds;
		worst = seconds > most ? directory : worst;
		most = MAX(most, seconds);
	}
	if (worst) {
		const char *path = worst + strlen(view->cpu.root);

		throttling.limit = g_str_hash(worst);
		throttling.quota = cpu_quota(worst);
		g_strlcpy(throttling.cgroup, *path ? path : "/", sizeof(throttling.cgroup));
	}
	return throttling;
}

static struct memory_limit own_memory_limit(const char *directory)
{
	/* v2, whose "max" reads as 0; and v1, where no limit is a huge one. */
	static const struct {
		const char *limit, *usage, *cache[2];
	} versions[] = {
		{"memory.max", "memory.current", {"\ninactive_file ", "\nactive_file "}},
		{"memory.limit_in_bytes",
		 "memory.usage_in_bytes",
		 {"\ntotal_inactive_file ", "\ntotal_active_file "}},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
		double limit = number_in(directory, versions[i].limit);

		if (limit <= 0 || limit >= 0x1p62)
			continue;

		g_autofree char *stat = read_text_file(directory, "memory.stat");
		double cache = number_after(stat, versions[i].cache[0]) +
			       number_after(stat, versions[i].cache[1]);

		return (struct memory_limit){
			limit, MAX(number_in(directory, versions[i].usage) - cache, 0)};
	}
	return (struct memory_limit){0};
}

struct memory_limit cgroup_memory_limit(const struct cgroup_view *view, const char *membership)
{
	g_autoptr(GPtrArray) directories = lineage(&view->memory, membership);
	struct memory_limit nearest = {0};

	for_each_pointer(const char, directory, directories) {
		struct memory_limit limit = own_memory_limit(directory);

		if (limit.bytes > 0 &&
		    (nearest.bytes <= 0 ||
		     limit.bytes - limit.used_bytes < nearest.bytes - nearest.used_bytes))
			nearest = limit;
	}
	return nearest;
}
