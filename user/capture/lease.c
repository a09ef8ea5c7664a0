#include "capture/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_STACK_BYTES 65536

struct lease {
	struct lease_terms terms;
	pid_t child;
	int answer[2]; /* a pipe, for the result of `attach` */
	_Alignas(16) char stack[CHILD_STACK_BYTES];
};

/* Its copies would keep connections open, and other probes attached. */
static void close_other_descriptors(const struct lease *lease)
{
	for (unsigned int first = 0, kept = 0; kept != UINT_MAX; first = kept + 1) {
		kept = (unsigned int)lease->answer[1] >= first ? (unsigned int)lease->answer[1]
							       : UINT_MAX;
		for (int i = 0; i < LEASE_DESCRIPTORS; i++)
			if ((unsigned int)lease->terms.descriptors[i] >= first)
				kept = MIN(kept, (unsigned int)lease->terms.descriptors[i]);
		if (kept > first)
			syscall(SYS_close_range, first, kept - 1, 0);
	}
}

/* No other signal ends a process that is stopped. */
static bool be_killed_in(double seconds)
{
	const struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
	const long second = (long)NS_PER_SECOND, ns = MAX((long)(seconds * NS_PER_SECOND), 1);
	const struct itimerspec when = {.it_value = {ns / second, ns % second}};
	int timer;

	return !syscall(SYS_timer_create, CLOCK_MONOTONIC, &death, &timer) &&
	       !syscall(SYS_timer_settime, timer, 0, &when, NULL);
}

/* It shares errno with the thread that started it, so nothing may fail after the answer. */
static int hold(void *data)
{
	const struct lease *lease = data;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "waitwho-probe");
	close_other_descriptors(lease);

	int problem = be_killed_in(lease->terms.seconds) ? 0 : errno;
	bool has_timer = !problem;

	if (has_timer)
		problem = lease->terms.attach(lease->terms.context);
	syscall(SYS_write, lease->answer[1], &problem, sizeof(problem));
	if (has_timer)
		syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
	return 0;
}

/* It copies no memory, takes no signal that it can refuse, and sends none at its end. */
static pid_t start_child(struct lease *lease)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	pid_t child = clone(hold, lease->stack + sizeof(lease->stack), CLONE_VM, lease);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return child;
}

struct lease *lease_start(const struct lease_terms *terms, int *problem)
{
	struct lease *lease = g_new(struct lease, 1);
	bool has_answer = false;

	lease->terms = *terms;
	lease->child = -1;
	*problem = 0;
	if (!pipe2(lease->answer, O_CLOEXEC)) {
		lease->child = start_child(lease);
		close(lease->answer[1]);
		has_answer =
			TEMP_FAILURE_RETRY(read(lease->answer[0], problem, sizeof(*problem))) > 0;
		close(lease->answer[0]);
	}
	if (!has_answer)
		g_clear_pointer(&lease, lease_end);
	return lease;
}

void lease_end(struct lease *lease)
{
	if (lease && lease->child > 0) {
		kill(lease->child, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(lease->child, NULL, __WCLONE));
	}
	g_free(lease);
}
