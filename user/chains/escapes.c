#include "chains/escapes.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "runtime/native/syscalls.h"

/* A thread that sleeps for longer only keeps the process alive. */
static const double MAX_ACTIVE_SLEEP_SECONDS = 60;
#define MAX_SEARCHED_THREADS 256
#define CAUGHT_LABEL "\nSigCgt:"

static bool catches_alarm(const struct process *process)
{
	g_autofree char *status = process_read_proc(process, "status");
	const char *caught = status ? strstr(status, CAUGHT_LABEL) : NULL;

	return caught &&
	       g_ascii_strtoull(caught + strlen(CAUGHT_LABEL), NULL, 16) >> (SIGALRM - 1) & 1;
}

static bool has_alarm(struct reached_process *process)
{
	if (!catches_alarm(process->process))
		return false;

	g_autofree char *timers = process_read_proc(process->process, "timers");
	const GArray *threads = reached_threads(process);

	return (timers && strstr(timers, "signal: " G_STRINGIFY(SIGALRM) "/")) ||
	       (threads->len && g_array_index(threads, struct raw_thread_state, 0).has_alarm);
}

bool has_outside_timeout(struct reached_process *process, const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth; i++)
		if (g_str_has_prefix(stack->frames[i]->function, "Timeout") ||
		    g_str_has_prefix(stack->frames[i]->function, "Rack::Timeout"))
			return true;
	return has_alarm(process);
}

static bool is_active(struct reached_process *process, const struct raw_thread_state *thread)
{
	const struct thread_look *look = reached_look(process, (pid_t)thread->who.tid);

	if (!look || thread->phase != PHASE_BLOCKED)
		return look != NULL;
	return has_own_frame(look->activity.stack) &&
	       (look->activity.has_timeout ||
		common_syscall(thread->cause.syscall) == SYS_clock_nanosleep) &&
	       timeout_of(process->process, thread) < MAX_ACTIVE_SLEEP_SECONDS;
}

bool has_other_active_thread(struct reached_process *process, pid_t tid)
{
	const GArray *threads = reached_threads(process);

	if (threads->len > MAX_SEARCHED_THREADS)
		return true;
	for_each_element(const struct raw_thread_state, thread, threads)
		if ((pid_t)thread->who.tid != tid && is_active(process, thread))
			return true;
	return false;
}
