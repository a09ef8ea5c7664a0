#include "analyze/across.h"

#include "analyze/blocker_edges.h"
#include "analyze/chain_words.h"

/* Above the id of any process that is watched. */
#define UNWATCHED_ID 0x80000000U

static void keep_process(struct finding *finding, const struct process_snapshot *process)
{
	if (!g_ptr_array_find(finding->other_processes, process, NULL))
		g_ptr_array_add(finding->other_processes, (void *)process_snapshot_ref(process));
}

struct actor stand_in_for(struct finding *finding, const struct chain_step *step, pid_t pid)
{
	struct process_snapshot *process = process_snapshot_new();
	struct thread_snapshot *thread = array_add(process->threads);
	pid_t tid = pid == step->pid ? step->tid : step->is_session ? pid : 0;

	process->id = UNWATCHED_ID | (uint32_t)pid;
	process->pid = pid;
	process->facts.name =
		g_strdup(pid == step->pid || step->is_session ? step->process : ANOTHER_PROCESS);
	process->facts.container = container_ref(step->container);
	process->facts.container_pid = pid == step->pid ? step->inner_pid : 0;
	*thread = (struct thread_snapshot){
		UNWATCHED_ID | (uint32_t)(tid ?: pid), tid,
		.name = g_strdup(tid && step->name ? step->name : process->facts.name)};
	g_ptr_array_add(finding->other_processes, process);
	return (struct actor){process, thread};
}

static struct actor actor_at(const struct graph *graph, struct finding *finding,
			     const struct chain_step *step)
{
	const struct actor watched = watched_actor(graph, step);

	if (!watched.thread)
		return stand_in_for(finding, step, step->pid);
	keep_process(finding, watched.process);
	return watched;
}

/* No look can read a thread that runs, but the tick has seen one that is watched. */
static const struct stack *stack_at(struct actor actor, const struct chain_step *step)
{
	const GArray *running = actor.process->costs[COSTS_RUNNING];

	if (step->is_session)
		return NULL;
	for (guint i = 0; !step->activity.stack && i < running->len; i++)
		if (g_array_index(running, struct cost, i).thread == actor.thread->id)
			return g_array_index(running, struct cost, i).stack;
	return step->activity.stack;
}

static struct participant participant_at(const struct graph *graph, struct finding *finding,
					 const struct chain_step *step, double seconds)
{
	const struct actor actor = actor_at(graph, finding, step);

	return (struct participant){actor, stack_at(actor, step), seconds,
				    .frame_activity = step->activity.frame_activity};
}

static struct subject subject_of(const struct chain_step *step)
{
	return step->link ? (struct subject){link_kind_name(step->link), .name = step->link_name}
			  : (struct subject){0};
}

/* The finding's last hop stands for the chain's first step. */
static void add_hops(const struct graph *graph, struct finding *finding, const struct chain *chain)
{
	struct hop *last = &g_array_index(finding->chain, struct hop, finding->chain->len - 1);

	if (!last->waits_for.address || g_str_equal(last->waits_for.kind, "workers"))
		last->waits_for = subject_of(chain_step(chain, 0));
	chain_unref(finding->followed);
	finding->followed = chain_ref(chain);
	for (guint i = 1; i < chain->steps->len && finding->chain->len < MAX_HOPS; i++) {
		const struct chain_step *step = chain_step(chain, i);
		const struct participant one = participant_at(graph, finding, step, 0);

		*(struct hop *)array_add(finding->chain) =
			(struct hop){one.actor, one.stack, subject_of(step), step};
	}
}

static void blame_culprit(struct finding *finding)
{
	g_autoptr(GArray) culprits = costs_new();

	g_array_set_size(finding->blame, 0);
	costs_add(culprits, 0, (struct stack *)finding->culprit.stack, finding->lost_seconds);
	finding_blame(finding, culprits, 1);
}

/* With many holders, each has the blame for the waiting that was seen behind it. */
static void blame_holders(struct finding *finding, const struct blocker *blocker)
{
	g_autoptr(GArray) culprits = costs_new();

	for_each_element(const struct blocked, blocked, blocker->waits)
		costs_add(culprits, 0, chain_culprit(blocked->time->wait.chain)->activity.stack,
			  blocked->time->seconds);
	g_array_set_size(finding->blame, 0);
	if (costs_total(culprits) > 0)
		finding_blame(finding, culprits, finding->lost_seconds / costs_total(culprits));
}

/* A shell or a database in the cycle is nobody's to change. */
static void blame_cycle(struct finding *finding)
{
	g_autoptr(GArray) members = costs_new();
	bool has_any_source = false;

	for_each_element(const struct participant, holder, finding->holders)
		has_any_source |= has_source(holder->stack);
	for_each_element(const struct participant, holder, finding->holders)
		if (has_any_source ? has_source(holder->stack) : holder->stack != NULL)
			costs_add(members, 0, (struct stack *)holder->stack, holder->seconds);
	if (costs_total(members) > 0)
		finding_blame(finding, members, finding->lost_seconds / costs_total(members));
}

static void add_victim(struct finding *finding, const struct process_snapshot *process)
{
	if (!g_ptr_array_find(finding->processes, process, NULL))
		g_ptr_array_add(finding->processes, (void *)process_snapshot_ref(process));
}

static void add_waiters(struct finding *finding, const struct blocker *blocker, GHashTable *listed)
{
	for_each_element(const struct blocked, blocked, blocker->waits) {
		const struct thread_activity *wait = &blocked->time->wait.wait;

		if (g_hash_table_contains(listed, find_thread(blocked->process, wait->thread)))
			continue;

		struct participant *waiter =
			participants_add(finding->waiters, blocked->process, wait->thread,
					 wait->stack, blocked->time->seconds);

		waiter->ongoing = is_ongoing(blocked) && !blocked->process->exited;
		waiter->age_seconds = is_ongoing(blocked) ? wait->age_seconds : 0;
		add_victim(finding, blocked->process);
	}
}

/* Those of the locks and pools that it holds up. */
static void add_waiters_behind(struct finding *finding, const struct resource *member)
{
	const struct lock_snapshot *lock = member->lock;

	for_each_element(const struct cost, cost, lock->waiters) {
		const struct open_wait *wait = find_open_wait(member->process, cost->thread);
		bool is_open = wait && wait->lock == lock->identity.address;

		/* A shared mutex's waiters are the blocker's own. */
		if (is_open && wait->holder.status == HOLDER_ELSEWHERE)
			continue;

		struct participant *waiter =
			participants_add(finding->waiters, member->process, cost->thread,
					 cost->stack, cost->seconds);

		waiter->ongoing = is_open && !member->process->exited;
		waiter->age_seconds = is_open ? wait->age_seconds : 0;
	}
	add_victim(finding, member->process);
}

/* A parent's wait for its child looks idle, but in a cycle that process is hung too. */
static void add_cycle_members(const struct graph *graph, struct finding *finding,
			      const struct chain *chain)
{
	for (guint i = chain->cycle; i < chain->steps->len; i++) {
		const struct chain_step *step = chain_step(chain, i);
		const struct actor actor = watched_actor(graph, step);

		if (!actor.thread || step->is_session ||
		    g_ptr_array_find(finding->processes, actor.process, NULL))
			continue;

		struct participant *waiter = participants_add(
			finding->waiters, actor.process, actor.thread->id, step->activity.stack,
			MIN(step->activity.age_seconds, actor.process->watched_seconds));

		waiter->ongoing = true;
		waiter->age_seconds = step->activity.age_seconds;
		add_victim(finding, actor.process);
	}
}

static void add_holders(const struct graph *graph, struct finding *finding,
			const struct chain *chain)
{
	const struct chain_step *lock = chain_last_lock(chain), *last = chain_last_step(chain);

	for (guint i = chain->is_deadlock ? chain->cycle - 1 : chain->steps->len;
	     i < chain->steps->len; i++)
		*(struct participant *)array_add(finding->holders) =
			i ? participant_at(graph, finding, chain_step(chain, i),
					   finding->lost_seconds)
			  : (struct participant){g_array_index(finding->chain, struct hop, 0).actor,
						 g_array_index(finding->chain, struct hop, 0).stack,
						 .seconds = finding->lost_seconds};
	if (chain->is_deadlock)
		return;
	if (!lock || lock == last) {
		finding->holder_unknown = chain->is_orphaned ? "it has exited"
					  : lock	     ? "it was not found"
						 : "the database's locks cannot be read";
		return;
	}

	const struct chain_step *holder = lock + 1;
	double seconds =
		finding->lost_seconds / (1 + (holder->is_session ? holder->others->len : 0));

	*(struct participant *)array_add(finding->holders) =
		participant_at(graph, finding, holder, seconds);
	for_each_element(const pid_t, pid, holder->others)
		if (holder->is_session)
			*(struct participant *)array_add(finding->holders) = (struct participant){
				stand_in_for(finding, holder, *pid), .seconds = seconds};
}

static void add_suspect(struct finding *finding, const struct blocker *blocker)
{
	const struct database_session *session = blocker->session;

	finding->suspect = finding->culprit;
	finding->suspect_reason = "it has long been inside a transaction on the same database, and "
				  "is not waiting for that database";
	for_each_element(const struct suspect, other, blocker->other_suspects) {
		keep_process(finding, other->process);
		participants_add(finding->other_suspects, other->process, other->wait->thread,
				 other->wait->stack, 0);
	}
	if (session && session->local_port)
		json_object_set_new(finding->evidence, "local_port",
				    json_integer(session->local_port));
	if (session && session->backend)
		json_object_set_new(finding->evidence, "backend_pid",
				    json_integer(session->backend));
}

static void set_chain(const struct graph *graph, struct finding *finding,
		      const struct blocker *blocker)
{
	const struct blocked *first = first_blocked(blocker);
	const struct thread_activity *wait = &first->time->wait.wait;
	const struct chain_step *culprit = chain_culprit(blocker->chain);

	g_array_set_size(finding->chain, 0);
	*(struct hop *)array_add(finding->chain) =
		(struct hop){find_actor(first->process, wait->thread), .stack = wait->stack};
	add_hops(graph, finding, blocker->chain);
	if (culprit != chain_step(blocker->chain, 0))
		finding->culprit = participant_at(graph, finding, culprit, finding->lost_seconds);
	if (has_database_suspect(blocker->chain))
		add_suspect(finding, blocker);
}

static void total_again(struct finding *finding)
{
	finding->lost_seconds = 0;
	finding_total(finding);
}

void add_blocker(const struct graph *graph, struct finding *finding, const struct resource *root)
{
	const struct blocker *blocker = root->blocker;
	g_autoptr(GHashTable) nobody = g_hash_table_new(NULL, NULL);

	for_each_pointer(const struct resource, member, root->members) {
		if (member->blocker)
			add_waiters(finding, member->blocker, nobody);
		else if (member->lock)
			add_waiters_behind(finding, member);
	}
	if (blocker->trouble == FINDING_DEADLOCK)
		add_cycle_members(graph, finding, blocker->chain);
	total_again(finding);
	set_chain(graph, finding, blocker);
	add_holders(graph, finding, blocker->chain);
	if (blocker->trouble == FINDING_DEADLOCK) {
		blame_cycle(finding);
	} else if (blocker->is_open && blocker->trouble != FINDING_LOCK_CONTENTION) {
		blame_culprit(finding);
	} else {
		blame_holders(finding, blocker);
	}
}

static void tell_blocker(const struct graph *graph, struct finding *finding,
			 const struct blocker *blocker)
{
	g_autofree char *story = describe_blocker(blocker);

	set_chain(graph, finding, blocker);
	finding_add_sentences(finding, story, NULL);
}

static void refer_to_blocker(const struct graph *graph, struct finding *finding,
			     const struct blocker *blocker)
{
	tell_blocker(graph, finding, blocker);
	if (finding->culprit.stack)
		blame_culprit(finding);
	g_free(finding->advice);
	finding->advice = advise_on_blocker(blocker);
}

/* The root is what the blocker's holder is stuck on, or else is held up by the blocker itself. */
static void join_blocker(const struct graph *graph, struct finding *finding,
			 const struct resource *root, const struct blocker *blocker)
{
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
	double before = finding->lost_seconds;

	for_each_element(const struct participant, waiter, finding->waiters)
		g_hash_table_add(listed, (void *)waiter->actor.thread);
	add_waiters(finding, blocker, listed);
	total_again(finding);
	if (root->id.kind != RESOURCE_LOCK) {
		refer_to_blocker(graph, finding, blocker);
		return;
	}
	tell_blocker(graph, finding, blocker);
	for_each_element(struct blame, blame, finding->blame)
		blame->seconds *= before > 0 ? finding->lost_seconds / before : 1;
}

/* Each process of a server stalls by itself, and only one's finding has the blocker's waiters. */
static const struct blocker *blocker_behind(const struct graph *graph,
					    const struct finding *finding)
{
	for_each_element(const struct participant, waiter, finding->waiters) {
		const struct resource *resource =
			blocker_of(graph, waiter->actor.process, waiter->actor.thread->id);

		if (resource)
			return resource->blocker;
	}
	return NULL;
}

/* The wait at the end of the finding's own chain. Any of a server's workers stands for the rest. */
static const struct chained_wait *wait_to_extend(struct finding *finding)
{
	struct hop *last = finding->chain->len ? &g_array_index(finding->chain, struct hop,
								finding->chain->len - 1)
					       : NULL;
	const struct chained_wait *wait =
		last ? find_chained_wait(last->actor.process->facts.chained_waits,
					 last->actor.thread->id)
		     : NULL;

	return wait && (wait->chain->steps->len > 1 || wait->chain->cycle) ? wait : NULL;
}

static void extend(const struct graph *graph, struct finding *finding)
{
	const struct chained_wait *wait = wait_to_extend(finding);

	if (!wait)
		return;

	const struct chain *chain = wait->chain;
	const struct chain_step *culprit = chain_culprit(chain);
	g_autofree char *story = describe_steps(chain, 1);

	add_hops(graph, finding, chain);
	finding_add_sentences(finding, story, NULL);
	if (culprit == chain_step(chain, 0))
		return;
	finding->culprit = participant_at(graph, finding, culprit, finding->lost_seconds);
	if (chain_step(chain, 0)->link == LINK_SHARED_MUTEX && !finding->holders->len) {
		*(struct participant *)array_add(finding->holders) =
			participant_at(graph, finding, chain_step(chain, 1), finding->lost_seconds);
		finding->holder_unknown = NULL;
	}
	if (culprit->is_suspect) {
		finding->suspect = finding->culprit;
		finding->suspect_reason = "it shares the semaphore, and is not waiting for it";
	} else if (has_source(finding->culprit.stack) &&
		   culprit->activity.frame_activity != FRAME_ACTIVITY_IDLE) {
		blame_culprit(finding);
	}
}

void follow_across(const struct graph *graph, struct finding *finding, const struct resource *root)
{
	const struct resource *next = root->edges[VIEW_NOW].to;
	const struct blocker *blocker = next && root->lock ? next->blocker : NULL;

	if (root->blocker)
		return;
	for_each_pointer(const struct resource, member, root->members)
		if (member->blocker && (!blocker || member->blocker->seconds > blocker->seconds))
			blocker = member->blocker;
	if (blocker)
		join_blocker(graph, finding, root, blocker);
	else if (root->id.kind == RESOURCE_THREAD_POOL && blocker_behind(graph, finding))
		refer_to_blocker(graph, finding, blocker_behind(graph, finding));
	else if (!finding->is_over && finding->kind > FINDING_ORPHANED_LOCK &&
		 (finding->kind <= FINDING_BLOCKED_EVENT_LOOP ||
		  finding->kind == FINDING_POOL_EXHAUSTION))
		extend(graph, finding);
}
