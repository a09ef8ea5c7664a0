/* Tells Tokio's frames apart by their names. Advice uses it too. */
#pragma once

#include "model/stack.h"

static inline bool polls_tokio_task(const struct frame *frame)
{
	return g_pattern_match_simple("tokio::runtime::task::*poll*", frame->function);
}

/* Or one of the drivers that a scheduler waits in. */
static inline bool is_tokio_scheduler(const struct frame *frame)
{
	static const char *const prefixes[] = {
		"tokio::runtime::scheduler::",
		"tokio::runtime::thread_pool::",
		"tokio::runtime::basic_scheduler::",
		"tokio::runtime::blocking::pool::",
		"tokio::runtime::driver::",
		"tokio::runtime::io::driver::",
		"tokio::runtime::io::Driver::",
		"tokio::runtime::time::Driver::",
		NULL,
	};

	return has_any_prefix(frame->function, prefixes);
}
