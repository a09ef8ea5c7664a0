#include "runtime/jvm/pinning.h"

/* The JDK itself pins for moments, as when it loads a class. A sweep may chance on one of those. */
#define MIN_TIMES_SEEN 3

void jvm_pinning_init(struct jvm_pinning *pinning)
{
	const struct frame mark = {.function = (char *)PINNED_FRAME, .role = FRAME_RUNTIME};

	*pinning = (struct jvm_pinning){.mark = frame_new(&mark)};
}

void jvm_pinning_clear(struct jvm_pinning *pinning)
{
	frame_unref(pinning->mark);
	for (size_t i = 0; i < MAX_PINNING_SITES; i++)
		g_clear_pointer(&pinning->sites[i].frame, frame_unref);
}

/* A wait that the program asked for. Unless it is pinned, a virtual thread unmounts for those. */
static bool could_unmount(const struct wait_cause *cause)
{
	return cause->class >= CAUSE_RUNTIME_CALL && cause->shape >= JVM_WAIT_SLEEP;
}

void jvm_mark_pinned(const struct jvm_pinning *pinning, const struct thread_view *view,
		     GPtrArray *frames)
{
	const struct jvm_raw_stack *raw = view->runtime_copy;

	if (raw->has_virtual_thread && !view->is_hand_over && view->cause &&
	    could_unmount(view->cause) && frames->len)
		g_ptr_array_insert(frames, 0, frame_ref(pinning->mark));
}

void jvm_note_pinned(const struct jvm_pinning *pinning, struct java_thread *carrier,
		     const struct stack *stack)
{
	if (!carrier || !stack || stack->frames[0] != pinning->mark)
		return;
	g_clear_pointer(&carrier->pinned_in, frame_unref);
	carrier->pinned_in = frame_ref((struct frame *)stack_own_frame(stack));
}

/* A new site takes the place of one that has not been reported. */
static void count_site(struct jvm_pinning *pinning, struct frame *frame)
{
	struct pinning_site *rarest = pinning->sites;

	for (struct pinning_site *site = rarest; site < pinning->sites + MAX_PINNING_SITES;
	     site++) {
		if (site->frame && site->frame->function_id == frame->function_id) {
			site->times_seen = MIN(site->times_seen + 1, MIN_TIMES_SEEN);
			return;
		}
		rarest = site->times_seen < rarest->times_seen ? site : rarest;
	}
	if (rarest->times_seen < MIN_TIMES_SEEN) {
		g_clear_pointer(&rarest->frame, frame_unref);
		*rarest = (struct pinning_site){frame_ref(frame), 1};
	}
}

void jvm_count_pinned(struct jvm_pinning *pinning, const struct jvm_threads *threads)
{
	for_each_value(const struct java_thread, thread, threads->by_pointer)
		if (thread->virtual_id && thread->pinned_in && could_unmount(&thread->cause))
			count_site(pinning, thread->pinned_in);
}

void jvm_describe_pinning(const struct jvm_pinning *pinning, struct process_facts *facts)
{
	for (size_t i = 0; i < MAX_PINNING_SITES; i++) {
		if (pinning->sites[i].times_seen < MIN_TIMES_SEEN)
			continue;

		g_autofree char *place = frame_describe(pinning->sites[i].frame);

		process_facts_limit(facts,
				    "Virtual threads were pinned to their carriers while "
				    "they waited in %s. The time that others lost for "
				    "want of a carrier cannot be seen.",
				    place);
	}
}

/* The scheduler starts carriers on demand, up to its parallelism, and none for a pinned one. */
static unsigned int count_if_all_pinned(struct jvm_objects *objects,
					const struct jvm_threads *threads)
{
	const struct java_thread *any = NULL;
	unsigned int count = 0;

	for_each_value(const struct java_thread, thread, threads->by_pointer) {
		if (!thread->is_carrier)
			continue;
		if (!thread->virtual_id || !could_unmount(&thread->cause) ||
		    !jvm_has_lasted(thread, threads->swept_at))
			return 0;
		any = thread;
		count++;
	}
	if (!any)
		return 0;

	remote_addr carrier = jvm_root(jvm_walk_of(threads->vm), any->address,
				       threads->vm->config.offsets.thread_object);
	uint32_t parallelism = jvm_int_at(objects, carrier, "pool.parallelism");

	return parallelism && count >= parallelism ? count : 0;
}

void jvm_describe_carriers(struct jvm_objects *objects, const struct jvm_threads *threads,
			   struct process_facts *facts)
{
	facts->pinned_carriers = threads->has_carriers ? count_if_all_pinned(objects, threads) : 0;
	if (facts->pinned_carriers)
		process_facts_blind_spot(
			facts, "See what the pinned threads wait for.",
			"Every carrier was pinned, so no other virtual thread could "
			"run.");
}
