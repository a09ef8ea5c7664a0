/* Where `waitwho top` gets its answers: from a daemon, or from an engine of its own. */
#pragma once

#include "analyze/detect.h"
#include "engine/engine.h"

struct source;

/* Both must outlive it. `token` may be NULL. */
struct source *source_for_daemon(GUri *daemon, const char *token);

/* Starts an engine, whose `on_interval` and `context` it sets. It runs until the process ends. */
struct source *source_for_engine(struct engine_options options, const struct detect_options *detect,
				 GError **error);

/* Answers as a daemon's route does. Any thread may call it, and it may block. */
GString *source_ask(struct source *source, const char *path, const char *query, GError **error);
