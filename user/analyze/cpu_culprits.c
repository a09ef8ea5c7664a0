#include "analyze/cpu_culprits.h"

#include "analyze/across.h"
#include "base/words.h"

static const double MIN_TOLD_SHARE = 0.10;
#define MAX_TOLD 3
#define MAX_LISTED 8

static int busiest_first(const void *a, const void *b)
{
	return descending(((const struct cpu_user *)a)->seconds,
			  ((const struct cpu_user *)b)->seconds);
}

static char *describe_user(const struct cpu_user *user, double share)
{
	GString *text = g_string_new(user->name);

	if (user->pid)
		g_string_append_printf(text, " (pid %d)", user->pid);
	if (user->container)
		g_string_append_printf(text, " in pod %s/%s", user->container->namespace,
				       user->container->pod);
	g_string_append_printf(text, " for %.0f%%", percent(share));
	return g_string_free(text, false);
}

static json_t *user_json(const struct cpu_user *user, double share)
{
	const struct container *pod = user->container;

	return json_pack("{so? ss sf ss* ss* ss*}", "pid",
			 user->pid ? json_integer(user->pid) : NULL, "process", user->name, "share",
			 share, "namespace", pod ? pod->namespace : NULL, "pod",
			 pod ? pod->pod : NULL, "container", pod ? pod->name : NULL);
}

static void lead_to(struct finding *finding, const struct cpu_user *user)
{
	const struct chain_step step = {user->pid, .process = user->name,
					.container = user->container};

	finding->culprit = (struct participant){stand_in_for(finding, &step, user->pid),
						.seconds = user->seconds};
	if (!finding->chain->len || finding->chain->len == MAX_HOPS)
		return;

	struct hop *last = &g_array_index(finding->chain, struct hop, finding->chain->len - 1);

	last->waits_for = last->waits_for.kind ? last->waits_for : finding->subject;
	*(struct hop *)array_add(finding->chain) = (struct hop){.actor = finding->culprit.actor};
}

void add_cpu_users(struct finding *finding)
{
	g_autoptr(GArray) users = NULL;
	g_autoptr(GPtrArray) told = g_ptr_array_new_with_free_func(g_free);
	double total = 0;

	for_each_pointer(const struct process_snapshot, process, finding->processes)
		cpu_users_add_all(&users, process->cpu_users);
	for (guint i = 0; users && i < users->len; i++)
		total += g_array_index(users, struct cpu_user, i).seconds;
	if (!users || total <= 0)
		return;

	json_t *listed = json_array();

	g_array_sort(users, busiest_first);
	g_array_set_size(users, MIN(users->len, MAX_LISTED));
	for_each_element(const struct cpu_user, user, users) {
		double share = user->seconds / total;

		json_array_append_new(listed, user_json(user, share));
		if (!told->len || (told->len < MAX_TOLD && share >= MIN_TOLD_SHARE))
			g_ptr_array_add(told, describe_user(user, share));
	}

	g_autofree char *list = words_list(told, MAX_TOLD);
	g_autofree char *sentence = g_strdup_printf("The CPUs went to %s.", list);

	json_object_set_new(finding->evidence, "cpu_users", listed);
	finding_add_sentences(finding, sentence, NULL);
	lead_to(finding, &g_array_index(users, struct cpu_user, 0));
}

void add_cpu_limit(struct finding *finding)
{
	for_each_pointer(const struct process_snapshot, process, finding->processes) {
		const struct process_facts *facts = &process->facts;

		if (!facts->cpu_limit_cgroup || facts->cpu_quota <= 0)
			continue;

		g_autofree char *sentence =
			g_strdup_printf("The cgroup %s has a quota of %.3g CPUs.",
					facts->cpu_limit_cgroup, facts->cpu_quota);

		finding_add_sentences(finding, sentence, NULL);
		json_object_update_new(finding->evidence,
				       json_pack("{ss sf}", "cgroup", facts->cpu_limit_cgroup,
						 "quota_cpus", facts->cpu_quota));
		return;
	}
}
