#include "analyze/past_hangs.h"

/* Each keeps a snapshot of its process alive. */
#define MAX_KEPT 32

static void *subject_key(const struct finding *finding, remote_addr address)
{
	return NUMBER_KEY(hash_mix(hash_mix(0, finding->process->id), address));
}

static GHashTable *subjects_of_hangs(const GPtrArray *findings)
{
	GHashTable *subjects = g_hash_table_new(NULL, NULL);

	for_each_pointer(const struct finding, finding, findings)
		if (finding_is_hang(finding))
			g_hash_table_add(subjects, subject_key(finding, finding->subject.address));
	return subjects;
}

static bool has_like(GHashTable *subjects, const struct finding *hang)
{
	for_each_pointer(const struct lock_snapshot, lock, hang->locks)
		if (g_hash_table_contains(subjects, subject_key(hang, lock->identity.address)))
			return true;
	return g_hash_table_contains(subjects, subject_key(hang, hang->subject.address));
}

static void replace_symptoms(GPtrArray *findings, struct finding *hang)
{
	guint place = 0;

	for (guint i = findings->len; i-- > 0;)
		if (finding_is_symptom(findings->pdata[i], hang))
			g_ptr_array_remove_index(findings, i);
	while (place < findings->len && finding_is_hang(findings->pdata[place]))
		place++;
	g_ptr_array_insert(findings, (gint)place, finding_ref(hang));
}

bool past_hangs_update(GPtrArray *past, const GPtrArray *old_findings, GPtrArray *findings,
		       bool was_interrupted)
{
	g_autoptr(GHashTable) present = subjects_of_hangs(findings);
	g_autoptr(GHashTable) kept = subjects_of_hangs(past);
	bool had_room = true;

	for_each_pointer(struct finding, old, old_findings) {
		/* An orphan that lets go was none. A stall that ends was still one. */
		bool was_mistaken = old->is_presumed && !was_interrupted &&
				    old->kind != FINDING_STALLED_WORKERS;

		if (!finding_is_hang(old) || was_mistaken || has_like(present, old) ||
		    has_like(kept, old))
			continue;
		if (past->len == MAX_KEPT) {
			had_room = false;
			continue;
		}
		old->is_over = true;
		for_each_element(struct participant, waiter, old->waiters)
			waiter->ongoing = false;
		g_ptr_array_add(past, finding_ref(old));
		g_hash_table_add(kept, subject_key(old, old->subject.address));
	}
	for_each_pointer(struct finding, hang, past)
		if (!has_like(present, hang))
			replace_symptoms(findings, hang);
	return had_room;
}
