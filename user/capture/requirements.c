#include "capture/requirements.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "capture/seccomp.h"
#include "processor.h"

#define OLDEST_MAJOR 5
#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
/* gVisor gives this as the date of its build, in every release. */
#define GVISOR_VERSION "#1 SMP Sun Jan 10 15:06:54 PST 2016"
#define FIRST_USER_NAMESPACE_INODE 0xEFFFFFFDU

static bool is_at_least(const char *release, int wanted_major, int wanted_minor)
{
	char *rest;
	int64_t major = g_ascii_strtoll(release, &rest, 10);
	int64_t minor = *rest == '.' ? g_ascii_strtoll(rest + 1, NULL, 10) : 0;

	return major > wanted_major || (major == wanted_major && minor >= wanted_minor);
}

bool kernel_is_at_least(int major, int minor)
{
	struct utsname system;

	uname(&system);
	return is_at_least(system.release, major, minor);
}

bool kernel_is_supported(const char *release)
{
	/* Red Hat's 5.14 carries the BPF of much later kernels. */
	return is_at_least(release, OLDEST_MAJOR, OLDEST_KERNEL_MINOR) ||
	       (is_at_least(release, 5, 14) && strstr(release, ".el9"));
}

static bool check_gvisor(GError **error)
{
	struct utsname system;

	uname(&system);
	return (strcmp(system.version, GVISOR_VERSION) != 0 && !strstr(system.release, "gvisor")) ||
	       fail(error,
		    "this is a gVisor sandbox, which has no BPF tracing\n"
		    "Run waitwho, and what it is to watch, with another runtime such as runc: "
		    "remove the pod's runtimeClassName, or Docker's --runtime=runsc.");
}

static bool check_kernel(GError **error)
{
	struct utsname system;

	uname(&system);
	return kernel_is_supported(system.release) ||
	       fail(error, "kernel %s is too old\nUpgrade to Linux %d.%d or later.", system.release,
		    OLDEST_MAJOR, OLDEST_KERNEL_MINOR);
}

static bool check_btf(GError **error)
{
	return access(KERNEL_BTF, F_OK) == 0 ||
	       fail(error,
		    "this kernel has no BTF: " KERNEL_BTF " is missing\n"
		    "Boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, as most distributions' "
		    "are. In a container, mount /sys.");
}

bool has_capability(int capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	return !syscall(SYS_capget, &header, sets) &&
	       (sets[CAP_TO_INDEX(capability)].effective & 1U << (capability & 31));
}

static bool check_capabilities(GError **error)
{
	bool is_admin = has_capability(CAP_SYS_ADMIN);
	g_autoptr(GString) missing = g_string_new("");

	if (!is_admin && !has_capability(CAP_BPF))
		g_string_append(missing, ", CAP_BPF");
	if (!is_admin && !has_capability(CAP_PERFMON))
		g_string_append(missing, ", CAP_PERFMON");
	if (!has_capability(CAP_SYS_PTRACE))
		g_string_append(missing, ", CAP_SYS_PTRACE");
	return !missing->len ||
	       fail(error,
		    "permission denied: this process lacks %s\nRun it as root with sudo. In a "
		    "container, add the missing capabilities.",
		    missing->str + 2);
}

/* Some kernels refuse bpf() to any other process, just as a filter would. */
static bool may_use_bpf(void)
{
	struct stat users;

	return (has_capability(CAP_SYS_ADMIN) || has_capability(CAP_BPF)) &&
	       (stat("/proc/self/ns/user", &users) || users.st_ino == FIRST_USER_NAMESPACE_INODE);
}

/* It runs without perf events, if their refusal is an error and no more. */
static bool check_seccomp(GError **error)
{
	enum seccomp_action action = seccomp_on_bpf();

	if (action == SECCOMP_KILLS || (action == SECCOMP_REFUSES && may_use_bpf()))
		return fail(error, "a seccomp profile forbids the system call bpf\n" SECCOMP_FIX);
	return seccomp_on_perf_events() != SECCOMP_KILLS ||
	       fail(error, "a seccomp profile kills a process that calls "
			   "perf_event_open\n" SECCOMP_FIX);
}

const char *tick_fix(void)
{
	return seccomp_on_perf_events() == SECCOMP_REFUSES
		       ? "A seccomp profile forbids the system call perf_event_open. " SECCOMP_FIX
		       : "Add CAP_SYS_ADMIN, or set kernel.perf_event_paranoid to 2 or less.";
}

/* By a trial, since a container has no /sys/kernel/security. Any other refusal is met later. */
static bool check_lockdown(GError **error)
{
	const struct bpf_insn reads_kernel[] = {
		{BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_10, 0, 0},
		{BPF_ALU64 | BPF_ADD, BPF_REG_1, 0, 0, -8},
		{BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, 0, 0, 8},
		{BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, 0, 0, 0},
		{BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_probe_read_kernel},
		{BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
	};
	char verifier_log[1024] = "";
	LIBBPF_OPTS(bpf_prog_load_opts, options, .log_buf = verifier_log,
		    .log_size = sizeof(verifier_log));
	auto_close int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL",
					       reads_kernel, G_N_ELEMENTS(reads_kernel), &options);

	return program != -EINVAL || !strstr(verifier_log, "probe_read_kernel") ||
	       fail(error, "the kernel is locked down, and lets no BPF program read its memory\n"
			   "Boot it with lockdown=integrity in place of lockdown=confidentiality.");
}

static bool check_proc(GError **error)
{
	g_autofree char *self = g_file_read_link("/proc/self", NULL);

	return (self && g_ascii_strtoll(self, NULL, 10) == getpid()) ||
	       fail(error,
		    "/proc is not mounted for this pid namespace\n"
		    "Mount it, as `unshare --mount-proc` does, or enter the mount namespace too.");
}

const struct requirement *capture_requirements(void)
{
	static const struct requirement requirements[] = {
		{"No gVisor sandbox", check_gvisor, .ends_checks = true},
		{"Linux 5." G_STRINGIFY(OLDEST_KERNEL_MINOR) " or later", .check = check_kernel},
		{"Kernel type information (BTF)", .check = check_btf},
		{"CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE", .check = check_capabilities},
		{"No seccomp rule against BPF", check_seccomp, .ends_checks = true},
		{"No lockdown against BPF", .check = check_lockdown},
		{"/proc of this pid namespace", .check = check_proc},
		{0},
	};

	return requirements;
}

bool check_requirements(GError **error)
{
	for (const struct requirement *next = capture_requirements(); next->title; next++)
		if (!next->check(error))
			return false;
	return true;
}
