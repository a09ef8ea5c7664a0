#include "aggregate/interval.h"

static void update_clear(void *data)
{
	struct update *update = data;

	totals_free(update->totals);
	process_state_unref(update->process_state);
	g_clear_pointer(&update->events, g_array_unref);
}

struct interval *interval_new(void)
{
	struct interval *interval = g_new(struct interval, 1);

	*interval = (struct interval){.updates = array_new(sizeof(struct update), update_clear),
				      .snapshot = snapshot_new(),
				      .with_findings = g_hash_table_new(NULL, NULL)};
	return interval;
}

void interval_free(struct interval *interval)
{
	g_array_unref(interval->updates);
	snapshot_free(interval->snapshot);
	g_hash_table_unref(interval->with_findings);
	g_free(interval);
}

struct process_snapshot *interval_add(struct interval *interval,
				      struct process_state *process_state, bool is_stale,
				      bool is_last)
{
	struct totals *totals = process_state_end_interval(process_state);
	struct process_snapshot *process = process_state_snapshot(process_state, totals, false);

	g_ptr_array_add(interval->snapshot->processes, process);
	*(struct update *)array_add(interval->updates) = (struct update){
		process_state_ref(process_state),	 totals, is_stale, is_last, process,
		process_state_take_events(process_state)};
	return process;
}

void interval_add_backed_off(struct interval *interval, struct process_state *process_state,
			     const struct process_snapshot *still)
{
	g_ptr_array_add(interval->snapshot->processes, (void *)process_snapshot_ref(still));
	*(struct update *)array_add(interval->updates) =
		(struct update){process_state_ref(process_state), .process = still};
}

void interval_take(struct interval *interval, struct update *update)
{
	g_ptr_array_add(interval->snapshot->processes,
			(void *)process_snapshot_ref(update->process));
	process_state_ref(update->process_state);
	g_array_append_vals(interval->updates, update, 1);
	update->totals = NULL;
	update->events = NULL;
}

GHashTable *interval_heirs(const struct interval *interval)
{
	g_autoptr(GHashTable) by_pid = g_hash_table_new(NULL, NULL);
	GHashTable *heirs = g_hash_table_new(NULL, NULL);

	for_each_element(struct update, update, interval->updates)
		g_hash_table_insert(by_pid, NUMBER_KEY(update->process->pid), update);
	for_each_element(const struct update, update, interval->updates) {
		const struct update *heir = update;

		/* Bounded, since reused pids can form a cycle. */
		for (guint steps = interval->updates->len; heir && heir->is_last; steps--)
			heir = steps ? g_hash_table_lookup(by_pid,
							   NUMBER_KEY(heir->process->parent_pid))
				     : NULL;
		if (update->is_last)
			g_hash_table_insert(heirs, NUMBER_KEY(update->process->pid),
					    NUMBER_KEY(heir ? heir->process->pid : 0));
	}
	return heirs;
}

void interval_adopt_orphans(const struct interval *interval)
{
	g_autoptr(GHashTable) heirs = interval_heirs(interval);
	void *heir;

	for_each_element(const struct update, update, interval->updates)
		if (g_hash_table_lookup_extended(heirs, NUMBER_KEY(update->process->parent_pid),
						 NULL, &heir))
			process_state_set_parent(update->process_state, GPOINTER_TO_INT(heir));
}
