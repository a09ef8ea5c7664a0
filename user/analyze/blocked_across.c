/* A lock between processes, or a cycle through them, keeps threads waiting. */
#include "analyze/detector.h"

#include "analyze/across.h"
#include "analyze/chain_words.h"

/* Many locks are called "a row lock", so one program's finding must not pass for another's. */
static struct subject subject_for(const struct blocker *blocker)
{
	const struct process_snapshot *victim = blocker->processes->pdata[0];
	const struct chain *chain = blocker->chain;
	const struct chain_step *step = chain_last_lock(chain)
						?: chain->cycle
						   ? chain_step(chain, chain->cycle - 1)
					   : chain->is_orphaned ? chain_last_step(chain)
								: chain_step(chain, 0);

	return (struct subject){link_kind_name(step->link), .name = step->link_name,
				.site = victim->job};
}

static json_t *cycle_json(const struct chain *chain)
{
	json_t *cycle = json_array();

	for (guint i = chain->cycle - 1; i < chain->steps->len; i++) {
		const struct chain_step *step = chain_step(chain, i);
		const struct chain_step *next =
			chain_step(chain, i + 1 < chain->steps->len ? i + 1 : chain->cycle - 1);

		json_array_append_new(cycle, json_pack("{si si ss si}", "pid", step->pid, "tid",
						       step->tid, "waits_for", step->link_name,
						       "held_by", next->tid));
	}
	return cycle;
}

static void tell_held_up(struct finding *finding, const struct resource *root)
{
	for_each_pointer(const struct resource, member, root->members) {
		if (!member->lock || !member->lock->waiters->len ||
		    (member->lock->oldest_wait &&
		     member->lock->oldest_wait->holder.status == HOLDER_ELSEWHERE) ||
		    (root->blocker->trouble == FINDING_DEADLOCK &&
		     member->id.kind == RESOURCE_LOCK))
			continue;

		g_autofree char *lost = words_duration(member->lock->wait_seconds);
		g_autofree char *what = member->id.kind == RESOURCE_LOCK
						? describe_lock(member->lock)
						: g_strconcat("a connection from ",
							      member->lock->identity.name, NULL);
		g_autofree char *sentence =
			g_strdup_printf("Behind them, others lost %s waiting for %s.", lost, what);

		finding_add_sentences(finding, sentence, NULL);
		return;
	}
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const struct blocker *blocker = root->blocker;
	struct finding *finding = finding_of(root, subject_for(blocker));

	add_blocker(graph, finding, root);
	finding->summary = describe_blocker(blocker);
	finding->advice = advise_on_blocker(blocker);
	finding->is_over |= !blocker->is_open && blocker->trouble != FINDING_LOCK_CONTENTION;
	finding->is_presumed = blocker->chain->is_presumed;
	tell_held_up(finding, root);
	json_object_update_new(finding->evidence,
			       json_pack("{sf si}", "longest_wait_seconds",
					 blocker->longest_seconds, "timeouts", blocker->timeouts));
	if (blocker->trouble == FINDING_DEADLOCK)
		json_object_set_new(finding->evidence, "cycle", cycle_json(blocker->chain));
	if (blocker->trouble == FINDING_ORPHANED_LOCK)
		json_object_set_new(finding->evidence, "reason", json_string("holder_exited"));
	return finding;
}

static bool has_own_trouble(const struct graph *graph, const struct resource *resource)
{
	(void)graph;
	return resource->blocker->trouble != NO_TROUBLE;
}

const struct detector blocker_detector = {
	ITS_OWN_TROUBLE, KIND_BIT(RESOURCE_BLOCKER), {[VIEW_NOW] = has_own_trouble}, report};
