#include "process/cgroup.h"
#include "testing.h"

static void put_v2_stat(const char *mount, const char *group, int seconds)
{
	put_file(mount, text_of("%s/cpu.stat", group),
		 text_of("usage_usec 77000000\nnr_throttled 55\nthrottled_usec %d000000\n",
			 seconds));
}

/* As the host sees it, with cgroups of the same version. */
static double throttled(const char *mount, const char *membership)
{
	return cgroup_throttling(scoped(cgroup_view_new(mount, membership, 1), cgroup_view_free),
				 membership)
		.seconds;
}

TEST(v2_sums_a_cgroup_and_its_ancestors)
{
	const char *mount = temporary_directory();

	put_v2_stat(mount, "pods", 1);
	put_v2_stat(mount, "pods/a:b", 2);
	put_v2_stat(mount, "pods/other", 40);
	assert_near(throttled(mount, "0::/pods/a:b\n"), 3);
	assert_near(throttled(mount, "0::/pods/a:b/no_controller\n"), 3);
}

TEST(a_containers_own_root_counts_once)
{
	const char *mount = temporary_directory();

	put_v2_stat(mount, ".", 5);
	assert_near(throttled(mount, "0::/\n"), 5);
	assert_near(throttled(mount, "0::/app\n"), 5);
}

TEST(v1_counts_nanoseconds_under_the_cpu_controller_only)
{
	const char *mount = temporary_directory();
	const char *stat = "nr_periods 9\nnr_throttled 8\nthrottled_time 2500000000\n";

	put_file(mount, "cpu,cpuacct/app/cpu.stat", stat);
	put_file(mount, "cpuset/app/cpu.stat", stat);
	assert_near(throttled(mount,
			      "5:cpuset:/app\n4:cpu,cpuacct:/app\n1:name=systemd:/app\n0::/app\n"),
		    2.5);
}

TEST(from_a_cgroup_namespace_paths_start_at_its_root)
{
	const char *mount = temporary_directory();

	put_file(mount, "cgroup.procs", "1\n");
	put_file(mount, "pods/mine/c/cgroup.procs", "77\n");
	put_v2_stat(mount, "pods", 1);
	put_v2_stat(mount, "pods/mine/c", 40);
	put_v2_stat(mount, "pods/theirs/c", 2);

	const struct cgroup_view *view =
		scoped(cgroup_view_new(mount, "0::/\n", 77), cgroup_view_free);

	assert_near(cgroup_throttling(view, "0::/../../theirs/c\n").seconds, 3);
	assert_near(cgroup_throttling(view, "0::/../../../init.scope\n").seconds, 0);
}

TEST(its_own_limit_is_not_that_of_a_process_outside_the_mount)
{
	const char *mount = temporary_directory();

	put_file(mount, "cgroup.procs", "77\n");
	put_v2_stat(mount, ".", 40);
	assert_near(
		cgroup_throttling(scoped(cgroup_view_new(mount, "0::/\n", 77), cgroup_view_free),
				  "0::/../../theirs/c\n")
			.seconds,
		0);
}

TEST(cgroups_under_one_limit_have_it_in_common)
{
	const char *mount = temporary_directory();
	struct cgroup_view *view = scoped(cgroup_view_new(mount, "0::/\n", 1), cgroup_view_free);

	put_v2_stat(mount, "pod", 5);
	put_v2_stat(mount, "pod/a", 0);
	put_v2_stat(mount, "pod/b", 1);
	put_v2_stat(mount, "pod/c", 9);

	uint64_t pods = cgroup_throttling(view, "0::/pod/a\n").limit;

	assert_int_equal(cgroup_throttling(view, "0::/pod/b\n").limit, pods);
	assert_int_not_equal(cgroup_throttling(view, "0::/pod/c\n").limit, pods);
}

TEST(the_limit_that_throttles_most_gives_its_path_and_its_quota)
{
	const char *mount = temporary_directory();
	struct cgroup_view *view = scoped(cgroup_view_new(mount, "0::/\n", 1), cgroup_view_free);

	put_v2_stat(mount, "pod", 5);
	put_v2_stat(mount, "pod/a", 1);
	put_file(mount, "pod/cpu.max", "150000 100000\n");

	const struct throttling throttling = cgroup_throttling(view, "0::/pod/a\n");

	assert_string_equal(throttling.cgroup, "/pod");
	assert_near(throttling.quota, 1.5);
}

TEST(missing_files_and_odd_lines_count_for_nothing)
{
	assert_near(throttled(temporary_directory(), ""), 0);
	assert_near(throttled(temporary_directory(), "x\n::\n0:\n0::/gone\n"), 0);
}

TEST(members_include_those_below_but_not_those_of_other_namespaces)
{
	const char *group = temporary_directory();

	put_file(group, "cgroup.procs", "10\n0\n");
	put_file(group, "a/b/cgroup.procs", "20\n");

	bool is_cut_short;
	const GArray *pids = scoped(cgroup_pids(group, &is_cut_short), g_array_unref);

	assert_int_equal(pids->len, 2);
	assert_memory_equal(pids->data, ((pid_t[]){10, 20}), 2 * sizeof(pid_t));
}

TEST(a_walk_that_stops_at_its_cap_says_so_and_has_the_upper_members)
{
	const char *group = temporary_directory();
	bool is_cut_short = true;

	put_file(group, "cgroup.procs", "10\n");
	g_array_unref(cgroup_pids(group, &is_cut_short));
	assert_false(is_cut_short);
	for (int i = 0; i < MAX_CGROUPS; i++)
		assert_int_equal(g_mkdir_with_parents(text_of("%s/%d", group, i), 0700), 0);

	const GArray *pids = scoped(cgroup_pids(group, &is_cut_short), g_array_unref);

	assert_true(is_cut_short);
	assert_int_equal(pids->len, 1);
}

TEST(a_directory_is_a_cgroup_only_if_it_lists_members)
{
	const char *group = temporary_directory();
	GError *error = NULL;

	assert_null(cgroup_resolve(group, &error));
	assert_refusal(&error, group);
	assert_null(cgroup_resolve("", &error));
	assert_refusal(&error, "no such cgroup");
	put_file(group, "cgroup.procs", "");
	assert_new_text(cgroup_resolve(text_of("%s/", group), NULL), group);
}

static struct memory_limit memory_limit(const char *mount, const char *membership)
{
	return cgroup_memory_limit(scoped(cgroup_view_new(mount, membership, 1), cgroup_view_free),
				   membership);
}

TEST(the_memory_limit_is_the_one_with_least_room_less_the_file_cache)
{
	const char *mount = temporary_directory();

	put_file(mount, "pod/memory.max", "2000\n");
	put_file(mount, "pod/memory.current", "1950\n");
	put_file(mount, "pod/memory.stat", "anon 1800\ninactive_file 100\nactive_file 50\n");
	put_file(mount, "pod/app/memory.max", "1000\n");
	put_file(mount, "pod/app/memory.current", "500\n");
	put_file(mount, "free/memory.max", "max\n");
	assert_near(memory_limit(mount, "0::/pod/app\n").bytes, 2000);
	assert_near(memory_limit(mount, "0::/pod/app\n").used_bytes, 1800);
	assert_near(memory_limit(mount, "0::/free\n").bytes, 0);
}

TEST(in_v1_a_huge_memory_limit_is_none)
{
	const char *mount = temporary_directory();

	put_file(mount, "memory/memory.limit_in_bytes", "9223372036854771712\n");
	put_file(mount, "memory/app/memory.limit_in_bytes", "1000\n");
	put_file(mount, "memory/app/memory.usage_in_bytes", "700\n");
	put_file(mount, "memory/app/memory.stat", "cache 90\ntotal_inactive_file 60\n");
	assert_near(memory_limit(mount, "3:memory:/app\n0::/\n").used_bytes, 640);
	assert_near(memory_limit(mount, "3:memory:/\n0::/\n").bytes, 0);
}
