#include "history/journal.h"

#include <inttypes.h>
#include <string.h>

#include "history/lines.h"
#include "report/json.h"

struct reading {
	int64_t from, until;
	GQueue entries;	    /* the latest first */
	GHashTable *places; /* their links, by id */
	unsigned int left_out;
};

struct journal_entry *journal_entry_new(const struct finding *finding)
{
	g_autofree char *line = finding_line(finding);
	const struct journal_entry entry = {finding->id,	   finding->key,
					    finding->kind,	   finding->process->pid,
					    finding->opened_at,	   finding->closed_at,
					    g_ref_string_new(line)};

	return g_memdup2(&entry, sizeof(entry));
}

void journal_entry_free(void *entry)
{
	g_ref_string_release(((struct journal_entry *)entry)->line);
	g_free(entry);
}

/* Consumes `finding`, and returns a GRefString. */
static char *line_of(json_t *finding)
{
	g_autoptr(GString) text = g_string_new("");

	write_json(finding, 0, text);
	return g_ref_string_new(g_strchomp(text->str));
}

void journal_entry_close(struct journal_entry *entry, int64_t now)
{
	json_t *finding = json_loads(entry->line, 0, NULL), *waiter;
	size_t index;

	entry->closed_at = now;
	json_object_set_new(finding, "state", json_string("closed"));
	json_object_set_new(finding, "closed_at", timestamp_json(now));
	json_array_foreach(json_object_get(finding, "waiters"), index, waiter)
		json_object_set_new(waiter, "ongoing", json_false());
	g_ref_string_release(entry->line);
	entry->line = line_of(finding);
}

void journal_append(struct store *store, const struct journal_entry *entry, int64_t now)
{
	append_line(store, FILE_FINDINGS,
		    json_pack("{so so}", "key", json_sprintf("%016" PRIx64, entry->key), "finding",
			      json_loads(entry->line, 0, NULL)),
		    now);
}

/* Returns false if the line lacks what every finding has. */
static bool read_entry(const json_t *object, struct journal_entry *entry)
{
	const char *key, *id, *kind, *summary;
	json_t *opened_at, *closed_at;

	if (json_unpack((json_t *)object, "{ss s{ss ss ss si so so}}", "key", &key, "finding", "id",
			&id, "kind", &kind, "summary", &summary, "pid", &entry->pid, "opened_at",
			&opened_at, "closed_at", &closed_at))
		return false;
	entry->key = g_ascii_strtoull(key, NULL, 16);
	entry->id = (uint32_t)g_ascii_strtoull(id, NULL, 16);
	entry->kind = finding_kind_named(kind);
	entry->opened_at = timestamp_from_json(opened_at);
	entry->closed_at = timestamp_from_json(closed_at);
	return entry->kind < FINDING_KIND_COUNT && entry->opened_at;
}

static void forget(struct reading *reading, GList *link)
{
	g_hash_table_remove(reading->places, NUMBER_KEY(((struct journal_entry *)link->data)->id));
	journal_entry_free(link->data);
	g_queue_delete_link(&reading->entries, link);
}

static void read_line(void *context, const json_t *object)
{
	struct reading *reading = context;
	struct journal_entry entry;

	if (!read_entry(object, &entry))
		return;

	GList *earlier = g_hash_table_lookup(reading->places, NUMBER_KEY(entry.id));

	if (earlier)
		forget(reading, earlier);
	/* A line's times are rounded down. */
	if (entry.opened_at > reading->until ||
	    (entry.closed_at && entry.closed_at + G_USEC_PER_SEC < reading->from))
		return;
	entry.line = line_of(json_incref(json_object_get(object, "finding")));
	g_queue_push_head(&reading->entries, g_memdup2(&entry, sizeof(entry)));
	g_hash_table_insert(reading->places, NUMBER_KEY(entry.id), reading->entries.head);
	if (reading->entries.length > MAX_JOURNAL_ENTRIES) {
		forget(reading, reading->entries.tail);
		reading->left_out++;
	}
}

GPtrArray *journal_read(struct store *store, int64_t from, int64_t until, unsigned int *left_out)
{
	GPtrArray *entries = g_ptr_array_new_with_free_func(journal_entry_free);
	struct reading reading = {from, until, .places = g_hash_table_new(NULL, NULL)};

	/* Each file begins with the findings that are open, and may then get nothing more. */
	read_lines(store, FILE_FINDINGS, from - (int64_t)MAX_LINES_FILE_SECONDS * G_USEC_PER_SEC,
		   until, read_line, &reading);
	while (reading.entries.length)
		g_ptr_array_add(entries, g_queue_pop_head(&reading.entries));
	g_hash_table_unref(reading.places);
	*left_out = reading.left_out;
	return entries;
}
