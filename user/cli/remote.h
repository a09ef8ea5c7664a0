/* `waitwho profile --daemon`: has a running daemon make the report. */
#pragma once

#include "cli/delivery.h"
#include "cli/profile_options.h"

/*
 * Appends a GString to `reports` for each of the options' formats. Only the first gets `colour`.
 * The first time that `signals`, a signalfd, is readable it asks for them at once; then it gives
 * up.
 */
bool ask_daemon(const struct profile_options *options, bool colour, int signals, GPtrArray *reports,
		struct outcome *outcome, GError **error);
