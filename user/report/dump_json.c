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

static json_t *link_json(const struct chain_step *step)
{
	return step->link ? subject_json(&(struct subject){link_kind_name(step->link),
							   .name = step->link_name})
			  : json_null();
}

static json_t *waits_for_json(const struct dumped_thread *dumped)
{
	const struct thread_activity *activity = dumped->activity;

	if (dumped->lock) {
		const struct subject subject = lock_subject(dumped->lock);

		return subject_json(&subject);
	}
	if (dumped->chain &&
	    (chain_step(dumped->chain, 0)->is_session || chain_step(dumped->chain, 0)->is_retried ||
	     chain_step(dumped->chain, 0)->link == LINK_SEMAPHORE))
		return link_json(chain_step(dumped->chain, 0));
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

static json_t *step_json(const struct chain_step *step)
{
	return json_pack("{so? ss so? ss? ss* so}", "pid",
			 step->pid ? json_integer(step->pid) : NULL, "process", step->process,
			 "tid", step->tid ? json_integer(step->tid) : NULL, "name", step->name,
			 "state", step->state, "stack",
			 stack_json(step->is_session ? NULL : step->activity.stack, NULL));
}

/* Its first step is the thread itself. */
static json_t *chain_json(const struct chain *chain)
{
	json_t *hops = json_array();

	for (guint i = 1; i < chain->steps->len; i++) {
		json_t *hop = step_json(chain_step(chain, i));

		json_object_set_new(hop, "waits_for", link_json(chain_step(chain, i)));
		json_array_append_new(hops, hop);
	}
	return hops;
}

static void add_outside_holders(json_t *holders, const struct chain *chain)
{
	enum link_kind link = chain_step(chain, 0)->link;

	if (chain->steps->len < 2 || (!is_outside_lock(link) && link != LINK_SHARED_MUTEX))
		return;

	const struct chain_step *holder = chain_step(chain, 1);

	json_array_append_new(holders, step_json(holder));
	for_each_element(const pid_t, pid, holder->others)
		json_array_append_new(holders, json_pack("{si sn sn}", "pid", *pid, "tid", "name"));
}

/* Moves that frame out of `frames`. NULL if the stack has none. */
static json_t *take_creator(const struct stack *stack, json_t *frames)
{
	const struct frame *last = stack ? stack->frames[stack->depth - 1] : NULL;

	if (!last || g_strcmp0(last->nesting, CREATED_BY) != 0)
		return NULL;

	json_t *creator = json_incref(json_array_get(frames, stack->depth - 1));

	json_array_remove(frames, stack->depth - 1);
	json_object_set_new(creator, "function", json_string(last->function));
	return creator;
}

static json_t *thread_json(const struct dumped_thread *dumped)
{
	const struct thread_activity *activity = dumped->activity;
	g_autofree char *doing = describe_dumped(dumped, 1);
	json_t *holders = json_array(), *stack = stack_json(dumped->stack, NULL);
	json_t *creator = take_creator(dumped->stack, stack);

	for_each_pointer(const struct thread_snapshot, holder, dumped->holders)
		json_array_append_new(holders, json_pack("{so ss}", "tid", tid_json(holder), "name",
							 holder->name));
	if (dumped->chain)
		add_outside_holders(holders, dumped->chain);
	return json_pack("{so ss ss ss so so so ss* so so* so* so*}", "tid",
			 tid_json(dumped->thread), "name", dumped->thread->name, "state",
			 is_running(dumped) ? "running" : wait_kind_name(activity->kind), "summary",
			 doing, "waits_for", waits_for_json(dumped), "age_seconds",
			 is_running(dumped) ? json_null() : seconds_json(activity->age_seconds),
			 "holders", holders, "holder_unknown", dumped->holder_unknown, "stack",
			 stack, "chain", dumped->chain ? chain_json(dumped->chain) : NULL, "count",
			 count_json(dumped->thread), "created_by", creator);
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
