#include "report/activity.h"

#include <inttypes.h>

#include "base/words.h"
#include "report/folding.h"
#include "report/text_findings.h"

#define MAX_TOP_METHODS 3

static const struct process_snapshot *largest_heap(const struct snapshot *snapshot)
{
	const struct process_snapshot *largest = NULL;

	for_each_pointer(const struct process_snapshot, process, snapshot->processes)
		if (process->facts.heap.history &&
		    (!largest || process->facts.resident_bytes > largest->facts.resident_bytes))
			largest = process;
	return largest;
}

char *describe_heap(const struct snapshot *snapshot)
{
	const struct process_snapshot *process = largest_heap(snapshot);

	if (!process)
		return NULL;

	const struct heap_facts *heap = &process->facts.heap;
	g_autofree char *whose = snapshot->processes->len > 1
					 ? g_strdup_printf(" of pid %d", process->pid)
					 : g_strdup("");
	g_autofree char *resident = words_bytes((double)process->facts.resident_bytes);
	g_autofree char *objects = words_amount((double)heap->counters.live_slots);
	g_autofree char *spent = words_duration(heap->sums.seconds);

	return g_strdup_printf(
		"Memory%s    %s   %s objects   GC %" PRIu64 " minor, %" PRIu64 " major%s%s", whose,
		resident, objects, heap->sums.runs[GENERATION_MINOR],
		heap->sums.runs[GENERATION_MAJOR], heap->sums.seconds > 0 ? ", " : "",
		heap->sums.seconds > 0 ? spent : "");
}

static void gather(GArray *participants, const struct process_snapshot *process,
		   const GArray *costs)
{
	for_each_element(const struct cost, cost, costs) {
		const struct thread_snapshot *thread = find_thread(process, cost->thread);

		if (thread && cost->stack)
			*(struct participant *)array_add(participants) = (struct participant){
				{process, thread}, cost->stack, .seconds = cost->seconds};
	}
}

static GArray *top_methods(const struct snapshot *snapshot, const GArray *participants)
{
	GArray *folds = fold_participants(participants, true);
	guint count = 0;

	while (count < MIN(folds->len, MAX_TOP_METHODS) &&
	       g_array_index(folds, struct fold, count).seconds >=
		       MIN_SHOWN_SHARE * snapshot->duration_seconds)
		count++;
	return g_array_set_size(folds, count);
}

GArray *top_running_methods(const struct snapshot *snapshot)
{
	g_autoptr(GArray) running = array_new(sizeof(struct participant), NULL);

	for_each_pointer(const struct process_snapshot, process, snapshot->processes)
		gather(running, process, process->costs[COSTS_RUNNING]);
	return top_methods(snapshot, running);
}

GArray *top_blocked_methods(const struct snapshot *snapshot)
{
	g_autoptr(GArray) blocked = array_new(sizeof(struct participant), NULL);

	for_each_pointer(const struct process_snapshot, process, snapshot->processes) {
		gather(blocked, process, process->costs[COSTS_IO]);
		gather(blocked, process, process->costs[COSTS_AWAIT]);
		gather(blocked, process, process->costs[COSTS_UNKNOWN]);
		gather(blocked, process, process->costs[COSTS_OUTSIDE_LOCK]);
		for_each_element(const struct lock_snapshot, lock, process->locks)
			gather(blocked, process, lock->waiters);
	}
	return top_methods(snapshot, blocked);
}
