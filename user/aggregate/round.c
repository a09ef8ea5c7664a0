#include "aggregate/round.h"

static void update_clear(void *data)
{
	struct update *update = data;

	account_free(update->page);
	ledger_unref(update->ledger);
	g_clear_pointer(&update->events, g_array_unref);
}

struct round *round_new(void)
{
	struct round *round = g_new(struct round, 1);

	*round = (struct round){.updates = array_new(sizeof(struct update), update_clear),
				.snapshot = snapshot_new(),
				.with_findings = g_hash_table_new(NULL, NULL)};
	return round;
}

void round_free(struct round *round)
{
	g_array_unref(round->updates);
	snapshot_free(round->snapshot);
	g_hash_table_unref(round->with_findings);
	g_free(round);
}

const struct process_snapshot *round_add(struct round *round, struct ledger *ledger, bool is_stale,
					 bool is_last)
{
	struct account *page = ledger_turn_page(ledger);
	struct process_snapshot *process = ledger_snapshot(ledger, page, false);

	g_ptr_array_add(round->snapshot->processes, process);
	*(struct update *)array_add(round->updates) = (struct update){
		ledger_ref(ledger), page, is_stale, is_last, process, ledger_take_events(ledger)};
	return process;
}

void round_add_dozing(struct round *round, struct ledger *ledger,
		      const struct process_snapshot *still)
{
	g_ptr_array_add(round->snapshot->processes, (void *)process_snapshot_ref(still));
	*(struct update *)array_add(round->updates) =
		(struct update){ledger_ref(ledger), .process = still};
}

GHashTable *round_heirs(const struct round *round)
{
	g_autoptr(GHashTable) by_pid = g_hash_table_new(NULL, NULL);
	GHashTable *heirs = g_hash_table_new(NULL, NULL);

	for_each_element(struct update, update, round->updates)
		g_hash_table_insert(by_pid, NUMBER_KEY(update->process->pid), update);
	for_each_element(const struct update, update, round->updates) {
		const struct update *heir = update;

		/* Bounded, since reused pids can form a cycle. */
		for (guint steps = round->updates->len; heir && heir->is_last; steps--)
			heir = steps ? g_hash_table_lookup(by_pid,
							   NUMBER_KEY(heir->process->parent_pid))
				     : NULL;
		if (update->is_last)
			g_hash_table_insert(heirs, NUMBER_KEY(update->process->pid),
					    NUMBER_KEY(heir ? heir->process->pid : 0));
	}
	return heirs;
}

void round_adopt_orphans(const struct round *round)
{
	g_autoptr(GHashTable) heirs = round_heirs(round);
	void *heir;

	for_each_element(const struct update, update, round->updates)
		if (g_hash_table_lookup_extended(heirs, NUMBER_KEY(update->process->parent_pid),
						 NULL, &heir))
			ledger_set_parent(update->ledger, GPOINTER_TO_INT(heir));
}
