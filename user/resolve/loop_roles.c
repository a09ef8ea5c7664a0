#include "resolve/loop_roles.h"

#include <fnmatch.h>

#include "model/frame_rules.h"
#include "process/polled.h"
#include "process/status.h"
#include "runtime/native/syscalls.h"

/* A JVM opens its libraries before its listener. */
#define MAX_SEARCHED_DESCRIPTORS 1024

/* Each is in a stack once for each loop that runs. */
static const char *const LOOP_FUNCTIONS[] = {
	"uv_run",
	"*SyncProcessRunner*Run*", /* V8's frames may hide the loop that it is nested in */
	"aeMain",
	"event_base_loop",
	"ev_run",
	"ngx_process_events_and_timers",
	"io.netty.channel.*.NioEventLoop.run",
	"io.netty.channel.*.EpollEventLoop.run",
	"io.netty.channel.SingleThreadIoEventLoop.run",
};

/* A handler counts as a second loop: its poll is not the loop's. A job's loop is only its own. */
static unsigned int count_by_rules(const struct stack *stack)
{
	if (!stack_has_role(stack, RULE_EVENT_LOOP) || stack_request_state(stack).state)
		return 0;
	return 1 + stack_has_role(stack, RULE_HANDLER);
}

unsigned int count_loop_frames(const struct stack *stack)
{
	unsigned int count = count_by_rules(stack);

	for (size_t i = 0; stack && i < stack->depth; i++)
		for (size_t row = 0; row < G_N_ELEMENTS(LOOP_FUNCTIONS); row++)
			count += !fnmatch(LOOP_FUNCTIONS[row], stack->frames[i]->function, 0);
	return count;
}

static enum socket_role role_at(const struct survey *survey, int descriptor)
{
	g_autofree char *name = socket_name(survey->image->context.process, descriptor);

	return socket_role(survey->image->sockets, name);
}

static bool has_server_socket(const struct survey *survey)
{
	for (int descriptor = 0; descriptor < MAX_SEARCHED_DESCRIPTORS; descriptor++) {
		enum socket_role role = role_at(survey, descriptor);

		if (role == SOCKET_LISTENER || role == SOCKET_ACCEPTED)
			return true;
	}
	return false;
}

/* A select overwrites its sets, so they are known whole only while the thread is in it. */
static GArray *polled_by(const struct process *process, const struct raw_thread_state *thread)
{
	const struct loop_times *loop = &thread->loop;

	if (loop->poll == POLL_EPOLL)
		return epoll_members(process, (int)loop->argument);
	if (loop->poll == POLL_LIST)
		return poll_members(process, loop->argument, loop->descriptors);

	GArray *members =
		!loop->open_ns && polls_or_accepts(&thread->cause)
			? select_members(process, (pid_t)thread->who.tid, thread->cause.syscall)
			: NULL;

	return members
		       ?: set_members((const uint8_t *)&loop->descriptors,
				      MIN(loop->argument, 8 * sizeof(loop->descriptors)));
}

static bool has_connections(const struct survey *survey, const GArray *polled, bool has_loop_frame)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	unsigned int listeners = 0, clients = 0;

	for_each_element(const int, descriptor, polled) {
		char *name = socket_name(survey->image->context.process, *descriptor);

		/* One connection may be polled for reading and for writing. */
		if (!name || !g_hash_table_add(seen, name))
			continue;

		enum socket_role role = socket_role(survey->image->sockets, name);

		listeners += role == SOCKET_LISTENER;
		clients += role == SOCKET_ACCEPTED;
	}
	return has_loop_frame ? clients || listeners : clients && clients + listeners > 1;
}

/* A child that a loop has forked, as to save its data, has that loop's frames and descriptors. */
static bool is_forked_copy(const struct survey *survey)
{
	const struct process *process = survey->image->context.process;
	g_autofree char *stat = process_read_proc(process, "stat");
	struct process_status status;

	if (!stat || !parse_process_stat(stat, &status) || !status.is_forked)
		return false;

	g_autofree char *link = g_strdup_printf(
		"/proc/%llu/exe",
		g_array_index(survey->raw->raw_states, struct raw_thread_state, 0).parent_pid);
	g_autofree char *parents = g_file_read_link(link, NULL);
	g_autofree char *own = process_read_link(process, "exe");

	return !g_strcmp0(own, parents);
}

bool serves_connections(const struct survey *survey, const struct swept_thread *thread,
			bool has_loop_frame)
{
	const struct runtime *runtime = &survey->image->managed;
	const struct loop_times *loop = &thread->raw_state->loop;
	bool is_in_handlers_poll = !loop->open_ns && count_loop_frames(thread->state->of.stack) > 1;

	if (runtime->ops && runtime->ops->loop_has_waiters &&
	    !stack_request_state(thread->state->of.stack).state &&
	    runtime->ops->loop_has_waiters(runtime->state, &thread->raw_state->regs))
		return true;
	if (has_loop_frame && (loop->poll != POLL_EPOLL || is_in_handlers_poll))
		return !is_forked_copy(survey) && has_server_socket(survey);

	g_autoptr(GArray) polled = polled_by(survey->image->context.process, thread->raw_state);

	return has_connections(survey, polled, has_loop_frame);
}

static enum task_place place_of(const struct survey *survey, const struct stack *stack)
{
	const struct runtime_ops *ops = survey->image->managed.ops;

	return ops && ops->scheduler ? ops->scheduler->place_of(stack) : IN_NO_TASK;
}

bool is_task_worker(const struct survey *survey, const struct swept_thread *thread)
{
	const struct runtime *runtime = &survey->image->managed;

	return runtime->ops && runtime->ops->scheduler &&
	       runtime->ops->scheduler->is_worker(runtime->state, &thread->raw_state->regs);
}

bool blocks_in_task(const struct survey *survey, const struct swept_thread *thread)
{
	enum task_place place = place_of(survey, thread->state->of.stack);
	/* The scheduler's own wait may be inlined into the program's code. */
	bool may_be_idle = thread->state->activity == ACTIVITY_WAITING_FOR_WORK ||
			   thread->state->kind == WAIT_UNKNOWN;

	return (place == IN_SPAWNED_TASK || (place == IN_MAIN_TASK && !may_be_idle)) &&
	       is_task_worker(survey, thread);
}

bool has_other_tasks(const struct survey *survey, const struct swept_thread *thread)
{
	const struct resolved_events *resolved = survey->image->resolved;
	bool has_spawned = place_of(survey, thread->state->of.stack) == IN_SPAWNED_TASK;

	for_each_element(const struct loop_absence, sample, resolved->absences)
		has_spawned |= sample->of.thread == thread->state->of.thread &&
			       place_of(survey, sample->of.stack) == IN_SPAWNED_TASK;
	for_each_element(const struct timed_wait, wait, resolved->waits)
		has_spawned |= wait->of.thread == thread->state->of.thread &&
			       place_of(survey, wait->of.stack) == IN_SPAWNED_TASK;
	return has_spawned || has_server_socket(survey);
}

int find_serving_epoll(const struct survey *survey, bool has_loop_frame)
{
	if (is_forked_copy(survey))
		return -1;

	g_autoptr(GArray) sets = epoll_sets(survey->image->context.process);

	for_each_element(const int, set, sets) {
		g_autoptr(GArray) members = epoll_members(survey->image->context.process, *set);

		if (has_connections(survey, members, has_loop_frame))
			return *set;
	}
	return -1;
}
