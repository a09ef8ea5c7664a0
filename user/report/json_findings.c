#include "report/json.h"

#include <inttypes.h>

#include "base/words.h"

struct shared_stack {
	const struct participant *first;
	unsigned int threads;
	double seconds;
};

json_t *timestamp_json(int64_t microseconds)
{
	if (!microseconds)
		return json_null();

	g_autofree char *text = words_time(microseconds);

	return json_string(text);
}

int64_t timestamp_from_json(const json_t *text)
{
	g_autoptr(GDateTime) time =
		g_date_time_new_from_iso8601(json_string_value(text) ?: "", NULL);

	return time ? MAX(g_date_time_to_unix(time), 0) * G_USEC_PER_SEC : 0;
}

static json_t *frame_json(const struct frame *frame)
{
	g_autofree char *label = frame_label(frame);

	return json_pack("{ss ss? so? ss* so* so*}", "function", label, "file", frame_file(frame),
			 "line", frame->line ? json_integer(frame->line) : NULL, "path",
			 frame->path, "guessed", frame->guessed ? json_true() : NULL, "own",
			 frame->role == FRAME_OWN ? json_true() : NULL);
}

/* On the last frame so far. */
static void mark_gap(json_t *frames, size_t count)
{
	if (count && json_array_size(frames))
		json_object_set_new(json_array_get(frames, json_array_size(frames) - 1),
				    "callers_left_out", json_integer((json_int_t)count));
}

/* A stack that is cut keeps its innermost frames, then the program's own, then what follows. */
json_t *stack_json(const struct stack *stack, const struct json_extent *extent)
{
	json_t *frames = json_array();
	size_t depth = stack ? stack->depth : 0;
	size_t room = extent ? extent->frames : depth;
	size_t innermost = room / 2, own_to_come = 0, next = 0;

	for (size_t i = innermost; i < depth; i++)
		own_to_come += stack->frames[i]->role == FRAME_OWN;
	for (size_t i = 0; i < depth && room; i++) {
		if (i >= innermost && stack->frames[i]->role == FRAME_OWN)
			own_to_come--;
		else if (i >= innermost && room <= own_to_come)
			continue;
		mark_gap(frames, i - next);
		json_array_append_new(frames, frame_json(stack->frames[i]));
		next = i + 1;
		room--;
	}
	mark_gap(frames, depth - next);
	return frames;
}

static json_t *actor_json(const struct finding *finding, struct actor actor)
{
	const struct process_snapshot *process = actor.process;
	json_t *entry = json_pack("{so ss so? ss so*}", "tid", tid_json(actor.thread), "name",
				  actor.thread->name, "pid",
				  process->pid ? json_integer(process->pid) : NULL, "process",
				  process->facts.name, "count", count_json(actor.thread));

	if (compare_containers(process->facts.container, finding->process->facts.container))
		add_container_json(entry, &process->facts);
	return entry;
}

json_t *subject_json(const struct subject *subject)
{
	return json_pack("{ss ss so?}", "kind", subject->kind, "name", subject->name, "address",
			 subject->address ? json_sprintf("0x%" PRIx64, subject->address) : NULL);
}

/* A chain that is cut keeps its root. */
static json_t *chain_json(const struct finding *finding, const struct json_extent *extent)
{
	const GArray *chain = finding->chain;
	size_t room = extent ? extent->hops : chain->len;
	json_t *list = json_array();

	for (size_t i = 0; i < MIN(chain->len, room); i++) {
		const struct hop *hop =
			&g_array_index(chain, struct hop, i + 1 < room ? i : chain->len - 1);
		json_t *entry = actor_json(finding, hop->actor);

		if (hop->step && hop->step->state)
			json_object_set_new(entry, "state", json_string(hop->step->state));
		if (hop->step && hop->step->tid)
			json_object_set_new(entry, "age_seconds",
					    seconds_json(hop->step->activity.age_seconds));
		json_object_set_new(entry, "stack", stack_json(hop->stack, extent));
		json_object_set_new(entry, "waits_for",
				    hop->waits_for.kind ? subject_json(&hop->waits_for)
							: json_null());
		json_array_append_new(list, entry);
	}
	return list;
}

static json_t *participant_json(const struct finding *finding, const struct participant *one,
				bool is_waiter, const struct json_extent *extent)
{
	json_t *entry = actor_json(finding, one->actor);

	json_object_set_new(entry, "seconds", seconds_json(one->seconds));
	if (is_waiter) {
		json_object_set_new(entry, "ongoing",
				    json_boolean(one->ongoing && !finding->closed_at));
		json_object_set_new(entry, "age_seconds", seconds_json(one->age_seconds));
	}
	if (one->frame_activity)
		json_object_set_new(entry, "doing",
				    json_string(frame_activity_name(one->frame_activity)));
	json_object_set_new(entry, "stack", stack_json(one->stack, extent));
	return entry;
}

static int costliest_first(const void *a, const void *b)
{
	return descending(((const struct shared_stack *)a)->seconds,
			  ((const struct shared_stack *)b)->seconds);
}

/* Each is named for its costliest thread, and has the seconds of them all. */
static json_t *folds_json(const struct finding *finding, const GArray *participants,
			  bool are_waiters, const struct json_extent *extent)
{
	g_autoptr(GArray) folds = array_new(sizeof(struct shared_stack), NULL);
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
	json_t *list = json_array();

	for_each_element(const struct participant, one, participants) {
		void *stack = NUMBER_KEY(one->stack ? one->stack->hash : 0);
		size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(places, stack));

		if (!place) {
			((struct shared_stack *)array_add(folds))->first = one;
			g_hash_table_insert(places, stack, NUMBER_KEY(place = folds->len));
		}
		g_array_index(folds, struct shared_stack, place - 1).seconds += one->seconds;
		g_array_index(folds, struct shared_stack, place - 1).threads++;
	}
	g_array_sort(folds, costliest_first);
	g_array_set_size(folds, MIN(folds->len, are_waiters ? extent->waiters : extent->holders));
	for_each_element(const struct shared_stack, fold, folds) {
		json_t *entry = participant_json(finding, fold->first, are_waiters, extent);

		json_object_set_new(entry, "seconds", seconds_json(fold->seconds));
		json_object_set_new(entry, "threads", json_integer(fold->threads));
		json_array_append_new(list, entry);
	}
	return list;
}

static json_t *participants_json(const struct finding *finding, bool are_waiters,
				 const struct json_extent *extent)
{
	const GArray *participants = are_waiters ? finding->waiters : finding->holders;

	if (extent)
		return folds_json(finding, participants, are_waiters, extent);

	json_t *list = json_array();

	for_each_element(const struct participant, one, participants)
		json_array_append_new(list, participant_json(finding, one, are_waiters, NULL));
	return list;
}

static json_t *others_json(const struct finding *finding, const struct json_extent *extent)
{
	json_t *list = json_array();

	for_each_element(const struct participant, other, finding->others) {
		if (extent && json_array_size(list) >= MAX(extent->holders, 1))
			break;

		json_t *entry = participant_json(finding, other, false, extent);

		json_object_del(entry, "seconds");
		json_array_append_new(list, entry);
	}
	return list;
}

static json_t *blame_json(const GArray *blames)
{
	json_t *list = json_array();

	for_each_element(const struct blame, blame, blames)
		json_array_append_new(list,
				      json_pack("{ss ss? so}", "function", blame->frame->function,
						"file", frame_file(blame->frame), "seconds",
						seconds_json(blame->seconds)));
	return list;
}

static json_t *suspect_json(const struct finding *finding, const struct participant *one,
			    const struct json_extent *extent)
{
	json_t *suspect = actor_json(finding, one->actor);

	json_object_set_new(suspect, "stack", stack_json(one->stack, extent));
	json_object_set_new(suspect, "reason", json_string(finding->suspect_reason));
	return suspect;
}

static void add_suspect_json(json_t *evidence, const struct finding *finding,
			     const struct json_extent *extent)
{
	json_t *suspects = json_pack("[o]", suspect_json(finding, &finding->suspect, extent));

	for_each_element(const struct participant, other, finding->other_suspects)
		json_array_append_new(suspects, suspect_json(finding, other, extent));
	if (!finding->followed)
		json_object_set_new(evidence, "suspect",
				    suspect_json(finding, &finding->suspect, extent));
	json_object_set_new(evidence, "suspects", suspects);
}

json_t *finding_json(const struct finding *finding, const struct json_extent *extent)
{
	const struct process_facts *facts = &finding->process->facts;
	json_t *evidence = json_deep_copy(finding->evidence);
	json_t *entry = json_pack(
		"{so ss ss si ss ss ss so so ss ss}", "id", json_sprintf("%08x", finding->id),
		"kind", finding_kind_name(finding->kind), "severity",
		severity_name(finding_severity(finding->kind)), "pid", finding->process->pid,
		"process", finding->process->facts.name, "runtime", finding->process->facts.runtime,
		"state", finding->closed_at ? "closed" : "open", "opened_at",
		timestamp_json(finding->opened_at), "closed_at", timestamp_json(finding->closed_at),
		"summary", finding->summary, "advice", finding->advice);

	if (facts->title || facts->script)
		json_object_set_new(entry, "program", json_string(facts->title ?: facts->script));
	add_container_json(entry, facts);
	json_object_set_new(entry, "subject", subject_json(&finding->subject));
	json_object_set_new(entry, "waiters", participants_json(finding, true, extent));
	json_object_set_new(entry, "holders", participants_json(finding, false, extent));
	json_object_set_new(entry, "chain", chain_json(finding, extent));
	json_object_set_new(entry, "blame", blame_json(finding->blame));
	json_object_set_new(evidence, "share", seconds_json(finding_share(finding)));
	if (finding->holder_unknown)
		json_object_set_new(evidence, "holder_unknown",
				    json_string(finding->holder_unknown));
	if (finding->others->len)
		json_object_set_new(evidence, "other_threads", others_json(finding, extent));
	if (finding->taken_at)
		json_object_set_new(evidence, "taken_at", stack_json(finding->taken_at, extent));
	if (finding->suspect.actor.thread)
		add_suspect_json(evidence, finding, extent);
	json_object_set_new(entry, "evidence", evidence);
	return entry;
}

void write_findings_json(const GPtrArray *open, const GPtrArray *lines, unsigned int left_out,
			 GString *out)
{
	json_t *findings = json_array();

	for_each_pointer(const struct finding, finding, open)
		json_array_append_new(findings, finding_json(finding, NULL));
	for_each_pointer(const char, line, lines)
		json_array_append_new(findings, json_loads(line, 0, NULL));
	write_json(json_pack("{si so so*}", "schema", JSON_SCHEMA, "findings", findings, "left_out",
			     left_out ? json_integer(left_out) : NULL),
		   2, out);
}
