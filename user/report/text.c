/* The text report: the answer first, on one screen. The JSON report has the rest. */
#include "report/report.h"

#include <inttypes.h>

#include "base/words.h"
#include "report/activity.h"
#include "report/folding.h"
#include "report/run.h"
#include "report/text_findings.h"

#define MAX_IDLE_POOLS 2
#define MAX_LIMITS 4
/* A timer or a watchdog works for less of its time. */
static const double MAX_IDLE_THREAD_SHARE = 0.01;

struct time_share {
	const char *name;
	double seconds;
};

static int largest_first(const void *a, const void *b)
{
	return descending(((const struct time_share *)a)->seconds,
			  ((const struct time_share *)b)->seconds);
}

/* Idle threads are counted, and are no part of the shares: a server has any number of them. */
static void write_idle_threads(struct printer *printer, const struct snapshot *snapshot,
			       double working)
{
	unsigned int threads = 0, idle = 0;

	for_each_pointer(const struct process_snapshot, process, snapshot->processes) {
		threads += process->threads->len;
		for_each_element(const struct thread_snapshot, thread, process->threads)
			idle += thread_working_seconds(thread) <
				MAX_IDLE_THREAD_SHARE * thread->wait_seconds[WAIT_IDLE];
	}

	g_autofree char *time = words_duration(working);
	g_autofree char *all = words_count(threads, "thread");

	print_text(printer, INDENT, INK_DIM,
		   "That is of %s, and leaves out idle time. Idle throughout: %u of %s.", time,
		   idle, all);
}

static void write_time(struct printer *printer, const struct snapshot *snapshot)
{
	struct time_share shares[WAIT_KIND_COUNT + 1] = {[WAIT_KIND_COUNT] = {"running", 0}};
	g_autoptr(GString) line = g_string_new("Where the working time went ");
	double total = 0;

	for_each_pointer(const struct process_snapshot, process, snapshot->processes) {
		for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++) {
			shares[kind].name = wait_kind_name(kind);
			shares[kind].seconds += kind == WAIT_IDLE ? 0 : process->wait_seconds[kind];
		}
		shares[WAIT_KIND_COUNT].seconds += process->running_seconds;
		total += working_seconds(process);
	}
	if (!snapshot->processes->len)
		return;
	print_blank(printer);
	if (total <= 0) {
		print_text(printer, 0, INK_PLAIN, "All of the threads' time was idle.");
		return;
	}
	qsort(shares, G_N_ELEMENTS(shares), sizeof(shares[0]), largest_first);
	for (size_t i = 0; i < G_N_ELEMENTS(shares) && percent(shares[i].seconds / total) >= 0.5;
	     i++)
		g_string_append_printf(line, "   %s %.0f%%", shares[i].name,
				       percent(shares[i].seconds / total));
	print_text(printer, 0, INK_PLAIN, "%s", line->str);
	write_idle_threads(printer, snapshot, total);
}

static void write_heap(struct printer *printer, const struct snapshot *snapshot)
{
	g_autofree char *heap = describe_heap(snapshot);

	if (heap)
		print_text(printer, 0, INK_PLAIN, "%s", heap);
}

static void write_top_methods(struct printer *printer, const char *title, const GArray *folds)
{
	if (folds->len)
		print_text(printer, INDENT, INK_PLAIN, "%s", title);
	for_each_element(const struct fold, fold, folds) {
		g_autofree char *duration = words_duration(fold->seconds);
		g_autofree char *prefix = g_strdup_printf("%7s  ", duration);

		print_frame(printer, STACK_INDENT, prefix, stack_place(fold->stack));
	}
}

/* With nothing wrong, the reader still wants to know what the threads did instead. */
static void write_busiest(struct printer *printer, const struct snapshot *snapshot)
{
	g_autoptr(GArray) running = top_running_methods(snapshot);
	g_autoptr(GArray) blocked = top_blocked_methods(snapshot);

	write_top_methods(printer, "Running in", running);
	write_top_methods(printer, "Blocked, and not idle, in", blocked);
}

/* A holder that waits for a reply that never comes looks the same, so say what was assumed. */
static void write_idle_pools(struct printer *printer, const struct snapshot *snapshot)
{
	unsigned int shown = 0;

	for_each_pointer(const struct process_snapshot, process, snapshot->processes) {
		for_each_element(const struct idle_pool, pool, process->idle_pools) {
			g_autofree char *threads = words_count(pool->followers, "thread");
			g_autofree char *place = frame_describe(stack_culprit(pool->leader));

			if (pool->followers && shown++ < MAX_IDLE_POOLS)
				print_text(printer, INDENT, INK_PLAIN,
					   "Counted as idle: %s of pid %d, queued on a lock whose "
					   "holder waits for work in %s",
					   threads, process->pid, place ?: "the same function");
		}
	}
}

static void write_limits(struct printer *printer, const struct report *report)
{
	const struct snapshot *snapshot = report->snapshot;
	const struct judgement *whole = &report->verdicts->whole;
	g_autoptr(GHashTable) shown = g_hash_table_new(g_str_hash, g_str_equal);

	for_each_pointer(const char, suspicion, report->verdicts->suspicions)
		print_text(printer, 0, INK_YELLOW, "%s", suspicion);
	if (snapshot->lost_events)
		print_text(printer, 0, INK_DIM,
			   "Note: %" PRIu64 " events were lost, so stacks are coarser than usual.",
			   snapshot->lost_events);
	for_each_pointer(const char, limit, snapshot->limits)
		if (!is_among_reasons(whole, limit))
			print_text(printer, 0, INK_DIM, "Note: %s", limit);
	for_each_pointer(const struct process_snapshot, process, snapshot->processes) {
		if (is_passer_by(snapshot, process))
			continue;
		for_each_pointer(char, limit, process->facts.limits)
			if (g_hash_table_size(shown) < MAX_LIMITS &&
			    !is_among_reasons(whole, limit) && g_hash_table_add(shown, limit))
				print_text(printer, 0, INK_DIM, "Note on pid %d: %s", process->pid,
					   limit);
	}
}

static void write_verdict(struct printer *printer, const struct judgement *whole)
{
	print_blank(printer);
	print_text(printer, 0, whole->verdict == VERDICT_HEALTHY ? INK_GREEN : INK_YELLOW, "%s.",
		   describe_verdict(whole->verdict));
	for_each_pointer(const char, reason, whole->reasons)
		print_labelled(printer, INK_YELLOW, "  -", reason);
}

void write_text_report(const struct report *report, GString *out)
{
	struct printer printer = {out, report->colour, report->columns};
	g_autofree char *heading = describe_run(report->snapshot);
	g_autofree char *moment = describe_moment(report->snapshot);

	print_text(&printer, 0, INK_PLAIN, "%s", heading);
	print_text(&printer, 0, INK_PLAIN, "Until %s", moment);
	write_findings(&printer, report);
	if (!report->findings->len)
		write_verdict(&printer, &report->verdicts->whole);
	for_each_pointer(const char, sentence, report->verdicts->cpu_bound)
		print_text(&printer, 0, INK_PLAIN, "%s", sentence);
	write_time(&printer, report->snapshot);
	write_heap(&printer, report->snapshot);
	if (!report->findings->len) {
		write_busiest(&printer, report->snapshot);
		write_idle_pools(&printer, report->snapshot);
	}
	write_limits(&printer, report);
}
