#include "runtime/native/syscalls.h"

#include <sys/syscall.h>

int common_syscall(int number)
{
	switch (number) {
	case SYS_epoll_wait:
		return SYS_epoll_pwait;
	case SYS_poll:
		return SYS_ppoll;
	case SYS_select:
		return SYS_pselect6;
	case SYS_pause:
		return SYS_rt_sigsuspend;
	case SYS_vfork:
		return SYS_waitid;
	case SYS_open:
		return SYS_openat;
	case SYS_stat:
	case SYS_lstat:
		return SYS_newfstatat;
	case SYS_rename:
		return SYS_renameat;
	case SYS_unlink:
		return SYS_unlinkat;
	case SYS_mkdir:
		return SYS_mkdirat;
	default:
		return number;
	}
}
