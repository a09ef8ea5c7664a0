/* Each finding, with its threads folded as in the text report. */
#include "analyze/advice.h"
#include "report/folding.h"
#include "report/html/parts.h"

#define MAX_CARDS 100
#define MAX_CARDS_WITH_STACKS 20
#define MAX_FOLDS 3
/* Every thread of a cycle is a culprit. */
#define MAX_DEADLOCK_FOLDS 8
#define MAX_BLAMES 5

static const struct json_extent STACK_EXTENT = {.frames = 12, .holders = MAX_FOLDS};

static json_t *folds_json(const GArray *folds, guint most, bool with_stacks)
{
	json_t *list = json_array();

	for (guint i = 0; i < MIN(folds->len, most); i++) {
		const struct fold *fold = &g_array_index(folds, struct fold, i);
		g_autofree char *names = fold_names(fold);

		json_array_append_new(
			list,
			json_pack("{ss* so so so so}", "activity",
				  fold->frame_activity ? frame_activity_phrase(fold->frame_activity)
						       : NULL,
				  "names", short_text_json(names), "seconds",
				  seconds_json(fold->seconds), "place", place_json(fold->stack),
				  "stack",
				  stack_json(with_stacks ? fold->stack : NULL, &STACK_EXTENT)));
	}
	return list;
}

/* A thread may be in several folds. */
static json_int_t count_left_out(const GArray *folds, guint most)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	json_int_t count = 0;

	for (guint i = 0; i < folds->len; i++)
		for_each_pointer(struct thread_snapshot, thread,
				 g_array_index(folds, struct fold, i).threads)
			if (g_hash_table_add(seen, thread) && i >= most)
				count += MAX(thread->count, 1U);
	return count;
}

/* Across processes, the holder may only be a database's session, with no stack. */
static GArray *fold_culprits(const struct finding *finding)
{
	const GArray only = {(char *)&finding->culprit, 1};

	return fold_participants(finding->culprit.stack && finding->kind != FINDING_DEADLOCK
					 ? &only
					 : finding->holders,
				 true);
}

static json_t *card_json(const struct finding *finding, bool with_stacks)
{
	json_t *card = finding_json(finding, &STACK_EXTENT);
	g_autofree char *chain = describe_chain(finding);
	json_t *blame = json_object_get(card, "blame");
	g_autoptr(GArray) holders = fold_culprits(finding);
	g_autoptr(GArray) waiters = fold_participants(finding->waiters, false);
	guint most = finding->kind == FINDING_DEADLOCK ? MAX_DEADLOCK_FOLDS : MAX_FOLDS;

	while (json_array_size(blame) > MAX_BLAMES)
		json_array_remove(blame, json_array_size(blame) - 1);
	json_object_update_new(
		card, json_pack("{ss so so so sI sI}", "title",
				finding_title(finding->kind, finding->process->facts.runtime),
				"lostSeconds", seconds_json(finding->lost_seconds), "holders",
				folds_json(holders, most, with_stacks), "waiters",
				folds_json(waiters, most, with_stacks), "holdersLeftOut",
				count_left_out(holders, most), "waitersLeftOut",
				count_left_out(waiters, most)));
	json_object_set_new(card, "chain", chain ? json_string(chain) : json_null());
	return card;
}

json_t *cards_json(const struct report *report, json_t *notes)
{
	const GPtrArray *findings = report->findings;
	json_t *cards = json_array();

	for (guint i = 0; i < MIN(findings->len, MAX_CARDS); i++)
		json_array_append_new(cards,
				      card_json(findings->pdata[i], i < MAX_CARDS_WITH_STACKS));
	if (findings->len > MAX_CARDS_WITH_STACKS)
		json_array_append_new(
			notes, json_sprintf("Of %u findings, the worst %u are shown, and %d with "
					    "their stacks. --format json has them all.",
					    findings->len, MIN(findings->len, MAX_CARDS),
					    MAX_CARDS_WITH_STACKS));
	return cards;
}
