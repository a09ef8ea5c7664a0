/* The findings' part of the text report, and the measures that it shares with the rest. */
#pragma once

#include "report/printer.h"
#include "report/report.h"

#define INDENT 2
#define STACK_INDENT 6
/* Anything smaller would be noise beside the lines above it. */
#define MIN_SHOWN_SHARE 0.05

/* As many as fit a screen, the worst in the most detail. */
void write_findings(struct printer *printer, const struct report *report);

/* A finding's first paragraph alone. */
void write_summary(struct printer *printer, const struct finding *finding, bool with_pid);
