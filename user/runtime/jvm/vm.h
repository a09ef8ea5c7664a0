/* One HotSpot process: where it keeps things, and how to read its threads and objects. */
#pragma once

#include "runtime/jvm/names.h"
#include "runtime/jvm/zgc.h"
#include "runtime/runtime.h"
#include "runtimes/jvm_walk.h"

/* What workers need beyond struct jvm_offsets. JVM_ABSENT, or 0 for an address, where noted. */
struct jvm_layout {
	remote_addr thread_list; /* where the first JavaThread or the ThreadsList is kept */
	int thread_next;	 /* absent if there is a ThreadsList */
	int list_length;
	int list_threads;
	int thread_stack_base;
	int thread_stack_size;
	int thread_lock_stack; /* may be absent, with the next two */
	int lock_stack_top;
	int lock_stack_base;
	int os_thread_tid;
	int os_thread_pthread;
	int monitor_stack_locker; /* may be absent */
	int klass_super;
	int klass_mirror;
	bool mirror_is_handle;
	int klass_constants;
	int klass_fields;      /* an array, or a stream */
	int klass_field_count; /* absent for a stream */
	int klass_init_state;
	int klass_init_thread;
	int klass_size;
	int constant_pool_size;
	int being_initialized;
	remote_addr collecting; /* a bool; may be absent, with the next */
	remote_addr collections;
	remote_addr heap_start;
	uint64_t heap_size; /* 0 if the heap is not one range */

	/* In Java objects. */
	int java_thread_name;
	int java_thread_id;
	int string_value;
	int string_coder; /* absent if strings are always UTF-16 */
	int array_length;
	int array_data;
};

struct jvm_vm {
	const struct process *process;
	struct jvm_config config;
	struct jvm_layout layout;
	struct jvm_names names;
	remote_addr thread_klass;
	remote_addr string_klass;
	struct jvm_zgc zgc;
	const char *moving_collector; /* its name, if it moves objects while the program runs */
};

struct jvm_walk jvm_walk_of(const struct jvm_vm *vm);

/* The addresses of the JavaThreads, as a GArray. Some may have ended by the time it returns. */
GArray *jvm_list_threads(const struct jvm_vm *vm);

/* The offset of a field that `klass` declares or inherits, or JVM_ABSENT. It takes many reads. */
int jvm_field_offset(const struct jvm_vm *vm, remote_addr klass, const char *name);

/* The name of the field at `offset`, or NULL. `klass` becomes the class that declares it. */
char *jvm_field_name(const struct jvm_vm *vm, remote_addr *klass, uint64_t offset, bool is_static);

/* True if `klass` is java.lang.Thread or descends from it. */
bool jvm_is_thread_class(const struct jvm_vm *vm, remote_addr klass);

/* The java.lang.Class of `klass`. */
remote_addr jvm_mirror_of(const struct jvm_vm *vm, remote_addr klass);

/* Only for names: the program's data stays where it is. NULL if that is no String. */
char *jvm_string_text(const struct jvm_vm *vm, remote_addr string);

/* The name of a java.lang.Thread, in UTF-8 and cut short if long. NULL if that is no Thread. */
char *jvm_thread_name(const struct jvm_vm *vm, remote_addr object);

/* 0 during a collection. If it is the same before and after a read, no pause disturbed that. */
uint64_t jvm_heap_epoch(const struct jvm_vm *vm);
