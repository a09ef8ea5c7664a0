/* A CPython that has passed its checks, and the reading of its threads and their frames. */
#pragma once

#include "process/process.h"
#include "runtime/python/layout.h"
#include "runtimes/python_walk.h"

/* The address of a Python object. */
typedef remote_addr python_ref;

struct python_vm {
	const struct process *process;
	const struct python_layout *layout;
	struct python_config config;
	remote_addr runtime;
	remote_addr interpreter; /* the main one */
	python_ref sys;		 /* that module's dict */
	GHashTable *types;	 /* objects.c keeps these */
};

struct python_thread {
	remote_addr state;
	uint64_t pthread;
	uint64_t serial; /* never used again */
};

static inline long python_read(const void *source, void *out, __u32 size, __u64 address)
{
	return !process_read(source, address, out, size);
}

static inline uint64_t python_word(const struct python_vm *vm, remote_addr address)
{
	return process_word(vm->process, address);
}

/* The word at that offset from the end of an object's header. */
static inline uint64_t python_body(const struct python_vm *vm, python_ref object, size_t offset)
{
	return object ? python_word(vm, object + vm->layout->shared.header + offset) : 0;
}

/* `count` words, or none if any cannot be read. */
GArray *python_words_at(const struct python_vm *vm, remote_addr address, size_t count);

struct python_census {
	bool is_cut_short;
	bool has_other_gils; /* of subinterpreters */
};

/* Refills `threads` with a struct python_thread for each pthread. */
struct python_census python_list_threads(const struct python_vm *vm, GHashTable *threads);

/* For a thread that is blocked. Of one that runs, only the outer frames may be right. */
bool python_copy_stack(const struct python_vm *vm, remote_addr state,
		       struct python_raw_stack *stack);

/* Counts from the innermost of those that were kept. */
const struct python_raw_frame *python_frame_at(const struct python_raw_stack *stack,
					       uint32_t index);
