#include "analyze/past_hangs.h"

#include "analyze/keys.h"

/* Each keeps a snapshot of its process alive. */
#define MAX_KEPT 32

static GHashTable *identities_of(const GPtrArray *findings)
{
	GHashTable *identities = g_hash_table_new(NULL, NULL);

	for_each_pointer(const struct finding, finding, findings)
		g_hash_table_add(identities, NUMBER_KEY(finding_identity(finding)));
	return identities;
}

static bool has_like(GHashTable *identities, const struct finding *hang)
{
	return g_hash_table_contains(identities, NUMBER_KEY(finding_identity(hang)));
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
	g_autoptr(GHashTable) present = identities_of(findings);
	g_autoptr(GHashTable) kept = identities_of(past);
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
	}
	for_each_pointer(struct finding, hang, past)
		if (!has_like(present, hang))
			replace_symptoms(findings, hang);
	return had_room;
}
