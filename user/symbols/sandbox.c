#include "symbols/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "processor.h"

#define NOBODY 65534
#define STACK_BYTES (8 << 20)
#define OWN_ARCHITECTURE (ELF_MACHINE | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE)

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define PERMIT BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define PERMIT_CALL(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), PERMIT

static bool filter_system_calls(void)
{
	struct sock_filter rules[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCHITECTURE, 1, 0),
		REFUSE,
		LOAD(nr),
		PERMIT_CALL(read),
		PERMIT_CALL(pread64),
		PERMIT_CALL(write),
		PERMIT_CALL(brk),
		PERMIT_CALL(mremap),
		PERMIT_CALL(mprotect),
		PERMIT_CALL(munmap),
		PERMIT_CALL(rt_sigreturn),
		PERMIT_CALL(sigaltstack), /* for the sanitizers */
		PERMIT_CALL(exit_group),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 1, 0),
		REFUSE,
		/* The limit on memory would not count these. */
		LOAD(args[3]),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, MAP_SHARED | MAP_GROWSDOWN, 0, 1),
		REFUSE,
		PERMIT,
	};

	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		      &(struct sock_fprog){G_N_ELEMENTS(rules), rules});
}

static bool lower_limit(int resource, uint64_t most)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return false;
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, most);
	return !setrlimit(resource, &limit);
}

/* Counted from what it has now, since a sanitizer starts with terabytes. */
static bool limit_memory(uint64_t bytes)
{
	g_autofree char *status = read_text_file("/proc/self", "status");
	auto_close int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	/* Where memory runs out, the kernel should end this first. */
	(void)!write(score, "1000", 4);
	return lower_limit(RLIMIT_DATA,
			   ((uint64_t)number_after(status, "\nVmData:") << 10) + bytes) &&
	       lower_limit(RLIMIT_STACK, STACK_BYTES) && lower_limit(RLIMIT_CORE, 0);
}

static bool drop_privileges(void)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

	/* A container's root may not change its user, so the filter is what keeps files shut. */
	if (!geteuid() && !syscall(SYS_setgroups, 0, NULL) && !setresgid(NOBODY, NOBODY, NOBODY))
		(void)!setresuid(NOBODY, NOBODY, NOBODY);
	return !syscall(SYS_capset, &header, none) && !prctl(PR_SET_DUMPABLE, 0);
}

bool sandbox_enter(int last_descriptor, uint64_t memory_bytes)
{
	closefrom(last_descriptor + 1);
	return limit_memory(memory_bytes) && drop_privileges() && filter_system_calls();
}
