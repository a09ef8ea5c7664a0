/* What the BPF programs need to read a CRuby process, and the raw frames that they copy. */
#pragma once

#include "control.h"
#include "events.h"

#define RUBY_GVL_CONDITIONS 3

/*
 * Byte offsets into CRuby's structures, each named after its structure and its field. A root is
 * what has a GVL and threads: a Ractor, or before 3.0 the VM. Where a comment names
 * versions, the offset is 0 in the others.
 */
struct ruby_offsets {
	__u16 root_threads;
	__u16 root_gvl;
	__u16 gvl_size;
	__u16 root_gvl_owner;
	__u16 root_gvl_taken;	     /* 2.5, whose owner stays set after the release */
	__u16 root_gvl_queue;	     /* from 2.6 */
	__u16 root_gvl_queue_length; /* from 3.3 */
	__u16 root_gvl_conditions[RUBY_GVL_CONDITIONS]; /* up to 3.2 */
	__u16 root_shares_threads;			/* from 3.3: a flag */
	__u16 thread_size;
	__u16 thread_root; /* from 3.0 */
	__u16 thread_ec;
	__u16 thread_native; /* from 3.2; before, the thread has those fields itself */
	__u16 native_pthread;
	__u16 thread_status;
	__u16 thread_queue_node; /* from 2.6 */
	__u16 thread_blocking_region;
	__u16 thread_unblock;
	__u16 thread_locking_mutex;
	__u16 thread_keeping_mutexes;
	__u16 mutex_next;
	__u16 frame_size;
	__u16 method_definition;
	__u16 definition_code; /* an iseq, or a C function */
};

struct ruby_config {
	__u64 main_root;
	__u64 roots;	  /* the head of their list; 0 before 3.0 */
	__u64 gc_flags;	  /* their address, or 0 if unknown */
	__u64 gc_reason;  /* the address of why the latest collection began */
	__u64 code_start; /* the interpreter's own */
	__u64 code_size;
	__u16 is_musl;
	__u16 pthread_distance; /* below the thread pointer */
	__u32 root_node;	/* the offset of its place in that list */
	struct ruby_offsets offsets;
};

_Static_assert(sizeof(struct ruby_config) <= sizeof(((struct runtime_config *)0)->layout),
	       "Ruby's configuration must fit the map");

/* The rest is the same in every supported version. */
#define RUBY_STATUS_MASK 3
#define RUBY_STATUS_RUNNABLE 0
#define RUBY_STATUS_KILLED 3
#define RUBY_DURING_GC 0x20
#define RUBY_DATA_POINTER 32
/* The environment of a method: one made by `def`, or a block given to define_method. */
#define RUBY_ENV_OF_METHOD (0x2 | 0x40)
#define RUBY_FRAME_MAGIC_MASK 0x7fff0001
#define RUBY_FRAME_MAGIC_CFUNC 0x55550001
#define RUBY_FRAME_IS_C 0x80
#define RUBY_INTERNAL_TYPE_MASK 0xf01f
#define RUBY_SPECIAL_VARIABLES 0x201a
/* How many nested blocks are climbed to find their method. */
#define RUBY_MAX_BLOCK_DEPTH 8

/* The start of rb_execution_context_t. */
struct ruby_context {
	__u64 stack;
	__u64 stack_words;
	__u64 frame;
};

/* The start of rb_control_frame_t. */
struct ruby_control_frame {
	__u64 pc;
	__u64 sp;
	__u64 iseq;
	__u64 self;
	__u64 env;
};

/* The three words that end at an environment pointer. */
struct ruby_env {
	__u64 method;
	__u64 outer;
	__u64 flags;
};

/* The low bits of a pointer to an outer environment are a tag. */
#define RUBY_ENV_START(pointer) (((pointer) & ~3ULL) - 16)

struct ruby_raw_frame {
	__u64 pc;
	__u64 iseq; /* 0 for a C function */
	__u64 self;
	__u64 method;
};

#define RUBY_MAX_FRAMES 192
/* A deeper stack keeps this many at its outer end, which say what the thread is for. */
#define RUBY_OUTER_FRAMES 64
#define RUBY_MUTEXES_NOTED 4

struct ruby_raw_stack {
	__u32 is_in_extension; /* runtime_copy's wants_native_stack */
	__u32 has_no_frames;
	__u64 thread;
	__u32 depth;
	__u16 during_gc;
	__u16 gap;			/* frames are left out before this index; 0 if none are */
	__u64 kept[RUBY_MUTEXES_NOTED]; /* the rb_mutex_t that it took last and still holds */
	struct ruby_raw_frame frames[RUBY_MAX_FRAMES];
};

_Static_assert(sizeof(struct ruby_raw_stack) <= sizeof(struct runtime_copy),
	       "Ruby's frames must fit a sample");
