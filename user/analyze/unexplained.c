#include "analyze/unexplained.h"

struct account {
	bool has_present_wait;
	double seconds;
};

struct explained {
	GHashTable *accounts; /* by struct thread_snapshot */
};

static struct account *account_of(struct explained *explained, const struct participant *one)
{
	if (!g_hash_table_contains(explained->accounts, one->actor.thread))
		g_hash_table_insert(explained->accounts, (void *)one->actor.thread,
				    g_new0(struct account, 1));
	return g_hash_table_lookup(explained->accounts, one->actor.thread);
}

static void add_finding(struct explained *explained, const struct finding *finding)
{
	bool is_for_lock = finding->resource.kind == RESOURCE_LOCK ||
			   finding->resource.kind == RESOURCE_CONNECTION_POOL;

	for_each_element(const struct participant, waiter, finding->waiters) {
		account_of(explained, waiter)->has_present_wait |=
			waiter->ongoing || (finding->resource.kind == RESOURCE_BLOCKER &&
					    waiter->actor.process->exited);
		account_of(explained, waiter)->seconds += is_for_lock ? waiter->seconds : 0;
	}
	if (finding->culprit.actor.thread && !finding->is_over)
		account_of(explained, &finding->culprit)->has_present_wait = true;
	for_each_element(const struct participant, holder, finding->holders)
		account_of(explained, holder)->has_present_wait |=
			holder->activity || holder->frame_activity;
}

struct explained *explained_new(const GPtrArray *findings)
{
	struct explained *explained = g_new(struct explained, 1);

	explained->accounts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	for_each_pointer(const struct finding, finding, findings)
		if (!finding->lacks_proof)
			add_finding(explained, finding);
	return explained;
}

void explained_free(struct explained *explained)
{
	g_hash_table_unref(explained->accounts);
	g_free(explained);
}

bool is_explained(const struct explained *explained, const struct thread_snapshot *thread)
{
	const struct account *account = g_hash_table_lookup(explained->accounts, thread);

	return account && account->has_present_wait;
}

double explained_seconds(const struct explained *explained, const struct thread_snapshot *thread)
{
	const struct account *account = g_hash_table_lookup(explained->accounts, thread);

	return account ? account->seconds : 0;
}
