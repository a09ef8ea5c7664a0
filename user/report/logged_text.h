/* Findings as text, from the JSON that a daemon gives. Any part of that may be missing. */
#pragma once

#include <jansson.h>

#include "report/printer.h"

/* Never NULL. */
const char *text_in(const json_t *object, const char *key);
double number_in(const json_t *object, const char *key);

bool logged_is_open(const json_t *finding);
const char *logged_title(const json_t *finding);

/* "CRITICAL", "WARNING" or "CLOSED". */
const char *logged_label(const json_t *finding);
enum ink logged_ink(const json_t *finding);

/* With at most `frames` lines for a stack. With none, it has only what happened, and when. */
void write_logged_finding(struct printer *printer, const json_t *finding, size_t frames);
