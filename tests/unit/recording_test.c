#include "books.h"
#include "engine/recording.h"

#define MAX_PID 16

struct node {
	struct ledger *ledgers[MAX_PID]; /* by pid */

	uint32_t serial;
	uint64_t second;
};

static struct thread_row row_for(const struct node *node, pid_t pid)
{
	struct thread_row row = row_of(1, START + node->second * SECOND, node->second * MS);

	row.who.pid = pid;

	return row;
}

static void spawn(struct node *node, pid_t pid, pid_t parent)
{
	struct thread_row row = row_for(node, pid);

	row.parent_pid = parent;
	node->serial++;
	node->ledgers[pid] = scoped(ledger_new(node->serial, &row, 0), ledger_unref);
}

/* Children first, so that one pass could not find a grandchild. */
static const struct round *next_round(struct node *node, pid_t dying)
{
	struct round *round = scoped(round_new(), round_free);

	round->at = (double)++node->second;
	for (pid_t pid = MAX_PID; pid-- > 0;) {
		const struct thread_row row = row_for(node, pid);

		if (!node->ledgers[pid])
			continue;
		ledger_add_row(node->ledgers[pid], &row);
		if (pid == dying)
			ledger_end_process(node->ledgers[pid], row.time);
		round_add(round, node->ledgers[pid], false, pid == dying);
	}
	round_adopt_orphans(round);
	node->ledgers[dying] = NULL;
	return round;
}

static struct recording *record(struct node *node, pid_t pid)
{
	static const struct detect_options defaults = {.long_wait_seconds = 1};
	GArray *pids = scoped(array_new(sizeof(pid_t), NULL), g_array_unref);

	g_array_append_val(pids, pid);
	return scoped(recording_new((struct recording_options){pids, .detect = &defaults},
				    next_round(node, 0)),
		      recording_free);
}

static const char *pids_in(const struct recording *recording)
{
	const char *text = "";

	for_each_pointer(const struct process_snapshot, process,
			 recording_snapshot(recording)->processes)
		text = text_of("%s%s%d", text, *text ? " " : "", process->pid);
	return text;
}

TEST(a_recording_has_only_the_time_after_its_start)
{
	struct node node = {0};

	spawn(&node, 2, 1);
	next_round(&node, 0);

	struct recording *recording = record(&node, 2);

	for (int i = 0; i < 3; i++)
		recording_add(recording, next_round(&node, 0), false);

	const struct process_snapshot *process = recording_snapshot(recording)->processes->pdata[0];

	assert_near(recording_snapshot(recording)->duration_seconds, 3);
	assert_near(process->watched_seconds, 3);
	assert_near(process->running_seconds, 0.003);
}

TEST(the_target_comes_first_then_its_descendants_and_nobody_else)
{
	struct node node = {0};

	spawn(&node, 2, 1);
	spawn(&node, 3, 2);
	spawn(&node, 4, 3);
	spawn(&node, 9, 1);

	struct recording *recording = record(&node, 2);

	spawn(&node, 5, 4);
	recording_add(recording, next_round(&node, 0), false);
	assert_text(pids_in(recording), "2 4 3 5");
}

TEST(a_stranger_that_gets_the_target_s_pid_is_not_recorded)
{
	struct node node = {0};

	spawn(&node, 2, 1);

	struct recording *recording = record(&node, 2);

	recording_add(recording, next_round(&node, 2), false);
	spawn(&node, 2, 1);
	recording_add(recording, next_round(&node, 0), false);
	assert_text(pids_in(recording), "2");
	assert_int_equal(recording_live_processes(recording), 0);
}

TEST(an_orphan_stays_in_its_family)
{
	struct node node = {0};

	spawn(&node, 2, 1);
	spawn(&node, 3, 2);
	spawn(&node, 4, 3);
	next_round(&node, 3);

	struct recording *recording = record(&node, 2);

	recording_add(recording, next_round(&node, 0), false);
	assert_text(pids_in(recording), "2 4");
}

TEST(past_the_cap_processes_that_came_and_went_are_left_out_and_counted)
{
	const guint count = 4200, per_round = 100;
	struct node node = {0};

	spawn(&node, 2, 1);

	struct recording *recording = record(&node, 2);

	for (guint made = 0; made < count;) {
		struct round *round = (struct round *)next_round(&node, 0);

		for (guint i = 0; i < per_round; i++) {
			struct thread_row row = row_for(&node, MAX_PID + (pid_t)made++);

			row.parent_pid = 2;

			struct ledger *ledger = ledger_new(++node.serial, &row, 0);

			ledger_add_row(ledger, &row);
			ledger_end_process(ledger, row.time);
			round_add(round, ledger, false, true);
			ledger_unref(ledger);
		}
		recording_add(recording, round, false);
	}

	const struct snapshot *snapshot = recording_snapshot(recording);
	const struct process_snapshot *first = snapshot->processes->pdata[0];

	assert_true(snapshot->processes->len < count);
	assert_int_equal(first->pid, 2);
	assert_int_equal(snapshot->limits->len, 1);
	assert_contains(snapshot->limits->pdata[0],
			text_of(": %u are left out", 1 + count - snapshot->processes->len));
}
