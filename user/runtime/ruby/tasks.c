#include "runtime/ruby/tasks.h"

#include <string.h>
#include <sys/syscall.h>

#include "runtime/ruby/classes.h"

#define MAX_THREAD_BYTES 1024
#define UNKNOWN_SYSCALL UINT16_MAX
/* A timeout shows in the status of a thread that has a native one, and in the flags of the rest. */
#define STATUS_TIMED_SLEEP 1
#define WAITS_FOR_TIMER 1
/* Its first field links it to its neighbours, which come and go. */
#define THREAD_NODE_BYTES 16
/* Of the VM's stack, around its top: local variables, and what earlier calls left behind. */
#define STACK_WORDS_COMPARED 256

/* A thread's structure from one moment, so that its fields agree and cost one read. */
struct thread_copy {
	const struct process *process;
	remote_addr address;
	size_t size;
	uint64_t words[MAX_THREAD_BYTES / 8];
};

static long read_through_copy(void *source, void *out, uint32_t size, __u64 address)
{
	const struct thread_copy *copy = source;
	uint64_t offset = address - copy->address;

	if (offset >= copy->size || size > copy->size - offset)
		return !process_read(copy->process, address, out, size);
	memcpy(out, (const uint8_t *)copy->words + offset, size);
	return 0;
}

static uint64_t field(struct thread_copy *copy, uint16_t offset)
{
	return ruby_read_word(read_through_copy, copy, copy->address + offset);
}

static uint64_t mix_words(uint64_t hash, const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		hash = hash_mix(hash, words[i]);
	return hash;
}

/* Ruby counts no waits, but a thread that has run leaves traces. */
static uint64_t fingerprint(const struct ruby_vm *vm, struct thread_copy *copy, bool with_variables)
{
	remote_addr context = field(copy, vm->layout->shared.thread_ec);
	remote_addr top = ruby_word(vm, context + offsetof(struct ruby_context, frame));
	struct ruby_control_frame frames[2] = {0};
	uint64_t stack[STACK_WORDS_COMPARED] = {0};

	process_read(vm->process, top, &frames[0], sizeof(frames[0]));
	process_read(vm->process, top + vm->layout->shared.frame_size, &frames[1],
		     sizeof(frames[1]));

	uint64_t hash = mix_words(hash_mix(top, frames[1].pc), copy->words + THREAD_NODE_BYTES / 8,
				  (copy->size - THREAD_NODE_BYTES) / 8);

	if (!with_variables)
		return hash;
	process_read(vm->process, MAX(frames[0].sp - sizeof(stack) * 3 / 4, ruby_word(vm, context)),
		     stack, sizeof(stack));
	return mix_words(hash, stack, G_N_ELEMENTS(stack));
}

static struct task describe_task(const struct ruby_vm *vm, struct thread_copy *copy,
				 remote_addr root, remote_addr gvl_holder)
{
	const struct ruby_offsets *offsets = &vm->layout->shared;
	remote_addr thread = copy->address;
	remote_addr next_in_queue = field(copy, offsets->thread_queue_node);
	struct task task = {thread, TASK_WAITING,
			    .cause = {.class = CAUSE_SYSCALL, .syscall = UNKNOWN_SYSCALL}};

	if (thread == gvl_holder) {
		task.state = field(copy, offsets->thread_native) ? TASK_RUNNING : TASK_READY;
		return task;
	}
	if (next_in_queue && next_in_queue != thread + offsets->thread_queue_node) {
		task.cause = (struct wait_cause){ruby_gvl(&vm->config, root), .class = CAUSE_GVL};
	} else {
		ruby_classify(read_through_copy, copy, &vm->config, root, thread, 0, &task.cause);
		if (field(copy, offsets->thread_blocking_region))
			task.state = TASK_IN_NATIVE_CODE;
	}
	/* Unless its method says that it sleeps, the timer thread is polling one descriptor for it.
	 */
	if (task.state == TASK_WAITING && task.cause.class == CAUSE_RUNTIME_CALL) {
		task.cause.syscall = SYS_ppoll;
		task.cause.flags = CAUSE_ONE_CONNECTION;
		if ((field(copy, offsets->thread_status) & RUBY_STATUS_MASK) ==
			    STATUS_TIMED_SLEEP ||
		    field(copy, vm->layout->thread_wait_flags) & WAITS_FOR_TIMER)
			task.cause.flags |= CAUSE_TIMED;
	}
	task.fingerprint = fingerprint(vm, copy, task.cause.class == CAUSE_RUNTIME_LOCK);
	return task;
}

void ruby_list_tasks(const struct ruby_vm *vm, GArray *tasks)
{
	const struct ruby_offsets *offsets = &vm->layout->shared;
	g_autoptr(GArray) roots = offsets->root_shares_threads ? ruby_list_roots(vm) : NULL;
	struct thread_copy copy = {vm->process,
				   .size = MIN(offsets->thread_size, MAX_THREAD_BYTES)};

	if (!roots)
		return;
	for_each_element(const remote_addr, root, roots) {
		if (!ruby_has_tasks(vm, *root))
			continue;

		remote_addr head = *root + offsets->root_threads;
		remote_addr holder = ruby_word(vm, *root + offsets->root_gvl_owner);

		/* A thread that has just ended leads out of the list. */
		for (copy.address = ruby_word(vm, head);
		     copy.address != head && tasks->len < RUBY_MAX_THREADS &&
		     process_read(vm->process, copy.address, copy.words, copy.size) &&
		     field(&copy, offsets->thread_root) == *root;
		     copy.address = copy.words[0])
			*(struct task *)array_add(tasks) = describe_task(vm, &copy, *root, holder);
	}
}

bool ruby_task_polls_for_work(const struct ruby_vm *vm, const char *method, ruby_value receiver)
{
	if (g_strcmp0(method, "IO#wait_readable") && g_strcmp0(method, "IO#wait"))
		return !g_strcmp0(method, "IO.select") || !g_strcmp0(method, "Kernel#select");

	g_autofree char *class = ruby_class_name(vm, ruby_class_for(vm, receiver));

	return class && g_str_has_suffix(class, "Server");
}

static bool is_same_call(const struct ruby_raw_frame *a, const struct ruby_raw_frame *b)
{
	return a->iseq == b->iseq && a->method == b->method;
}

bool ruby_copy_moving_stack(const struct ruby_vm *vm, remote_addr thread,
			    struct ruby_raw_stack *out)
{
	g_autofree struct ruby_raw_stack *again = g_new(struct ruby_raw_stack, 1);
	uint32_t kept = 0;

	if (!ruby_copy_stack(vm, thread, out) || !ruby_copy_stack(vm, thread, again))
		return false;
	while (kept < MIN(out->depth, again->depth) &&
	       is_same_call(&out->frames[out->depth - kept - 1],
			    &again->frames[again->depth - kept - 1]))
		kept++;

	uint32_t dropped = out->depth - kept;

	/* Its outer frames alone would take the blame for what is left out between. */
	if (out->gap && dropped >= out->gap)
		return false;
	memmove(out->frames, out->frames + dropped, kept * sizeof(out->frames[0]));
	out->depth = kept;
	out->gap -= out->gap ? dropped : 0;
	return true;
}
