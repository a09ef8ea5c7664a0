/* HotSpot's threads, matched to the kernel's at each sweep. */
#pragma once

#include "runtime/jvm/vm.h"

struct java_thread {
	remote_addr address; /* of its JavaThread */
	remote_addr pointer; /* its thread pointer */
	thread_id id;
	pid_t inner_tid;
	uint64_t java_id; /* Thread.getId(); 0 if it has not been read */
	char *name;
	unsigned int named_at_sweep;
	uint32_t named_in_wait;
	bool is_carrier;
	uint64_t virtual_id; /* of the virtual thread that it carried at the latest sweep, or 0 */
	char *virtual_name;  /* set if that has been there long enough to stand for the carrier */

	/* Its latest block. Where BPF did not see that begin, a worker sets the cause. */
	bool is_blocked;
	uint32_t wait;
	uint64_t wait_start;
	struct wait_cause cause;
	bool was_checked;     /* by a worker, with no collection in the way */
	bool is_doubtful;     /* a collection was in the way */
	struct holder holder; /* of the lock that it waits for, when last read */
	uint64_t holder_read_at;
	bool is_outside_program; /* its latest stack had none of the program's frames */
	bool was_searched;	 /* for a transaction, in this block */
	bool is_in_transaction;
	struct frame
		*pinned_in; /* where it was last seen to block with a virtual thread; or NULL */
};

/* A younger wait is likely to be over by the time that its thread is read. */
static inline bool jvm_has_lasted(const struct java_thread *thread, uint64_t now)
{
	const uint64_t lasting_ns = 100000000;

	return thread->is_blocked && now > thread->wait_start + lasting_ns;
}

struct jvm_threads {
	const struct jvm_vm *vm;
	GHashTable *by_pointer; /* struct java_thread */
	GHashTable *ended;	/* inner tids, by Java's id */
	unsigned int sweeps;
	uint64_t swept_at;
	unsigned int retries; /* of reads that a collection disturbed, since then */
	bool has_carriers;    /* at any time so far */
};

void jvm_threads_init(struct jvm_threads *threads, const struct jvm_vm *vm);
void jvm_threads_clear(struct jvm_threads *threads);

/* `raw_states` are those of a runtime_context. */
void jvm_threads_update(struct jvm_threads *threads, GHashTable *raw_states);

/* NULL for a thread that HotSpot does not know, or that began after the latest sweep. */
struct java_thread *jvm_thread_at(const struct jvm_threads *threads, const struct user_regs *regs);

/* Waits for a collection to end. False once this sweep has waited for long enough. */
bool jvm_await_heap(struct jvm_threads *threads);

/* What Java calls the thread, or the virtual thread that it carries. NULL for nothing new. */
char *jvm_name_thread(const struct jvm_threads *threads, const struct thread_view *view);

/* A java.lang.Thread's name, or for a virtual thread that has none its number. NULL if no Thread.
 */
char *jvm_thread_label(const struct jvm_vm *vm, remote_addr object);
