#include "runtime/jvm/calls.h"

#include <fnmatch.h>

/* On these a thread waits for a result. On anything else, such as a condition, it may be work. */
static const char *const RESULTS[] = {
	"*Future*", "*Promise*", "*Latch*",	"*Semaphore*",	 "*.Phaser*",
	"*Task",    "*Task$*",	 "*.Exchanger", "*Process*Impl", "java.lang.UNIXProcess",
};

/* To the kernel and the JVM, both ends of a queue wait alike, and so do servers and clients. */
static const struct {
	const char *method;
	enum activity seems, is;
} CALLS[] = {
	{"java.util.concurrent.*.put*", ACTIVITY_WAITING_FOR_WORK, ACTIVITY_WAITING_FOR_ROOM},
	{"java.util.concurrent.*.offer*", ACTIVITY_WAITING_FOR_WORK, ACTIVITY_WAITING_FOR_ROOM},
	{"java.util.concurrent.LinkedTransferQueue.t*ransfer", ACTIVITY_WAITING_FOR_WORK,
	 ACTIVITY_WAITING_FOR_ROOM},
	{"java.util.concurrent.SubmissionPublisher.submit", ACTIVITY_WAITING_FOR_WORK,
	 ACTIVITY_WAITING_FOR_ROOM},
	{"java.io.Piped*.write", ACTIVITY_WAITING_FOR_WORK, ACTIVITY_WAITING_FOR_ROOM},
	{"java.util.concurrent.CyclicBarrier.await", ACTIVITY_WAITING_FOR_WORK, ACTIVITY_JOINING},
	{"java.util.concurrent.*.awaitTermination", ACTIVITY_WAITING_FOR_WORK, ACTIVITY_JOINING},
	{"*.Datagram*.receive", ACTIVITY_IO, ACTIVITY_WAITING_FOR_WORK},
};

enum activity jvm_wait_activity(const struct jvm_vm *vm, remote_addr klass)
{
	g_autofree char *name = jvm_class_name(&vm->names, klass);

	if (name && jvm_is_thread_class(vm, klass))
		return ACTIVITY_JOINING;
	for (size_t i = 0; name && i < G_N_ELEMENTS(RESULTS); i++)
		if (!fnmatch(RESULTS[i], name, 0))
			return ACTIVITY_JOINING;
	return ACTIVITY_WAITING_FOR_WORK;
}

bool jvm_is_idle_in_pool(const struct jvm_vm *vm, const struct wait_cause *cause)
{
	g_autofree char *name =
		jvm_cause_is(cause, JVM_WAIT_PARK) ? jvm_class_name(&vm->names, cause->site) : NULL;

	return !g_strcmp0(name, "java.util.concurrent.ForkJoinPool");
}

enum activity jvm_activity_in(const struct stack *stack, enum activity activity)
{
	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];

		if (frame->is_managed && frame->role != FRAME_RUNTIME)
			break;
		if (activity == ACTIVITY_JOINING && frame->rule &&
		    frame->rule->frame_activity == FRAME_ACTIVITY_QUEUE)
			return ACTIVITY_WAITING_FOR_ROOM;
		for (size_t row = 0; frame->is_managed && row < G_N_ELEMENTS(CALLS); row++)
			if (CALLS[row].seems == activity &&
			    !fnmatch(CALLS[row].method, frame->function, 0))
				return CALLS[row].is;
	}
	return activity;
}
