/* What the BPF programs need to read a HotSpot process, and what they make of its threads. */
#pragma once

#include "control.h"
#include "events.h"

#ifdef PROCESSOR_arm64
#include "runtimes/jvm_arm64.h"
#else
#include "runtimes/jvm_x86_64.h"
#endif

/* Byte offsets, each named after its structure and its field. 0 where a comment allows it. */
struct jvm_offsets {
	/* In a JavaThread. */
	__u16 thread_state;
	__u16 thread_os_thread;
	__u16 thread_monitors; /* a struct jvm_monitors */
	__u16 thread_anchor_sp;
	__u16 thread_anchor_fp;
	__u16 thread_anchor_pc;
	__u16 thread_object;
	__u16 thread_current;  /* the same, or a mounted virtual thread */
	__u16 thread_tlab_top; /* 0 if threads do not allocate from buffers of their own */
	__u16 thread_tlab_end;
	__u16 thread_owner_id; /* 0 if monitors point to their owners */
	__u16 os_thread_state;
	__u16 monitor_object;
	__u16 monitor_owner;
	__u16 monitor_heir; /* the queue entry of the waiter that a release wakes */
	__u16 klass_name;
	__u16 klass_top_super; /* its ancestor just below Object */
	__u16 symbol_body;
	/* In Java objects. */
	__u16 java_thread_native;
	__u16 java_thread_holder; /* 0 if the thread has its status itself */
	__u16 java_thread_status;
	__u16 java_thread_blocker;
	__u16 synchronizer_owner;
	__u16 mirror_klass;
};

enum jvm_heap_flag {
	JVM_NARROW_OOPS = 1 << 0,
	JVM_NARROW_KLASSES = 1 << 1,
	JVM_COLORED_OOPS = 1 << 2,   /* generational ZGC */
	JVM_FORWARDED_OOPS = 1 << 3, /* Shenandoah */
	JVM_ROOTS_ARE_HANDLES = 1 << 4,
	JVM_HEAP_HAS_VIEWS = 1 << 5,	/* the older ZGC maps its heap three times */
	JVM_STALE_OOPS = 1 << 6,	/* either ZGC: a reference may be to where its object was */
	JVM_MONITORS_IN_TABLE = 1 << 7, /* else a locked object's header points to its monitor */
};

struct jvm_config {
	__u64 thread_vtable; /* of a JavaThread that is none of the JVM's own kinds */
	__u64 reference_handler;
	__u64 class_klass; /* java.lang.Class */
	__u64 oop_base;
	__u64 klass_base;
	__s32 thread_slot; /* from the thread pointer, to where HotSpot keeps the current thread */
	__u8 oop_shift;
	__u8 klass_shift;
	__u8 header_klass_shift; /* with compact headers; else 0 */
	__u8 heap_flags;
	__u8 view_shift; /* with JVM_HEAP_HAS_VIEWS, the bit that selects the first */
	struct jvm_offsets offsets;
};

_Static_assert(sizeof(struct jvm_config) <= sizeof(((struct runtime_config *)0)->layout),
	       "the JVM's configuration must fit the map");

/* A cause's `shape`. Where a comment names a class, its Klass is the cause's `site`. */
enum jvm_wait {
	/* With CAUSE_RUNTIME_CALL. */
	JVM_WAIT_OWN_THREAD, /* a collector's, a compiler's: none of the program's */
	JVM_WAIT_IN_VM,
	JVM_WAIT_PAUSED,
	JVM_WAIT_ASKING_PAUSE,
	JVM_WAIT_SLEEP,
	JVM_WAIT_OBJECT, /* in Object.wait on an object of that class */
	JVM_WAIT_PARK,	 /* for a blocker of that class, or for none */
	/* With CAUSE_RUNTIME_LOCK. */
	JVM_WAIT_MONITOR,	/* the ObjectMonitor of an object of that class */
	JVM_WAIT_CLASS_MONITOR, /* the ObjectMonitor of that class itself */
	JVM_WAIT_SYNCHRONIZER,	/* of that class, at the address that it had when the wait began */
	JVM_WAIT_CLASS_INIT,	/* of that class; only a worker can tell */
};

/* The rest is the same in every supported version. */
#define JVM_REMAP_COLORS 0xf000 /* of generational ZGC */
#define JVM_THREAD_STATE_NATIVE 4
#define JVM_THREAD_STATE_JAVA 8
/* Bits of java.lang.Thread's status. */
#define JVM_STATUS_ALIVE 0x1
#define JVM_STATUS_TERMINATED 0x2
#define JVM_STATUS_RUNNABLE 0x5 /* alive, and nothing else */
#define JVM_STATUS_UNTIMED 0x91 /* alive, and waiting */
#define JVM_STATUS_TIMED 0xa1
#define JVM_STATUS_SLEEPING 0x40
#define JVM_STATUS_OBJECT_WAIT 0x100
#define JVM_STATUS_PARKED 0x200
#define JVM_STATUS_BLOCKED 0x400

struct jvm_monitors {
	__u64 pending;
	__u64 is_from_java;
	__u64 waiting;
};

/* A thread's frames are on its machine stack. This says where they begin. */
struct jvm_raw_stack {
	__u32 wants_native_stack;
	__u32 has_no_frames;
	__u64 anchor_sp;
	__u64 anchor_fp;
	__u64 anchor_pc;
	__u64 has_virtual_thread;
	/* From jvm_far_base(), if native frames would fill the sample's own copy of the stack. */
	__u8 far_frames[];
};

#define JVM_FAR_PIECE_BYTES 512ULL
/* The anchor's return address is just below its stack pointer. */
#define jvm_far_base(raw) (((raw)->anchor_sp - sizeof(__u64)) & ~(JVM_FAR_PIECE_BYTES - 1))
