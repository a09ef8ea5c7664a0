/* The values of options and of query parameters, as people type them. Each error names the option
 * and the value. */
#pragma once

#include "detect/detect.h"
#include "report/report.h"

#define DEFAULT_DURATION_SECONDS 10

/* `30`, `30s`, `1.5 s`, `500ms`, `2m`, `1h`, `1m30s`. */
bool parse_duration(const char *option, const char *text, double *seconds, GError **error);

/* `10`, `10%`, `0.5 %`. Gives 0.1 for the first two. */
bool parse_percentage(const char *option, const char *text, double *share, GError **error);

/* Appends to a GArray of pid_t. Commas or white space separate them, as pidof and pgrep do. */
bool parse_pids(const char *option, const char *text, GArray *pids, GError **error);

/* NAMESPACE/NAME. Returns it in a new string. */
char *parse_pod(const char *option, const char *text, GError **error);

bool parse_severity(const char *text, enum severity *out, GError **error);

bool parse_view(const char *option, const char *text, enum view *out, GError **error);

/* FINDING[:SUBJECT]. The caller frees the rule's subject. */
bool parse_ignore_rule(const char *option, const char *text, struct ignore_rule *out,
		       GError **error);

/* By `name` if there is one, else by the extension of `path`, else the default. Both may be NULL.
 */
const struct report_format *choose_format(const char *option, const char *name, const char *path,
					  GError **error);
