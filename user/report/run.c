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

char *describe_process(const struct process_snapshot *process)
{
	const struct process_facts *facts = &process->facts;
	g_autofree char *pod = describe_container(facts);

	if (!facts->runtime_version)
		return g_strdup_printf("%s, pid %d%s", facts->title ?: facts->name, process->pid,
				       pod);
	return g_strdup_printf("%s%s%s %s%s, pid %d%s", facts->title ?: "",
			       facts->title ? " (" : "", facts->runtime, facts->runtime_version,
			       facts->title ? ")" : "", process->pid, pod);
}

char *describe_moment(const struct snapshot *snapshot)
{
	g_autoptr(GDateTime) time =
		g_date_time_new_from_unix_utc(snapshot->ended_at / G_USEC_PER_SEC);
	g_autofree char *text = g_date_time_format(time, "%F %T UTC");

	return g_strconcat(text, snapshot->host ? " on " : "", snapshot->host, NULL);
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

	g_autofree char *first = describe_process(snapshot->processes->pdata[0]);
	g_autofree char *others = words_count(count - 1, "more process");
	g_autofree char *threads = words_count(thread_count, "thread");

	return g_strdup_printf("%s%s%s, %s, watched for %s%s", first, count > 1 ? " and " : "",
			       count > 1 ? others : "", threads, duration,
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
