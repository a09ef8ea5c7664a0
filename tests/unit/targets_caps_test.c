/* What waits for a worker that has fallen behind is capped, and the excess is shown. */
#include "engine/targets.h"
#include "testing.h"

#define IMAGE 1
#define THREAD 2
#define EXCESS 10

static struct targets *with_one_process(void)
{
	struct node *node = node_new("node", "/nonexistent");
	struct targets *targets = targets_new(node, false, PROBE_NEVER, true);
	const struct capture_sink sink = targets_sink(targets);

	sink.raw_state(sink.context, &(struct raw_thread_state){
					     .who.image = IMAGE, .who.serial = THREAD, .time = 1});
	node_unref(node);
	return targets;
}

static void check_loss(struct targets *targets)
{
	struct interval *interval = targets_interval(targets, NULL, true);

	assert_int_equal(interval->snapshot->lost_events, EXCESS);
	interval_free(interval);
	targets_free(targets);
}

TEST(samples_past_the_cap_are_counted)
{
	struct targets *targets = with_one_process();
	const struct capture_sink sink = targets_sink(targets);
	g_autofree struct sample_event *event = g_new0(struct sample_event, 1);

	event->header.who.image = IMAGE;
	for (int i = 0; i < 2048 + EXCESS; i++)
		sink.sample(sink.context, event);
	check_loss(targets);
}

TEST(line_events_past_the_cap_are_counted)
{
	struct targets *targets = with_one_process();
	const struct capture_sink sink = targets_sink(targets);

	for (int i = 0; i < 8192 + EXCESS; i++)
		sink.line(sink.context, &(struct line_event){.who.image = IMAGE});
	check_loss(targets);
}

TEST(intervals_past_the_cap_are_counted)
{
	struct targets *targets = with_one_process();
	const struct capture_sink sink = targets_sink(targets);

	for (int i = 0; i < 131072 + EXCESS; i++)
		sink.span(sink.context, &(struct span_event){.image = IMAGE});
	check_loss(targets);
}

TEST(waits_past_the_cap_keep_their_time_as_unknown)
{
	struct targets *targets = with_one_process();
	const struct capture_sink sink = targets_sink(targets);
	const struct counter_key key = {.image = IMAGE, .thread = THREAD, .type = COUNTER_WAIT};

	for (int i = 0; i < 65536; i++)
		sink.counter(sink.context, &key, &(union kernel_counter){0});
	sink.counter(sink.context, &key, &(union kernel_counter){.wait.ns = 2000000000});

	struct interval *interval = targets_interval(targets, NULL, true);
	const struct process_snapshot *process = interval->snapshot->processes->pdata[0];

	assert_float_equal(process->wait_seconds[WAIT_UNKNOWN], 2, 1e-6);
	interval_free(interval);
	targets_free(targets);
}
