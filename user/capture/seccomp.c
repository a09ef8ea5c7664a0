#include "capture/seccomp.h"

#include <errno.h>
#include <linux/bpf.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/base.h"

/* Each makes a call that the kernel itself refuses as invalid. */
static void call_bpf(void)
{
	syscall(SYS_bpf, BPF_PROG_LOAD, NULL, 0, NULL, 0);
}

static void call_perf_event_open(void)
{
	syscall(SYS_perf_event_open, NULL, 0, 0, 0, ~0UL);
}

/* In a child, since a filter may kill the caller, as systemd's does by default. */
static enum seccomp_action try_call(void (*call)(void))
{
	g_autofree char *own = read_text_file("/proc/self", "status");
	int status = 0;

	if (!number_after(own, "\nSeccomp:"))
		return SECCOMP_ALLOWS;

	/* If it is ignored, no status is kept. */
	sighandler_t old_handler = signal(SIGCHLD, SIG_DFL);
	pid_t child = fork();

	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0);
		call();
		_exit(errno == EPERM || errno == ENOSYS);
	}
	if (child > 0)
		waitpid(child, &status, 0);
	(void)signal(SIGCHLD, old_handler);
	if (WIFSIGNALED(status))
		return WTERMSIG(status) == SIGSYS ? SECCOMP_KILLS : SECCOMP_ALLOWS;
	return WEXITSTATUS(status) ? SECCOMP_REFUSES : SECCOMP_ALLOWS;
}

enum seccomp_action seccomp_on_bpf(void)
{
	return try_call(call_bpf);
}

enum seccomp_action seccomp_on_perf_events(void)
{
	return try_call(call_perf_event_open);
}
