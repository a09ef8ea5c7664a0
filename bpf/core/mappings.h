/*
 * Tells memory from a device's registers, where even a read can act. It asks the kernel's own tree
 * of mappings, so it is never out of date. bpf_find_vma works only once in a tick, and from 5.17.
 */
#pragma once

#include "core/kernel.h"

#define VM_PFNMAP 0x400
#define VM_IO 0x4000
#define VM_MIXEDMAP 0x10000000

/* A pointer to a maple tree's node has the node's type in its low byte. */
#define MAPLE_NODE_MASK 0xffULL
#define MAPLE_TYPE(node) ((node) >> 3 & 0xf)
#define MAPLE_LEAF 1
#define MAPLE_WITH_GAPS 3
#define MAPLE_PIVOTS 15
#define MAPLE_PIVOTS_WITH_GAPS 9
/* Each is enough for a million mappings. */
#define MAX_MAPLE_DEPTH 9
#define MAX_RED_BLACK_DEPTH 40

struct rb_node {
	struct rb_node *rb_right;
	struct rb_node *rb_left;
} RELOCATED;

struct rb_root {
	struct rb_node *rb_node;
} RELOCATED;

struct maple_tree {
	void *ma_root;
} RELOCATED;

/* Linux 6.1 replaced the red-black tree with a maple tree. */
struct mm_struct {
	struct rb_root mm_rb;
	struct maple_tree mm_mt;
} RELOCATED;

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_end;
	struct mm_struct *vm_mm;
	unsigned long vm_flags;
	struct rb_node vm_rb;
} RELOCATED;

static __always_inline __u64 read_kernel_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

/* A node has its parent, then the last address of each slot but the last, then the slots. */
__noinline __u64 maple_child(__u64 node, __u64 address)
{
	__u64 count = MAPLE_TYPE(node) == MAPLE_WITH_GAPS ? MAPLE_PIVOTS_WITH_GAPS : MAPLE_PIVOTS;
	__u64 pivots = (node & ~MAPLE_NODE_MASK) + sizeof(void *), slot = 0;

	while (slot < count && read_kernel_word(pivots + slot * sizeof(void *)) < address)
		slot++;
	return read_kernel_word(pivots + (count + slot) * sizeof(void *));
}

static __always_inline __u64 find_in_maple_tree(struct mm_struct *memory, __u64 address)
{
	__u64 node = (__u64)BPF_CORE_READ(memory, mm_mt.ma_root);

	for (int depth = 0; depth < MAX_MAPLE_DEPTH; depth++) {
		__u64 child = maple_child(node, address);

		if (MAPLE_TYPE(node) == MAPLE_LEAF)
			return child;
		node = child;
	}
	return 0;
}

/* Returns `node` if it has the address. */
__noinline __u64 red_black_child(__u64 node, __u64 address)
{
	struct vm_area_struct *mapping = NULL;

	if (!bpf_core_field_exists(mapping->vm_rb))
		return 0;
	mapping = (void *)(node - bpf_core_field_offset(mapping->vm_rb));
	if (address < BPF_CORE_READ(mapping, vm_start))
		return (__u64)BPF_CORE_READ(mapping, vm_rb.rb_left);
	return address < BPF_CORE_READ(mapping, vm_end)
		       ? node
		       : (__u64)BPF_CORE_READ(mapping, vm_rb.rb_right);
}

static __always_inline __u64 find_in_red_black_tree(struct mm_struct *memory, __u64 address)
{
	struct vm_area_struct *mapping = NULL;
	__u64 node = (__u64)BPF_CORE_READ(memory, mm_rb.rb_node);

	for (int depth = 0; depth < MAX_RED_BLACK_DEPTH && node; depth++) {
		__u64 child = red_black_child(node, address);

		if (child == node)
			return node - bpf_core_field_offset(mapping->vm_rb);
		node = child;
	}
	return 0;
}

/* For the current task. The walk takes no lock, so only a result that checks out counts. */
__noinline int is_plain_memory(__u64 address)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct *memory = BPF_CORE_READ(task, mm);
	struct vm_area_struct *mapping =
		(void *)(bpf_core_field_exists(memory->mm_mt)
				 ? find_in_maple_tree(memory, address)
				 : find_in_red_black_tree(memory, address));

	return mapping && BPF_CORE_READ(mapping, vm_mm) == memory &&
	       BPF_CORE_READ(mapping, vm_start) <= address &&
	       address < BPF_CORE_READ(mapping, vm_end) &&
	       !(BPF_CORE_READ(mapping, vm_flags) & (VM_IO | VM_PFNMAP | VM_MIXEDMAP));
}
