/* A finding as one line of a log, folded until it fits. */
#include "report/json.h"

#include <string.h>

/* Of a frame or a participant, without its names. */
#define MIN_ENTRY_BYTES 32

/* Tried in turn. The last fits whatever the names are, at 12 bytes for an escaped letter. */
static const struct json_extent EXTENTS[] = {
	{32, 32, 256, 2048, MAX_HOPS},
	{8, 16, 64, 2048, MAX_HOPS},
	{4, 8, 32, 1024, 8},
	{2, 4, 24, 1024, 4},
	{1, 2, 16, 512, 4},
	{1, 2, 16, 512, 0},
	{1, 2, 8, 256, 0},
	{1, 1, 4, 128, 0},
	{1, 1, 4, 32, 0},
};

// NOLINTNEXTLINE(misc-no-recursion): as deep as a finding
static void shorten_strings(json_t *value, size_t letters)
{
	const char *key, *text = json_string_value(value);
	json_t *part;
	size_t index;

	if (text && (size_t)g_utf8_strlen(text, -1) > letters) {
		g_autofree char *start = g_utf8_substring(text, 0, (glong)letters);
		g_autofree char *shortened = g_strconcat(start, "...", NULL);

		json_string_set(value, shortened);
	}
	json_object_foreach(value, key, part)
		shorten_strings(part, letters);
	json_array_foreach(value, index, part)
		shorten_strings(part, letters);
}

static void shorten_list(json_t *list, size_t length)
{
	while (json_array_size(list) > length)
		json_array_remove(list, json_array_size(list) - 1);
}

static json_t *folded_json(const struct finding *finding, const struct json_extent *extent)
{
	json_t *entry = finding_json(finding, extent), *evidence;
	const char *key;

	shorten_list(json_object_get(entry, "blame"), extent->holders);
	json_object_foreach(json_object_get(entry, "evidence"), key, evidence)
		if (strcmp(key, "taken_at") != 0)
			shorten_list(evidence, MAX(extent->holders, 2));
	shorten_strings(entry, extent->letters);
	/* Whole again: they are plain ASCII, and a log is searched by them. */
	add_container_json(entry, &finding->process->facts);
	json_object_set_new(entry, "folded",
			    json_pack("{si si}", "waiters", count_threads(finding->waiters),
				      "holders", count_threads(finding->holders)));
	return entry;
}

/* At least. A stack that is cut keeps the inner half of its frames for certain. */
static size_t stack_bytes(const struct stack *stack, const struct json_extent *extent)
{
	size_t kept = MIN(stack ? stack->depth : 0, extent ? extent->frames : SIZE_MAX);
	size_t letters = extent ? extent->letters : SIZE_MAX;
	size_t bytes = (kept + 1) * MIN_ENTRY_BYTES;

	for (size_t i = 0; i < MIN(kept, extent ? extent->frames / 2 : kept); i++)
		bytes += strnlen(stack->frames[i]->function, letters) +
			 strnlen(stack->frames[i]->path ?: "", letters);
	return bytes;
}

/* Folded, it keeps `most` different stacks: with more, which ones is left to the real attempt. */
static size_t participant_bytes(const GArray *participants, size_t most,
				const struct json_extent *extent)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	size_t bytes = 0, least = SIZE_MAX;

	for_each_element(const struct participant, one, participants) {
		if (extent &&
		    !g_hash_table_add(seen, NUMBER_KEY(one->stack ? one->stack->hash : 0)))
			continue;
		if (one->stack)
			least = MIN(least, stack_bytes(one->stack, extent));
		bytes += stack_bytes(one->stack, extent);
	}
	return g_hash_table_size(seen) > most ? (most - 1) * least : bytes;
}

/* Writing a Rails finding out in order to measure it takes tens of milliseconds. */
static bool may_fit(const struct finding *finding, const struct json_extent *extent)
{
	return participant_bytes(finding->waiters, extent ? extent->waiters : SIZE_MAX, extent) +
		       participant_bytes(finding->holders, extent ? extent->holders : SIZE_MAX,
					 extent) <
	       MAX_LINE_BYTES;
}

char *finding_line(const struct finding *finding)
{
	GString *line = g_string_new("");

	if (may_fit(finding, NULL))
		write_json(finding_json(finding, NULL), 0, line);
	for (size_t i = 0; i < G_N_ELEMENTS(EXTENTS) && (!line->len || line->len > MAX_LINE_BYTES);
	     i++)
		if (may_fit(finding, &EXTENTS[i]))
			write_json(folded_json(finding, &EXTENTS[i]), 0,
				   g_string_truncate(line, 0));
	return g_strchomp(g_string_free(line, false));
}
