#include "history/history.h"

#include "history/losses.h"
#include "history/stream.h"

/* Around an opening or a closing. A finding opens, and closes, some time after the fact. */
#define LEAD_UP_MICROSECONDS (90 * (int64_t)G_USEC_PER_SEC)
#define AFTERMATH_MICROSECONDS (30 * (int64_t)G_USEC_PER_SEC)

struct history {
	struct store *store;
	struct stream *stream;
	int64_t opened_at;
	struct loss_sums losses;
	GPtrArray *earlier_findings; /* the store's thread sets it */
	bool has_new_journal;
};

static void protect(struct store *store, const struct journal_entry *entry)
{
	store_protect(store, entry->opened_at - LEAD_UP_MICROSECONDS,
		      entry->opened_at + AFTERMATH_MICROSECONDS);
	if (entry->closed_at)
		store_protect(store, entry->closed_at - LEAD_UP_MICROSECONDS, entry->closed_at);
}

static void on_loaded(void *context, struct store *store)
{
	struct history *history = context;
	unsigned int left_out;
	/* A slow disk may answer after this daemon has had findings of its own. */
	GPtrArray *entries = journal_read(store, 0, history->opened_at - 1, &left_out);

	for_each_pointer(const struct journal_entry, entry, entries)
		protect(store, entry);
	g_atomic_pointer_set(&history->earlier_findings, entries);
}

struct history *history_open(struct store_options options, const struct detect_options *detect,
			     GError **error)
{
	struct history *history = g_new0(struct history, 1);

	history->opened_at = g_get_real_time();
	history->store = store_open(options, on_loaded, history, error);
	if (history->store)
		history->stream = stream_new(history->store, detect);
	else
		g_clear_pointer(&history, history_close);
	return history;
}

void history_close(struct history *history)
{
	if (!history)
		return;
	g_clear_pointer(&history->stream, stream_free);
	g_clear_pointer(&history->store, store_close);
	g_clear_pointer(&history->earlier_findings, g_ptr_array_unref);
	g_free(history);
}

struct store *history_store(const struct history *history)
{
	return history->store;
}

void history_add_interval(struct history *history, const struct interval *interval)
{
	stream_add(history->stream, interval);
	losses_add(&history->losses, history->store, interval->snapshot);
}

static void begin_journal_if_due(struct history *history, int64_t now)
{
	if (!store_is_file_due(history->store, FILE_FINDINGS, now))
		return;
	store_begin_file(history->store, FILE_FINDINGS, now);
	history->has_new_journal = true;
}

void history_add_finding(struct history *history, const struct journal_entry *entry)
{
	int64_t now = g_get_real_time();

	begin_journal_if_due(history, now);
	protect(history->store, entry);
	journal_append(history->store, entry, now);
}

void history_keep_open_findings(struct history *history, const GPtrArray *open)
{
	int64_t now = g_get_real_time();

	begin_journal_if_due(history, now);
	for (guint i = 0; history->has_new_journal && i < open->len; i++) {
		struct journal_entry *entry = journal_entry_new(open->pdata[i]);

		journal_append(history->store, entry, now);
		journal_entry_free(entry);
	}
	if (history->has_new_journal)
		store_mark_preamble(history->store, FILE_FINDINGS);
	history->has_new_journal = false;
}

GPtrArray *history_take_earlier_findings(struct history *history)
{
	return g_atomic_pointer_exchange(&history->earlier_findings, NULL);
}
