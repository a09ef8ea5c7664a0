/* Tells from a process's TCP connections whether anybody waits for it to answer. */
#pragma once

#include "resolve/survey.h"

/* It starts as zeros. */
struct owed_answers {
	bool has_answered;
	uint64_t streamed_at; /* the latest sweep that found a stream */
};

/* Sets the facts' `unanswered`, and `may_be_stream` in their lasting waits. */
void note_owed_answers(struct owed_answers *owed, const struct survey *survey);

/* What the latest pass over its connections found. It is all zeros if that was nothing. */
struct raw_unanswered latest_unanswered(const struct raw_events *raw);

/* True if one of the requests came at most so long before a wait of that age began. */
bool came_before(const struct raw_unanswered *requests, uint64_t now, double age_seconds,
		 double most_seconds);
