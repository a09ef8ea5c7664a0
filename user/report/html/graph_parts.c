#include "report/html/graph_parts.h"

#include "base/words.h"
#include "report/folding.h"
#include "report/html/parts.h"

#define MAX_FOLDS 3

json_t *empty_graph(const char *title, pid_t pid)
{
	return json_pack("{ss si s[] s[] si}", "title", title, "pid", pid, "nodes", "edges",
			 "locksLeftOut", 0);
}

void set_lead(json_t *graph, int node, const char *lead)
{
	json_object_set_new(json_array_get(json_object_get(graph, "nodes"), node), "lead",
			    json_string(lead));
}

int add_node(json_t *graph, const char *type, const char *name, json_t *place, const char *state)
{
	json_array_append_new(json_object_get(graph, "nodes"),
			      json_pack("{ss so so ss?}", "type", type, "name",
					short_text_json(name), "place", place, "state", state));
	return (int)json_array_size(json_object_get(graph, "nodes")) - 1;
}

void add_edge(json_t *graph, int from, int to, double seconds)
{
	json_array_append_new(
		json_object_get(graph, "edges"),
		json_pack("{si si so}", "from", from, "to", to, "seconds", seconds_json(seconds)));
}

static void link_threads(json_t *graph, int threads, int lock, bool are_holders, double seconds)
{
	add_edge(graph, are_holders ? lock : threads, are_holders ? threads : lock, seconds);
}

void add_folds(json_t *graph, const GArray *participants, int lock, bool are_holders)
{
	g_autoptr(GArray) folds = fold_participants(participants, are_holders);
	const char *type = are_holders ? "holder" : "waiter";
	double total = 0, rest = 0;
	guint shown = 0;

	for_each_element(const struct fold, fold, folds)
		total += fold->seconds;
	for_each_element(const struct fold, fold, folds) {
		if (shown && (fold->seconds < MIN_FOLD_SHARE * total ||
			      (shown + 1 == MAX_FOLDS && folds->len > MAX_FOLDS))) {
			rest += fold->seconds;
			continue;
		}

		g_autofree char *names = fold_names(fold);

		link_threads(graph, add_node(graph, type, names, place_json(fold->stack), NULL),
			     lock, are_holders, fold->seconds);
		shown++;
	}
	if (shown == folds->len || rest < MIN_FOLD_SHARE * total)
		return;

	g_autofree char *places = words_count(folds->len - shown, "other place");
	g_autofree char *others = g_strconcat("Threads at ", places, NULL);

	link_threads(graph, add_node(graph, type, others, json_null(), NULL), lock, are_holders,
		     rest);
}
