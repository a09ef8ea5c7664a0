#include "report/run.h"

#include <string.h>

#include "base/words.h"

char *describe_container(const struct process_facts *facts)
{
	const struct container *container = facts->container;

	return container
		       ? g_strdup_printf(" (%d in container %s of pod %s/%s)", facts->container_pid,
					 container->name, container->namespace, container->pod)
		       : g_strdup("");
}

char *describe_run(const struct snapshot *snapshot)
{
	g_autofree char *duration = words_duration(snapshot->duration_seconds);
	guint count = snapshot->processes->len, thread_count = 0;
	bool all_exited = true;

	if (!count)
		return g_strdup_printf("No process to watch for %s", duration);
	for_each_pointer(const struct process_snapshot, process, snapshot->processes) {
		thread_count += process->threads->len;
		all_exited &= process->exited;
	}

	const struct process_snapshot *first = snapshot->processes->pdata[0];
	const char *version = first->facts.runtime_version;
	g_autofree char *pod = describe_container(&first->facts);
	g_autofree char *others = words_count(count - 1, "more process");
	g_autofree char *threads = words_count(thread_count, "thread");

	return g_strdup_printf("%s%s%s, pid %d%s%s%s, %s, watched for %s%s",
			       version ? first->facts.runtime : first->facts.name,
			       version ? " " : "", version ?: "", first->pid, pod,
			       count > 1 ? " and " : "", count > 1 ? others : "", threads, duration,
			       all_exited ? ", until it exited" : "");
}

const char *describe_verdict(enum verdict verdict)
{
	return verdict == VERDICT_HEALTHY ? "No contention found"
					  : "Cannot tell whether all is well";
}

bool is_passer_by(const struct snapshot *snapshot, const struct process_snapshot *process)
{
	return process->exited && process->watched_seconds < 1 && snapshot->processes->len > 1;
}

bool is_among_reasons(const struct judgement *judgement, const char *limit)
{
	for_each_pointer(const char, reason, judgement->reasons)
		if (strstr(reason, limit))
			return true;
	return false;
}
