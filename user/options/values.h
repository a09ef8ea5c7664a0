/* The values of options and of query parameters, as people type them. Each error names the option
 * and the value. */
#pragma once

#include "analyze/detect.h"
#include "report/report.h"

#define DEFAULT_DURATION_SECONDS 10

/* `30`, `30s`, `1.5 s`, `500ms`, `2m`, `1h`, `1m30s`, `7 days`. */
bool parse_duration(const char *option, const char *text, double *seconds, GError **error);

/* `256M`, `1.5 GiB`, `512Mi`, `64kb`, or bytes. Each step is 1,024. */
bool parse_size(const char *option, const char *text, double *bytes, GError **error);

/* `10`, `10%`, `0.5 %`. Gives 0.1 for the first two. */
bool parse_percentage(const char *option, const char *text, double *share, GError **error);

/* Appends to a GArray of pid_t. Commas or white space separate them, as pidof and pgrep do. */
bool parse_pids(const char *option, const char *text, GArray *pids, GError **error);

/* NAMESPACE/NAME. Returns it in a new string. */
char *parse_pod(const char *option, const char *text, GError **error);

bool parse_severity(const char *text, enum severity *out, GError **error);

bool parse_view(const char *option, const char *text, enum view *out, GError **error);

/* FINDING[:SUBJECT], or several between commas. Appends to a GArray of struct ignore_rule. */
bool parse_ignore_rules(const char *option, const char *text, GArray *rules, GError **error);

const struct report_format *parse_format(const char *option, const char *text, GError **error);

/*
 * Appends a format to `formats` for each of `paths`: its extension's, else `given`, which may be
 * NULL, else text. If `given` `overrides`, it comes before the extension's. `notes` gets a sentence
 * for each choice that may surprise.
 */
bool choose_formats(const GPtrArray *paths, const struct report_format *given, bool overrides,
		    GPtrArray *formats, GPtrArray *notes, GError **error);

/* True if one of `formats` draws a timeline. */
bool needs_timeline(const GPtrArray *formats);

bool needs_recording(const GPtrArray *formats);

/* True if one of `formats` shows either waiters or holders. */
bool shows_one_view(const GPtrArray *formats);

#define UNUSED_VIEW "the view changes only folded and pprof; the other formats have both"
