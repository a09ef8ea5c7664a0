/* A process's events, but for the insides of resolved events. */
#include "recording/codec.h"

static void copy_thread(struct codec *codec, struct thread_seen *own, Saved__ThreadTimes *saved)
{
	struct renumbering *renumbering = codec->renumbering;
	void *earlier_id;

	if (renumbering && g_hash_table_steal_extended(renumbering->by_tid, NUMBER_KEY(saved->tid),
						       NULL, &earlier_id))
		g_hash_table_insert(renumbering->ids, NUMBER_KEY(saved->thread), earlier_id);
	COPY_THREAD(own->id, thread);
	COPY(own->tid, tid);
	COPY(own->inner_tid, inner_tid);
	copy_bytes(codec, own->name, sizeof(own->name), &saved->name);
	if (codec->is_saving)
		saved->time = (int64_t)(own->time - codec->thread_time);
	else
		own->time = MIN(codec->thread_time + (uint64_t)saved->time, MAX_AMOUNT);
	codec->thread_time = own->time;
	COPY_AMOUNT(own->gained.running_ns, running_ns);
	COPY_AMOUNT(own->gained.preempted_ns, preempted_ns);
	COPY_AMOUNT(own->gained.stalled_ns, stalled_ns);
	COPY_AMOUNT(own->gained.overflow_ns, overflow_ns);
	COPY_AMOUNT(own->gained.burst_ns, burst_ns);
}

static void copy_blocked(struct codec *codec, struct process_event *own, Saved__BlockedTime *saved)
{
	COPY_THREAD(own->blocked.thread, thread);
	COPY_AMOUNT(own->blocked.ns, ns);
}

static void copy_news(struct codec *codec, struct lock_probe_result *own,
		      Saved__LockProbeResult *saved)
{
	COPY_ENUM(own->kind, kind, ACQUISITIONS_REFUSED,
		  SAVED__LOCK_PROBE_RESULT_KIND__PROBE_REFUSED);
	COPY(own->lock, lock);
	COPY(own->tid, tid);
	COPY_AMOUNT(own->since, since);
	COPY_AMOUNT(own->until, until);
	COPY_REAL(own->per_second, per_second, -1, NS_PER_SECOND);
	COPY(own->problem, error_number);
}

static void copy_kind(struct codec *codec, struct process_event *own, Saved__Event *saved)
{
	static const Saved__Event__KindCase cases[] = {
		[THREAD_SEEN] = SAVED__EVENT__KIND_THREAD_SEEN,
		[THREAD_EXITED] = SAVED__EVENT__KIND_THREAD_EXITED,
		[PROCESS_EXITED] = SAVED__EVENT__KIND_PROCESS_EXITED_AT,
		[THREADS_LISTED] = SAVED__EVENT__KIND_THREADS_LISTED_AT,
		[THREAD_BLOCKED] = SAVED__EVENT__KIND_BLOCKED,
		[THREAD_BLOCKED_UNREAD] = SAVED__EVENT__KIND_BLOCKED_UNREAD,
		[PROCESS_RESOLVED] = SAVED__EVENT__KIND_RESOLVED,
		[LOCK_PROBED] = SAVED__EVENT__KIND_LOCK_PROBE,
	};

	if (codec->is_saving)
		saved->kind_case = cases[own->kind];
	for (enum process_event_kind kind = 0; kind < G_N_ELEMENTS(cases); kind++)
		if (!codec->is_saving && cases[kind] == saved->kind_case)
			own->kind = kind;
	codec->is_invalid |= saved->kind_case == SAVED__EVENT__KIND__NOT_SET;
}

void copy_event(struct codec *codec, struct process_event *own, Saved__Event *saved)
{
	copy_kind(codec, own, saved);
	switch (own->kind) {
	case THREAD_SEEN:
		copy_thread(codec, &own->thread, MESSAGE(thread_seen));
		break;
	case THREAD_EXITED:
		copy_thread(codec, &own->thread, MESSAGE(thread_exited));
		break;
	case PROCESS_EXITED:
		COPY_AMOUNT(own->time, process_exited_at);
		break;
	case THREADS_LISTED:
		COPY_AMOUNT(own->time, threads_listed_at);
		break;
	case THREAD_BLOCKED:
		copy_blocked(codec, own, MESSAGE(blocked));
		break;
	case THREAD_BLOCKED_UNREAD:
		copy_blocked(codec, own, MESSAGE(blocked_unread));
		break;
	case PROCESS_RESOLVED:
		if (!codec->is_saving)
			own->resolved = resolved_events_new();
		copy_resolved(codec, own->resolved, MESSAGE(resolved));
		break;
	case LOCK_PROBED:
		copy_news(codec, &own->news, MESSAGE(lock_probe));
		break;
	}
}
