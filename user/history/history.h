/* What a daemon remembers: its events, its findings, and the time that was lost. */
#pragma once

#include "aggregate/interval.h"
#include "analyze/detect.h"
#include "history/journal.h"

struct history;

/* `detect` must outlive it. */
struct history *history_open(struct store_options options, const struct detect_options *detect,
			     GError **error);
/* Waits for the disk. Accepts NULL. */
void history_close(struct history *history);

/* For reading, in any thread. The calls below are for the engine's, and never block. */
struct store *history_store(const struct history *history);

void history_add_interval(struct history *history, const struct interval *interval);

/* For one that has just opened or closed. */
void history_add_finding(struct history *history, const struct journal_entry *entry);

/* `open` has struct finding. Call it after each interval, so that an open one is never forgotten.
 */
void history_keep_open_findings(struct history *history, const GPtrArray *open);

/* The findings of earlier daemons, as from journal_read. Once, as soon as they are read; else NULL.
 */
GPtrArray *history_take_earlier_findings(struct history *history);
