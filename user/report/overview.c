#include "report/overview.h"

#include "report/json.h"
#include "report/logged_text.h"

#define MAX_THREAD_NAMES 100
#define MAX_RESOURCES 4
/* Of the time watched. Less is no loss that anybody would look for. */
static const double MIN_RESOURCE_SHARE = 0.005;

void lost_time_add(struct lost_time *lost, const struct process_snapshot *process)
{
	static const enum wait_kind kinds[] = {WAIT_LOCK, WAIT_GVL, WAIT_POOL, WAIT_GC};

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		lost->seconds[kinds[i]] += process->wait_seconds[kinds[i]];
	lost->seconds[WAIT_GC] += process->facts.heap.sums.seconds;
	lost->line_seconds +=
		process->line_seconds[SHARING_FALSE] + process->line_seconds[SHARING_TRUE];
	for_each_element(const struct thread_snapshot, thread, process->threads)
		lost->seconds[WAIT_CPU] += thread->stalled_seconds;
}

json_t *lost_time_json(const struct lost_time *lost)
{
	json_t *kinds = waits_json(lost->seconds);

	if (lost->line_seconds > 0)
		json_object_set_new(kinds, "cache_line", seconds_json(lost->line_seconds));
	return kinds;
}

static void resource_clear(void *data)
{
	struct waited_resource *resource = data;

	g_free(resource->name);
	g_free(resource->holder);
	g_free(resource->function);
}

static struct waited_resource resource_of(const struct process_snapshot *process,
					  const struct lock_snapshot *lock)
{
	const struct open_wait *oldest = lock->oldest_wait;
	struct cost holder = lock->holders->len ? g_array_index(lock->holders, struct cost, 0)
						: (struct cost){0};
	unsigned int waiting = 0;

	if (oldest && oldest->confirmed)
		holder = (struct cost){oldest->holder_stack, .thread = oldest->holder.thread};
	for_each_wait_for(wait, lock)
		waiting += MAX(find_actor(process, wait->thread).thread->count, 1);

	const struct thread_snapshot *thread = find_thread(process, holder.thread);
	const struct frame *frame = thread ? stack_culprit(holder.stack) : NULL;

	return (struct waited_resource){lock->identity.kind,
					g_strdup(lock->identity.name),
					lock->wait_seconds,
					waiting,
					thread ? g_strdup(thread->name) : NULL,
					frame ? g_strdup(frame->function) : NULL};
}

static GArray *resources_of(const struct process_snapshot *process)
{
	GArray *resources = NULL;

	for (guint i = 0; i < MIN(process->locks->len, MAX_RESOURCES); i++) {
		const struct lock_snapshot *lock =
			&g_array_index(process->locks, struct lock_snapshot, i);

		if (lock->wait_seconds < MIN_RESOURCE_SHARE * process->watched_seconds)
			break;
		resources = resources ?: array_new(sizeof(struct waited_resource), resource_clear);
		*(struct waited_resource *)array_add(resources) = resource_of(process, lock);
	}
	return resources;
}

static void standing_clear(void *standing)
{
	g_free(((struct standing *)standing)->program);
	g_clear_pointer(&((struct standing *)standing)->resources, g_array_unref);
	labels_release(&((struct standing *)standing)->labels);
	g_ptr_array_unref(((struct standing *)standing)->judgement.reasons);
}

static struct judgement judgement_ref(const struct judgement *judgement)
{
	return (struct judgement){judgement->verdict, g_ptr_array_ref(judgement->reasons)};
}

static struct standing standing_of(const struct process_snapshot *process,
				   const struct judgement *judgement)
{
	struct standing standing = {
		workload_labels_of(process),
		process->pid,
		g_strdup(process->facts.title ?: process->facts.script),
		.watched_seconds = process->watched_seconds,
		.resources = resources_of(process),
		.judgement = judgement_ref(judgement),
	};

	lost_time_add(&standing.lost, process);
	for_each_element(const struct thread_snapshot, thread, process->threads)
		standing.threads += !thread->exited;
	return standing;
}

struct overview overview_of(const struct snapshot *window, const struct verdicts *verdicts)
{
	GArray *standings = array_new(sizeof(struct standing), standing_clear);

	for (guint i = 0; i < window->processes->len; i++) {
		const struct process_snapshot *process = window->processes->pdata[i];

		if (!process->exited)
			*(struct standing *)array_add(standings) =
				standing_of(process, &g_array_index(verdicts->of_processes,
								    struct judgement, i));
	}
	return (struct overview){standings, .whole = judgement_ref(&verdicts->whole)};
}

struct overview overview_ref(const struct overview *overview)
{
	return (struct overview){g_array_ref(overview->standings), judgement_ref(&overview->whole),
				 overview->time, overview->history_starts_at};
}

void overview_clear(struct overview *overview)
{
	g_clear_pointer(&overview->standings, g_array_unref);
	g_clear_pointer(&overview->whole.reasons, g_ptr_array_unref);
}

static json_t *resources_json(const GArray *resources)
{
	json_t *list = json_array();

	for_each_element(const struct waited_resource, resource, resources)
		json_array_append_new(list, json_pack("{ss ss so si ss? ss?}", "kind",
						      wait_kind_name(resource->kind), "name",
						      resource->name, "seconds",
						      seconds_json(resource->seconds), "waiting",
						      resource->waiting, "holder", resource->holder,
						      "function", resource->function));
	return list;
}

static json_t *standing_json(const struct standing *standing)
{
	json_t *entry = json_pack("{si ss ss si so so}", "pid", standing->pid, "process",
				  standing->labels.process, "runtime", standing->labels.runtime,
				  "threads", standing->threads, "watched_seconds",
				  seconds_json(standing->watched_seconds), "lost_seconds",
				  lost_time_json(&standing->lost));

	if (standing->program)
		json_object_set_new(entry, "program", json_string(standing->program));
	if (standing->resources)
		json_object_set_new(entry, "resources", resources_json(standing->resources));
	add_container_json(entry, &(struct process_facts){.container = standing->labels.container});
	return with_verdict(entry, &standing->judgement);
}

/* `names` is an object, used as a set. */
static void add_name(json_t *names, const char *name)
{
	if (name && json_object_size(names) < MAX_THREAD_NAMES)
		json_object_set_new(names, name, json_null());
}

/* Consumes `names`, after it has added those in the finding's own lists. */
static json_t *thread_names_json(const json_t *finding, json_t *names)
{
	static const char *const lists[] = {"holders", "chain", "waiters"};
	json_t *all = json_array(), *entry;
	const char *name;
	size_t index;

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		json_array_foreach(json_object_get(finding, lists[i]), index, entry)
			add_name(names, json_string_value(json_object_get(entry, "name")));
	json_object_foreach(names, name, entry)
		json_array_append_new(all, json_string(name));
	json_decref(names);
	return all;
}

/* Consumes both. The page asks often, so it gets no stacks. */
static json_t *brief_json(json_t *finding, json_t *names)
{
	json_object_set_new(finding, "thread_names", thread_names_json(finding, names));
	json_object_del(finding, "waiters");
	json_object_del(finding, "holders");
	json_object_del(finding, "chain");
	json_object_del(finding, "blame");
	json_object_del(finding, "evidence");
	json_object_set_new(finding, "title", json_string(logged_title(finding)));
	return finding;
}

static json_t *open_brief_json(const struct finding *finding)
{
	json_t *names = json_object();

	for_each_element(const struct participant, holder, finding->holders)
		add_name(names, holder->actor.thread->name);
	for_each_element(const struct hop, hop, finding->chain)
		add_name(names, hop->actor.thread->name);
	for_each_element(const struct participant, waiter, finding->waiters)
		add_name(names, waiter->actor.thread->name);
	return brief_json(finding_json(finding, &(struct json_extent){0}), names);
}

void write_overview(const struct overview *overview, const GPtrArray *open, const GPtrArray *lines,
		    GString *out)
{
	json_t *processes = json_array(), *findings = json_array();

	for_each_element(const struct standing, standing, overview->standings)
		json_array_append_new(processes, standing_json(standing));
	for_each_pointer(const struct finding, finding, open)
		json_array_append_new(findings, open_brief_json(finding));
	for_each_pointer(const char, line, lines)
		json_array_append_new(findings,
				      brief_json(json_loads(line, 0, NULL), json_object()));
	write_json(with_verdict(json_pack("{si so so so so}", "schema", JSON_SCHEMA, "time",
					  timestamp_json(overview->time), "history_since",
					  timestamp_json(overview->history_starts_at), "processes",
					  processes, "findings", findings),
				&overview->whole),
		   0, out);
}
