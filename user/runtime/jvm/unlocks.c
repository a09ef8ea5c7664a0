#include "runtime/jvm/unlocks.h"

#include <string.h>

#include "runtime/jvm/code_graph.h"

#define MAX_CODE_BYTES (256 << 10)
#define MAX_LOCKS_FOLLOWED 64
#define MAX_NESTING 7
#define MAX_STEPS_TO_JOIN 32

enum callee {
	CALLEE_OTHER = 1,
	CALLEE_LOCK,
	CALLEE_NEVER_RETURNS,
};

static void add_entry(struct graph *graph, uint32_t offset)
{
	if (offset != NOWHERE)
		graph->nodes[offset].entries = MIN(graph->nodes[offset].entries + 1, 2);
}

static enum callee callee_at(const struct code_cache *cache, GHashTable *known, remote_addr target)
{
	enum callee callee = GPOINTER_TO_INT(g_hash_table_lookup(known, NUMBER_KEY(target)));

	if (callee)
		return callee;

	g_autofree char *name = code_cache_stub_name(cache, target);

	if (strstr(name, "monitorenter") || strstr(name, "monitor_locking"))
		callee = CALLEE_LOCK;
	else if (strstr(name, "throw") || strstr(name, "exception") || strstr(name, "trap") ||
		 strstr(name, "deoptimize") || strstr(name, "failed"))
		callee = CALLEE_NEVER_RETURNS;
	else
		callee = CALLEE_OTHER;
	g_hash_table_insert(known, NUMBER_KEY(target), GINT_TO_POINTER(callee));
	return callee;
}

/* Returns the calls that lock, and cuts the way after those that never return. */
static GArray *sort_calls(struct graph *graph, const struct code_cache *cache)
{
	g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
	GArray *locks = array_new(sizeof(struct call), NULL);

	for_each_element(const struct call, call, graph->calls) {
		enum callee callee = callee_at(cache, known, call->target);

		if (callee == CALLEE_LOCK)
			g_array_append_val(locks, *call);
		else if (callee == CALLEE_NEVER_RETURNS)
			graph->nodes[call->start].next = NOWHERE;
	}
	for (uint32_t at = 0; at < graph->size; at++) {
		add_entry(graph, graph->nodes[at].next);
		add_entry(graph, graph->nodes[at].target);
	}
	return locks;
}

static void mark_join(struct graph *graph, const struct call *call, int8_t nesting_change)
{
	uint32_t at = graph->nodes[call->start].next;

	for (int i = 0; at != NOWHERE && i < MAX_STEPS_TO_JOIN; i++) {
		struct node *node = &graph->nodes[at];

		if (node->entries > 1) {
			node->nesting_change = nesting_change;
			return;
		}
		at = node->next != NOWHERE ? node->next : node->target;
	}
}

struct position {
	uint32_t at;
	int nesting;
};

/* True if the code can get from `lock` to `unlock` with that lock's monitor as the innermost. */
static bool reaches(struct graph *graph, const struct call *lock, const struct call *unlock)
{
	g_autoptr(GArray) pending = array_new(sizeof(struct position), NULL);

	for (uint32_t at = 0; at < graph->size; at++)
		graph->nodes[at].seen_at = 0;
	*(struct position *)array_add(pending) = (struct position){lock->start, 0};
	while (pending->len) {
		struct position path = g_array_index(pending, struct position, pending->len - 1);

		g_array_set_size(pending, pending->len - 1);
		for (struct node *node; path.at != NOWHERE; path.at = node->next) {
			node = &graph->nodes[path.at];
			path.nesting += node->nesting_change;
			if ((node->nesting_change && path.nesting <= 0) ||
			    path.nesting > MAX_NESTING || (node->seen_at & 1 << path.nesting))
				break;
			if (path.at == unlock->start && path.nesting == 1)
				return true;
			node->seen_at |= 1 << path.nesting;
			if (node->target != NOWHERE)
				*(struct position *)array_add(pending) =
					(struct position){node->target, path.nesting};
		}
	}
	return false;
}

static void match(struct graph *graph, const GArray *locks, uint64_t unlock_end, GArray *found)
{
	const struct call *unlock = NULL;

	for_each_element(const struct call, call, graph->calls)
		if (call->end == unlock_end)
			unlock = call;
	if (!unlock || locks->len > MAX_LOCKS_FOLLOWED)
		return;
	for_each_element(const struct call, call, graph->calls)
		if (call->target == unlock->target)
			mark_join(graph, call, -1);
	for_each_element(const struct call, lock, locks)
		mark_join(graph, lock, 1);
	for_each_element(const struct call, lock, locks)
		if (reaches(graph, lock, unlock))
			g_array_append_val(found, lock->end);
}

GArray *find_matching_locks(const struct process *process, const struct code_cache *cache,
			    const struct code_blob *blob, remote_addr unlock)
{
	GArray *found = array_new(sizeof(uint32_t), NULL);
	uint64_t size = blob->code_end - blob->code;

	if (size > MAX_CODE_BYTES)
		return found;

	g_autofree uint8_t *code = g_malloc(size);
	g_autofree struct node *nodes = g_new0(struct node, size);
	g_autoptr(GArray) calls = array_new(sizeof(struct call), NULL);
	struct graph graph = {nodes, process_read_some(process, blob->code, code, size), calls};

	for (uint32_t at = 0; at < graph.size; at++)
		nodes[at] = (struct node){NOWHERE, .target = NOWHERE};
	graph_decode(&graph, code, blob->code);

	g_autoptr(GArray) locks = sort_calls(&graph, cache);

	match(&graph, locks, unlock - blob->code, found);
	return found;
}
