/* Each finding, with its threads folded as in the text report. */
#include "analyze/advice.h"
#include "report/folding.h"
#include "report/html/parts.h"

#define MAX_CARDS 100
#define MAX_CARDS_WITH_STACKS 20
#define MAX_FOLDS 3
#define MAX_BLAMES 5

static const struct json_extent STACK_EXTENT = {.frames = 12, .holders = MAX_FOLDS};

static json_t *folds_json(const GArray *participants, bool by_method, bool with_stacks)
{
	g_autoptr(GArray) folds = fold_participants(participants, by_method);
	json_t *list = json_array();

	for (guint i = 0; i < MIN(folds->len, MAX_FOLDS); i++) {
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

/* Across processes, the holder may only be a database's session, with no stack. */
static json_t *culprits_json(const struct finding *finding, bool with_stacks)
{
	const GArray only = {(char *)&finding->culprit, 1};

	return folds_json(finding->culprit.stack && finding->kind != FINDING_DEADLOCK
				  ? &only
				  : finding->holders,
			  true, with_stacks);
}

static json_t *card_json(const struct finding *finding, bool with_stacks)
{
	json_t *card = finding_json(finding, &STACK_EXTENT);
	g_autofree char *chain = describe_chain(finding);
	json_t *blame = json_object_get(card, "blame");

	while (json_array_size(blame) > MAX_BLAMES)
		json_array_remove(blame, json_array_size(blame) - 1);
	json_object_update_new(
		card, json_pack("{ss so so so}", "title",
				finding_title(finding->kind, finding->process->facts.runtime),
				"lostSeconds", seconds_json(finding->lost_seconds), "holders",
				culprits_json(finding, with_stacks), "waiters",
				folds_json(finding->waiters, false, with_stacks)));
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
