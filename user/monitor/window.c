#include "monitor/window.h"

/* More than the tick can give one process's GVL in a slice. */
#define MAX_SLICE_STACKS 2048

/* Longest waits and sampled weights cannot be subtracted, so the sum is rebuilt as a slice leaves.
 */
struct slices {
	struct account *accounts[WINDOW_SLICES];
	struct account *sum; /* NULL once the process has exited */
	uint64_t newest;
	struct process_snapshot *dozing; /* of the sum, while that stands still */
};

struct window {
	GHashTable *processes; /* struct slices, by id */
};

static void slices_clear(struct slices *slices)
{
	for (int i = 0; i < WINDOW_SLICES; i++)
		g_clear_pointer(&slices->accounts[i], account_free);
	g_clear_pointer(&slices->sum, account_free);
	g_clear_pointer(&slices->dozing, process_snapshot_free);
}

static void slices_free(void *slices)
{
	slices_clear(slices);
	g_free(slices);
}

struct window *window_new(void)
{
	struct window *window = g_new(struct window, 1);

	window->processes = g_hash_table_new_full(NULL, NULL, NULL, slices_free);
	return window;
}

void window_free(struct window *window)
{
	g_hash_table_unref(window->processes);
	g_free(window);
}

static void move_to(struct slices *slices, uint64_t slice)
{
	for (uint64_t next = slices->newest + 1; next <= MIN(slice, slices->newest + WINDOW_SLICES);
	     next++)
		g_clear_pointer(&slices->accounts[next % WINDOW_SLICES], account_free);
	slices->newest = slice;
	account_free(slices->sum);
	slices->sum = account_new((size_t)WINDOW_SLICES * MAX_SLICE_STACKS);
	for (uint64_t later = 1; later < WINDOW_SLICES; later++)
		if (slices->accounts[(slice + later) % WINDOW_SLICES])
			account_add(slices->sum, slices->accounts[(slice + later) % WINDOW_SLICES]);
	slices->accounts[slice % WINDOW_SLICES] = account_new(MAX_SLICE_STACKS);
}

static struct slices *slices_of(struct window *window, uint32_t id, uint64_t slice)
{
	struct slices *slices = g_hash_table_lookup(window->processes, NUMBER_KEY(id));

	if (!slices) {
		slices = g_new0(struct slices, 1);
		g_hash_table_insert(window->processes, NUMBER_KEY(id), slices);
		move_to(slices, slice);
	} else if (slices->sum && slices->newest != slice) {
		move_to(slices, slice);
	}
	return slices;
}

static void add_dozing(struct snapshot *snapshot, struct slices *slices,
		       const struct ledger *ledger)
{
	if (!slices || !slices->sum)
		return;
	if (!slices->dozing) {
		slices->dozing = ledger_snapshot(ledger, slices->sum, false);
		slices->dozing->is_repeated = true;
	}
	g_ptr_array_add(snapshot->processes, (void *)process_snapshot_ref(slices->dozing));
}

struct snapshot *window_add(struct window *window, const struct round *round)
{
	struct snapshot *snapshot = snapshot_new();
	uint64_t slice = (uint64_t)(round->at / WINDOW_SLICE_SECONDS);

	snapshot->duration_seconds = MIN(round->at, WINDOW_SECONDS);
	snapshot_add_limits(snapshot, round->snapshot);
	for_each_element(const struct update, update, round->updates) {
		struct slices *slices =
			g_hash_table_lookup(window->processes, NUMBER_KEY(update->process->id));

		if (!update->page) {
			add_dozing(snapshot, slices, update->ledger);
			continue;
		}
		slices = slices_of(window, update->process->id, slice);
		g_clear_pointer(&slices->dozing, process_snapshot_free);
		if (slices->sum) {
			account_add(slices->accounts[slice % WINDOW_SLICES], update->page);
			account_add(slices->sum, update->page);
			g_ptr_array_add(
				snapshot->processes,
				ledger_snapshot(update->ledger, slices->sum, update->is_stale));
		}
		if (update->process->exited)
			slices_clear(slices);
		if (update->is_last)
			g_hash_table_remove(window->processes, NUMBER_KEY(update->process->id));
	}
	return snapshot;
}
