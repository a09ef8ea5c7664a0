/* Where a Go process has its goroutines, and how one is read. */
#pragma once

#include "runtime/go/functions.h"
#include "runtime/runtime.h"

#define SEMAPHORE_BUCKETS 251
#define SEMAPHORE_SLOTS (SEMAPHORE_BUCKETS * GO_SLOTS_PER_BUCKET)
#define MAX_G_BYTES 1024

/* Offsets in the runtime's structs, by their names there. */
struct go_layout {
	uint32_t g_bytes; /* as far as is read */
	uint32_t stack_low, stack_high, defers, thread, sp, pc, syscall_sp, syscall_pc;
	uint32_t status, id, stamp, switches, creator, start, waiters;
	uint32_t thread_tid;
	uint32_t link, thread_goroutine; /* only where the processor has a link register */
	uint32_t defer_sp, defer_function, defer_next;
	uint32_t waiter_g, waiter_left, waiter_right, waiter_address, waiter_ticket, waiter_next;
	uint32_t waiter_channel;
	uint32_t channel_capacity, channel_element_size, channel_sender;
	bool has_defer_array; /* a frame's deferred closures lie side by side */
};

struct go_vm {
	const struct runtime_context *context;
	const struct process *process;
	struct go_functions *functions;
	struct go_layout layout;
	remote_addr all_goroutines; /* a slice */
	remote_addr semaphores;
};

/* One of runtime.semtable, or the rest of its padding. */
struct semaphore_bucket {
	uint64_t lock;
	remote_addr tree;
	uint32_t waiters;
	uint8_t padding[44];
};

static inline unsigned int bucket_of(remote_addr semaphore)
{
	return (semaphore >> 3) % SEMAPHORE_BUCKETS;
}

enum g_status {
	G_GONE,
	G_RUNNABLE,
	G_RUNNING, /* or anything else in which its stack cannot be read */
	G_IN_SYSCALL,
	G_WAITING,
};

/* A goroutine at one moment. */
struct g_copy {
	remote_addr address;
	uint64_t id;
	enum g_status status;
	remote_addr sp, pc, link, stack_low, stack_high;
	remote_addr defers, thread, waiters;
	remote_addr creator, start;
	uint64_t stamp;	      /* of the first collection that found it in this wait; or 0 */
	uint64_t shape;	      /* the same whenever it is at this place */
	uint64_t fingerprint; /* the same for as long as one wait lasts, and seldom for longer */
};

/* `bytes` has `g_bytes`. */
struct g_copy go_parse_g(const struct go_vm *vm, remote_addr address, const uint8_t *bytes);
struct g_copy go_read_g(const struct go_vm *vm, remote_addr address);

/* Reads the table at `address`, and leaves its buckets side by side at the start of `buckets`. */
bool go_read_semaphores(const struct go_vm *vm, remote_addr address,
			struct semaphore_bucket buckets[SEMAPHORE_SLOTS]);

/* The `size` bytes at `address` as a number, or 0. */
uint64_t go_number_at(const struct go_vm *vm, remote_addr address, size_t size);

/* Finds it all in `module`. Returns what is in the way, or NULL. */
const char *go_vm_open(struct go_vm *vm, const struct runtime_context *context,
		       const struct module *module);
void go_vm_close(struct go_vm *vm);
