#include "engine/plan.h"

static const double PROFILE_DUTY = 0.05;
static const double CONTINUOUS_DUTY = 0.01;
static const double MAX_BURST_SECONDS = 0.05;
/* A shorter burst costs more to arm than it shows, but a short run cannot wait for a full one. */
static const double MIN_BURST_SECONDS = 0.01;
/* Well under the detector's threshold, so that the probe has run by the time that one fires. */
static const double MIN_LOCK_WAIT_PER_SECOND = 0.02;
static const double BACK_OFF_SECONDS = 60;
/* The worst keep their places. The other places go round, so that no process is never seen. */
#define PLACES_OF_THE_WORST (MAX_FUTEX_PROBES / 2)

struct budget budget_for(bool is_continuous)
{
	return (struct budget){.duty = is_continuous ? CONTINUOUS_DUTY : PROFILE_DUTY,
			       .min_burst_seconds =
				       is_continuous ? MAX_BURST_SECONDS : MIN_BURST_SECONDS};
}

void budget_earn(struct budget *budget, double seconds)
{
	budget->saved_seconds =
		MIN(budget->saved_seconds + budget->duty * seconds, MAX_BURST_SECONDS);
}

void budget_back_off(struct budget *budget)
{
	budget->saved_seconds = -budget->duty * BACK_OFF_SECONDS;
}

/* A lock that never changes hands makes no futex calls to look at. */
static bool is_contended(const struct process_snapshot *process)
{
	for_each_element(const struct lock_snapshot, lock, process->locks)
		if (lock->identity.kind == WAIT_LOCK && lock->waits &&
		    lock->wait_seconds >= MIN_LOCK_WAIT_PER_SECOND * process->watched_seconds)
			return !process->exited;
	return false;
}

static int worst_first(const void *a, const void *b)
{
	return descending((*(struct process_snapshot *const *)a)->wait_seconds[WAIT_LOCK],
			  (*(struct process_snapshot *const *)b)->wait_seconds[WAIT_LOCK]);
}

struct plan plan(const struct snapshot *recent, const struct budget *budget)
{
	g_autoptr(GPtrArray) wanting = g_ptr_array_new();
	struct plan wanted = {0};
	guint next = PLACES_OF_THE_WORST;

	for_each_pointer(struct process_snapshot, process, recent->processes)
		if (budget->saved_seconds >= budget->min_burst_seconds && is_contended(process))
			g_ptr_array_add(wanting, process);
	g_ptr_array_sort(wanting, worst_first);

	const struct process_snapshot *const *ranked = (void *)wanting->pdata;

	for (guint i = PLACES_OF_THE_WORST; i < wanting->len; i++)
		if (ranked[i]->image == budget->last_served)
			next = i + 1;
	for (guint place = 0; place < MIN(wanting->len, MAX_FUTEX_PROBES); place++) {
		if (place >= PLACES_OF_THE_WORST && next >= wanting->len)
			next = PLACES_OF_THE_WORST;
		wanted.images[place] = ranked[place < PLACES_OF_THE_WORST ? place : next++]->image;
		wanted.futex_burst_seconds = budget->saved_seconds;
	}
	return wanted;
}
