/* The dump for a terminal. Threads that share a stack and a wait are shown once. */
#include "report/dump.h"

#include "analyze/chain_words.h"
#include "base/words.h"
#include "report/folding.h"
#include "report/run.h"
#include "report/text_findings.h"

#define MAX_NAMED_HOLDERS 4

struct group {
	const struct dumped_thread *first;
	struct fold fold;
	double youngest_seconds;
};

static void group_clear(void *data)
{
	struct group *group = data;

	g_ptr_array_unref(group->fold.threads);
}

static char *describe_holders(const struct dumped_thread *dumped)
{
	g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);

	for_each_pointer(const struct thread_snapshot, holder, dumped->holders)
		g_ptr_array_add(labels, thread_label(holder));
	if (!labels->len)
		return g_strconcat(dumped->holder_unknown ? "; its holder is unknown: " : "",
				   dumped->holder_unknown, NULL);

	g_autofree char *list = words_list(labels, MAX_NAMED_HOLDERS);

	return g_strconcat(", held by ", list, NULL);
}

/* A client's port would tell apart threads that do the same. */
static uint64_t key_of(const struct dumped_thread *dumped, const char *wait)
{
	const struct wait_object *object = dumped->activity->object;

	if (dumped->rank == RANK_HOUSEKEEPING)
		return g_str_hash(dumped->noun);
	return hash_mix(
		hash_mix(dumped->stack ? dumped->stack->hash : 0,
			 object && object->is_client ? object->is_output : g_str_hash(wait)),
		dumped->chain  ? (uint64_t)chain_last_step(dumped->chain)->pid
		: dumped->lock ? dumped->lock->identity.address
			       : 0);
}

static GArray *group_threads(const GArray *threads)
{
	GArray *groups = array_new(sizeof(struct group), group_clear);
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);

	for_each_element(const struct dumped_thread, dumped, threads) {
		g_autofree char *wait = describe_dumped(dumped, 1);
		void *key = NUMBER_KEY(key_of(dumped, wait));

		if (!g_hash_table_contains(places, key)) {
			g_hash_table_insert(places, key, NUMBER_KEY(groups->len));
			*(struct group *)array_add(groups) = (struct group){
				dumped,
				.fold = {.noun = dumped->noun, .threads = g_ptr_array_new()},
				.youngest_seconds = G_MAXDOUBLE};
		}

		struct group *group = &g_array_index(
			groups, struct group, GPOINTER_TO_SIZE(g_hash_table_lookup(places, key)));

		g_ptr_array_add(group->fold.threads, (void *)dumped->thread);
		group->youngest_seconds =
			MIN(group->youngest_seconds, dumped->activity->age_seconds);
	}
	return groups;
}

static void write_stack(struct printer *printer, const struct stack *stack)
{
	if (!stack) {
		print_stack(printer, STACK_INDENT, NULL, 0);
		return;
	}
	for (size_t i = 0; i < stack->depth; i++)
		print_frame(printer, STACK_INDENT, "", stack->frames[i]);
}

static void write_group(struct printer *printer, const struct group *group)
{
	const struct dumped_thread *first = group->first;
	bool is_idle = first->rank == RANK_IDLE;
	g_autofree char *count = words_count(fold_count(&group->fold), group->fold.noun);
	g_autofree char *age = words_duration(group->youngest_seconds);
	g_autofree char *wait = describe_dumped(first, fold_count(&group->fold));
	g_autofree char *holders = describe_holders(first);
	g_autofree char *names = fold_names(&group->fold);

	print_blank(printer);
	if (first->rank == RANK_HOUSEKEEPING) {
		print_text(printer, 0, INK_DIM, "%s, %s: %s", count, wait, names);
		return;
	}
	if (is_running(first))
		print_text(printer, 0, INK_BOLD, "%s, running", count);
	else
		print_text(printer, 0, first->rank < RANK_MAIN_MAY_BE_IDLE ? INK_PLAIN : INK_BOLD,
			   "%s, %sfor at least %s, %s%s", count, is_idle ? "idle " : "", age, wait,
			   holders);
	print_text(printer, INDENT, INK_PLAIN, "%s", names);
	if (first->chain) {
		g_autofree char *steps = describe_steps(first->chain, 1);

		print_text(printer, INDENT, INK_PLAIN, "%s", steps);
	}
	write_stack(printer, first->stack);
}

/* "5 threads and 200 goroutines". */
static char *count_all(const GArray *dumped_threads)
{
	unsigned int threads = 0, tasks = 0;
	const char *noun = NULL;

	for_each_element(const struct dumped_thread, dumped, dumped_threads) {
		bool is_thread = g_str_equal(dumped->noun, "thread");

		*(is_thread ? &threads : &tasks) += MAX(dumped->thread->count, 1U);
		noun = is_thread ? noun : dumped->noun;
	}

	g_autofree char *first = words_count(threads, "thread");
	g_autofree char *second = noun ? words_count(tasks, noun) : NULL;

	return g_strjoin(" and ", first, second, NULL);
}

static void write_process(struct printer *printer, const struct report *report,
			  const struct process_snapshot *process)
{
	g_autoptr(GArray) threads = dump_threads(process);
	g_autoptr(GArray) groups = group_threads(threads);
	g_autofree char *name = describe_process(process);
	g_autofree char *count = count_all(threads);

	print_blank(printer);
	print_text(printer, 0, INK_BOLD, "%s, %s", name, count);
	for_each_pointer(const struct finding, finding, report->findings) {
		if (finding->process != process || !finding_is_hang(finding))
			continue;
		print_blank(printer);
		write_summary(printer, finding, false);
	}
	for_each_element(const struct group, group, groups)
		write_group(printer, group);
	if (process->facts.limits->len)
		print_blank(printer);
	for_each_pointer(const char, limit, process->facts.limits)
		print_text(printer, 0, INK_DIM, "Note: %s", limit);
}

void write_text_dump(const struct report *report, GString *out)
{
	struct printer printer = {out, .colour = report->colour};
	g_autofree char *moment = describe_moment(report->snapshot);

	print_text(&printer, 0, INK_PLAIN, "Threads at %s", moment);
	for_each_pointer(const struct process_snapshot, process, report->snapshot->processes)
		if (!process->exited)
			write_process(&printer, report, process);
	for_each_pointer(const char, limit, report->snapshot->limits)
		print_text(&printer, 0, INK_DIM, "Note: %s", limit);
}
