/* The graph of a wait that was followed into other processes. */
#include "report/html/graph_parts.h"

#include "report/html/parts.h"

static const char *lead_of(enum link_kind link)
{
	switch (link) {
	case LINK_PIPE:
	case LINK_SOCKET:
		return "whose other end is";
	case LINK_SESSION:
		return "whose client is";
	case LINK_CHILD:
	case LINK_THREAD:
		return "which is";
	case LINK_SEMAPHORE:
		return "last taken by";
	default:
		return "held by";
	}
}

static int add_link(json_t *graph, const struct subject *subject, const struct hop *next)
{
	const struct chain_step *before = next && next->step ? next->step - 1 : NULL;
	int node = add_node(graph, "lock", subject->name, json_null(), subject->kind);

	if (before)
		set_lead(graph, node,
			 next->step->is_suspect ? "whose suspect is" : lead_of(before->link));
	return node;
}

static int add_hop(json_t *graph, const struct hop *hop)
{
	const struct process_snapshot *process = hop->actor.process;
	const struct container *pod = process->facts.container;
	g_autoptr(GString) name = g_string_new(hop->actor.thread->name);

	if (process->pid)
		g_string_append_printf(name, " (pid %d)", process->pid);
	if (pod)
		g_string_append_printf(name, " in %s/%s", pod->namespace, pod->pod);
	return add_node(graph, process->pid ? "holder" : "absent", name->str,
			place_json(hop->stack), hop->step ? hop->step->state : NULL);
}

/* The hop to which the last one leads back; or -1. */
static int start_of_cycle(const struct finding *finding)
{
	const struct chain *chain = finding->followed;
	int first = (int)finding->chain->len - (int)chain->steps->len;

	return chain->cycle && first >= 0 ? first + (int)chain->cycle - 1 : -1;
}

json_t *chain_graph_json(const struct finding *finding)
{
	json_t *graph = empty_graph(finding_kind_title(finding->kind), finding->process->pid);
	const struct hop *hops = (const struct hop *)(void *)finding->chain->data;
	int cycle = start_of_cycle(finding), link = -1, cycle_node = -1;

	for (guint i = 0; i < finding->chain->len; i++) {
		const struct hop *hop = &hops[i];
		bool is_folded = !i && cycle;
		int node = is_folded ? -1 : add_hop(graph, hop);

		cycle_node = (int)i == cycle ? node : cycle_node;
		if (link >= 0)
			add_edge(graph, link, node, 0);
		if (!hop->waits_for.kind)
			return graph;
		link = add_link(graph, &hop->waits_for,
				i + 1 < finding->chain->len ? hop + 1 : NULL);
		if (is_folded)
			add_folds(graph, finding->waiters, link, false);
		else
			add_edge(graph, node, link,
				 hop->step ? hop->step->activity.age_seconds : 0);
	}
	if (link >= 0)
		add_edge(graph, link,
			 cycle_node >= 0 ? cycle_node
					 : add_node(graph, "absent",
						    finding->followed->is_orphaned
							    ? "A thread that has exited"
							    : "An unknown thread",
						    json_null(), NULL),
			 0);
	return graph;
}
