#include "process/container_ids.h"
#include "process/node.h"
#include "testing.h"

#define ID "14011c7d92a9e513dfd69211da0413dbf319a5e45a02b354ba6e98e10272542d"
#define OTHER_ID "8618d3540ce713dd59ed0549719643a71dd482c40c21685773e7ac1291b004f5"
#define UNKNOWN_ID "fce6f52914c45673e3b34d9ede950fc24951c31380818f3e256e93eb0fe1f410"
#define POD "pod1544eb37-e4f7-49eb-8cc4-3d01c41be77b"
#define SLICE "kubepods-burstable-pod1544eb37_e4f7_49eb_8cc4_3d01c41be77b.slice"
#define SLICES "/kubepods.slice/kubepods-burstable.slice/" SLICE

static struct node *node_with_logs(const char *first, const char *second)
{
	const char *logs = temporary_directory();

	put_file(logs, first, "");
	put_file(logs, second, "");
	return scoped(node_new("node-1", logs), node_unref);
}

static struct node *shop_node(void)
{
	return node_with_logs("web-0_shop_app-server-" ID ".log", "db-0_bank_db-" OTHER_ID ".log");
}

static const char *names(struct node *node, const char *membership)
{
	const struct container *container =
		scoped(node_container(node, membership), container_unref);

	return container ? text_of("%s %s %s %s", container->node, container->namespace,
				   container->pod, container->name)
			 : NULL;
}

TEST(every_runtime_driver_and_cgroup_version_names_the_container)
{
	static const char *const paths[] = {
		"/kubepods/burstable/" POD "/" ID,
		"/kubepods/" POD "/" ID,
		"/kubepods/burstable/" POD "/crio-" ID,
		SLICES "/cri-containerd-" ID ".scope",
		SLICES "/crio-" ID ".scope",
		SLICES "/crio-" ID ".scope/container",
		SLICES "/docker-" ID ".scope",
		"/system.slice/containerd.service/" SLICE ":cri-containerd:" ID,
		/* A static pod. */
		"/kubepods/burstable/pod8e5a1c0d2f6b4a7e9c3d5f1b7a9e2c4d/" ID,
		/* From inside another pod. */
		"/../../../burstable/" POD "/" ID,
		"/../../" SLICE "/cri-containerd-" ID ".scope",
		/* On a node that is itself a container, as kind's are. */
		"/system.slice/docker-" UNKNOWN_ID ".scope/kubelet.slice/kubelet-" SLICE
		"/cri-containerd-" ID ".scope",
		/* Below a container that makes cgroups, under any name. */
		"/kubepods/" POD "/" ID "/docker/" UNKNOWN_ID,
		"/kubepods/" POD "/" ID "/" OTHER_ID,
	};
	struct node *node = shop_node();

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
		const char *v2 = text_of("0::%s\n", paths[i]);
		const char *v1 = text_of("12:rdma:/\n4:cpu,cpuacct:%s\n1:name=systemd:%s\n",
					 paths[i], paths[i]);
		const char *const memberships[] = {
			v2, v1, text_of("%s0::/system.slice/containerd.service\n", v1)};

		for (size_t version = 0; version < G_N_ELEMENTS(memberships); version++) {
			assert_text(names(node, memberships[version]),
				    "node-1 shop web-0 app-server");
			assert_true(is_pod_membership(memberships[version]));
		}
	}
}

TEST(what_is_only_near_a_container_is_not_in_it)
{
	struct node *node = shop_node();

	assert_text(names(node, "0::" SLICES "/crio-conmon-" ID ".scope\n"), NULL);
	assert_text(names(node, "0::" SLICES "/cri-containerd-" UNKNOWN_ID ".scope\n"), NULL);
	assert_text(names(node, "0::/kubepods/" POD "/" ID "0\n"), NULL);
	assert_text(names(node, text_of("0::/%.63s0\n", ID)), NULL);
	assert_text(names(node, ""), NULL);
	assert_false(is_pod_membership("0::/system.slice/docker-" ID ".scope\n"));
	assert_false(is_pod_membership("0::/machine.slice/libpod-" ID ".scope\n"));
	assert_false(is_pod_membership("pod"));
}

TEST(a_log_name_that_the_kubelet_cut_short_still_counts)
{
	const char *pod = repeated("p", 229), *too_long = repeated("q", 232);
	struct node *node = node_with_logs(text_of("%s_shop_app-%.12s.log", pod, ID),
					   text_of("%s_shop_app-%.9s.log", too_long, OTHER_ID));

	assert_text(names(node, "0::/" ID), text_of("node-1 shop %s app", pod));
	assert_text(names(node, "0::/" OTHER_ID), NULL);
}

TEST(other_files_name_nothing)
{
	static const char *const files[] = {
		"web_shop_app-" ID ".log.1", "web_shop_app-14011c7d92a9.log",
		"web_app-" ID ".log",	     "a_b_c_d-" ID ".log",
		"_shop_app-" ID ".log",	     "w\"b_shop_app-" ID ".log",
		"web_shop_" ID ".log",	     ".log"};
	char *id = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
		assert_null(container_of_log(files[i], "node-1", &id));
}

TEST(containers_past_the_cap_have_no_name_and_none_has_anothers)
{
	const char *logs = temporary_directory();
	int unnamed = 0;

	for (int i = 0; i <= MAX_CONTAINER_LOGS; i++)
		put_file(logs, text_of("web-%d_shop_app-%012x%.52s.log", i, i, ID), "");

	struct node *node = scoped(node_new("node-1", logs), node_unref);

	for (int i = 0; i <= MAX_CONTAINER_LOGS; i++) {
		const char *found = names(node, text_of("0::/%012x%.52s", i, ID));

		if (found)
			assert_text(found, text_of("node-1 shop web-%d app", i));
		unnamed += !found;
	}
	assert_int_equal(unnamed, 1);
}

TEST(a_pod_is_matched_by_both_whole_names)
{
	const struct container *app =
		scoped(container_new("n", "shop", "web-0", "app"), container_unref);

	assert_true(container_is_in(app, "shop/web-0"));
	assert_false(container_is_in(app, "shop/web-01"));
	assert_false(container_is_in(app, "shop2/web-0"));
	assert_false(container_is_in(NULL, "shop/web-0"));
}

TEST(a_missing_pod_gets_its_likely_cause)
{
	GError *error = NULL;

	assert_false(node_refuse_pod(shop_node(), "default/web", &error));
	assert_contains(error->message, "It has shop/web-0.");
	assert_refusal(&error, "no such pod on node node-1: default/web");
	node_refuse_pod(shop_node(), "shop/web-0", &error);
	assert_refusal(&error, "has no process");
	node_refuse_pod(scoped(node_new(NULL, "/nowhere"), node_unref), "shop/web-0", &error);
	assert_refusal(&error, "cannot list /nowhere");
}
