/* Runs the stages of a job, in their order. */
#include "resolve/resolver.h"

#include "heap/watch.h"
#include "resolve/cache_lines.h"
#include "resolve/chain_starts.h"
#include "resolve/client_queues.h"
#include "resolve/connection_pools.h"
#include "resolve/counters.h"
#include "resolve/event_loops.h"
#include "resolve/identity.h"
#include "resolve/idle_hangs.h"
#include "resolve/joins.h"
#include "resolve/lasting_waits.h"
#include "resolve/owed_answers.h"
#include "resolve/samples.h"
#include "resolve/sessions.h"
#include "resolve/sliced_waits.h"
#include "resolve/task_poll.h"
#include "resolve/thread_pools.h"
#include "resolve/title.h"
#include "resolve/unanswered.h"

/* One that costs more is not also made at each sweep. */
static const double CHEAP_TASK_POLL_SECONDS = 0.001;

/* With the resolvers of other processes. */
struct resolver_shared {
	struct binary_cache *binaries;
	struct node *node;
	struct walk_budget *walks;
};

/* Each part may use those above it. */
struct resolver {
	struct resolver_shared shared;
	struct process_image image;
	struct identity *identity;
	struct source_lines *lines;
	struct known_stacks *stacks;
	struct known_pools *pools;
	struct request_states *requests;
	struct sampled_splits *splits;
	struct sample_resolver *samples;
	struct task_poll *task_poll;
	struct sliced_waits sliced_waits;
	struct thread_pools *thread_pools;
	struct lasting_waits *lasting_waits;
	struct owed_answers owed_answers;
	struct neglected_connections neglected;
	struct event_loops *event_loops;
	struct idle_hangs idle_hangs;
	struct client_queues *client_queues;
	struct known_sessions sessions;
	struct chain_starts *chain_starts;
	struct heap_watch *heap;
	struct line_search *line_search;
};

static struct resolver *create(pid_t pid, uint64_t start_ns, struct resolver_shared shared,
			       bool skips)
{
	struct resolver *resolver = g_new0(struct resolver, 1);
	struct process_image *image = &resolver->image;

	resolver->shared = shared;
	node_ref(shared.node);
	process_image_init(image, pid, start_ns);
	resolver->identity = identity_new(image, shared.binaries, shared.node, skips);
	resolver->lines = source_lines_new(image);
	resolver->stacks = known_stacks_new(image);
	resolver->pools = known_pools_new(image);
	resolver->requests = request_states_new(image, resolver->pools);
	resolver->splits = sampled_splits_new(image, resolver->pools, resolver->requests);
	resolver->samples =
		sample_resolver_new(image, resolver->stacks, resolver->lines, resolver->requests);
	resolver->task_poll = task_poll_new(image, resolver->requests, resolver->splits);
	resolver->thread_pools = thread_pools_new(resolver->requests);
	resolver->lasting_waits = lasting_waits_new();
	resolver->event_loops = event_loops_new();
	resolver->client_queues = client_queues_new();
	resolver->chain_starts = chain_starts_new();
	resolver->heap = heap_watch_new(&image->managed, shared.walks, shared.node, start_ns);
	resolver->line_search = line_search_new(&image->context);
	return resolver;
}

struct resolver *resolver_new(pid_t pid, uint64_t start_ns, struct binary_cache *binaries,
			      struct node *node, struct walk_budget *walks)
{
	return create(pid, start_ns, (struct resolver_shared){binaries, node, walks}, false);
}

struct resolver *resolver_successor(const struct resolver *resolver, bool skips)
{
	return create(resolver->image.pid, resolver->image.start_ns, resolver->shared, skips);
}

void resolver_free(struct resolver *resolver)
{
	line_search_free(resolver->line_search);
	heap_watch_free(resolver->heap);
	chain_starts_free(resolver->chain_starts);
	known_sessions_clear(&resolver->sessions);
	event_loops_free(resolver->event_loops);
	client_queues_free(resolver->client_queues);
	lasting_waits_free(resolver->lasting_waits);
	thread_pools_free(resolver->thread_pools);
	sliced_waits_clear(&resolver->sliced_waits);
	task_poll_free(resolver->task_poll);
	sample_resolver_free(resolver->samples);
	sampled_splits_free(resolver->splits);
	request_states_free(resolver->requests);
	known_pools_free(resolver->pools);
	known_stacks_free(resolver->stacks);
	source_lines_free(resolver->lines);
	identity_free(resolver->identity);
	process_image_clear(&resolver->image);
	node_unref(resolver->shared.node);
	g_free(resolver);
}

const struct runtime_config *resolver_runtime_config(const struct resolver *resolver)
{
	return identity_runtime_config(resolver->identity);
}

const struct line_requests *resolver_line_requests(const struct resolver *resolver)
{
	return line_search_requests(resolver->line_search);
}

bool resolver_loop_hint(const struct resolver *resolver, struct loop_hint *hint)
{
	return event_loops_hint(resolver->event_loops, hint);
}

double resolver_task_poll_cost(const struct resolver *resolver)
{
	return task_poll_cost(resolver->task_poll);
}

const struct process_image *resolver_image(const struct resolver *resolver)
{
	return &resolver->image;
}

static void identify(struct resolver *resolver, const struct raw_events *raw)
{
	struct identity_changes changes = identity_update(resolver->identity, raw);

	if (changes.found_runtime)
		heap_watch_start(resolver->heap, &resolver->image.facts.heap);
	if (changes.found_runtime || changes.found_file)
		known_stacks_forget(resolver->stacks);
}

static bool is_task_poll_due(const struct resolver *resolver, const struct raw_events *raw)
{
	bool is_cheap = task_poll_cost(resolver->task_poll) < CHEAP_TASK_POLL_SECONDS;

	return !raw->has_ended &&
	       (raw->is_task_poll || (is_cheap && (raw->is_probe || raw->has_sweep)));
}

static void survey_threads(struct resolver *resolver, const struct inspector *inspector,
			   const struct raw_events *raw)
{
	struct process_facts *facts = &resolver->image.facts;
	struct survey survey = survey_begin(inspector, raw);

	if (raw->is_dump)
		list_all_threads(&survey);
	if (is_server(resolver->requests)) {
		struct server_facts *servers = server_facts_new();

		survey_pools(&survey, resolver->pools, servers->pools);
		survey_thread_pools(resolver->thread_pools, &survey, servers);
		server_facts_unref(facts->servers);
		facts->servers = servers;
		forget_unused_splits(resolver->splits);
	}
	list_lasting_waits(resolver->lasting_waits, &survey);
	list_join_cycles(&survey);
	list_unanswering_threads(&resolver->neglected, &survey);
	if (!has_only_carriers(&resolver->image.managed))
		list_idle_hangs(&resolver->idle_hangs, &survey);
	note_owed_answers(&resolver->owed_answers, &survey);
	if (!has_only_carriers(&resolver->image.managed))
		survey_event_loops(resolver->event_loops, &survey);
	note_title(&survey);
	survey_client_queues(resolver->client_queues, &survey);
	list_sessions(&resolver->sessions, &survey);
	pick_chain_starts(resolver->chain_starts, &survey);
	survey_end(&survey);
}

static struct inspector inspector_of(struct resolver *resolver)
{
	return (struct inspector){&resolver->image, resolver->stacks, resolver->lines,
				  resolver->requests, resolver->splits};
}

static void resolve_waits(struct resolver *resolver, const struct raw_events *raw, bool is_readable)
{
	struct process_image *image = &resolver->image;
	const struct inspector inspector = inspector_of(resolver);

	image->sockets = is_readable ? sockets_new(image->context.process) : NULL;
	allow_reads(image, raw->raw_states->len);
	if (is_readable) {
		resolve_sweep(&inspector, raw);
		resume_sliced_waits(&resolver->sliced_waits, &inspector, raw);
	}
	report_tasks(resolver->task_poll, raw);
	resolve_counters(image, resolver->stacks, resolver->splits, raw);
	if (is_readable)
		survey_threads(resolver, &inspector, raw);
	g_clear_pointer(&image->sockets, sockets_free);
}

static void resolve_heap(struct resolver *resolver, const struct raw_events *raw, bool is_readable)
{
	struct process_image *image = &resolver->image;
	const struct heap_poll poll = {
		.process = is_readable ? image->context.process : NULL,
		.sweep = image->sweeps,
		.is_profiled = raw->wants_detail,
		.was_backed_off = raw->backoff_end != BACKOFF_NONE,
		.may_walk = !raw->is_last && !raw->is_shedding,
	};

	for_each_element(const struct raw_counter, counter, raw->counters)
		if (counter->key.type == COUNTER_COLLECTING)
			heap_watch_add_ticks(resolver->heap, &counter->key, counter->value.blame.ns,
					     image->resolved);
	allow_reads(image, 0);
	heap_watch_poll(resolver->heap, &poll, &image->facts);
}

struct resolved_events *resolver_resolve(struct resolver *resolver, const struct raw_events *raw)
{
	struct process_image *image = &resolver->image;
	struct resolved_events *resolved = image->resolved;

	identify(resolver, raw);
	resolved->has_timeline = raw->has_timeline;
	source_lines_update(resolver->lines, raw);
	resolve_samples(resolver->samples, raw);
	resolve_cache_lines(resolver->line_search, image, resolver->lines, raw,
			    identity_has_runtime(resolver->identity));
	if (is_task_poll_due(resolver, raw))
		poll_tasks(resolver->task_poll, raw);
	if (!raw->has_sweep)
		return NULL;

	bool is_readable = image->context.process && !raw->has_ended;

	resolve_waits(resolver, raw, is_readable);
	resolve_heap(resolver, raw, is_readable);
	identity_report(resolver->identity, raw);
	image->facts.client_sums = (struct client_sums){0};
	known_stacks_expire(resolver->stacks, raw->sweep_time);
	resolved->time = raw->sweep_time;
	image->sweeps++;
	image->resolved = resolved_events_new();
	return resolved;
}

GArray *resolver_take_chain_starts(struct resolver *resolver)
{
	return take_chain_starts(resolver->chain_starts);
}

struct inspector resolver_begin_looks(struct resolver *resolver, const struct raw_events *raw)
{
	struct process_image *image = &resolver->image;
	const struct inspector inspector = inspector_of(resolver);

	resolved_events_unref(image->resolved);
	image->resolved = resolved_events_new();
	identity_update(resolver->identity, raw);
	known_stacks_forget(resolver->stacks);
	source_lines_update(resolver->lines, raw);
	if (image->context.process)
		list_threads(&inspector, raw);
	image->sweeps++;
	return inspector;
}
