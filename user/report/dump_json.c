/* The dump for a script: each thread by itself. */
#include "report/dump.h"

#include "report/json.h"

static json_t *object_json(const struct wait_object *object)
{
	return json_pack("{ss ss? ss* ss* ss* so* sb}", "kind", wait_object_kind_name(object),
			 "name", object->name, "call", object->call, "kernel_function",
			 object->kernel_function, "device", object->device, "pid",
			 object->child ? json_integer(object->child) : NULL, "uninterruptible",
			 object->is_uninterruptible);
}

static json_t *waits_for_json(const struct dumped_thread *dumped)
{
	const struct thread_activity *activity = dumped->activity;

	if (dumped->lock) {
		const struct subject subject = lock_subject(dumped->lock);

		return subject_json(&subject);
	}
	if (activity->object)
		return object_json(activity->object);
	if (is_running(dumped))
		return json_null();
	return json_pack("{ss sn}", "kind",
			 activity->frame_activity == FRAME_ACTIVITY_IDLE ? "queue"
			 : activity->kind == WAIT_GC || activity->kind == WAIT_GVL
				 ? wait_kind_name(activity->kind)
				 : frame_activity_name(activity->frame_activity),
			 "name");
}

static json_t *thread_json(const struct dumped_thread *dumped)
{
	const struct thread_activity *activity = dumped->activity;
	g_autofree char *doing = describe_dumped(dumped, 1);
	json_t *holders = json_array();

	for_each_pointer(const struct thread_snapshot, holder, dumped->holders)
		json_array_append_new(holders, json_pack("{so ss}", "tid", tid_json(holder), "name",
							 holder->name));
	return json_pack("{so ss ss ss so so so ss* so}", "tid", tid_json(dumped->thread), "name",
			 dumped->thread->name, "state",
			 is_running(dumped) ? "running" : wait_kind_name(activity->kind), "summary",
			 doing, "waits_for", waits_for_json(dumped), "age_seconds",
			 is_running(dumped) ? json_null() : seconds_json(activity->age_seconds),
			 "holders", holders, "holder_unknown", dumped->holder_unknown, "stack",
			 stack_json(dumped->stack, NULL));
}

static json_t *process_json(const struct process_snapshot *process)
{
	g_autoptr(GArray) dumped = dump_threads(process);
	json_t *entry = process_identity_json(process), *threads = json_array();

	for_each_element(const struct dumped_thread, thread, dumped)
		json_array_append_new(threads, thread_json(thread));
	json_object_set_new(entry, "threads", threads);
	json_object_set_new(entry, "limits", sentences_json(process->facts.limits));
	return entry;
}

void write_json_dump(const struct report *report, GString *out)
{
	const struct snapshot *snapshot = report->snapshot;
	json_t *processes = json_array(), *hangs = json_array();

	for_each_pointer(const struct process_snapshot, process, snapshot->processes)
		if (!process->exited)
			json_array_append_new(processes, process_json(process));
	for_each_pointer(const struct finding, finding, report->findings)
		if (finding_is_hang(finding))
			json_array_append_new(hangs, finding_json(finding, NULL));
	write_json(json_pack("{si so ss? so so so}", "schema", JSON_SCHEMA, "time",
			     timestamp_json(snapshot->ended_at), "host", snapshot->host, "findings",
			     hangs, "processes", processes, "limits",
			     sentences_json(snapshot->limits)),
		   2, out);
}
