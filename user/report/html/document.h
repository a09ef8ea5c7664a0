/* The pages, each one file with its script and its style inside. */
#pragma once

#include <jansson.h>

#include "base/base.h"

/* Consumes `data`. `text` is for a viewer that runs no script. */
void write_report_page(json_t *data, const char *text, GString *out);
void write_diff_page(json_t *data, const char *text, GString *out);

void write_live_page(GString *out);
