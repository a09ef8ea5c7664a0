#include "report/samples.h"

#include <string.h>

/* As long as a file's name can be. */
#define MAX_LABEL_CHARACTERS 255

const char *view_name(enum view view)
{
	return view == VIEW_HOLDERS ? "holders" : "waiters";
}

char *label_text(const char *text)
{
	g_autoptr(GString) label = g_string_new("");

	/* The text format has an escape for a newline, and none for what else a terminal obeys. */
	for (guint count = 0; *text && count < MAX_LABEL_CHARACTERS;
	     count++, text = g_utf8_next_char(text)) {
		gunichar letter = g_utf8_get_char(text);

		g_string_append_unichar(
			label, g_unichar_iscntrl(letter) && letter != '\n' ? 0xfffd : letter);
	}
	return g_ref_string_new(label->str);
}

struct workload_labels workload_labels_of(const struct process_snapshot *process)
{
	const struct process_facts *facts = &process->facts;

	return (struct workload_labels){
		label_text(process->has_executable ? facts->name : "(unknown)"), facts->runtime,
		container_ref(facts->container)};
}

void labels_retain(const struct workload_labels *labels)
{
	g_ref_string_acquire(labels->process);
	container_ref(labels->container);
}

void labels_release(const struct workload_labels *labels)
{
	g_ref_string_release(labels->process);
	container_unref(labels->container);
}

uint64_t hash_labels(const struct workload_labels *labels)
{
	return hash_mix(g_str_hash(labels->process),
			labels->container ? g_str_hash(labels->container->pod) : 0);
}

int compare_labels(const struct workload_labels *a, const struct workload_labels *b)
{
	return compare_containers(a->container, b->container) ?: strcmp(a->process, b->process) ?: strcmp(a->runtime, b->runtime);
}

void wait_sample_retain(const struct wait_sample *sample)
{
	labels_retain(&sample->labels);
	stack_ref(sample->stack);
}

void wait_sample_clear(void *data)
{
	struct wait_sample *sample = data;

	labels_release(&sample->labels);
	stack_unref(sample->stack);
}

GPtrArray *sample_frames(const struct wait_sample *sample)
{
	static const struct frame unknown = {.function = (char *)"(unknown)"};
	const struct stack *stack = sample->stack;
	GPtrArray *frames = g_ptr_array_new();

	for (size_t i = 0; stack && i < stack->depth; i++)
		if (!stack->frames[i]->unnamed || stack->frames[i]->role != FRAME_RUNTIME)
			g_ptr_array_add(frames, stack->frames[i]);
	if (!frames->len)
		g_ptr_array_add(frames, stack ? stack->frames[0] : (void *)&unknown);
	return frames;
}

GArray *samples_new(void)
{
	return array_new(sizeof(struct wait_sample), wait_sample_clear);
}

static void add_sample(GArray *samples, struct wait_sample sample)
{
	wait_sample_retain(&sample);
	g_array_append_val(samples, sample);
}

void samples_add_costs(GArray *samples, struct workload_labels labels, enum wait_kind kind,
		       const GArray *costs)
{
	for_each_element(const struct cost, cost, costs)
		add_sample(samples, (struct wait_sample){labels, kind, cost->stack, cost->waits,
							 cost->seconds});
}

/* The waiting that nobody was seen to cause has no stack, so that both views have one total. */
static void add_holders(GArray *samples, struct workload_labels labels,
			const struct lock_snapshot *lock)
{
	double unblamed = lock->wait_seconds - costs_total(lock->holders);
	double waits = 0;

	samples_add_costs(samples, labels, lock->identity.kind, lock->holders);
	for_each_element(const struct cost, waiter, lock->waiters)
		waits += waiter->waits;
	if (unblamed >= 1 / NS_PER_SECOND)
		add_sample(samples,
			   (struct wait_sample){labels, lock->identity.kind, NULL,
						waits * unblamed / lock->wait_seconds, unblamed});
}

/* Each goes to the root of its chain, and the rest has no stack. */
static void add_outside_holders(GArray *samples, struct workload_labels labels,
				const struct process_snapshot *process)
{
	double rest = costs_total(process->costs[COSTS_OUTSIDE_LOCK]);

	for (guint i = 0; process->blocked_times && i < process->blocked_times->len; i++) {
		const struct blocked_time *time =
			&g_array_index(process->blocked_times, struct blocked_time, i);
		const struct chain *chain = time->wait.chain;
		double seconds = MIN(time->seconds, rest);

		if (!chain_first_lock(chain) || seconds <= 0)
			continue;
		add_sample(samples, (struct wait_sample){labels, WAIT_LOCK,
							 chain_last_step(chain)->activity.stack,
							 time->waits, seconds});
		rest -= seconds;
	}
	if (rest >= 1 / NS_PER_SECOND)
		add_sample(samples, (struct wait_sample){labels, WAIT_LOCK, .seconds = rest});
}

void samples_add_process(GArray *samples, const struct process_snapshot *process,
			 struct workload_labels labels, enum view view)
{
	for_each_element(const struct lock_snapshot, lock, process->locks) {
		if (view == VIEW_HOLDERS)
			add_holders(samples, labels, lock);
		else
			samples_add_costs(samples, labels, lock->identity.kind, lock->waiters);
	}
	if (view == VIEW_HOLDERS) {
		add_outside_holders(samples, labels, process);
	} else {
		samples_add_costs(samples, labels, WAIT_LOCK, process->costs[COSTS_OUTSIDE_LOCK]);
		samples_add_costs(samples, labels, WAIT_GC, process->costs[COSTS_PAUSED]);
		samples_add_costs(samples, labels, WAIT_IO, process->costs[COSTS_IO]);
		samples_add_costs(samples, labels, WAIT_AWAIT, process->costs[COSTS_AWAIT]);
		samples_add_costs(samples, labels, WAIT_UNKNOWN, process->costs[COSTS_UNKNOWN]);
	}
}

int compare_samples(const void *left, const void *right)
{
	const struct wait_sample *a = left, *b = right;

	return compare_labels(&a->labels, &b->labels) ?: descending(b->kind, a->kind) ?: stack_order(a->stack, b->stack);
}

void samples_merge(GArray *samples)
{
	struct wait_sample *all = (struct wait_sample *)(void *)samples->data;
	guint count = 0;

	g_array_sort(samples, compare_samples);
	for_each_element(struct wait_sample, next, samples) {
		if (count && !compare_samples(&all[count - 1], next)) {
			all[count - 1].waits += next->waits;
			all[count - 1].seconds += next->seconds;
			continue;
		}

		/* Swapped, not copied, so that the duplicates end up past `count` and are released.
		 */
		const struct wait_sample spent = all[count];

		all[count++] = *next;
		*next = spent;
	}
	g_array_set_size(samples, count);
}

GArray *samples_of(const struct snapshot *snapshot, enum view view)
{
	GArray *samples = samples_new();

	for_each_pointer(const struct process_snapshot, process, snapshot->processes) {
		const struct workload_labels labels = workload_labels_of(process);

		samples_add_process(samples, process, labels, view);
		labels_release(&labels);
	}
	samples_merge(samples);
	return samples;
}
