#include "options/targets.h"

#include <string.h>

#include "base/words.h"
#include "process/cgroup.h"
#include "process/process.h"
#include "process/search.h"
#include "process/status.h"

#define MAX_NAMED_PIDS 3

bool narrow_pids(GArray *pids, pid_t (*find)(const void *context, pid_t pid, GError **error),
		 const void *context, GPtrArray *notes, GError **error)
{
	g_autoptr(GPtrArray) causes = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GError) first = NULL;
	guint kept = 0;

	for_each_element(const pid_t, given, pids) {
		g_autoptr(GError) problem = NULL;
		pid_t pid = find(context, *given, &problem);

		if (pid) {
			g_array_index(pids, pid_t, kept++) = pid;
			continue;
		}
		g_ptr_array_add(causes, g_strdup_printf("%d (%.*s)", *given,
							(int)strcspn(problem->message, "\n"),
							problem->message));
		first = first ?: g_steal_pointer(&problem);
	}
	if (!first)
		return true;
	/* The list stays as it was, since an empty one means every process. */
	if (!kept)
		return fail(error, "%s", first->message);

	g_autofree char *list = words_list(causes, MAX_NAMED_PIDS);

	g_array_set_size(pids, kept);
	g_ptr_array_add(notes, g_strdup_printf("Of the pids given, these are left out: %s.", list));
	return true;
}

static pid_t find_process(const void *context, pid_t id, GError **error)
{
	(void)context;
	return resolve_pid(id, error);
}

bool resolve_targets(GArray *pids, char **cgroup, GPtrArray *notes, GError **error)
{
	if (!narrow_pids(pids, find_process, NULL, notes, error))
		return false;
	if (!*cgroup)
		return true;

	g_autofree char *given = *cgroup;

	*cgroup = cgroup_resolve(given, error);
	return *cgroup != NULL;
}

bool check_pod(struct node *node, const char *pod, GError **error)
{
	g_autoptr(GArray) pids = pod ? node_pod_pids(node, pod) : NULL;

	return !pod || pids->len || node_refuse_pod(node, pod, error);
}

bool check_selector(struct node *node, struct selector *selector, GError **error)
{
	g_autoptr(GArray) pids = selector ? search_once(selector, node) : NULL;

	return !selector || pids->len || selector_refuse(selector, "here", error);
}

bool check_readable(const GArray *pids, GError **error)
{
	for_each_element(const pid_t, pid, pids) {
		g_autoptr(GError) problem = NULL;

		if (!process_is_readable(*pid, &problem) && resolve_pid(*pid, NULL))
			return fail(error, "%s", problem->message);
	}
	return true;
}
