/* The output formats: pure functions of a snapshot and its findings. */
#pragma once

#include "aggregate/timeline.h"
#include "analyze/verdict.h"
#include "report/samples.h"

struct report {
	const struct snapshot *snapshot;
	const GPtrArray *findings; /* struct finding, worst first */
	const struct verdicts *verdicts;
	bool colour;
	enum view view;			 /* for the formats that show one at a time */
	const struct timeline *timeline; /* finished; for the formats that have one */
	const GString *recording;	 /* finished; for the format that is one */
	int columns;			 /* of text; 0 for the usual */
};

struct report_format {
	const char *name;
	const char *extensions[4]; /* up to a NULL */
	const char *media_type;
	void (*write)(const struct report *report, GString *out);
	bool is_binary;
	bool has_timeline;
};

#define TEXT_MEDIA_TYPE "text/plain; charset=utf-8"
#define JSON_MEDIA_TYPE "application/json"
#define HTML_MEDIA_TYPE "text/html; charset=utf-8"
#define BINARY_MEDIA_TYPE "application/octet-stream"

/* The first is the default. The list ends with a NULL name. */
const struct report_format *report_formats(void);

void write_text_report(const struct report *report, GString *out);
void write_json_report(const struct report *report, GString *out);
void write_folded_report(const struct report *report, GString *out);
void write_pprof_report(const struct report *report, GString *out);
void write_html_report(const struct report *report, GString *out);
void write_trace_report(const struct report *report, GString *out);
void write_recording(const struct report *report, GString *out);

/* Those since the daemon's start, with no judgement. */
void write_cumulative_pprof(const GArray *samples, GString *out);
