#include "analyze/cpu_shortage.h"

#include "analyze/shares.h"

/* Some queueing is normal on any shared machine, so these are higher than for a lock. */
static const double MIN_CPU_SHARE = 0.30;
static const double MIN_STALL_PER_SECOND = 0.25;
/* A limit that throttles for this part of the time is the cause, whatever else runs. */
static const double MIN_THROTTLED_SHARE = 0.10;
/* A job that had this part of its CPUs' busy time would gain little if all else stopped. */
static const double MIN_OWN_SHARE = 0.75;

struct job {
	uint32_t id;
	GPtrArray *processes;
	const struct process_snapshot *throttled; /* any that is; or NULL */
};

/* A process's time, or a job's. */
struct cpu_time {
	double watched;
	double working;
	double lost;
};

static void job_clear(void *job)
{
	g_ptr_array_unref(((struct job *)job)->processes);
}

static GArray *jobs_of(const GPtrArray *processes)
{
	GArray *jobs = array_new(sizeof(struct job), job_clear);
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);

	for_each_pointer(struct process_snapshot, process, processes) {
		uint32_t id = process->job ?: process->id;

		if (!g_hash_table_contains(places, NUMBER_KEY(id))) {
			*(struct job *)array_add(jobs) =
				(struct job){id, .processes = g_ptr_array_new()};
			count_up(places, id, jobs->len);
		}

		struct job *job = &g_array_index(jobs, struct job, count_up(places, id, 0) - 1);

		g_ptr_array_add(job->processes, process);
		if (process->facts.throttled_seconds >
		    MIN_THROTTLED_SHARE * process->watched_seconds)
			job->throttled = job->throttled ?: process;
	}
	return jobs;
}

/* Threads that wake together queue briefly even for CPUs that are mostly idle. */
static struct cpu_time time_of(const struct job *job, const struct process_snapshot *process)
{
	double brief = job->throttled ? 0 : process->burst_seconds;

	return (struct cpu_time){process->watched_seconds, working_seconds(process),
				 MAX(starved_seconds(process) - brief, 0)};
}

static bool is_short(struct cpu_time time)
{
	return time.lost >= MIN_LOST_SECONDS && time.lost >= MIN_STALL_PER_SECOND * time.watched &&
	       time.lost >= MIN_CPU_SHARE * time.working;
}

static struct cpu_shortage cause_of(const struct job *job)
{
	struct cpu_split split = {0};

	if (job->throttled)
		return (struct cpu_shortage){SHORTAGE_LIMIT,
					     .key = job->throttled->facts.cpu_limit ?: job->id};
	for_each_pointer(const struct process_snapshot, process, job->processes)
		cpu_split_add(&split, process->cpu_split);
	if (split.behind_own_job > MIN_OWN_SHARE * (split.behind_own_job + split.behind_others))
		return (struct cpu_shortage){SHORTAGE_OWN_WORK, .key = job->id};
	return (struct cpu_shortage){.cause = SHORTAGE_OTHER_WORK};
}

static void add_to(GArray *shortages, struct cpu_shortage cause, const GPtrArray *processes)
{
	struct cpu_shortage *shortage = NULL;

	for_each_element(struct cpu_shortage, known, shortages)
		if (known->cause == cause.cause && known->key == cause.key)
			shortage = known;
	if (!shortage) {
		shortage = array_add(shortages);
		*shortage = (struct cpu_shortage){cause.cause, cause.key, g_ptr_array_new()};
	}
	g_ptr_array_extend(shortage->processes, (GPtrArray *)processes, NULL, NULL);
}

/* A build's compilers each live too briefly to lose much, so the job is judged as a whole too. */
static void add_job(GArray *shortages, const struct job *job)
{
	g_autoptr(GPtrArray) hit = g_ptr_array_new();
	struct cpu_time whole = {0};

	for_each_pointer(const struct process_snapshot, process, job->processes) {
		struct cpu_time time = time_of(job, process);

		whole = (struct cpu_time){MAX(whole.watched, time.watched),
					  whole.working + time.working, whole.lost + time.lost};
	}
	for_each_pointer(struct process_snapshot, process, job->processes) {
		struct cpu_time time = time_of(job, process);

		if (is_short(time) ||
		    (is_short(whole) && time.lost > 0 && time.lost >= MIN_CPU_SHARE * time.working))
			g_ptr_array_add(hit, process);
	}
	if (hit->len)
		add_to(shortages, cause_of(job), hit);
}

static int worst_hit_first(const void *left, const void *right)
{
	const struct process_snapshot *a = *(struct process_snapshot *const *)left;
	const struct process_snapshot *b = *(struct process_snapshot *const *)right;

	return descending(b->exited, a->exited)
		       ?: descending(a->cpu_split.behind_own_job + a->cpu_split.behind_others,
				     b->cpu_split.behind_own_job + b->cpu_split.behind_others);
}

static void shortage_clear(void *shortage)
{
	g_ptr_array_unref(((struct cpu_shortage *)shortage)->processes);
}

GArray *find_cpu_shortages(const GPtrArray *processes)
{
	GArray *shortages = array_new(sizeof(struct cpu_shortage), shortage_clear);
	g_autoptr(GArray) jobs = jobs_of(processes);

	for_each_element(const struct job, job, jobs)
		add_job(shortages, job);
	for_each_element(struct cpu_shortage, shortage, shortages)
		g_ptr_array_sort(shortage->processes, worst_hit_first);
	return shortages;
}
