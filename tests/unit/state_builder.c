#include "state_builder.h"

#include "analyze/idle_pools.h"

struct raw_thread_state raw_state_of(thread_id thread, uint64_t time, uint64_t running_ns)
{
	return (struct raw_thread_state){
		.who = {.serial = thread, .pid = 101, .tid = 100 + thread, .inner_tid = thread},
		.time = time,
		.times = {.running_ns = running_ns},
		.name = "worker",
	};
}

static void builder_free(void *data)
{
	struct state_builder *builder = data;

	process_state_unref(builder->process_state);
	totals_free(builder->total);
	resolved_events_unref(builder->resolved);
	g_free(builder);
}

struct state_builder *builder_new(void)
{
	struct state_builder *builder = g_new(struct state_builder, 1);
	const struct raw_thread_state first = raw_state_of(1, START, 0);

	*builder = (struct state_builder){process_state_new(&(struct process_start){
						  1, 101, 0, seconds_from_ns(START), START}),
					  totals_new(MAX_STACKS), resolved_events_new(), START};
	process_state_apply_raw(builder->process_state, THREAD_SEEN, &first);
	return scoped(builder, builder_free);
}

static struct attribution attribute(struct state_builder *builder, thread_id thread,
				    remote_addr lock, const char *stack, uint64_t ns)
{
	if (lock)
		resolved_events_mention(
			builder->resolved,
			&(struct lock_identity){lock, WAIT_LOCK, "mutex", .name = NULL});
	return (struct attribution){stack_ref(stack_of(stack)), thread, lock, (double)ns};
}

struct timed_wait *builder_lock_wait(struct state_builder *builder, thread_id thread,
				     remote_addr lock, const char *stack, uint64_t ns)
{
	struct timed_wait *wait = array_add(builder->resolved->waits);

	process_state_apply(builder->process_state,
			    &(struct process_event){THREAD_BLOCKED, .blocked = {thread, ns}});
	wait->of = attribute(builder, thread, lock, stack, ns);
	wait->kind = WAIT_LOCK;
	wait->time = (struct wait_counter){.ns = ns, .longest_ns = ns, .ended = 1};
	return wait;
}

struct timed_wait *builder_wait(struct state_builder *builder, thread_id thread,
				enum wait_kind kind, uint64_t ns)
{
	struct timed_wait *wait = builder_lock_wait(builder, thread, 0, "", ns);

	wait->kind = kind;
	return wait;
}

struct blame_event *builder_blame(struct state_builder *builder, thread_id holder, remote_addr lock,
				  const char *stack, uint64_t ns)
{
	struct blame_event *blame = array_add(builder->resolved->blames);

	blame->of = attribute(builder, holder, lock, stack, ns);
	blame->time = (struct blame_counter){.ns = ns, .hand_overs = 1};
	blame->is_hand_over_sample = true;
	return blame;
}

struct thread_state *builder_see(struct state_builder *builder, thread_id thread,
				 enum activity activity, const char *stack)
{
	struct thread_state *state = array_add(builder->resolved->thread_states);

	*state = (struct thread_state){.of = attribute(builder, thread, 0, stack, 0),
				       .activity = activity};
	return state;
}

struct thread_state *builder_see_waiter(struct state_builder *builder, thread_id thread,
					thread_id holder, const char *stack, uint64_t ns)
{
	struct timed_wait *so_far = builder_lock_wait(builder, thread, THE_LOCK, stack, ns);
	struct thread_state *state = array_add(builder->resolved->thread_states);
	double age = seconds_from_ns(builder->now + ns - START);

	so_far->wait = 1;
	so_far->time = (struct wait_counter){.ns = ns};
	*state = (struct thread_state){
		.of = attribute(builder, thread, THE_LOCK, stack, 0),
		.activity = ACTIVITY_LOCKING,
		.wait = 1,
		.wait_start = START,
		.age_seconds = age,
		.unblamed_seconds = age,
		.holder = {.status = holder ? HOLDER_ALIVE : HOLDER_UNKNOWN, .thread = holder},
	};
	return state;
}

static void sweep(struct state_builder *builder, uint64_t ns, bool is_current)
{
	builder->now += ns;
	builder->resolved->time = builder->now;
	builder->resolved->is_current = is_current;
	process_state_apply(
		builder->process_state,
		&(struct process_event){PROCESS_RESOLVED, .resolved = builder->resolved});
	resolved_events_unref(builder->resolved);
	builder->resolved = resolved_events_new();
}

void builder_sweep(struct state_builder *builder, uint64_t ns)
{
	sweep(builder, ns, true);
}

void builder_sweep_old_image(struct state_builder *builder, uint64_t ns)
{
	sweep(builder, ns, false);
}

static const struct process_snapshot *snapshot_of(const struct state_builder *builder,
						  bool is_stale)
{
	totals_add(builder->total,
		   scoped(process_state_end_interval(builder->process_state), totals_free));
	return scoped(count_followers_as_idle(process_state_snapshot(builder->process_state,
								     builder->total, is_stale)),
		      process_snapshot_free);
}

const struct process_snapshot *builder_snapshot(const struct state_builder *builder)
{
	return snapshot_of(builder, false);
}

const struct process_snapshot *builder_stale_snapshot(const struct state_builder *builder)
{
	return snapshot_of(builder, true);
}

const char *limits_of(const struct process_snapshot *process)
{
	GString *all = g_string_new("");

	for_each_pointer(const char, limit, process->facts.limits)
		g_string_append(all, limit);
	return scoped_text(g_string_free(all, false));
}
