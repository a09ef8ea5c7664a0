/* A running CRuby VM, and its threads. */
#pragma once

#include "runtime/ruby/layout.h"
#include "runtime/runtime.h"

#define RUBY_MAX_THREADS 32768

/* A Ruby object, or an immediate value. */
typedef uint64_t ruby_value;

struct ruby_vm {
	const struct process *process;
	const struct ruby_layout *layout;
	struct ruby_config config;
	remote_addr address;
	remote_addr symbols; /* ruby_global_symbols */
	remote_addr shapes;  /* 0 before 3.2 */
	ruby_value object_class;
};

static inline uint64_t ruby_word(const struct ruby_vm *vm, remote_addr address)
{
	return process_word(vm->process, address);
}

/* A ruby_reader whose source is a struct process. */
long ruby_read_memory(void *process, void *out, uint32_t size, __u64 address);

/* Reads as many of `count` entries as is reasonable; none if they cannot be read. */
GArray *ruby_read_entries(const struct ruby_vm *vm, remote_addr address, size_t count, size_t size);

uint64_t ruby_thread_pointer_of(const struct ruby_vm *vm, remote_addr thread);

/* The rb_thread_t of a Thread; 0 for anything else. */
remote_addr ruby_thread_of_object(const struct ruby_vm *vm, ruby_value object);

/* True if it is in one of Ruby's own waits, with no timeout. */
bool ruby_sleeps_for_ever(const struct ruby_vm *vm, remote_addr thread);

remote_addr ruby_root_of_thread(const struct ruby_vm *vm, remote_addr thread);
bool ruby_has_tasks(const struct ruby_vm *vm, remote_addr root);

/* The address of each Ractor, or before 3.0 of the VM. */
GArray *ruby_list_roots(const struct ruby_vm *vm);

/*
 * Refills `threads` with the addresses of rb_thread_t: by thread pointer, or a task by that
 * address. False if it stopped at a cap.
 */
bool ruby_list_threads(const struct ruby_vm *vm, GHashTable *threads);

/* Copies a thread's frames, as BPF does for the current one. False if they cannot be read. */
bool ruby_copy_stack(const struct ruby_vm *vm, remote_addr thread, struct ruby_raw_stack *out);

/* Every struct ruby_control_frame of a thread, innermost first. NULL if some cannot be read. */
GArray *ruby_control_frames(const struct ruby_vm *vm, remote_addr thread);

/* A GArray of ruby_value: its frames' receivers, and their arguments and unshared variables. */
GArray *ruby_stack_values(const struct ruby_vm *vm, remote_addr thread);
