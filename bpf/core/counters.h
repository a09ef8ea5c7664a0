/* Finds a sum's slot in the table of the epoch. */
#pragma once

#include "core/state.h"
#include "kernel_counters.h"

#define COUNTER_PROBES 16

/* Not a global: Linux 5.15 allows them 4 MiB in all. The verifier inlines an array's look-up. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, COUNTER_TABLES);
	__type(key, __u32);
	__type(value, struct counter_table);
} counter_tables SEC(".maps") __weak;

static __always_inline __u64 counter_claim(const struct counter_key *key)
{
	const struct wait_cause *cause = &key->cause;
	__u64 call = (__u64)cause->flags << 32 | (__u64)cause->syscall << 16 |
		     (__u64)cause->class << 8 | cause->shape;
	__u64 hash = mix(mix(mix(0, cause->address), cause->site), call);

	hash = mix(hash, (__u64)key->image << 32 | key->thread);
	return mix(hash, (__u64)key->wait << 32 | (__u64)key->bucket << 16 | key->type) |
	       1ULL << 63;
}

/*
 * Returns NULL if there is no room. A key names one thread, and one context at a time writes a
 * thread's sums of an epoch, so plain additions to the result are exact.
 */
static __always_inline union kernel_counter *find_counter(const struct counter_key *key,
							  __u32 epoch)
{
	const __u32 turn = epoch % COUNTER_TABLES;
	struct counter_table *table = bpf_map_lookup_elem(&counter_tables, &turn);
	__u64 claim = counter_claim(key);

	if (!table)
		return NULL;
#pragma nounroll
	for (__u64 probe = 0; probe < COUNTER_PROBES; probe++) {
		__u64 index = claim + probe * probe;

		barrier_var(index);

		struct counter_slot *slot = &table->slots[index % COUNTER_SLOTS];
		__u64 found = READ_ONCE(slot->claim);

		if (found == claim)
			return &slot->value;
		if (!found && !__sync_val_compare_and_swap(&slot->claim, 0, claim)) {
			slot->key = *key;
			__builtin_memset(&slot->value, 0, sizeof(slot->value));
			keep_order();
			table->is_used[index % COUNTER_SLOTS] = true;
			return &slot->value;
		}
	}
	__sync_fetch_and_add(&losses.counters, 1);
	return NULL;
}
