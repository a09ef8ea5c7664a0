/* Writes the daemon's intervals to its store, as a row of recordings that each stand alone. */
#pragma once

#include "aggregate/interval.h"
#include "analyze/detect.h"
#include "history/store.h"

/* A live process has events at least this often: the longest summary, and the longest backoff. */
#define MAX_SILENCE_SECONDS 100

struct stream;

/* Both must outlive it. */
struct stream *stream_new(struct store *store, const struct detect_options *options);
/* Writes what it has held back. */
void stream_free(struct stream *stream);

/* The interval must have its events, and its `with_findings`. */
void stream_add(struct stream *stream, const struct interval *interval);
