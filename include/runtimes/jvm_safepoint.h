/*
 * Tells a Java thread that the JVM itself holds up from one that waits of its own accord.
 *
 * HotSpot does not export whether a safepoint is on. But it marks every wait that a program can ask
 * for, so a thread that is blocked inside the JVM with no such mark is waiting for the JVM.
 */
#pragma once

#include <linux/types.h>

/* These have had the same values in every version. */
#define JVM_THREAD_STATE_BLOCKED 10 /* JavaThread::_thread_state */
#define JVM_OS_STATE_RUNNABLE 2	    /* OSThread::_state */
#define JVM_OS_STATE_CONDVAR_WAIT 4

enum jvm_pause {
	JVM_NOT_PAUSED,
	/* At a safepoint's barrier, on the heap's lock, or in one of ZGC's allocation stalls. */
	JVM_PAUSED,
	/* For the end of an operation that it handed to the JVM, such as a collection. */
	JVM_ASKING_PAUSE,
};

/*
 * Ask only of a thread that has Java frames, and waits for no monitor. `is_runnable` is what Java
 * says of it: it is not parked, asleep or in Object.wait.
 */
static inline enum jvm_pause jvm_pause_of(__u32 thread_state, __u32 os_state, int is_runnable)
{
	if (thread_state != JVM_THREAD_STATE_BLOCKED)
		return JVM_NOT_PAUSED;
	if (os_state == JVM_OS_STATE_RUNNABLE)
		return JVM_PAUSED;
	return os_state == JVM_OS_STATE_CONDVAR_WAIT && is_runnable ? JVM_ASKING_PAUSE
								    : JVM_NOT_PAUSED;
}
