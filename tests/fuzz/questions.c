/* Asks a runtime what a worker would, in the same order. */
#include <sys/syscall.h>

#include "world.h"

#define STACK_BYTES 512
#define MAX_TASKS_ASKED MAX_ACTORS
/* Less than a worker has, so that each run is short and some run out in mid-answer. */
#define READS_PER_SWEEP 50000
#define ASK(question) (target_ask(), (question))

struct session {
	const struct runtime_ops *ops;
	void *state;
	struct runtime_context context;
	struct actor actors[MAX_ACTORS];
	struct raw_thread_state raw_states[MAX_ACTORS];
	size_t count;
	unsigned int looks, held_tasks;
};

/* Three to a sweep. The gaps pass each age at which a wait, a lock or a pool is judged anew. */
static const struct {
	unsigned int gap_ms;
	bool wants_detail, wants_all;
} LOOKS[] = {{0, false, false},	   {200, true, false},	{1000, true, true},
	     {6000, false, false}, {1000, true, false}, {11000, false, true}};

static bool knows_its_threads(const struct session *session)
{
	return !session->ops->traits.has_only_carriers;
}

static void ask_of_server(struct session *session, const struct thread_view *view,
			  const struct stack *stack, thread_id id)
{
	const struct server_ops *servers = session->ops->servers;
	struct request_state request = stack_request_state(stack);
	remote_addr pool = request.connection
				   ? ASK(servers->awaited_pool(session->state, view, stack,
							       request.connection))
				   : 0;

	if (request.worker)
		ASK(servers->read_thread_pool(session->state, view->regs, &request,
					      &(struct thread_pool_state){0}));
	if (!pool)
		return;

	g_autoptr(GArray) waiters = array_new(sizeof(thread_id), NULL);
	g_autoptr(GArray) holders = array_new(sizeof(thread_id), NULL);

	g_array_append_val(waiters, id);
	check_name(ASK(servers->name_pool(session->state, view, request.connection, pool)));
	ASK(servers->read_pool(session->state, pool,
			       &(struct pool_state){waiters, .holders = holders}));
}

static void ask_of_thread(struct session *session, const struct actor *actor,
			  struct wait_cause cause, pid_t tid)
{
	const struct runtime_ops *ops = session->ops;
	g_autofree struct runtime_copy *copy = g_new(struct runtime_copy, 1);
	g_autoptr(GPtrArray) frames = frame_list_new();
	uint8_t bytes[STACK_BYTES];
	remote_addr sp = actor->regs.value[USER_SP];
	struct thread_view view = {
		.regs = &actor->regs,
		.cause = &cause,
		.stack = {sp, bytes,
			  ASK(process_read_some(target_process(), sp, bytes, sizeof(bytes)))},
		.runtime_copy = copy,
		.is_hand_over = actor->is_hand_over,
		.is_running = actor->is_running,
		.checked_type = actor->checked_type,
		.time = monotonic_ns(),
		.sampled_tid = actor->is_running ? tid : 0,
		.blocked_tid = actor->is_running ? 0 : tid,
	};
	struct wait_meaning meaning = {0};

	if (knows_its_threads(session))
		view.runtime_size = ASK(ops->copy_frames(session->state, view.regs, copy));
	ASK(ops->add_frames(session->state, &view, frames));

	struct stack *stack = stack_new(frames);

	if (knows_its_threads(session))
		check_name(ASK(ops->thread_name(session->state, &view)));
	if (ops->refine.by_frames)
		ASK(ops->refine.by_frames(session->state, &view, &cause));
	if (stack && knows_its_threads(session))
		ASK(ops->study_wait(session->state, &view, stack));
	if (ASK(ops->explain(session->state, &cause, &meaning)) && meaning.lock)
		check_name(g_strdup(meaning.lock->name));
	if (ops->refine.activity)
		ASK(ops->refine.activity(session->state, &view, stack, meaning.activity));
	ASK(ops->find_holder(session->state, &cause, &(struct holder){0}));
	if (ops->loop_has_waiters)
		ASK(ops->loop_has_waiters(session->state, view.regs));
	if (ops->list_descriptors) {
		g_autoptr(GArray) descriptors = array_new(sizeof(struct thread_descriptor), NULL);

		ASK(ops->list_descriptors(session->state, view.regs, descriptors));
	}
	ask_of_server(session, &view, stack, tid);
	stack_unref(stack);
}

static void ask_of_tasks(struct session *session)
{
	g_autoptr(GArray) tasks = task_list_new();

	ASK(session->ops->tasks->list(session->state, &(struct task_look){.now = monotonic_ns()},
				      tasks));
	g_array_set_size(tasks, MIN(tasks->len, MAX_TASKS_ASKED));
	for_each_element(const struct task, task, tasks)
		g_hash_table_insert(session->context.tasks, NUMBER_KEY(task->handle),
				    NUMBER_KEY(1));
	for_each_element(const struct task, task, tasks)
		ask_of_thread(session, &(struct actor){.regs.thread_pointer = task->handle},
			      task->cause, 1);
}

static void ask_of_sum(struct session *session, const struct task *task)
{
	struct wait_meaning meaning = {0};
	struct holder holder = {0};

	check_name(g_strdup(task->name));
	if (ASK(session->ops->explain(session->state, &task->cause, &meaning)) && meaning.lock)
		check_name(g_strdup(meaning.lock->name));
	ASK(session->ops->find_holder(session->state, &task->cause, &holder));
	session->held_tasks += holder.status == HOLDER_ALIVE && holder.thread;
	ask_of_server(session, &(struct thread_view){.cause = &task->cause}, task->stack, 1);
}

/* A runtime that has only carriers gives each task its stack. */
static void ask_of_sums(struct session *session)
{
	for (size_t i = 0; i < G_N_ELEMENTS(LOOKS) / 2; i++) {
		const typeof(LOOKS[0]) *look = &LOOKS[session->looks++];
		g_autoptr(GArray) tasks = task_list_new();

		target.skipped_ns += look->gap_ms * 1000000ULL;
		ASK(session->ops->tasks->list(
			session->state,
			&(struct task_look){monotonic_ns(), look->wants_detail, look->wants_all,
					    .is_at_sweep = true},
			tasks));
		for_each_element(const struct task, task, tasks)
			g_hash_table_insert(session->context.tasks, NUMBER_KEY(task->handle),
					    NUMBER_KEY(1));
		for_each_element(const struct task, task, tasks)
			ask_of_sum(session, task);
	}
}

static void ask_of_heap(struct session *session)
{
	const struct heap_ops *heap = session->ops->heap;
	remote_addr wanted = session->actors[0].touched;
	unsigned int weighed = 0;

	if (!ASK(heap->read_counters(session->state, &(struct heap_counters){0})))
		return;

	/* A deadline in the past makes each call do the least that it can. */
	struct census *census = ASK(heap->walk(session->state, 0, wanted));

	for (int step = 0; step < 4 && !census; step++)
		census = ASK(heap->walk(session->state, 0, wanted));
	if (!census)
		return;
	for_each_value(const struct collection, collection, census->collections)
		if (weighed++ < 4)
			ASK(heap->weigh(session->state, collection));
	check_name(g_strdup(census->names.owner));
	census_unref(census);
}

static void ask_of_lines(struct session *session)
{
	const struct cache_line_ops *ops = session->ops->cache_lines;
	g_autoptr(GArray) polled = array_new(sizeof(struct polled_cache), NULL);

	for (const struct actor *actor = session->actors; actor < session->actors + session->count;
	     actor++) {
		const remote_addr objects[] = {actor->touched, 0};
		int64_t offset = (uint8_t)actor->regs.value[USER_AX];

		if (!actor->touched)
			continue;

		struct data_place place =
			ASK(ops->name_place(session->state, actor->touched + offset, objects));

		check_name(place.variable);
		check_name(place.name);
		ASK(ops->note_hot_access(session->state, actor->touched, offset, true));
	}
	ASK(ops->poll_type_caches(session->state, 1, polled));
	for_each_element(const struct polled_cache, cache, polled)
		check_name(
			ASK(ops->name_cached_type(session->state, cache->word, cache->values[0])));
}

static void list_threads(struct session *session, const struct world *world, unsigned int sweep)
{
	for (uint32_t i = 0; i < session->count; i++) {
		struct actor *actor = &session->actors[i];
		struct raw_thread_state *raw_state = &session->raw_states[i];

		memcpy(actor, target.memory + (world->actors[i] - MEMORY_START), sizeof(*actor));
		*raw_state = (struct raw_thread_state){
			.who = {.serial = i + 1, .tid = i + 1, .inner_tid = i + 1},
			.phase = actor->is_running ? PHASE_RUNNING : PHASE_BLOCKED,
			.time = sweep * 1000000000ULL,
			.cause = {.syscall = SYS_futex, .class = CAUSE_FUTEX},
			.regs = actor->regs,
		};
		g_hash_table_insert(session->context.threads, NUMBER_KEY(i + 1), raw_state);
	}
	process_allow_reads(target_process(), READS_PER_SWEEP);
	if (!knows_its_threads(session))
		return;
	ASK(session->ops->list_threads(session->state));
	for (struct raw_thread_state *raw_state = session->raw_states;
	     raw_state < session->raw_states + session->count; raw_state++) {
		if (session->ops->refine.needs_another_look)
			ASK(session->ops->refine.needs_another_look(session->state, raw_state));
		ASK(session->ops->refine_cause(session->state, raw_state, &raw_state->cause));
	}
}

static void ask_of_all(struct session *session)
{
	const struct runtime_ops *ops = session->ops;
	struct process_facts facts;

	for (size_t i = 0; i < session->count; i++)
		ask_of_thread(session, &session->actors[i], session->raw_states[i].cause,
			      (pid_t)i + 1);
	if (ops->tasks)
		(knows_its_threads(session) ? ask_of_tasks : ask_of_sums)(session);
	if (ops->heap)
		ask_of_heap(session);
	if (ops->cache_lines)
		ask_of_lines(session);
	process_facts_init(&facts);
	ops->report(session->state, &facts);
	process_facts_clear(&facts);
}

void question_world(const struct world *world, const struct runtime_ops *ops, struct input edits)
{
	g_autofree uint8_t *memory = g_memdup2(world->memory->data, world->memory->len);
	g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) tasks = g_hash_table_new(NULL, NULL);
	struct session session = {ops, .context = {target_process(), world->space, threads, tasks},
				  .count = world->actor_count};
	struct runtime_facts facts = {0};

	target = (struct target){memory, world->memory->len, .file = -1};
	world_edit(world, edits, BEFORE_ATTACH, memory);
	process_allow_reads(target_process(), READS_PER_SWEEP);
	if (ASK(ops->open(&session.context, &facts, &session.state)) == RUNTIME_READY) {
		world_edit(world, edits, FIRST_SWEEP, memory);
		list_threads(&session, world, 1);
		ask_of_all(&session);
		world_edit(world, edits, SECOND_SWEEP, memory);
		list_threads(&session, world, 2);
		world_edit(world, edits, MID_SWEEP, memory);
		ask_of_all(&session);
		ops->close(session.state);
		if (!edits.size && session.looks && !session.held_tasks)
			g_error("no lock of the healthy world has a holder");
	} else if (!edits.size) {
		g_error("the healthy world is refused: %s", facts.problem ?: "no runtime");
	}
	process_allow_reads(target_process(), UINT64_MAX);
	check_name(facts.version);
	check_name(facts.problem);
	target = (struct target){.file = -1};
}
