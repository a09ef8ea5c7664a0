#include "monitor/window.h"

#include "analyze/idle_pools.h"

/* More than the tick can give one process's GVL in a slice. */
#define MAX_SLICE_STACKS 2048

/* Longest waits and sampled weights cannot be subtracted, so the sum is rebuilt as a slice leaves.
 */
struct slices {
	struct totals *totals[WINDOW_SLICES];
	struct totals *sum; /* NULL once the process has exited */
	uint64_t newest;
	struct process_snapshot *latest; /* of the sum, which stands still during a backoff */
};

struct window {
	GHashTable *processes; /* struct slices, by id */
};

static void slices_clear(struct slices *slices)
{
	for (int i = 0; i < WINDOW_SLICES; i++)
		g_clear_pointer(&slices->totals[i], totals_free);
	g_clear_pointer(&slices->sum, totals_free);
	g_clear_pointer(&slices->latest, process_snapshot_free);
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
		g_clear_pointer(&slices->totals[next % WINDOW_SLICES], totals_free);
	slices->newest = slice;
	totals_free(slices->sum);
	slices->sum = totals_new((size_t)WINDOW_SLICES * MAX_SLICE_STACKS);
	for (uint64_t later = 1; later < WINDOW_SLICES; later++)
		if (slices->totals[(slice + later) % WINDOW_SLICES])
			totals_add(slices->sum, slices->totals[(slice + later) % WINDOW_SLICES]);
	slices->totals[slice % WINDOW_SLICES] = totals_new(MAX_SLICE_STACKS);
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

static void add_latest(struct snapshot *snapshot, const struct slices *slices)
{
	g_ptr_array_add(snapshot->processes, (void *)process_snapshot_ref(slices->latest));
}

struct snapshot *window_add(struct window *window, const struct interval *interval)
{
	struct snapshot *snapshot = snapshot_new();
	uint64_t slice = (uint64_t)(interval->at / WINDOW_SLICE_SECONDS);

	snapshot->duration_seconds = MIN(interval->at, WINDOW_SECONDS);
	snapshot_add_limits(snapshot, interval->snapshot);
	for_each_element(const struct update, update, interval->updates) {
		struct slices *slices =
			g_hash_table_lookup(window->processes, NUMBER_KEY(update->process->id));

		if (!update->totals) {
			if (slices && slices->latest) {
				slices->latest->is_repeated = true;
				add_latest(snapshot, slices);
			}
			continue;
		}
		slices = slices_of(window, update->process->id, slice);
		g_clear_pointer(&slices->latest, process_snapshot_free);
		if (slices->sum) {
			totals_add(slices->totals[slice % WINDOW_SLICES], update->totals);
			totals_add(slices->sum, update->totals);
			slices->latest = count_followers_as_idle(process_state_snapshot(
				update->process_state, slices->sum, update->is_stale));
			add_latest(snapshot, slices);
		}
		if (update->process->exited)
			slices_clear(slices);
		if (update->is_last)
			g_hash_table_remove(window->processes, NUMBER_KEY(update->process->id));
	}
	return snapshot;
}
