#include "resolve/task_blame.h"

static void blame_holder(struct task_poll *poll, const struct task_record *waiter, uint64_t ns,
			 unsigned int crowd_size, bool has_changed_hands)
{
	struct task_record *holder = find_record(poll, waiter->state.holder.thread);
	struct blame_event *blame = array_add(poll->image->resolved->blames);
	bool is_mutex = waiter->state.kind == WAIT_LOCK;

	blame->of = (struct attribution){.thread = waiter->state.of.thread,
					 .lock = waiter->state.of.lock};
	blame->time.hand_overs = has_changed_hands;
	/* A lock that is free and has waiters is held up by its heir, who is in the GVL's queue. */
	if (is_mutex && !waiter->state.task.is_summed &&
	    (!holder || holder->state.kind == WAIT_GVL))
		blame->time.gvl_ns = ns * crowd_size;
	if (waiter->state.task.is_summed &&
	    (holder ? holder->latest.state == TASK_READY : waiter->state.holder.needs_carrier))
		blame->time.stalled_ns = ns * crowd_size;
	if (!holder)
		return;
	blame->of = (struct attribution){stack_ref(stack_of_task(poll, holder)),
					 holder->latest.carrier ?: holder->state.of.thread,
					 waiter->state.of.lock, (double)(ns * crowd_size)};
	blame->time.ns = ns * crowd_size;
	blame->is_hand_over_sample = is_mutex;
	blame->activity = holder->state.activity;
	blame->inner_lock = is_mutex ? holder->state.of.lock : 0;
	if (poll->image->resolved->has_timeline)
		*(struct timed_span *)array_add(poll->image->resolved->spans) = (struct timed_span){
			{.thread = holder->state.of.thread, .lock = waiter->state.of.lock},
			.start = waiter->listed_at - ns,
			.end = waiter->listed_at,
			.is_hold = true};
}

/* The waiters of one lock at one task poll. */
struct crowd {
	const struct task_record *first;
	unsigned int count;
	bool has_changed_hands;
};

/* Then its wait is known to be no older than this task poll. A turn can leave no trace on it. */
static bool may_have_had_turn(const struct task_poll *poll, const struct task_record *waiter,
			      const struct holder *holder)
{
	const struct task_record *held_by = find_record(poll, holder->thread);
	bool is_in_no_block = holder->place == PLACE_LEFT || holder->place == PLACE_NO_BLOCK;

	if (holder->thread != waiter->state.holder.thread)
		return true;
	if (!held_by || held_by->moved_at != waiter->listed_at)
		return false;
	return !is_in_no_block || waiter->moved_at == waiter->listed_at;
}

void blame_holders(struct task_poll *poll, uint64_t ns)
{
	g_autoptr(GHashTable) crowds = g_hash_table_new_full(NULL, NULL, NULL, g_free);

	for_each_value(struct task_record, waiter, poll->records) {
		if (!waiter->state.of.lock || waiter->state.kind == WAIT_POOL || !tasks_in(waiter))
			continue;

		struct crowd *crowd =
			g_hash_table_lookup(crowds, NUMBER_KEY(waiter->state.of.lock));
		struct holder holder = crowd ? crowd->first->state.holder
					     : ask_holder(poll->image, &waiter->cause);

		if (!crowd) {
			crowd = g_memdup2(&(struct crowd){.first = waiter}, sizeof(*crowd));
			g_hash_table_insert(crowds, NUMBER_KEY(waiter->state.of.lock), crowd);
		}
		crowd->count += tasks_in(waiter);
		crowd->has_changed_hands |=
			waiter->has_restarted && waiter->met_at != waiter->listed_at;
		if (waiter->state.kind == WAIT_LOCK && !waiter->state.task.is_summed &&
		    waiter->state.wait_start != waiter->listed_at &&
		    may_have_had_turn(poll, waiter, &holder)) {
			count_wait(poll, waiter, true);
			waiter->state.wait_start = waiter->listed_at;
			crowd->has_changed_hands = true;
		}
		waiter->state.holder = holder;
	}
	for_each_value(const struct crowd, crowd, crowds)
		blame_holder(poll, crowd->first, ns, crowd->count, crowd->has_changed_hands);
}

static double gain(uint64_t now, uint64_t before)
{
	return (double)(now - MIN(before, now));
}

/* A task that seems to run may lack a CPU, or sleep in C: the carrier threads' times tell. */
void study_carriers(struct task_poll *poll, const GArray *raw_states)
{
	struct thread_times before = poll->carrier_times, *now = &poll->carrier_times;

	*now = (struct thread_times){0};
	poll->is_stopped = false;
	for_each_element(const struct raw_thread_state, raw_state, raw_states) {
		now->running_ns += raw_state->times.running_ns;
		now->stalled_ns += raw_state->times.stalled_ns;
		poll->is_stopped |= raw_state->phase == PHASE_BLOCKED &&
				    raw_state->cause.class == CAUSE_STOPPED;
	}

	double stalled = gain(now->stalled_ns, before.stalled_ns);
	double awake = stalled + gain(now->running_ns, before.running_ns);
	double total = MAX(MAX(awake, (double)poll->running_ns), 1);

	poll->running_ns = 0;
	for_each_element(struct blame_event, blame, poll->image->resolved->blames) {
		if (blame->of.thread < FIRST_TASK_ID || blame->activity != ACTIVITY_RUNNING)
			continue;
		blame->time.stalled_ns = MAX(blame->time.stalled_ns,
					     (uint64_t)((double)blame->time.ns * stalled / total));
		if (!blame->is_hand_over_sample)
			blame->time.blocked_ns =
				(uint64_t)((double)blame->time.ns * (1 - awake / total));
	}
}
