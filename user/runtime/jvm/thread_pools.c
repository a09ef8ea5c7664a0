#include "runtime/jvm/thread_pools.h"

#include <string.h>

#define CONCURRENT "java.util.concurrent."
/* The rest of a ThreadPoolExecutor's and a ForkJoinPool's counts is their state. */
#define WORKER_COUNT_MASK 0x1fffffff
#define PARALLELISM_MASK 0xffff
#define MAX_QUEUED_TASKS 256
#define MAX_CHAINED_STAGES 4
#define SCHEDULE CONCURRENT "ScheduledThreadPoolExecutor$DelayedWorkQueue"

/* The first that fits. */
static const struct queue {
	const char *class;
	const char *length;
	bool starts_threads; /* before it keeps a task, up to the executor's maximum */
} QUEUES[] = {
	{"org.apache.tomcat.util.threads.TaskQueue", "count.value", true},
	{CONCURRENT "SynchronousQueue", NULL, true},
	{CONCURRENT "LinkedBlockingQueue", "count.value", false},
	{CONCURRENT "LinkedBlockingDeque", "count", false},
	{CONCURRENT "ArrayBlockingQueue", "count", false},
	{CONCURRENT "PriorityBlockingQueue", "size", false},
	{"org.eclipse.jetty.util.BlockingArrayQueue", "_size.value", false},
};

static struct queue describe_queue(struct jvm_objects *objects, remote_addr queue)
{
	for (size_t i = 0; i < G_N_ELEMENTS(QUEUES); i++)
		if (jvm_is_a(objects, queue, QUEUES[i].class))
			return QUEUES[i];
	return (struct queue){0};
}

/* Those to be run once, as soon as possible. A task with a delay has its time by the JVM's clock.
 */
static GArray *due_tasks(struct jvm_objects *objects, remote_addr schedule)
{
	GArray *tasks = jvm_elements(objects->vm, jvm_object_at(objects, schedule, "queue"),
				     MAX_QUEUED_TASKS);
	uint64_t now = (uint64_t)(monotonic_seconds() * NS_PER_SECOND);

	for (guint i = tasks->len; i-- > 0;) {
		remote_addr task = g_array_index(tasks, remote_addr, i);

		if (!task || jvm_long_field(objects, task, "period") ||
		    jvm_long_field(objects, task, "time") > now ||
		    jvm_int_at(objects, task, "state"))
			g_array_remove_index_fast(tasks, i);
	}
	return tasks;
}

static unsigned int count_queued(struct jvm_objects *objects, remote_addr queue, const char *length)
{
	if (!jvm_is_a(objects, queue, SCHEDULE))
		return jvm_int_at(objects, queue, length);

	g_autoptr(GArray) tasks = due_tasks(objects, queue);

	return tasks->len;
}

static GArray *queued_tasks(struct jvm_objects *objects, remote_addr queue)
{
	if (jvm_is_a(objects, queue, SCHEDULE))
		return due_tasks(objects, queue);

	GArray *tasks =
		jvm_elements(objects->vm, jvm_object_at(objects, queue, "items"), MAX_QUEUED_TASKS);

	if (!jvm_is_a(objects, queue, CONCURRENT "LinkedBlockingQueue"))
		return tasks;
	for (remote_addr node = jvm_object_at(objects, queue, "head.next");
	     node && tasks->len < MAX_QUEUED_TASKS; node = jvm_object_at(objects, node, "next"))
		*(remote_addr *)array_add(tasks) = jvm_object_at(objects, node, "item");
	return tasks;
}

/* A queued task is a future itself, or completes a CompletableFuture and the stages after it. */
static bool refers_to_queued_future(struct jvm_objects *objects, const GArray *references,
				    remote_addr queue)
{
	g_autoptr(GArray) tasks = queued_tasks(objects, queue);
	g_autoptr(GHashTable) futures = g_hash_table_new(NULL, NULL);

	for_each_element(const remote_addr, task, tasks) {
		remote_addr future = jvm_object_at(objects, *task, "dep") ?: *task;

		for (int i = 0; future && i < MAX_CHAINED_STAGES; i++) {
			g_hash_table_add(futures, NUMBER_KEY(future));
			future = jvm_object_at(objects, future, "stack.dep");
		}
	}
	for_each_element(const remote_addr, reference, references)
		if (*reference && g_hash_table_contains(futures, NUMBER_KEY(*reference)))
			return true;
	return false;
}

static remote_addr find_pool_object(struct jvm_objects *objects, const GArray *references,
				    const struct frame *frame)
{
	const char *dot = strrchr(frame->function, '.');
	g_autofree char *class = g_strndup(frame->function, dot ? dot - frame->function : 0);

	for_each_element(const remote_addr, reference, references)
		if (jvm_is_a(objects, *reference, class))
			return jvm_object_at(objects, *reference, frame->rule->fields.pool);
	return 0;
}

bool jvm_read_thread_pool(struct jvm_objects *objects, remote_addr thread,
			  const struct request_state *request, struct thread_pool_state *out)
{
	g_autoptr(GArray) references = jvm_stack_references(objects->vm, thread, UINT64_MAX);
	const struct thread_pool_fields *fields = &request->worker->rule->fields;
	remote_addr pool = find_pool_object(objects, references, request->worker);
	remote_addr queue = fields->queue ? jvm_object_at(objects, pool, fields->queue) : 0;
	const struct queue kind = describe_queue(objects, queue);
	uint32_t most = kind.starts_threads ? jvm_int_at(objects, pool, "maximumPoolSize") : 0;

	out->address = pool;
	out->size = most ?: jvm_int_at(objects, pool, fields->size);
	out->queued = count_queued(objects, queue, kind.length);
	out->awaits_own_queue = out->queued && request->call == FRAME_ACTIVITY_FUTURE &&
				refers_to_queued_future(objects, references, queue);
	if (jvm_is_a(objects, pool, CONCURRENT "ForkJoinPool")) {
		out->size &= PARALLELISM_MASK;
		out->replaces_awaiting = true;
	} else {
		uint32_t started = jvm_int_at(objects, pool, "ctl.value") & WORKER_COUNT_MASK;

		out->size = MAX(out->size, started);
	}
	return out->size > 0;
}
