#include "scene.h"

struct scene *scene_new(unsigned int threads, double seconds)
{
	struct scene *scene = scoped(g_malloc0(sizeof(*scene)), g_free);

	scene->snapshot = scoped(snapshot_new(), snapshot_free);
	scene->snapshot->duration_seconds = seconds;
	scene->options.long_wait_seconds = 1;
	scene->options.ignored = scoped(array_new(sizeof(struct ignore_rule), NULL), g_array_unref);
	scene_add_process(scene, threads);
	return scene;
}

struct scene *scene_in(const char *runtime, unsigned int threads, double seconds)
{
	struct scene *scene = scene_new(threads, seconds);

	scene->process->facts.runtime = runtime;
	return scene;
}

void scene_add_process(struct scene *scene, unsigned int threads)
{
	struct process_snapshot *process = process_snapshot_new();

	process->id = scene->snapshot->processes->len + 1;
	process->pid = FIRST_PID + (pid_t)process->id - 1;
	process->facts.name = g_strdup("app");
	process->facts.analysis = ANALYSIS_FULL;
	process->probes = PROBE_SCHED | PROBE_TICK;
	process->watched_seconds = scene->snapshot->duration_seconds;
	for (thread_id id = 1; id <= threads; id++)
		*(struct thread_snapshot *)array_add(process->threads) =
			(struct thread_snapshot){.id = id,
						 .tid = TID_BASE + (pid_t)id,
						 .inner_tid = (pid_t)id,
						 .name = g_strdup_printf("t%u", id)};
	g_ptr_array_add(scene->snapshot->processes, process);
	scene->process = process;
}

struct thread_snapshot *scene_thread(struct scene *scene, thread_id id)
{
	assert_in_range(id, 1, scene->process->threads->len);
	return &g_array_index(scene->process->threads, struct thread_snapshot, id - 1);
}

struct lock_snapshot *scene_lock(struct scene *scene, remote_addr address)
{
	struct lock_snapshot *lock = (struct lock_snapshot *)find_lock(scene->process, address);

	if (lock)
		return lock;
	lock = array_add(scene->process->locks);
	lock->identity =
		address == THE_GVL
			? (struct lock_identity){address, WAIT_GVL, "gvl", .name = g_strdup("GVL")}
			: (struct lock_identity){address, WAIT_LOCK, "mutex",
						 .name = g_strdup_printf(
							 "%x_lock", (unsigned int)(address >> 12))};
	lock->waiters = costs_new();
	lock->holders = costs_new();
	process_snapshot_link(scene->process);
	return lock;
}

void scene_run(struct scene *scene, thread_id thread, double seconds)
{
	scene_thread(scene, thread)->running_seconds += seconds;
	scene->process->running_seconds += seconds;
	costs_add(scene->process->costs[COSTS_RUNNING], thread, stack_of("compute@src/app.c:7"),
		  seconds);
}

void scene_wait(struct scene *scene, thread_id thread, enum wait_kind kind, double seconds)
{
	scene_thread(scene, thread)->wait_seconds[kind] += seconds;
	scene->process->wait_seconds[kind] += seconds;
}

static struct stack *waiter_stack(void)
{
	return stack_of("~pthread_mutex_lock < handle@src/app.c:20 < main@src/app.c:90");
}

static void add_waiting(struct scene *scene, struct lock_snapshot *lock, thread_id waiter,
			thread_id holder, struct stack *holder_stack, double seconds)
{
	scene_wait(scene, waiter, lock->identity.kind, seconds);
	lock->wait_seconds += seconds;
	costs_add(lock->waiters, waiter, waiter_stack(), seconds);
	costs_merge(lock->waiters);
	if (holder)
		costs_add(lock->holders, holder, holder_stack, seconds);
	costs_merge(lock->holders);
}

void scene_contend(struct scene *scene, thread_id waiter, remote_addr address, thread_id holder,
		   const char *holder_stack, double seconds)
{
	struct lock_snapshot *lock = scene_lock(scene, address);

	add_waiting(scene, lock, waiter, holder, stack_of(holder_stack), seconds);
	lock->waits += 100;
	lock->hand_overs += 100;
	lock->longest_ended_seconds = seconds / 100;
	lock->longest_ended_thread = waiter;
}

struct open_wait *scene_stick(struct scene *scene, thread_id waiter, remote_addr lock,
			      thread_id holder, double age_seconds)
{
	struct lock_snapshot *awaited = scene_lock(scene, lock);
	struct open_wait *wait = array_add(scene->process->open_waits);

	assert_true(scene->process->open_waits->len == 1 || wait[-1].thread < waiter);
	*wait = (struct open_wait){
		.stack = stack_ref(waiter_stack()),
		.thread = waiter,
		.lock = lock,
		.age_seconds = age_seconds,
		.seconds = MIN(age_seconds, scene->process->watched_seconds),
		.confirmed = true,
	};
	if (holder) {
		wait->holder = (struct holder){.status = HOLDER_ALIVE, .thread = holder};
		wait->holder_activity = ACTIVITY_SLEEPING;
		wait->holder_stack = stack_ref(stack_of("~nanosleep < refresh@src/cache.c:41"));
	}
	add_waiting(scene, awaited, waiter, holder, wait->holder_stack, wait->seconds);
	return wait;
}

const char *scene_detect(struct scene *scene)
{
	GString *kinds = g_string_new("");

	for_each_pointer(struct process_snapshot, process, scene->snapshot->processes)
		process_snapshot_link(process);
	scene->findings = scoped(detect(scene->snapshot, &scene->options), g_ptr_array_unref);
	for_each_pointer(const struct finding, finding, scene->findings) {
		/* Each says what happened and what to do, whatever else a test checks. */
		assert_true(g_str_has_suffix(finding->summary, "."));
		assert_true(g_str_has_suffix(finding->advice, "."));
		assert_lacks(finding->summary, "(null)");
		g_string_append_printf(kinds, "%s%s", kinds->len ? " " : "",
				       finding_kind_name(finding->kind));
	}
	return scoped_text(g_string_free(kinds, false));
}

const struct finding *scene_finding(const struct scene *scene, guint index)
{
	assert_true(index < scene->findings->len);
	return scene->findings->pdata[index];
}

const char *evidence_text(const struct finding *finding, const char *key)
{
	return json_string_value(json_object_get(finding->evidence, key));
}

static int by_id(const void *a, const void *b)
{
	return compare_threads(*(void *const *)a, *(void *const *)b);
}

const char *names_of(const GArray *participants)
{
	g_autoptr(GPtrArray) threads = g_ptr_array_new();
	GString *names = g_string_new("");

	for_each_element(const struct participant, participant, participants)
		if (!g_ptr_array_find(threads, participant->actor.thread, NULL))
			g_ptr_array_add(threads, (void *)participant->actor.thread);
	g_ptr_array_sort(threads, by_id);
	for_each_pointer(const struct thread_snapshot, thread, threads)
		g_string_append_printf(names, "%s%s", names->len ? " " : "", thread->name);
	return scoped_text(g_string_free(names, false));
}

const struct verdicts *scene_judge(const struct scene *scene)
{
	return scoped(judge(scene->snapshot, scene->findings, &scene->options), verdicts_free);
}
