#include "resolve/task_records.h"

struct task_record *find_record(const struct task_poll *poll, thread_id id)
{
	return g_hash_table_lookup(poll->records, NUMBER_KEY(id));
}

void explain_task(struct task_poll *poll, struct task_record *record)
{
	struct wait_meaning meaning = {.kind = WAIT_CPU, .activity = ACTIVITY_RUNNING};

	if (record->latest.state >= TASK_IN_NATIVE_CODE && record->state.task.is_idle)
		meaning = ask_meaning(poll->image, &record->cause);
	else if (record->latest.state >= TASK_IN_NATIVE_CODE)
		meaning = meaning_at(poll->splits, record->state.of.thread, &record->cause,
				     record->state.of.stack, record->pool);
	record->state.kind = meaning.kind;
	record->state.activity = meaning.activity;
	record->state.timed = meaning.timed;
	record->state.of.lock = resolved_events_mention(poll->image->resolved, meaning.lock);
}

struct stack *stack_of_task(struct task_poll *poll, struct task_record *record)
{
	if (record->has_stack)
		return record->state.of.stack;

	const struct runtime *managed = &poll->image->managed;
	const struct user_regs regs = {.thread_pointer = record->latest.handle};
	g_autofree struct runtime_copy *copy = g_new(struct runtime_copy, 1);
	g_autoptr(GPtrArray) frames = frame_list_new();
	const struct thread_view view = {
		.regs = &regs,
		.cause = &record->cause,
		.runtime_copy = copy,
		.runtime_size = managed->ops->copy_frames(managed->state, &regs, copy),
	};

	refine_by_frames(poll->image, &view, &record->cause);
	managed->ops->add_frames(managed->state, &view, frames);
	record->state.of.stack = stack_new(frames);
	record->has_stack = true;
	record->pool = note_request_state(poll->requests, record->state.of.thread, &view,
					  record->state.of.stack);
	managed->ops->study_wait(managed->state, &view, record->state.of.stack);
	explain_task(poll, record);
	return record->state.of.stack;
}

void count_wait(struct task_poll *poll, struct task_record *record, bool has_ended)
{
	uint64_t ns = record->uncounted_ns,
		 length_ns = record->listed_at - record->state.wait_start;
	uint64_t span_ns = record->uncounted_span_ns;

	if ((record->latest.state != TASK_WAITING && record->latest.state != TASK_READY) ||
	    (record->state.task.is_summed && !ns))
		return;
	/* Again, since a sweep may have taken the resolved events. */
	explain_task(poll, record);
	*(struct timed_wait *)array_add(poll->image->resolved->waits) = (struct timed_wait){
		.of = {stack_ref(record->state.of.stack), record->state.of.thread,
		       record->state.of.lock, (double)ns},
		.kind = record->state.kind,
		.time = {.ns = ns,
			 .runnable_ns = record->state.kind == WAIT_CPU ? ns : 0,
			 .longest_ns = length_ns,
			 .ended = has_ended,
			 .finished = has_ended,
			 .finished_ns = has_ended ? length_ns : 0},
		.bucket = duration_bucket(length_ns),
	};
	if (poll->image->resolved->has_timeline)
		*(struct timed_span *)array_add(poll->image->resolved->spans) =
			(struct timed_span){{stack_ref(record->state.of.stack),
					     record->state.of.thread, record->state.of.lock, 0},
					    record->state.kind,
					    .start = record->listed_at - span_ns,
					    record->listed_at,
					    record->listed_at,
					    .goes_on = length_ns >= span_ns};
	record->uncounted_ns = record->uncounted_span_ns = 0;
}
