/* Counts who has the CPUs, watched or not. */
#pragma once

#include "core/identity.h"
#include "core/own_cost.h"
#include "cpu_uses.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_CPU_USES);
	__type(key, struct cpu_use_key);
	__type(value, struct cpu_use);
} cpu_uses SEC(".maps");

/* Not inlined, to keep its key off the stack under a sample. */
static __noinline void count_cpu_user(__u64 ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct cpu_use_key key = {visible_pid(task), bpf_get_smp_processor_id()};
	struct cpu_use *known = bpf_map_lookup_elem(&cpu_uses, &key);
	struct cpu_use use = {.ns = ns};

	if (is_own_task(task))
		return;
	if (known) {
		known->ns += ns;
		return;
	}
	if (key.pid)
		bpf_probe_read_kernel_str(use.name, sizeof(use.name), task->group_leader->comm);
	bpf_map_update_elem(&cpu_uses, &key, &use, BPF_NOEXIST);
}
