/* The loop of `waitwho top`: its keys, and the questions that it asks its source. */
#pragma once

#include "top/source.h"

struct session_options {
	struct source *source;
	const char *title;
	bool has_colour;
	bool (*write_file)(const char *path, const GString *bytes, GError **error);
};

/* Returns when the user quits. Its threads may still be asking, so the process must then end. */
void run_session(const struct session_options *options);
