#include "resolve/event_loops.h"

#include <sys/syscall.h>

#include "process/polled.h"
#include "resolve/loop_roles.h"
#include "resolve/wait_objects.h"
#include "runtime/native/syscalls.h"

/* Of a block that began before the attach, and so shows only in the thread's frames. */
static const double MIN_UNTIMED_SECONDS = 0.2;
/* The daemon asks no more often than this what a thread polls. */
#define UNASKED_GAP_NS 5000000000ULL
/* As long as the daemon's window. */
#define LATEST_ACTIVITY_NS 20000000000ULL
#define HINT_GAP_NS 60000000000ULL
#define MIN_BLOCKS 10
#define MAX_LOOPS 256

struct event_loop {
	uint64_t counted_ns;
	uint32_t counted_absences;
	uint64_t poll;		/* that it was last asked about */
	uint64_t asked_at;	/* likewise */
	bool serves;		/* the answer */
	uint64_t examined_wait; /* the start of the latest wait whose frames were asked for */
	uint64_t swept_at;
	/* In the latest absence that a sweep found. */
	struct thread_activity latest;
	uint64_t latest_at;
};

struct event_loops {
	GHashTable *by_thread;
	uint64_t swept_at;
	int hint;
	bool is_hint_certain;
	uint64_t sought_at;
};

static void forget_latest(struct event_loop *loop)
{
	stack_unref(loop->latest.stack);
	wait_object_unref(loop->latest.object);
	loop->latest = (struct thread_activity){0};
}

static void event_loop_free(void *loop)
{
	forget_latest(loop);
	g_free(loop);
}

struct event_loops *event_loops_new(void)
{
	struct event_loops *loops = g_new0(struct event_loops, 1);

	loops->by_thread = g_hash_table_new_full(NULL, NULL, NULL, event_loop_free);
	loops->hint = -1;
	return loops;
}

void event_loops_free(struct event_loops *loops)
{
	g_hash_table_unref(loops->by_thread);
	g_free(loops);
}

static struct event_loop *loop_of(struct event_loops *loops, thread_id thread, bool adds)
{
	if (adds && g_hash_table_size(loops->by_thread) < MAX_LOOPS &&
	    !g_hash_table_contains(loops->by_thread, NUMBER_KEY(thread)))
		g_hash_table_insert(loops->by_thread, NUMBER_KEY(thread),
				    g_new0(struct event_loop, 1));
	return g_hash_table_lookup(loops->by_thread, NUMBER_KEY(thread));
}

/* Idle threads have no stacks. A first thread that is not in the only epoll set may be a loop's. */
static void look_at_first_thread(struct event_loops *loops, const struct survey *survey,
				 const struct swept_thread *thread)
{
	const struct raw_thread_state *raw_state = thread->raw_state;

	if (!survey->raw->wants_detail || thread->state->of.stack ||
	    (pid_t)raw_state->who.tid != survey->image->pid)
		return;

	struct event_loop *loop = loop_of(loops, raw_state->who.serial, true);

	if (!loop || loop->examined_wait == raw_state->wait_start)
		return;
	loop->examined_wait = raw_state->wait_start;

	g_autoptr(GArray) sets = epoll_sets(survey->image->context.process);

	if (sets->len > (raw_state->loop.poll == POLL_EPOLL))
		look_closer(survey->inspector, raw_state, thread->state);
}

/* BPF has seen no poll of a loop that was away at the attach, or only its handler's. */
static uint64_t untimed_absence_ns(struct event_loops *loops, const struct survey *survey,
				   const struct swept_thread *thread)
{
	const struct raw_thread_state *raw_state = thread->raw_state;
	const struct thread_state *state = thread->state;

	if (raw_state->phase != PHASE_BLOCKED || state->age_seconds < MIN_UNTIMED_SECONDS ||
	    state->activity == ACTIVITY_STOPPED || raw_state->cause.syscall == SYS_io_uring_enter)
		return 0;
	look_at_first_thread(loops, survey, thread);
	if (!state->of.stack && state->activity != ACTIVITY_WAITING_FOR_WORK &&
	    is_task_worker(survey, thread))
		find_stack(survey, thread);
	if (!state->of.stack)
		return 0;

	bool may_be_own_poll = polls_or_accepts(&raw_state->cause);

	return count_loop_frames(state->of.stack) > may_be_own_poll ||
			       blocks_in_task(survey, thread)
		       ? (uint64_t)(state->age_seconds * NS_PER_SECOND)
		       : 0;
}

/* Then another thread polls while this one works, as in Jetty or Go. */
static bool shares_poll(const struct survey *survey, const struct raw_thread_state *thread)
{
	for_each_element(const struct raw_thread_state, other, survey->raw->raw_states)
		if (other != thread && thread->loop.poll && other->loop.poll == thread->loop.poll &&
		    other->loop.argument == thread->loop.argument)
			return true;
	return false;
}

static bool has_loop_frame(const struct survey *survey, const struct swept_thread *thread)
{
	for_each_element(const struct loop_absence, sample, survey->image->resolved->absences)
		if (sample->of.thread == thread->state->of.thread &&
		    count_loop_frames(sample->of.stack))
			return true;
	return count_loop_frames(thread->state->of.stack) > 0;
}

static bool is_event_loop(struct event_loop *loop, const struct survey *survey,
			  const struct swept_thread *thread)
{
	const struct raw_events *raw = survey->raw;
	const struct loop_times *times = &thread->raw_state->loop;
	uint64_t poll = hash_mix(times->poll, times->poll == POLL_EPOLL ? times->argument : 0);
	bool has_tasks = times->poll == POLL_TASKS || is_task_worker(survey, thread);

	/* A worker's tasks wait for it, whoever polls meanwhile. */
	if (has_tasks)
		poll = POLL_TASKS;
	else if (shares_poll(survey, thread->raw_state))
		return false;
	if ((!loop->serves || loop->poll != poll) &&
	    (raw->wants_detail || raw->sweep_time >= loop->asked_at + UNASKED_GAP_NS)) {
		loop->serves = has_tasks ? has_other_tasks(survey, thread)
					 : serves_connections(survey, thread,
							      has_loop_frame(survey, thread));
		loop->poll = poll;
		loop->asked_at = raw->sweep_time;
	}
	return loop->serves && loop->poll == poll;
}

static bool is_away_in(const struct survey *survey, thread_id thread, uint32_t wait)
{
	const struct known_wait *known = find_known_wait(survey->inspector->stacks, thread, wait);

	return known && known->is_away;
}

/* Each long block stands for its own time. However it looks, none outside the poll is idle. */
static void add_blocks(const struct survey *survey, const struct swept_thread *thread, bool is_open)
{
	struct resolved_events *resolved = survey->image->resolved;
	struct thread_state *state = thread->state;
	struct known_wait *open =
		is_open && thread->raw_state->phase == PHASE_BLOCKED
			? find_known_wait(survey->inspector->stacks, state->of.thread, state->wait)
			: NULL;

	if (open) {
		open->is_away = true;
		state->kind = state->kind == WAIT_IDLE ? WAIT_AWAIT : state->kind;
	}
	for_each_element(struct timed_wait, wait, resolved->waits) {
		if (wait->of.thread != state->of.thread ||
		    !is_away_in(survey, wait->of.thread, wait->wait))
			continue;
		wait->kind = wait->kind == WAIT_IDLE ? WAIT_AWAIT : wait->kind;
		if (wait->of.stack && (is_open || wait->time.longest_ns >= MIN_ABSENCE_NS / 2))
			((struct loop_absence *)array_add(resolved->absences))->of =
				(struct attribution){stack_ref(wait->of.stack), wait->of.thread,
						     .weight = (double)wait->time.ns};
	}
	for_each_element(struct timed_span, span, resolved->spans)
		if (span->of.thread == state->of.thread && span->kind == WAIT_IDLE &&
		    is_away_in(survey, span->of.thread, span->wait))
			span->kind = WAIT_AWAIT;
}

static void note_latest(struct event_loop *loop, const struct survey *survey,
			const struct swept_thread *thread, uint64_t open_ns)
{
	forget_latest(loop);
	loop->latest = thread_activity_of(thread->state);
	stack_ref(loop->latest.stack);
	loop->latest.object =
		wait_object_ref(wait_object_of(survey->image, thread->state, thread->raw_state));
	loop->latest.age_seconds = seconds_from_ns(open_ns);
	loop->latest_at = survey->raw->sweep_time;
}

/* Until BPF knows a scheduler, it takes a worker that leaves the poll to another to be away. */
static const struct loop_times *times_of(const struct survey *survey,
					 const struct swept_thread *thread)
{
	static const struct loop_times none;
	const struct loop_times *times = &thread->raw_state->loop;

	return times->poll && times->poll != POLL_TASKS && is_task_worker(survey, thread) ? &none
											  : times;
}

static void follow_thread(struct event_loops *loops, const struct survey *survey,
			  const struct swept_thread *thread)
{
	const struct loop_times *times = times_of(survey, thread);
	uint64_t now = survey->raw->sweep_time;
	uint64_t open_ns = times->open_ns >= MIN_ABSENCE_NS
				   ? times->open_ns
				   : untimed_absence_ns(loops, survey, thread);
	uint64_t total_ns = times->away_ns + open_ns;
	struct event_loop *loop = loop_of(loops, thread->state->of.thread, total_ns > 0);

	if (!loop)
		return;

	uint64_t most_ns = loops->swept_at ? now - loops->swept_at + MIN_ABSENCE_NS : 0;
	struct loop_absence absence = {
		.of.thread = thread->state->of.thread,
		.ns = MIN(total_ns - MIN(loop->counted_ns, total_ns), most_ns),
		.longest_ns = MAX(times->longest_ns, open_ns),
		.ended = times->absences - MIN(loop->counted_absences, times->absences),
	};
	/* Only a select that is in progress shows what it polls. */
	bool is_due = absence.ns || (total_ns && !loop->serves && times->poll == POLL_SETS &&
				     survey->raw->wants_detail);

	/* The longest is lost with any sweep that a busy worker has skipped. */
	absence.longest_ns =
		MAX(absence.longest_ns, absence.ns / MAX(absence.ended + (open_ns > 0), 1));
	loop->swept_at = now;
	loop->counted_ns = total_ns;
	loop->counted_absences = times->absences;
	loop->latest.age_seconds = 0;
	if (open_ns && !thread->state->of.stack && (loop->serves || survey->raw->wants_detail))
		look_closer(survey->inspector, thread->raw_state, thread->state);
	if (!is_due || !is_event_loop(loop, survey, thread) || !absence.ns)
		return;
	g_array_append_val(survey->image->resolved->absences, absence);
	add_blocks(survey, thread, open_ns);
	if (open_ns)
		note_latest(loop, survey, thread, open_ns);
}

bool event_loops_hint(const struct event_loops *loops, struct loop_hint *hint)
{
	hint->epoll = loops->hint;
	hint->is_certain = loops->is_hint_certain;
	return loops->hint >= 0;
}

/* The daemon spends nothing on a process that has hardly run. */
static bool does_all_the_work(const struct raw_events *raw, const struct raw_thread_state *thread)
{
	uint64_t all_ns = 0;

	if (!raw->wants_detail && thread->times.running_ns < MIN_ABSENCE_NS &&
	    thread->wait < MIN_BLOCKS)
		return false;
	for_each_element(const struct raw_thread_state, other, raw->raw_states)
		all_ns += other->times.running_ns;
	return raw->raw_states->len == 1 || 3 * thread->times.running_ns > 2 * all_ns;
}

static void seek_hint(struct event_loops *loops, const struct survey *survey,
		      const struct swept_thread *first)
{
	const struct raw_events *raw = survey->raw;
	const struct loop_times *times = &first->raw_state->loop;
	unsigned int frames = count_loop_frames(first->state->of.stack);
	bool is_unknown = times->poll ? frames > 1 && !times->open_ns && first->state->is_waiting
				      : frames || does_all_the_work(raw, first->raw_state);

	if (!is_unknown || (loops->sought_at && raw->sweep_time < loops->sought_at + HINT_GAP_NS))
		return;
	loops->sought_at = raw->sweep_time;
	loops->hint = find_serving_epoll(survey, frames);
	loops->is_hint_certain = frames;
}

static gboolean has_ended(void *thread, void *loop, void *now)
{
	(void)thread;
	return ((struct event_loop *)loop)->swept_at != *(uint64_t *)now;
}

void survey_event_loops(struct event_loops *loops, const struct survey *survey)
{
	struct process_facts *facts = &survey->image->facts;
	GArray *absences = survey->image->resolved->absences;

	loops->hint = -1;
	for_each_element(const struct swept_thread, thread, survey->threads) {
		if (!thread->raw_state)
			continue;
		follow_thread(loops, survey, thread);
		if (is_first_thread(survey, thread))
			seek_hint(loops, survey, thread);
	}
	loops->swept_at = survey->raw->sweep_time;
	g_hash_table_foreach_remove(loops->by_thread, has_ended, &loops->swept_at);
	for (guint i = absences->len; i-- > 0;) {
		const struct event_loop *loop = loop_of(
			loops, g_array_index(absences, struct loop_absence, i).of.thread, false);

		if (!loop || !loop->serves)
			g_array_remove_index_fast(absences, i);
	}
	g_clear_pointer(&facts->event_loops, g_array_unref);
	for_each_value(struct event_loop, loop, loops->by_thread) {
		if (loops->swept_at > loop->latest_at + LATEST_ACTIVITY_NS)
			forget_latest(loop);
		if (!loop->latest.thread)
			continue;
		facts->event_loops = facts->event_loops ?: activities_new();
		activities_add(facts->event_loops, &loop->latest);
	}
}
