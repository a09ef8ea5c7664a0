#include "engine/profile.h"
#include "state_builder.h"

#define MAX_PID 16

struct node {
	struct process_state *process_states[MAX_PID]; /* by pid */

	uint32_t serial;
	uint64_t second;
};

static struct raw_thread_state raw_state_for(const struct node *node, pid_t pid)
{
	struct raw_thread_state raw_state =
		raw_state_of(1, START + node->second * SECOND, node->second * MS);

	raw_state.who.pid = pid;

	return raw_state;
}

static void spawn(struct node *node, pid_t pid, pid_t parent)
{
	struct raw_thread_state raw_state = raw_state_for(node, pid);

	node->serial++;
	node->process_states[pid] =
		scoped(process_state_new(&(struct process_start){node->serial, pid, parent,
								 seconds_from_ns(raw_state.time),
								 raw_state.time}),
		       process_state_unref);
}

/* Children first, so that one pass could not find a grandchild. */
static const struct interval *next_interval(struct node *node, pid_t dying)
{
	struct interval *interval = scoped(interval_new(), interval_free);

	interval->at = (double)++node->second;
	for (pid_t pid = MAX_PID; pid-- > 0;) {
		const struct raw_thread_state raw_state = raw_state_for(node, pid);

		if (!node->process_states[pid])
			continue;
		process_state_apply_raw(node->process_states[pid], THREAD_SEEN, &raw_state);
		if (pid == dying)
			process_state_apply(
				node->process_states[pid],
				&(struct process_event){PROCESS_EXITED, .time = raw_state.time});
		interval_add(interval, node->process_states[pid], false, pid == dying);
	}
	interval_adopt_orphans(interval);
	node->process_states[dying] = NULL;
	return interval;
}

static struct profile *record(struct node *node, pid_t pid)
{
	static const struct detect_options defaults = {.long_wait_seconds = 1};
	GArray *pids = scoped(array_new(sizeof(pid_t), NULL), g_array_unref);

	g_array_append_val(pids, pid);
	return scoped(profile_new((struct profile_scope){pids, .detect = &defaults},
				  next_interval(node, 0)),
		      profile_free);
}

static const char *pids_in(const struct profile *profile)
{
	const char *text = "";

	for_each_pointer(const struct process_snapshot, process,
			 profile_snapshot(profile)->processes)
		text = text_of("%s%s%d", text, *text ? " " : "", process->pid);
	return text;
}

TEST(a_recording_has_only_the_time_after_its_start)
{
	struct node node = {0};

	spawn(&node, 2, 1);
	next_interval(&node, 0);

	struct profile *profile = record(&node, 2);

	for (int i = 0; i < 3; i++)
		profile_add(profile, next_interval(&node, 0));

	const struct process_snapshot *process = profile_snapshot(profile)->processes->pdata[0];

	assert_near(profile_snapshot(profile)->duration_seconds, 3);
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

	struct profile *profile = record(&node, 2);

	spawn(&node, 5, 4);
	profile_add(profile, next_interval(&node, 0));
	assert_text(pids_in(profile), "2 4 3 5");
}

TEST(a_stranger_that_gets_the_target_s_pid_is_not_recorded)
{
	struct node node = {0};

	spawn(&node, 2, 1);

	struct profile *profile = record(&node, 2);

	profile_add(profile, next_interval(&node, 2));
	spawn(&node, 2, 1);
	profile_add(profile, next_interval(&node, 0));
	assert_text(pids_in(profile), "2");
	assert_int_equal(profile_live_processes(profile), 0);
}

TEST(an_orphan_stays_in_its_family)
{
	struct node node = {0};

	spawn(&node, 2, 1);
	spawn(&node, 3, 2);
	spawn(&node, 4, 3);
	next_interval(&node, 3);

	struct profile *profile = record(&node, 2);

	profile_add(profile, next_interval(&node, 0));
	assert_text(pids_in(profile), "2 4");
}

TEST(past_the_cap_processes_that_came_and_went_are_left_out_and_counted)
{
	const guint count = 4200, per_interval = 100;
	struct node node = {0};

	spawn(&node, 2, 1);

	struct profile *profile = record(&node, 2);

	for (guint made = 0; made < count;) {
		struct interval *interval = (struct interval *)next_interval(&node, 0);

		for (guint i = 0; i < per_interval; i++) {
			struct raw_thread_state raw_state =
				raw_state_for(&node, MAX_PID + (pid_t)made++);
			struct process_state *process_state =
				process_state_new(&(struct process_start){
					++node.serial, (pid_t)raw_state.who.pid, 2,
					seconds_from_ns(raw_state.time), raw_state.time});

			process_state_apply_raw(process_state, THREAD_SEEN, &raw_state);
			process_state_apply(
				process_state,
				&(struct process_event){PROCESS_EXITED, .time = raw_state.time});
			interval_add(interval, process_state, false, true);
			process_state_unref(process_state);
		}
		profile_add(profile, interval);
	}

	const struct snapshot *snapshot = profile_snapshot(profile);
	const struct process_snapshot *first = snapshot->processes->pdata[0];

	assert_true(snapshot->processes->len < count);
	assert_int_equal(first->pid, 2);
	assert_int_equal(snapshot->limits->len, 1);
	assert_contains(snapshot->limits->pdata[0],
			text_of(": %u are left out", 1 + count - snapshot->processes->len));
}
