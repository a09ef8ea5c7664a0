/* The waits that were followed into other processes. */
#include "recording/codec.h"

#define MAX_OTHERS 256

static void copy_step(struct codec *codec, struct chain_step *own, Saved__ChainStep *saved)
{
	if (codec->is_saving) {
		saved->n_others = own->others->len;
		saved->others = (int32_t *)(void *)own->others->data;
	} else {
		own->others = g_array_append_vals(array_new(sizeof(pid_t), NULL), saved->others,
						  MIN(saved->n_others, MAX_OTHERS));
	}
	COPY(own->pid, pid);
	COPY(own->inner_pid, inner_pid);
	COPY(own->tid, tid);
	copy_text(codec, &own->process, &saved->process);
	copy_text(codec, &own->name, &saved->name);
	if (own->container || saved->container)
		copy_container(codec, &own->container, MESSAGE(container));
	copy_thread_activity(codec, &own->activity, MESSAGE(activity));
	copy_static_text(codec, &own->state, &saved->state);
	COPY(own->is_session, is_session);
	COPY(own->is_suspect, is_suspect);
	COPY_ENUM(own->link, link, LINK_KIND_COUNT - 1, SAVED__LINK_KIND__LINK_THREAD);
	copy_text(codec, &own->link_name, &saved->link_name);
	COPY(own->is_retried, is_retried);
	codec->is_invalid |= own->link && !own->link_name;
}

static bool makes_sense(const struct chain *chain)
{
	guint count = chain->steps->len;

	if (!count || count > MAX_CHAIN_STEPS || chain->cycle > count ||
	    !chain_step(chain, 0)->link || (chain->is_deadlock && !chain->cycle) ||
	    (chain->cycle && !chain_last_step(chain)->link))
		return false;
	for (guint i = 1; i < count; i++)
		if (!chain_step(chain, i - 1)->link || !chain_step(chain, i)->process)
			return false;
	return true;
}

static void copy_chained_wait(struct codec *codec, struct chained_wait *own,
			      Saved__ChainedWait *saved)
{
	struct chain *chain = own->chain = own->chain ?: chain_new();

	copy_thread_activity(codec, &own->wait, MESSAGE(thread));
	COPY_KIND(own->wait.kind, kind);
	COPY(own->wait_start, wait_start);
	COPY_LIST(copy_step, chain->steps, steps);
	COPY(chain->cycle, cycle);
	COPY(chain->is_deadlock, is_deadlock);
	COPY(chain->is_presumed, is_presumed);
	COPY(chain->may_be_drained, may_be_drained);
	COPY(chain->is_orphaned, is_orphaned);
	COPY(chain->hold, hold);
	COPY_SECONDS(chain->hold_seconds, hold_seconds);
	copy_static_text(codec, &chain->cut_short, &saved->cut_short);
	codec->is_invalid |= !makes_sense(chain);
}

static void copy_session(struct codec *codec, struct database_session *own,
			 Saved__DatabaseSession *saved)
{
	COPY_THREAD(own->thread, thread);
	copy_text(codec, &own->database, &saved->database);
	COPY(own->local_port, local_port);
	COPY(own->backend, backend);
	COPY(own->is_in_transaction, is_in_transaction);
}

void copy_chains(struct codec *codec, struct process_facts *own, Saved__Facts *saved)
{
	if (saved->n_chained_waits)
		own->chained_waits = chained_waits_new();
	if (own->chained_waits)
		COPY_LIST(copy_chained_wait, own->chained_waits, chained_waits);
	if (saved->n_sessions)
		own->sessions = database_sessions_new();
	if (own->sessions)
		COPY_LIST(copy_session, own->sessions, sessions);
}

void copy_cpu_user(struct codec *codec, struct cpu_user *own, Saved__CpuUser *saved)
{
	COPY(own->pid, pid);
	copy_required_text(codec, &own->name, &saved->name);
	if (own->container || saved->container)
		copy_container(codec, &own->container, MESSAGE(container));
	COPY_SECONDS(own->seconds, seconds);
}
