#include "engine/history.h"

/* Each keeps a snapshot of its process alive. */
#define MAX_KEPT 32

static bool has_like(const GPtrArray *findings, const struct finding *hang)
{
	for_each_pointer(const struct finding, other, findings)
		if (finding_is_hang(other) && finding_covers(hang, other))
			return true;
	return false;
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

bool history_update(GPtrArray *past, const GPtrArray *old_findings, GPtrArray *findings,
		    bool was_interrupted)
{
	bool had_room = true;

	for_each_pointer(struct finding, old, old_findings) {
		/* An orphan that lets go was none. A stall that ends was still one. */
		bool was_mistaken = old->is_presumed && !was_interrupted &&
				    old->kind != FINDING_STALLED_WORKERS;

		if (!finding_is_hang(old) || was_mistaken || has_like(findings, old) ||
		    has_like(past, old))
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
		if (!has_like(findings, hang))
			replace_symptoms(findings, hang);
	return had_room;
}
