#include "model/chain.h"

#include "model/lock_site.h"

const char *link_kind_name(enum link_kind link)
{
	static const char *const names[LINK_KIND_COUNT] = {
		[LINK_FILE_LOCK] = "file_lock", [LINK_DATABASE_LOCK] = "database_lock",
		[LINK_SHARED_MUTEX] = "mutex",	[LINK_LOCK] = "mutex",
		[LINK_SEMAPHORE] = "semaphore", [LINK_PIPE] = "pipe",
		[LINK_SOCKET] = "socket",	[LINK_SESSION] = "socket",
		[LINK_CHILD] = "child",		[LINK_THREAD] = "thread",
	};

	return names[link];
}

static void step_clear(void *data)
{
	struct chain_step *step = data;

	g_free(step->process);
	g_free(step->name);
	container_unref(step->container);
	thread_activity_clear(&step->activity);
	g_array_unref(step->others);
	g_free(step->link_name);
}

struct chain *chain_new(void)
{
	struct chain *chain = g_atomic_rc_box_new0(struct chain);

	chain->steps = array_new(sizeof(struct chain_step), step_clear);
	return chain;
}

struct chain *chain_ref(const struct chain *chain)
{
	return chain ? g_atomic_rc_box_acquire((struct chain *)chain) : NULL;
}

static void chain_clear(void *chain)
{
	g_array_unref(((struct chain *)chain)->steps);
}

void chain_unref(void *chain)
{
	if (chain)
		g_atomic_rc_box_release_full(chain, chain_clear);
}

struct chain_step *chain_add_step(struct chain *chain)
{
	struct chain_step *step = array_add(chain->steps);

	step->others = array_new(sizeof(pid_t), NULL);
	return step;
}

const struct chain_step *chain_first_lock(const struct chain *chain)
{
	for_each_element(const struct chain_step, step, chain->steps)
		if (is_outside_lock(step->link))
			return step;
	return NULL;
}

const struct chain_step *chain_last_lock(const struct chain *chain)
{
	const struct chain_step *last = NULL;

	for_each_element(const struct chain_step, step, chain->steps)
		last = is_outside_lock(step->link) ? step : last;
	return last;
}

bool has_source(const struct stack *stack)
{
	const struct frame *frame = stack_culprit(stack);

	return frame && frame->path && frame->role == FRAME_OWN;
}

const struct chain_step *chain_culprit(const struct chain *chain)
{
	const struct chain_step *last = chain_last_step(chain), *holder = NULL;

	for_each_element(const struct chain_step, step, chain->steps)
		if (step != last && step->link >= LINK_FILE_LOCK && step->link <= LINK_LOCK)
			holder = step + 1;
	if (!holder)
		return last;
	holder += holder->link == LINK_SESSION && holder != last;
	/* A wrapper, such as a shell, leaves the work to its child. */
	for (const struct chain_step *step = holder; step <= last; step++) {
		if (has_source(step->activity.stack))
			return step;
		if (step->link != LINK_CHILD)
			break;
	}
	return holder;
}

bool is_unread_query(const struct chained_wait *wait)
{
	const struct chain *chain = wait->chain;
	bool is_read =
		chain->steps->len > 1 && chain_step(chain, 1)->is_session && !chain->cut_short;

	return !is_read && !chain->cycle && !chain_first_lock(chain) &&
	       chain_step(chain, 0)->link == LINK_SOCKET &&
	       wait->wait.frame_activity == FRAME_ACTIVITY_QUERY;
}

GArray *chained_waits_new(void)
{
	return array_new(sizeof(struct chained_wait), chained_wait_clear);
}

void chained_wait_copy(struct chained_wait *to, const struct chained_wait *from)
{
	*to = *from;
	thread_activity_copy(&to->wait, &from->wait);
	chain_ref(to->chain);
}

void chained_wait_clear(void *data)
{
	struct chained_wait *wait = data;

	thread_activity_clear(&wait->wait);
	chain_unref(wait->chain);
}

const struct chained_wait *find_chained_wait(const GArray *waits, thread_id thread)
{
	if (!waits)
		return NULL;
	for_each_element(const struct chained_wait, wait, waits)
		if (wait->wait.thread == thread)
			return wait;
	return NULL;
}

static void session_clear(void *session)
{
	g_free(((struct database_session *)session)->database);
}

GArray *database_sessions_new(void)
{
	return array_new(sizeof(struct database_session), session_clear);
}
