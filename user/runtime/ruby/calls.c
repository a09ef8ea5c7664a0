#include "runtime/ruby/calls.h"

#include <fnmatch.h>

#include "runtime/native/syscalls.h"

/* To the kernel these all look alike: a futex, or a poll where the main thread sleeps. */
static const struct {
	const char *pattern;
	enum activity activity;
} IDLE_CALLS[] = {
	{"Thread::*Queue#pop", ACTIVITY_WAITING_FOR_WORK},
	{"Thread::ConditionVariable#wait", ACTIVITY_WAITING_FOR_WORK},
	/* Up to 3.4, that sleeps through this. */
	{"Thread::Mutex#sleep", ACTIVITY_WAITING_FOR_WORK},
	{"*#accept", ACTIVITY_WAITING_FOR_WORK},
	{"*#sysaccept", ACTIVITY_WAITING_FOR_WORK},
	{"NIO::Selector#select", ACTIVITY_WAITING_FOR_WORK},
	{"Ractor*[.#]rec[ev]*", ACTIVITY_WAITING_FOR_WORK},
	{"Ractor.select", ACTIVITY_WAITING_FOR_WORK},
	{"Ractor#take", ACTIVITY_JOINING},
	{"Ractor#join", ACTIVITY_JOINING},
	{"Ractor#value", ACTIVITY_JOINING},
	{"Ractor.yield", ACTIVITY_JOINING},
	{"Kernel?sleep", ACTIVITY_SLEEPING},
	{"Thread.stop", ACTIVITY_SLEEPING},
	{"Thread#join", ACTIVITY_JOINING},
	{"Thread#value", ACTIVITY_JOINING},
	{"Thread::SizedQueue#push", ACTIVITY_WAITING_FOR_ROOM},
	{"Process*wait*", ACTIVITY_JOINING},
	{"Kernel?system", ACTIVITY_JOINING},
};

/* Ruby polls first and reads after, so the system call does not show that these are I/O. */
static const char *const IO_CALLS[] = {
	"IO#read*",
	"IO#sysread",
	"IO#get*",
	"IO#each*",
	"IO#eof*",
	"IO#*write",
	"IO#flush",
	"*Socket#recv*",
	"*Socket#send*",
	"*Socket#*connect*",
	"TCPSocket#initialize",
	"*SSLSocket#sys*",
	"Kernel?`",
};

/* Its activity is unknown for any other method. */
static struct wait_meaning meaning_by_name(const char *name, bool is_timed)
{
	for (size_t i = 0; name && i < G_N_ELEMENTS(IDLE_CALLS); i++)
		if (!fnmatch(IDLE_CALLS[i].pattern, name, 0))
			return (struct wait_meaning){.kind = WAIT_IDLE,
						     .activity = IDLE_CALLS[i].activity,
						     .timed = is_timed};
	for (size_t i = 0; name && i < G_N_ELEMENTS(IO_CALLS); i++)
		if (!fnmatch(IO_CALLS[i], name, 0))
			return (struct wait_meaning){.kind = WAIT_IO, .activity = ACTIVITY_IO};
	return (struct wait_meaning){.kind = WAIT_UNKNOWN};
}

struct wait_meaning ruby_call_meaning(const char *name, const struct wait_cause *cause)
{
	struct wait_meaning meaning = meaning_by_name(name, cause->flags & CAUSE_TIMED);

	return meaning.activity ? meaning : kernel_meaning(cause);
}

bool ruby_call_is_known(const char *name)
{
	return meaning_by_name(name, false).activity != ACTIVITY_UNKNOWN;
}
