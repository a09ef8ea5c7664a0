#include "runtime/native/dead_ends.h"

#include <sys/syscall.h>

#include "process/status.h"

static bool is_in_untimed_futex(const struct raw_thread_state *thread)
{
	return thread->phase == PHASE_BLOCKED && thread->cause.syscall == SYS_futex &&
	       !(thread->cause.flags & CAUSE_TIMED);
}

/* glibc's pthread_join waits for the kernel to clear the id in the other thread's pthread_t. */
thread_id joined_by(const struct runtime_context *context, const struct raw_thread_state *thread)
{
	remote_addr futex = thread->regs.value[FIRST_ARGUMENT];
	uint32_t tid;

	if (!is_in_untimed_futex(thread) || thread->cause.class != CAUSE_FUTEX ||
	    !(thread->cause.flags & CAUSE_SHARED) ||
	    !process_read(context->process, futex, &tid, sizeof(tid)))
		return 0;

	const struct raw_thread_state *joined =
		g_hash_table_lookup(context->threads, NUMBER_KEY(tid));

	return joined && joined->regs.thread_pointer - futex + PTHREAD_REACH < 2ULL * PTHREAD_REACH
		       ? joined->who.serial
		       : 0;
}

bool are_all_stuck(struct dead_end *known, const struct runtime_context *context,
		   fellow_test *waits_for_fellow, void *state)
{
	struct process_status status;

	if (known->is_checked)
		return known->are_all_stuck;
	*known = (struct dead_end){.is_checked = true};
	for_each_value(const struct raw_thread_state, thread, context->threads)
		if (!is_in_untimed_futex(thread) ||
		    thread->time < thread->wait_start + MIN_AGREEMENT_NS ||
		    !waits_for_fellow(state, thread))
			return false;

	/* A thread that is not watched may be the holder. */
	g_autofree char *stat = process_read_proc(context->process, "stat");

	known->are_all_stuck = stat && parse_process_stat(stat, &status) &&
			       status.threads == g_hash_table_size(context->threads);
	return known->are_all_stuck;
}
