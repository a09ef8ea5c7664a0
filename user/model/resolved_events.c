#include "model/resolved_events.h"

#define MAX_LIMITS 32

const char *analysis_name(enum analysis analysis)
{
	static const char *const names[] = {[ANALYSIS_UNREADABLE] = "unreadable",
					    [ANALYSIS_NATIVE] = "native",
					    [ANALYSIS_FULL] = "full"};

	return names[analysis];
}

void process_facts_init(struct process_facts *facts)
{
	*facts = (struct process_facts){.runtime = "native",
					.limits = g_ptr_array_new_with_free_func(g_free),
					.blind_spots = g_ptr_array_new_with_free_func(g_free)};
}

void process_facts_clear(struct process_facts *facts)
{
	g_free(facts->name);
	g_free(facts->title);
	g_free(facts->script);
	g_clear_pointer(&facts->cgroup_paths, g_ref_string_release);
	g_free(facts->cpu_limit_cgroup);
	g_free(facts->runtime_version);
	container_unref(facts->container);
	heap_history_unref(facts->heap.history);
	heap_survey_unref(facts->heap.survey);
	client_facts_unref(facts->clients);
	server_facts_unref(facts->servers);
	g_clear_pointer(&facts->unanswered.sleepers, g_array_unref);
	g_clear_pointer(&facts->in_transaction, g_array_unref);
	g_clear_pointer(&facts->lasting_waits, g_array_unref);
	g_clear_pointer(&facts->all_threads, g_array_unref);
	g_clear_pointer(&facts->event_loops, g_array_unref);
	g_clear_pointer(&facts->chained_waits, g_array_unref);
	g_clear_pointer(&facts->sessions, g_array_unref);
	g_clear_pointer(&facts->limits, g_ptr_array_unref);
	g_clear_pointer(&facts->blind_spots, g_ptr_array_unref);
}

static GPtrArray *copy_sentences(const GPtrArray *sentences)
{
	GPtrArray *copy = g_ptr_array_new_with_free_func(g_free);

	for_each_pointer(const char, sentence, sentences)
		g_ptr_array_add(copy, g_strdup(sentence));
	return copy;
}

static void share(GArray *array)
{
	if (array)
		g_array_ref(array);
}

void process_facts_copy(struct process_facts *to, const struct process_facts *from)
{
	process_facts_clear(to);
	*to = *from;
	to->name = g_strdup(from->name);
	to->title = g_strdup(from->title);
	to->script = g_strdup(from->script);
	to->cgroup_paths = from->cgroup_paths ? g_ref_string_acquire(from->cgroup_paths) : NULL;
	to->cpu_limit_cgroup = g_strdup(from->cpu_limit_cgroup);
	to->runtime_version = g_strdup(from->runtime_version);
	container_ref(to->container);
	heap_history_ref(to->heap.history);
	heap_survey_ref(to->heap.survey);
	client_facts_ref(to->clients);
	server_facts_ref(to->servers);
	share(to->unanswered.sleepers);
	share(to->in_transaction);
	share(to->lasting_waits);
	share(to->all_threads);
	share(to->event_loops);
	share(to->chained_waits);
	share(to->sessions);
	to->limits = copy_sentences(from->limits);
	to->blind_spots = copy_sentences(from->blind_spots);
}

void add_sentence(GPtrArray *sentences, const char *bytes)
{
	g_autofree char *sentence = g_utf8_make_valid(bytes, -1);

	if (sentences->len < MAX_LIMITS &&
	    !g_ptr_array_find_with_equal_func(sentences, sentence, g_str_equal, NULL))
		g_ptr_array_add(sentences, g_steal_pointer(&sentence));
}

void process_facts_limit(struct process_facts *facts, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *limit = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	add_sentence(facts->limits, limit);
}

void process_facts_blind_spot(struct process_facts *facts, const char *advice, const char *format,
			      ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *limit = g_strdup_vprintf(format, arguments);
	g_autofree char *advised = g_strjoin(" ", limit, advice, NULL);

	va_end(arguments);
	add_sentence(facts->limits, limit);
	add_sentence(facts->blind_spots, advised);
}

void wait_counter_add(struct wait_counter *to, const struct wait_counter *more)
{
	to->ns += more->ns;
	to->runnable_ns += more->runnable_ns;
	to->stalled_ns += more->stalled_ns;
	to->abandoned_ns += more->abandoned_ns;
	to->longest_ns = MAX(to->longest_ns, more->longest_ns);
	to->ended += more->ended;
	to->finished += more->finished;
	to->finished_ns += more->finished_ns;
}

void attribution_clear(void *record)
{
	stack_unref(((struct attribution *)record)->stack);
}

static void line_free(void *facts)
{
	line_facts_clear(facts);
	g_free(facts);
}

struct resolved_events *resolved_events_new(void)
{
	struct resolved_events *resolved = g_rc_box_new(struct resolved_events);

	*resolved = (struct resolved_events){
		.locks = lock_table_new(),
		.thread_names = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.waits = array_new(sizeof(struct timed_wait), attribution_clear),
		.blames = array_new(sizeof(struct blame_event), attribution_clear),
		.futex_calls = array_new(sizeof(struct futex_calls), attribution_clear),
		.acquisitions = array_new(sizeof(struct acquisition), attribution_clear),
		.running = array_new(sizeof(struct attribution), attribution_clear),
		.collecting = array_new(sizeof(struct collecting), attribution_clear),
		.absences = array_new(sizeof(struct loop_absence), attribution_clear),
		.tasks = array_new(sizeof(struct task_time), NULL),
		.thread_states = array_new(sizeof(struct thread_state), attribution_clear),
		.lines = g_hash_table_new_full(NULL, NULL, NULL, line_free),
		.spans = array_new(sizeof(struct timed_span), attribution_clear),
		.line_costs = array_new(sizeof(struct line_cost), attribution_clear),
	};
	process_facts_init(&resolved->facts);
	return resolved;
}

struct resolved_events *resolved_events_ref(struct resolved_events *resolved)
{
	return g_rc_box_acquire(resolved);
}

static void resolved_events_clear(void *data)
{
	struct resolved_events *resolved = data;

	process_facts_clear(&resolved->facts);
	g_hash_table_unref(resolved->locks);
	g_hash_table_unref(resolved->thread_names);
	g_array_unref(resolved->waits);
	g_array_unref(resolved->blames);
	g_array_unref(resolved->futex_calls);
	g_array_unref(resolved->acquisitions);
	g_array_unref(resolved->running);
	g_array_unref(resolved->collecting);
	g_array_unref(resolved->absences);
	g_array_unref(resolved->tasks);
	g_array_unref(resolved->thread_states);
	g_hash_table_unref(resolved->lines);
	g_array_unref(resolved->line_costs);
	g_array_unref(resolved->spans);
}

void resolved_events_unref(struct resolved_events *resolved)
{
	if (resolved)
		g_rc_box_release_full(resolved, resolved_events_clear);
}

remote_addr resolved_events_mention(struct resolved_events *resolved,
				    const struct lock_identity *lock)
{
	if (!lock)
		return 0;
	lock_identity_update(lock_table_get(resolved->locks, lock->address, lock->kind, lock->type),
			     lock);
	return lock->address;
}

struct line_facts *resolved_events_line(struct resolved_events *resolved, remote_addr key)
{
	struct line_facts *facts = g_hash_table_lookup(resolved->lines, NUMBER_KEY(key));

	if (!facts) {
		facts = g_new(struct line_facts, 1);
		line_facts_init(facts, key);
		g_hash_table_insert(resolved->lines, NUMBER_KEY(key), facts);
	}
	return facts;
}
