/* The flame graphs' trees: wait kind, then workload if there are several, then frames. */
#include <math.h>

#include "report/html/parts.h"

#define MAX_NODES 5000
#define MAX_IDLE_NODES 2000

struct flame_node {
	guint parent; /* its index; the root is 0 */
	const char *name;
	bool is_own;
	double seconds;
};

struct tree {
	GArray *nodes;
	GHashTable *children; /* indices, by the hash of parent and name */
	GStringChunk *names;
};

static guint add_child(const struct tree *tree, struct flame_node node)
{
	node.name = g_string_chunk_insert_const(tree->names, node.name);

	void *key = NUMBER_KEY(hash_mix(node.parent, (uintptr_t)node.name));
	guint index = GPOINTER_TO_UINT(g_hash_table_lookup(tree->children, key));

	if (index) {
		g_array_index(tree->nodes, struct flame_node, index).seconds += node.seconds;
		return index;
	}
	g_hash_table_insert(tree->children, key, NUMBER_KEY(tree->nodes->len));
	g_array_append_val(tree->nodes, node);
	return tree->nodes->len - 1;
}

static void add_sample(const struct tree *tree, const struct wait_sample *sample,
		       bool names_workload)
{
	g_autoptr(GPtrArray) frames = sample_frames(sample);
	const struct container *container = sample->labels.container;
	double seconds = sample->seconds;
	guint at = add_child(tree,
			     (struct flame_node){0, wait_kind_name(sample->kind), false, seconds});

	if (names_workload) {
		g_autofree char *name =
			container ? g_strdup_printf("%s in %s/%s", sample->labels.process,
						    container->namespace, container->pod)
				  : g_strdup(sample->labels.process);

		at = add_child(tree, (struct flame_node){at, name, false, seconds});
	}
	for (guint i = frames->len; i-- > 0;) {
		const struct frame *frame = frames->pdata[i];
		g_autofree char *label = frame_label(frame);

		at = add_child(tree, (struct flame_node){at, label,
							 sample->stack && frame->role == FRAME_OWN,
							 seconds});
	}
}

static int widest_first(const void *a, const void *b)
{
	return descending(((const struct flame_node *)a)->seconds,
			  ((const struct flame_node *)b)->seconds);
}

/* The width of the widest node that does not fit. No child is wider than its parent. */
static double cut_off(GArray *nodes, guint most)
{
	g_autoptr(GArray) sorted = g_array_copy(nodes);

	g_array_sort(sorted, widest_first);
	return sorted->len > most + 1 ? g_array_index(sorted, struct flame_node, most).seconds : 0;
}

/* Each node is [parent, name, microseconds, is the program's own], after its parent. */
static json_t *tree_json(const GArray *samples, bool names_workload, guint most, bool *was_cut)
{
	g_autoptr(GArray) nodes = array_new(sizeof(struct flame_node), NULL);
	g_autoptr(GHashTable) children = g_hash_table_new(NULL, NULL);
	g_autoptr(GStringChunk) names = g_string_chunk_new(BUFSIZ);
	json_t *list = json_array();

	array_add(nodes);
	for_each_element(const struct wait_sample, sample, samples)
		add_sample(&(struct tree){nodes, children, names}, sample, names_workload);

	g_autofree guint *numbers = g_new0(guint, nodes->len);
	double least = cut_off(nodes, most);

	*was_cut |= least > 0;
	for (guint i = 1; i < nodes->len; i++) {
		const struct flame_node *node = &g_array_index(nodes, struct flame_node, i);

		if (node->seconds <= least)
			continue;
		json_array_append_new(list,
				      json_pack("[i o I i]", numbers[node->parent],
						short_text_json(node->name),
						(json_int_t)llround(node->seconds * G_USEC_PER_SEC),
						node->is_own));
		numbers[i] = json_array_size(list);
	}
	return list;
}

json_t *view_flame_json(const struct snapshot *snapshot, enum view view, bool *was_cut)
{
	g_autoptr(GArray) samples = samples_of(snapshot, view);

	return tree_json(samples, false, MAX_NODES, was_cut);
}

static GArray *idle_samples(const struct report *report)
{
	GArray *samples = samples_new();

	for_each_pointer(const struct process_snapshot, process, report->snapshot->processes) {
		g_autoptr(GArray) costs = timeline_idle_costs(report->timeline, process->id);
		const struct workload_labels labels = workload_labels_of(process);

		samples_add_costs(samples, labels, WAIT_IDLE, costs);
		labels_release(&labels);
	}
	samples_merge(samples);
	return samples;
}

static bool has_several_workloads(const GArray *samples)
{
	const struct wait_sample *first = (void *)samples->data;

	return samples->len && compare_labels(&first->labels, &first[samples->len - 1].labels);
}

json_t *flames_json(const struct report *report, json_t *notes)
{
	g_autoptr(GArray) waiters = samples_of(report->snapshot, VIEW_WAITERS);
	g_autoptr(GArray) holders = samples_of(report->snapshot, VIEW_HOLDERS);
	g_autoptr(GArray) idle = idle_samples(report);
	bool are_several = has_several_workloads(waiters) || has_several_workloads(idle),
	     was_cut = false;
	json_t *flames = json_pack("{so so so}", "waiters",
				   tree_json(waiters, are_several, MAX_NODES, &was_cut), "holders",
				   tree_json(holders, are_several, MAX_NODES, &was_cut), "idle",
				   tree_json(idle, are_several, MAX_IDLE_NODES, &was_cut));

	if (was_cut)
		json_array_append_new(notes,
				      json_string("The flame graphs leave out their narrowest "
						  "frames. --format folded has them."));
	return flames;
}
