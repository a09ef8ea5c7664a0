#include "analyze/detect.h"

#include "analyze/across.h"
#include "analyze/advice.h"
#include "analyze/blocker_edges.h"
#include "analyze/client_edges.h"
#include "analyze/detector.h"
#include "analyze/edges.h"
#include "analyze/join_cycles.h"
#include "analyze/unexplained.h"

/* In any order: each looks at one resource, and none sees what another has found in its view. */
static const struct detector *const DETECTORS[] = {
	&cache_line_detector,
	&cpu_starvation_detector,
	&deadlock_detector,
	&gvl_contention_detector,
	&lock_contention_detector,
	&long_wait_detector,
	&orphaned_lock_detector,
	&pool_exhaustion_detector,
	&saturated_server_detector,
	&stalled_server_detector,
	&stalled_workers_detector,
	&blocker_detector,
	NULL,
};

static enum finding_kind kind_of(const struct detector *detector, const struct resource *resource)
{
	return resource->blocker ? resource->blocker->trouble : detector->kind;
}

/* Where several apply to one resource, the worst kind is also the most specific. */
static void diagnose(const struct graph *graph, enum graph_view view, struct resource *resource,
		     const struct detector *const *detectors)
{
	for (; detectors && *detectors; detectors++) {
		const struct detector *detector = *detectors;

		if (kind_of(detector, resource) < resource->trouble &&
		    (detector->resources & KIND_BIT(resource->id.kind)) &&
		    detector->applies[view] && detector->applies[view](graph, resource)) {
			resource->trouble = kind_of(detector, resource);
			resource->detector = detector;
		}
	}
}

static void find_roots(struct graph *graph, enum graph_view view)
{
	if (view == VIEW_CLIENTS)
		add_client_edges(graph);
	else
		add_edges(graph, view);
	for_each_pointer(struct resource, resource, graph->resources) {
		if (resource->root)
			continue;
		diagnose(graph, view, resource, DETECTORS);
		if (resource->process)
			diagnose(graph, view, resource,
				 advice_for(resource->process->facts.runtime)->detectors);
	}
	graph_follow(graph, view);
}

/* From the resource at `first` on. */
static void report_roots(const struct graph *graph, guint first, GPtrArray *findings)
{
	for (guint i = first; i < graph->resources->len; i++) {
		struct resource *resource = graph->resources->pdata[i];

		if (resource->root != resource)
			continue;
		resource->trouble = kind_of(resource->detector, resource);

		struct finding *finding = resource->detector->report(graph, resource);
		const struct runtime_advice *advice = advice_for(finding->process->facts.runtime);

		follow_across(graph, finding, resource);
		add_clients_behind(finding, resource);
		if (advice->annotate && !resource->blocker)
			advice->annotate(finding, resource);
		/* Those who wait for a database are in transactions too, and are its victims. */
		if (advice->transaction_of &&
		    (!resource->blocker ||
		     g_str_equal(finding->subject.kind, link_kind_name(LINK_FILE_LOCK))))
			note_transactions(finding, advice->transaction_of);
		g_ptr_array_add(findings, finding);
	}
}

static void report_unexplained(struct graph *graph, typeof(add_stuck_threads) *add_roots,
			       GPtrArray *findings)
{
	struct explained *explained = explained_new(findings);
	guint first = graph->resources->len;

	add_roots(graph, explained);
	explained_free(explained);
	report_roots(graph, first, findings);
}

GPtrArray *detect_all(const GPtrArray *processes, const struct detect_options *options)
{
	GPtrArray *findings = g_ptr_array_new_with_free_func(finding_free);
	struct graph *graph = graph_new(processes, options);

	add_blocker_edges(graph);
	add_join_cycles(graph);
	find_roots(graph, VIEW_NOW);
	find_roots(graph, VIEW_WINDOW);
	report_roots(graph, 0, findings);
	report_unexplained(graph, add_blocked_event_loops, findings);
	report_unexplained(graph, add_stuck_siblings, findings);
	report_unexplained(graph, add_stuck_threads, findings);
	if (graph->servers->len) {
		find_roots(graph, VIEW_CLIENTS);
		take_over_symptoms(graph);
		g_ptr_array_set_size(findings, 0);
		report_roots(graph, 0, findings);
	}
	graph_free(graph);
	return findings;
}

GPtrArray *detect(const struct snapshot *snapshot, const struct detect_options *options)
{
	g_autoptr(GPtrArray) found = detect_all(snapshot->processes, options);
	GPtrArray *findings = g_ptr_array_new_with_free_func(finding_free);

	/* Only now, so that an ignored deadlock does not come back as long waits. */
	for_each_pointer(struct finding, finding, found)
		if (!finding->lacks_proof && !is_ignored(options, finding))
			g_ptr_array_add(findings, finding_ref(finding));
	g_ptr_array_sort(findings, compare_findings);
	return findings;
}
