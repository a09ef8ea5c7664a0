#include "capture/breakpoint.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lines.h"

static int open_disabled(const struct breakpoint *breakpoint)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_BREAKPOINT,
		.bp_type = breakpoint->is_on_code ? HW_BREAKPOINT_X : HW_BREAKPOINT_W,
		.bp_addr = breakpoint->address,
		.bp_len = HW_BREAKPOINT_LEN_8,
		.sample_period = WATCH_PERIOD,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.remove_on_exec = 1,
	};

	return (int)syscall(SYS_perf_event_open, &attributes, breakpoint->tid, -1, -1,
			    PERF_FLAG_FD_CLOEXEC);
}

int breakpoint_problem(void)
{
	uint64_t word = 0;
	auto_close int event = open_disabled(&(struct breakpoint){.address = (uintptr_t)&word});

	return event < 0 ? errno : 0;
}

int breakpoint_open(const struct breakpoint *breakpoint, int program)
{
	int event = open_disabled(breakpoint);

	if (event >= 0 && !ioctl(event, PERF_EVENT_IOC_SET_BPF, program) &&
	    !ioctl(event, PERF_EVENT_IOC_REFRESH, breakpoint->hits))
		return event;

	int problem = errno;

	close_descriptor(&event);
	errno = problem == ESRCH ? 0 : problem;
	return -1;
}
