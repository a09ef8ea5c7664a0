/* A comparison of two runs, in each format that it has. */
#pragma once

#include "compare/comparison.h"

void write_text_diff(const struct comparison *comparison, bool colour, GString *out);
void write_json_diff(const struct comparison *comparison, GString *out);
void write_html_diff(const struct comparison *comparison, GString *out);
