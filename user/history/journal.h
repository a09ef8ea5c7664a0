/* The findings that have opened and closed, as lines in a store. */
#pragma once

#include "analyze/finding.h"
#include "history/store.h"

/* Of the findings that one reading gives. */
#define MAX_JOURNAL_ENTRIES 1000

/* A finding as it was logged. Times are in microseconds since 1970. */
struct journal_entry {
	uint32_t id;
	uint64_t key;
	enum finding_kind kind;
	pid_t pid;
	int64_t opened_at;
	int64_t closed_at; /* 0 while it is open */
	char *line;	   /* a GRefString */
};

struct journal_entry *journal_entry_new(const struct finding *finding);
void journal_entry_free(void *entry);

/* Changes its line too. */
void journal_entry_close(struct journal_entry *entry, int64_t now);

void journal_append(struct store *store, const struct journal_entry *entry, int64_t now);

/*
 * The last entry of each finding that was open within the stretch, the latest first. `left_out`
 * gets the number of older ones that had no room. It may block.
 */
GPtrArray *journal_read(struct store *store, int64_t from, int64_t until, unsigned int *left_out);
