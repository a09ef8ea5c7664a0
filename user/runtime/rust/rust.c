/* The runtime interface for Rust. Its frames are native ones, so only its waits are its own. */
#include "runtime/rust/rust.h"

#include <string.h>

#include "model/lock_site.h"
#include "runtime/native/dead_ends.h"
#include "runtime/rust/inlined.h"
#include "runtime/rust/program.h"
#include "runtime/rust/suspects.h"
#include "runtime/rust/tokio.h"
#include "runtimes/ids.h"

struct rust {
	const struct runtime_context *context;
	struct rust_program program;
	struct rust_locks *locks;
	struct rust_suspects *suspects;
	struct tokio tokio;
	struct dead_end dead_end;
};

_Static_assert(sizeof(struct rust_config) <= sizeof(((struct runtime_config *)0)->layout),
	       "BPF has no room for it");

static void configure(void *state, struct runtime_config *out)
{
	const struct rust *rust = state;
	struct rust_config config;

	memcpy(config.functions, rust->program.functions, sizeof(config.functions));
	memcpy(config.schedulers, rust->tokio.kinds, sizeof(config.schedulers));
	*out = (struct runtime_config){.runtime = RUNTIME_RUST};
	memcpy(out->layout, &config, sizeof(config));
}

static enum runtime_match rust_open(const struct runtime_context *context,
				    struct runtime_facts *facts, void **state)
{
	struct rust_program program;

	if (!rust_program_read(context->space, &program))
		return RUNTIME_ABSENT;

	struct rust *rust = g_new(struct rust, 1);
	struct rust_locks *locks = rust_locks_new(context, program.functions[RUST_SYSCALL]);

	*rust = (struct rust){context, program, locks,
			      .suspects = rust_suspects_new(context, locks)};
	configure(rust, &facts->config);
	*state = rust;
	return RUNTIME_READY;
}

static void rust_close(void *state)
{
	struct rust *rust = state;

	rust_suspects_free(rust->suspects);
	rust_locks_free(rust->locks);
	g_free(rust);
}

static void list_threads(void *state)
{
	struct rust *rust = state;

	rust->dead_end = (struct dead_end){0};
	rust_suspects_begin_sweep(rust->suspects);
	if (rust->program.has_tokio)
		tokio_learn(&rust->tokio, rust->context);
}

static bool refine_by_frames(void *state, const struct thread_view *waiter,
			     struct wait_cause *cause)
{
	return rust_locks_study(((struct rust *)state)->locks, waiter, cause);
}

/* A guard that lasts through a worker's job is dropped in a closure, whose name says nothing. */
static bool prefers_block(const struct stack *release, const struct stack *block)
{
	const struct frame *closure = stack_culprit(release), *job = stack_culprit(block);

	return closure && job && strpbrk(closure->function, "{(") &&
	       job->function_id != closure->function_id && stack_shares_lock_site(release, block) &&
	       tokio_place_of(release) != IN_SPAWNED_TASK;
}

static bool explain(void *state, const struct wait_cause *cause, struct wait_meaning *out)
{
	return rust_locks_explain(((struct rust *)state)->locks, cause, out);
}

static bool is_stuck_on_fellow(void *state, const struct raw_thread_state *thread)
{
	const struct rust *rust = state;

	return rust_awaited_lock(rust->locks, thread) || joined_by(rust->context, thread);
}

static bool find_holder(void *state, const struct wait_cause *cause, struct holder *out)
{
	struct rust *rust = state;
	struct wait_meaning meaning;

	if (!explain(rust, cause, &meaning) || !meaning.lock)
		return false;
	*out = (struct holder){
		.unknown_reason = "Rust's locks do not record their holders",
		.cannot_release =
			are_all_stuck(&rust->dead_end, rust->context, is_stuck_on_fellow, rust),
	};
	rust_suspects_find(rust->suspects, meaning.lock->address, out);
	return true;
}

static void add_frames(void *state, const struct thread_view *thread, GPtrArray *frames)
{
	struct rust *rust = state;

	rust_mark_inlined_code(rust->context->space, frames);
	if (thread->sampled_tid && thread->stack.size)
		rust_suspects_study(rust->suspects, thread);
}

static void report(void *state, struct process_facts *facts)
{
	const struct rust *rust = state;
	const char *unread = tokio_is_unreadable(&rust->tokio) ? "this version of Tokio"
							       : rust->program.other_executor;

	if (unread)
		process_facts_blind_spot(facts, "Look at its workers' stacks with `waitwho dump`.",
					 "waitwho cannot follow the tasks of %s, so a blocked "
					 "worker can look idle or busy.",
					 unread);
	if (rust->program.has_tokio)
		process_facts_limit(facts, "A Tokio task that is suspended, as for a "
					   "tokio::sync::Mutex or a reply, has no thread, so that "
					   "wait is not seen.");
}

static bool is_worker(void *state, const struct user_regs *thread)
{
	const struct rust *rust = state;

	return tokio_is_worker(&rust->tokio, rust->context->process, thread);
}

static const struct scheduler_ops SCHEDULER = {is_worker, tokio_place_of};

const struct runtime_ops rust_runtime = {
	.name = "rust",
	.traits.has_native_frames = true,
	.open = rust_open,
	.close = rust_close,
	.list_threads = list_threads,
	.explain = explain,
	.find_holder = find_holder,
	.add_frames = add_frames,
	.report = report,
	.configure = configure,
	.refine = {.by_frames = refine_by_frames, .prefers_block = prefers_block},
	.scheduler = &SCHEDULER,
};
