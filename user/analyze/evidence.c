#include "analyze/evidence.h"

#include <math.h>

#include "analyze/chain.h"

struct finding *finding_of(const struct resource *root, struct subject subject)
{
	const GPtrArray *processes = root->shortage  ? root->shortage->processes
				     : root->server  ? root->server->processes
				     : root->blocker ? root->blocker->processes
						     : &(GPtrArray){(void **)&root->process, 1};
	struct finding *finding = finding_new(root->trouble, processes, root->id, subject);

	for_each_pointer(const struct resource, member, root->members) {
		g_array_append_val(finding->resources, member->id);
		if (member->lock && member->process == finding->process)
			g_ptr_array_add(finding->locks, (void *)member->lock);
	}
	return finding;
}

struct finding *finding_of_lock(const struct resource *root)
{
	const struct lock_snapshot *lock = root->lock;
	struct finding *finding = finding_of(root, lock_subject(lock));

	finding->taken_at = lock->taken_at;
	if (lock->acquisitions_per_second > 0)
		json_object_set_new(finding->evidence, "acquisitions_per_second",
				    json_real(round(lock->acquisitions_per_second * 10) / 10));
	return finding;
}

static void mark_ongoing(const struct finding *finding, struct participant *waiter,
			 const struct open_wait *wait)
{
	waiter->ongoing = !finding->process->exited;
	waiter->age_seconds = wait->age_seconds;
}

static void add_count(json_t *object, const char *key, uint64_t count)
{
	json_int_t before = json_integer_value(json_object_get(object, key));

	json_object_set_new(object, key, json_integer(before + (json_int_t)count));
}

void add_lock_counts(struct finding *finding, const struct lock_snapshot *lock)
{
	const struct open_wait *oldest = lock->oldest_wait;
	json_t *evidence = finding->evidence;
	double longest = MAX(lock->longest_ended_seconds, oldest ? oldest->age_seconds : 0);
	double before = json_real_value(json_object_get(evidence, "longest_wait_seconds"));

	add_count(evidence, "waits", lock->waits);
	json_object_set_new(evidence, "longest_wait_seconds", json_real(MAX(before, longest)));
	if (lock->identity.kind == WAIT_LOCK)
		add_count(evidence, "hand_overs", lock->hand_overs);
	if (!lock->futex.calls)
		return;
	if (!json_object_get(evidence, "futex_sample"))
		json_object_set_new(evidence, "futex_sample", json_object());

	json_t *sample = json_object_get(evidence, "futex_sample");

	add_count(sample, "waits", lock->futex.calls);
	add_count(sample, "too_short_to_sleep", lock->futex.too_short);
	add_count(sample, "timed_out", lock->futex.timed_out);
}

void add_lock_history(struct finding *finding, const struct lock_snapshot *lock)
{
	const struct process_snapshot *process = finding->process;
	const struct open_wait *oldest = lock->oldest_wait;

	for_each_element(const struct cost, cost, lock->waiters) {
		const struct open_wait *wait = find_open_wait(process, cost->thread);
		struct participant *waiter =
			participants_add(finding->waiters, finding->process, cost->thread,
					 cost->stack, cost->seconds);

		if (wait && wait->lock == lock->identity.address &&
		    (!wait->stack || !cost->stack || stack_equal(wait->stack, cost->stack)))
			mark_ongoing(finding, waiter, wait);
	}
	for_each_element(const struct cost, cost, lock->holders) {
		struct participant *holder =
			participants_add(finding->holders, finding->process, cost->thread,
					 cost->stack, cost->seconds);

		if (oldest && oldest->confirmed && oldest->holder.thread == cost->thread &&
		    stack_equal(oldest->holder_stack, cost->stack))
			holder->activity = oldest->holder_activity;
	}
	if (!finding->holders->len)
		finding->holder_unknown =
			oldest && oldest->holder.unknown_reason
				? oldest->holder.unknown_reason
				: "no thread was seen holding it or letting it go";
	add_lock_counts(finding, lock);
}

void add_open_wait(struct finding *finding, const struct open_wait *wait, bool with_holder)
{
	double seconds = seconds_of_all(finding->process, wait->thread, wait->seconds);

	mark_ongoing(finding,
		     participants_add(finding->waiters, finding->process, wait->thread, wait->stack,
				      seconds),
		     wait);
	if (with_holder && wait->holder.status == HOLDER_ALIVE)
		participants_add(finding->holders, finding->process, wait->holder.thread,
				 wait->holder_stack, seconds)
			->activity = wait->holder_activity;
}

static void add_suspect(struct finding *finding, thread_id id, struct stack *stack,
			const char *reason)
{
	const struct participant suspect = {{finding->process, find_thread(finding->process, id)},
					    .stack = stack};
	bool is_listed = suspect.actor.thread == finding->suspect.actor.thread;

	for_each_element(const struct participant, other, finding->other_suspects)
		is_listed |= other->actor.thread == suspect.actor.thread;
	if (!id || !suspect.actor.thread || is_listed)
		return;
	if (!finding->suspect.actor.thread) {
		finding->suspect = suspect;
		finding->suspect_reason = reason;
	} else if (g_str_equal(reason, finding->suspect_reason)) {
		g_array_append_val(finding->other_suspects, suspect);
	}
}

void add_suspects(struct finding *finding, const struct open_wait *wait)
{
	if (wait->holder.status != HOLDER_UNKNOWN)
		return;
	for (int i = 0; i < MAX_NAMED_SUSPECTS && wait->holder.suspects[i]; i++)
		add_suspect(finding, wait->holder.suspects[i], wait->suspect_stacks[i],
			    wait->holder.suspect_reason);
	add_suspect(finding, wait->suspect, wait->holder_stack,
		    "it is the only other thread in the function that takes the lock");
}

/* Returns their seconds. */
static double add_stuck_behind(struct finding *finding, const struct resource *root)
{
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
	double seconds = 0;

	for_each_element(const struct participant, waiter, finding->waiters)
		if (root->cycle)
			g_hash_table_add(listed, NUMBER_KEY(waiter->actor.thread->id));
	for_each_pointer(const struct resource, member, root->members) {
		if (!member->lock || member->process != finding->process ||
		    member->view != VIEW_NOW || (member == root && !root->cycle))
			continue;
		for_each_wait_for(wait, member->lock) {
			if (g_hash_table_contains(listed, NUMBER_KEY(wait->thread)))
				continue;
			add_open_wait(finding, wait, false);
			seconds += seconds_of_all(finding->process, wait->thread, wait->seconds);
		}
	}
	return seconds;
}

void sum_up(struct finding *finding, const struct resource *root)
{
	double behind_seconds = add_stuck_behind(finding, root);

	finding_total(finding);
	add_blame(finding, root, behind_seconds);
	add_chain(finding, root);
}

void add_clients_behind(struct finding *finding, const struct resource *root)
{
	for_each_pointer(const struct resource, member, root->members) {
		if (!member->server || member == root)
			continue;

		g_autofree char *clients = describe_clients(member->server);
		g_autofree char *sentence = g_strconcat(clients, ".", NULL);

		add_client_counts(finding, member->server);
		finding_add_sentences(finding, sentence, NULL);
	}
}
