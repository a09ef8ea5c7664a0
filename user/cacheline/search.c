/* Decodes hot sites, and routes the other events. */
#include "cacheline/search.h"

#include "cacheline/busy_lines.h"
#include "cacheline/type_caches.h"

/* A site that goes without asks again within seconds. */
#define MAX_SITES_PER_RUN 128

struct line_search {
	struct line_run run;
	struct line_watches *watches;
	struct pmu_lines *pmu;
	struct busy_lines *busy;
	struct type_caches *type_caches;
	bool avoids_device;
};

struct line_search *line_search_new(const struct runtime_context *context)
{
	struct line_search *search = g_new0(struct line_search, 1);

	search->run = (struct line_run){
		.context = context,
		.fallback_stacks = g_hash_table_new_full(NULL, NULL, NULL, stack_unref),
		.requests.sites = array_new(sizeof(struct site_request), NULL),
		.requests.known_lines = array_new(sizeof(remote_addr), NULL),
	};
	search->watches = line_watches_new(&search->run);
	search->pmu = pmu_lines_new(&search->run);
	search->busy = busy_lines_new(&search->run, search->watches, search->pmu);
	search->type_caches = type_caches_new(&search->run, search->watches, search->pmu);
	return search;
}

void line_search_free(struct line_search *search)
{
	type_caches_free(search->type_caches);
	busy_lines_free(search->busy);
	pmu_lines_free(search->pmu);
	line_watches_free(search->watches);
	g_hash_table_unref(search->run.fallback_stacks);
	g_array_unref(search->run.requests.sites);
	g_array_unref(search->run.requests.known_lines);
	g_free(search);
}

const struct line_requests *line_search_requests(const struct line_search *search)
{
	return &search->run.requests;
}

void line_search_drop_requests(struct line_search *search)
{
	struct line_requests *requests = &search->run.requests;

	g_array_set_size(requests->sites, 0);
	g_array_set_size(requests->known_lines, 0);
	requests->watch = (struct watch_request){0};
}

bool line_search_avoids_device(const struct line_search *search)
{
	return search->avoids_device;
}

static void decode_site(struct line_search *search, const struct line_event *event)
{
	const struct runtime_ops *ops = search->run.input->managed.ops;

	if (search->run.requests.sites->len >= MAX_SITES_PER_RUN)
		return;

	struct site_request *request = array_add(search->run.requests.sites);

	request->pc = event->regs.value[USER_PC];
	search->avoids_device = process_maps_device(search->run.context->process);

	bool is_in_runtime = run_is_in_runtime(&search->run, event);

	/* There, only a type check matters. */
	if (!search->avoids_device && (!is_in_runtime || (ops && ops->cache_lines))) {
		const struct code_excerpt code =
			read_code(search->run.context->process, request->pc);

		request->site = site_decode(&code, &event->regs);
	}
	request->site.decoded_at = event->time;
	for (int i = 0; i < request->site.count; i++) {
		struct site_operand *operand = &request->site.operands[i];

		operand->is_near &= !is_in_runtime;
		/* Such code serves many classes, and polls miss those that flip right back. */
		operand->is_wanted =
			type_cache_is_searched(search->type_caches, operand, &event->regs) &&
			operand->to_store != NO_REGISTER;
	}
}

void line_search_run(struct line_search *search, const struct line_input *input,
		     struct resolved_events *resolved)
{
	double cpu_seconds = 0;

	search->run.input = input;
	search->run.resolved = resolved;
	search->run.now = monotonic_ns();
	if (input->raw_states) {
		cpu_seconds = note_usage(search->watches, input->raw_states);
		busy_lines_sweep(search->busy);
	}
	pmu_lines_update(search->pmu);
	for_each_element(const struct line_event, event, input->events) {
		if (event->news == LINE_HOT_SITE)
			decode_site(search, event);
		else if (event->operand.is_wanted)
			type_cache_is_searched(search->type_caches, &event->operand, &event->regs);
	}
	type_caches_poll(search->type_caches, cpu_seconds);
	for_each_element(const struct line_event, event, input->events) {
		if (event->news == LINE_TICK && !type_cache_tick(search->type_caches, event))
			busy_line_tick(search->busy, event);
		if (event->news == LINE_WRITE && !type_cache_write(search->type_caches, event))
			busy_line_write(search->busy, event);
	}
}
