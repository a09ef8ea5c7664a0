/* What the BPF programs need to read a CPython process, and the raw frames that they copy. */
#pragma once

#include "control.h"
#include "events.h"

/*
 * Byte offsets into CPython's structures, each named after its structure and its field. Where a
 * comment names versions, the offset is 0 in the others.
 */
struct python_offsets {
	__u16 header;	    /* the size of an object's, which ends with its type */
	__u16 object_mutex; /* in a free-threaded build */
	__u16 parks;	    /* from 3.13: a flag for locks whose waiters each have a semaphore */
	__u16 type_name;
	__u16 ascii_text;
	__u16 gil_size;
	__u16 gil_holder; /* its flag `locked` comes next */
	__u16 gil_condition;
	__u16 gil_switch_condition;
	__u16 thread_next;
	__u16 thread_pthread;
	__u16 thread_frame;
	__u16 has_cframe; /* 3.11 and 3.12: a flag for one more pointer on the way to the frame */
	__u16 cframe_frame;
	__u16 frame_size; /* up to the last of the next five */
	__u16 frame_previous;
	__u16 frame_code;
	__u16 frame_instruction;
	__u16 frame_owner; /* from 3.12 */
	__u16 frame_globals;
	__u16 frame_locals;
	__u16 frame_values; /* up to 3.10; later the value stack follows the locals */
	__u16 code_name;
	__u16 code_file;
	__u16 code_local_count;
	__u16 code_stack_size;
};

struct python_config {
	__u64 gil;
	__u64 threads;	  /* the address of the main interpreter's pointer to its newest */
	__u64 collecting; /* the address of the collector's flag */
	__u64 code_start; /* the interpreter's own */
	__u64 code_size;
	__u16 is_musl;
	__u16 pthread_distance; /* below the thread pointer */
	struct python_offsets offsets;
};

_Static_assert(sizeof(struct python_config) <= sizeof(((struct runtime_config *)0)->layout),
	       "Python's configuration must fit the map");

/* The `shape` of a wait's cause. Its `site` is the code object that waits. */
enum python_wait {
	PYTHON_SYSTEM_CALL,
	PYTHON_CONDITION, /* or what is built on one: an Event, a Queue, a Future */
	PYTHON_SIMPLE_QUEUE,
	PYTHON_JOIN,
	PYTHON_OTHER_SEMAPHORE,
	PYTHON_PROCESS_LOCK, /* multiprocessing's; only a worker tells */
	/* The rest have the object's address. */
	PYTHON_LOCK,
	PYTHON_RLOCK,
	PYTHON_OBJECT_MUTEX,
	PYTHON_FILE_BUFFER, /* only a worker tells, and gives the address that an RLock would have
			     */
};

/* From 3.14, the low bits of a reference in a frame are a tag. */
#define PYTHON_UNTAGGED(reference) ((reference) & ~3ULL)
/* A frame with this owner or a later one marks a call from C, and has no code of its own. */
#define PYTHON_OWNED_BY_C 3
#define PYTHON_SEARCHED_THREADS 1024

struct python_raw_frame {
	__u64 address;
	__u64 code;
	__u64 instruction; /* a pointer or, up to 3.10, an offset in its low half */
};

struct python_scope {
	__u64 globals;
	__u64 receiver; /* the first local */
};

#define PYTHON_MAX_FRAMES 248
/* A deeper stack keeps this many at its outer end, which say what the thread is for. */
#define PYTHON_OUTER_FRAMES 64
#define PYTHON_INNER_FRAMES (PYTHON_MAX_FRAMES - PYTHON_OUTER_FRAMES)
/* Just past the default recursion limit. */
#define PYTHON_WALKED_FRAMES 1100
#define PYTHON_SCOPES 6
#define PYTHON_FRAME_BYTES 128

struct python_raw_stack {
	__u32 is_in_extension; /* runtime_copy's wants_native_stack */
	__u32 has_no_frames;
	__u64 thread;
	__u32 depth; /* past PYTHON_MAX_FRAMES, the outer ones overwrite each other in turn */
	__u16 during_gc;
	__u16 is_cut;
	/* The frame that is being read. BPF's stack has no room for it. */
	__u8 scratch[PYTHON_FRAME_BYTES + 8];
	struct python_scope scopes[PYTHON_SCOPES]; /* of the innermost frames */
	struct python_raw_frame frames[PYTHON_MAX_FRAMES];
};

_Static_assert(sizeof(struct python_raw_stack) <= sizeof(struct runtime_copy),
	       "Python's frames must fit a sample");
