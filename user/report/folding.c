#include "report/folding.h"

#include "analyze/phrases.h"

static void fold_clear(void *fold)
{
	g_ptr_array_unref(((struct fold *)fold)->threads);
}

static int costliest_first(const void *a, const void *b)
{
	return descending(((const struct fold *)a)->seconds, ((const struct fold *)b)->seconds);
}

/* Stacks that differ only in frames that are not shown would read as the same stack twice. */
static uint64_t fold_key(const struct stack *stack, bool by_method)
{
	const struct frame *best = stack_own_frame(stack);
	uint64_t key = 0;

	if (best && by_method)
		return frame_method(stack_culprit(stack) ?: best);
	for (size_t i = 0; best && i < stack->depth; i++)
		if (stack->frames[i]->role == best->role)
			key = hash_mix(hash_mix(key, stack->frames[i]->name_hash),
				       (uint64_t)stack->frames[i]->line);
	return key;
}

GArray *fold_participants(const GArray *participants, bool by_method)
{
	GArray *folds = array_new(sizeof(struct fold), fold_clear);
	g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) members = g_hash_table_new(NULL, NULL);

	for_each_element(const struct participant, participant, participants) {
		uint64_t key = fold_key(participant->stack, by_method);
		size_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(places, NUMBER_KEY(key)));

		if (!place) {
			*(struct fold *)array_add(folds) = (struct fold){
				participant->stack, .noun = thread_noun(participant->actor),
				.threads = g_ptr_array_new()};
			place = folds->len;
			g_hash_table_insert(places, NUMBER_KEY(key), NUMBER_KEY(place));
		}

		struct fold *fold = &g_array_index(folds, struct fold, place - 1);

		fold->seconds += participant->seconds;
		if (participant->activity != ACTIVITY_UNKNOWN &&
		    fold->activity == ACTIVITY_UNKNOWN) {
			fold->activity = participant->activity;
			fold->stack = participant->stack;
		}
		if (fold->stack == participant->stack && !fold->frame_activity)
			fold->frame_activity = participant->frame_activity;
		if (g_hash_table_add(members, pair_key(place, participant->actor.thread->id)))
			g_ptr_array_add(fold->threads, (void *)participant->actor.thread);
	}
	g_array_sort(folds, costliest_first);
	return folds;
}

unsigned int fold_count(const struct fold *fold)
{
	unsigned int count = 0;

	for_each_pointer(const struct thread_snapshot, thread, fold->threads)
		count += MAX(thread->count, 1U);
	return count;
}

char *fold_names(const struct fold *fold)
{
	const struct thread_snapshot *const *threads = (void *)fold->threads->pdata;
	guint count = fold_count(fold), alike = 0;
	bool has_sums = !g_str_equal(fold->noun, "thread");

	if (count == 1)
		return thread_label(threads[0]);
	while (alike < fold->threads->len && g_str_equal(threads[alike]->name, threads[0]->name))
		alike++;
	/* Sightings of holders may be of one task or of many. */
	if (alike == fold->threads->len && has_sums && !threads[0]->count)
		return thread_label(threads[0]);
	if (alike == fold->threads->len)
		return g_strdup_printf("%u %ss %s \"%s\"", count, fold->noun,
				       has_sums ? "started as" : "named", threads[0]->name);
	if (count > fold->threads->len)
		return g_strdup_printf("%u %ss", count, fold->noun);
	if (count == 2)
		return g_strdup_printf("\"%s\" and \"%s\"", threads[0]->name, threads[1]->name);
	return g_strdup_printf("\"%s\", \"%s\" and %u more", threads[0]->name, threads[1]->name,
			       count - 2);
}

char *describe_chain(const struct finding *finding)
{
	/* The summary tells a cycle, and whatever lies in other processes. */
	if (finding->chain->len <= 2 || finding->kind == FINDING_DEADLOCK || finding->followed)
		return NULL;

	GString *text = g_string_new("");

	for_each_element(const struct hop, hop, finding->chain) {
		g_autofree char *thread = thread_label(hop->actor.thread);
		g_autofree char *place = frame_describe(stack_culprit(hop->stack));
		bool is_first = !text->len;

		g_string_append_printf(text, "%s%s", is_first ? "" : ", held by ", thread);
		if (hop->waits_for.kind)
			g_string_append_printf(text, "%s waits for %s", is_first ? "" : ", which",
					       hop->waits_for.name);
		else if (place)
			g_string_append_printf(text, " in %s", place);
	}
	return g_string_free(g_string_append_c(text, '.'), false);
}
