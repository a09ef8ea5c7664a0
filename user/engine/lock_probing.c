#include "engine/lock_probing.h"

#include "capture/breakpoint.h"

static const double PROFILE_DUTY = 0.02;
static const double CONTINUOUS_DUTY = 0.001;
static const double MAX_SAVED_SECONDS = 0.02;
/* Of the time: half of the least that is reported. */
static const double MIN_LOCK_WAIT_PER_SECOND = 0.05;
/* Of the waiting for a process's locks. Those with less get no turn. */
static const double MIN_SHARE_OF_COSTLIEST = 0.1;

struct lock_probing lock_probing_for(enum probe_mode mode, bool is_continuous)
{
	/* Whoever asks for it by name gets a profile's budget, in the daemon too. */
	return (struct lock_probing){
		mode, is_continuous && mode == PROBE_AUTO ? CONTINUOUS_DUTY : PROFILE_DUTY,
		.saved_seconds = MAX_SAVED_SECONDS};
}

static bool is_contended(const struct lock_snapshot *lock)
{
	return lock->is_runtime_lock && lock->identity.owner_word && lock->hand_overs &&
	       !is_behind_gvl(lock);
}

static double contended_seconds(const struct process_snapshot *process)
{
	double seconds = 0;

	for_each_element(const struct lock_snapshot, lock, process->locks)
		if (is_contended(lock))
			seconds += lock->wait_seconds;
	return seconds;
}

static int worst_first(const void *a, const void *b)
{
	return descending(contended_seconds(*(struct process_snapshot *const *)a),
			  contended_seconds(*(struct process_snapshot *const *)b));
}

/* A watch takes a debug register, so a process's locks take turns. NULL if none needs one. */
static const struct lock_snapshot *lock_to_watch(const struct process_snapshot *process,
						 unsigned int turn)
{
	g_autoptr(GPtrArray) locks = g_ptr_array_new();
	double most = 0;

	if (contended_seconds(process) <= MIN_LOCK_WAIT_PER_SECOND * process->watched_seconds)
		return NULL;
	for_each_element(struct lock_snapshot, lock, process->locks) {
		if (!is_contended(lock) || lock->wait_seconds < MIN_SHARE_OF_COSTLIEST * most)
			continue;
		most = MAX(most, lock->wait_seconds);
		g_ptr_array_add(locks, lock);
	}
	/* Every other turn is the costliest one's. */
	return locks->pdata[turn % 2 && locks->len > 1 ? 1 + turn / 2 % (locks->len - 1) : 0];
}

/* Returns false if the thread cannot be watched. */
static bool add_thread(struct owner_request *request, const struct thread_snapshot *thread)
{
	if (!thread || !thread->tid || thread->exited)
		return false;
	for (int i = 0; i < MAX_PROBED_THREADS; i++) {
		if (!request->tids[i] || request->tids[i] == thread->tid) {
			request->tids[i] = thread->tid;
			return true;
		}
	}
	return false;
}

/* Its holders first, then its waiters, then any thread that has run and so may have taken it. */
static struct owner_request request_for(const struct process_snapshot *process,
					const struct lock_snapshot *lock)
{
	struct owner_request request = {process->image, lock->identity.address,
					.word = lock->identity.owner_word};
	const GArray *users[] = {lock->holders, lock->waiters};

	for (size_t i = 0; i < G_N_ELEMENTS(users); i++)
		for_each_element(const struct cost, cost, users[i])
			request.lacks_threads |=
				!add_thread(&request, find_thread(process, cost->thread));
	for_each_element(const struct thread_snapshot, thread, process->threads)
		if (thread->running_seconds > 0 && !thread->exited)
			request.lacks_threads |= !add_thread(&request, thread);
	return request;
}

static double most_that_it_costs(const struct owner_request *request)
{
	int threads = 0;

	while (threads < MAX_PROBED_THREADS && request->tids[threads])
		threads++;
	return threads * (BREAKPOINT_OPEN_SECONDS + OWNER_WATCH_HITS * BREAKPOINT_HIT_SECONDS);
}

/* All start together and may overspend, so that the worst process does not starve the others. */
static void plan_owners(struct lock_probing *probing, const GPtrArray *processes,
			struct owner_request *requests)
{
	guint places =
		probing->mode == PROBE_ALWAYS ? MAX_PROBED_PROCESSES : MAX_PROBED_PROCESSES / 2;

	if (probing->saved_seconds <= 0 || probing->busy_seconds > 0)
		return;
	for (guint i = 0; i < MIN(processes->len, places); i++) {
		const struct lock_snapshot *lock =
			lock_to_watch(processes->pdata[i], probing->turns);

		if (!lock)
			continue;
		*requests = request_for(processes->pdata[i], lock);
		probing->saved_seconds -= most_that_it_costs(requests++);
		probing->busy_seconds = OWNER_WATCH_SECONDS;
	}
	probing->turns += probing->busy_seconds > 0;
}

struct lock_probe_plan plan_lock_probe(struct lock_probing *probing, const struct snapshot *recent)
{
	g_autoptr(GPtrArray) processes = g_ptr_array_new();
	struct lock_probe_plan plan = {0};

	probing->busy_seconds -= recent->duration_seconds;
	probing->saved_seconds =
		MIN(probing->saved_seconds + probing->duty * recent->duration_seconds,
		    MAX_SAVED_SECONDS);
	for_each_pointer(struct process_snapshot, process, recent->processes)
		if (probing->mode != PROBE_NEVER && !process->exited &&
		    process->facts.lock_function)
			g_ptr_array_add(processes, process);
	g_ptr_array_sort(processes, worst_first);
	plan_owners(probing, processes, plan.owners);
	if (probing->mode != PROBE_ALWAYS)
		return plan;
	for (guint i = 0; i < MIN(processes->len, MAX_PROBED_PROCESSES); i++) {
		const struct process_snapshot *process = processes->pdata[i];

		plan.calls.processes[i] = (struct call_target){process->image, process->pid,
							       process->facts.lock_function};
	}
	return plan;
}

void follow_lock_probe_plan(struct lock_probe *probe, const struct lock_probe_plan *plan)
{
	for (int i = 0; i < MAX_PROBED_PROCESSES && plan->owners[i].image; i++)
		lock_probe_watch_owner(probe, &plan->owners[i]);
	lock_probe_watch_calls(probe, &plan->calls);
}
