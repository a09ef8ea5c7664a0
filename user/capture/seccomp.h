/* Finds out what a seccomp filter on this process does to a system call. */
#pragma once

enum seccomp_action {
	SECCOMP_ALLOWS, /* or there is no filter */
	SECCOMP_REFUSES,
	SECCOMP_KILLS,
};

enum seccomp_action seccomp_on_bpf(void);
enum seccomp_action seccomp_on_perf_events(void);

#define SECCOMP_FIX                                                                       \
	"Allow bpf and perf_event_open in the profile, or use none: seccompProfile.type=" \
	"Unconfined in the chart, or --security-opt seccomp=unconfined for Docker or Podman."
