/* Findings as JSON. The fields are a promise: add to them, but never rename one. */
#pragma once

#include "analyze/verdict.h"

#define JSON_SCHEMA 1
/* With its newline. Container runtimes split longer lines. */
#define MAX_LINE_BYTES 16384

/* How much of a finding to keep. */
struct json_extent {
	size_t waiters;
	size_t holders; /* and entries of `blame` and of lists in `evidence` */
	size_t frames;
	size_t letters; /* of any one string */
	size_t hops;
};

/* A NULL `extent` keeps all. Otherwise the threads that share a stack are one entry. */
json_t *finding_json(const struct finding *finding, const struct json_extent *extent);

/* One line of under MAX_LINE_BYTES, without a newline. Waiters give way before holders do. */
char *finding_line(const struct finding *finding);

/* The answer to /findings: `open` has struct finding, and `lines` has the others. */
void write_findings_json(const GPtrArray *open, const GPtrArray *lines, unsigned int left_out,
			 GString *out);

/* For the files that write JSON. */
json_t *seconds_json(double seconds);
/* From microseconds since 1970; 0 gives null. */
json_t *timestamp_json(int64_t microseconds);
/* The reverse; 0 for anything else. */
int64_t timestamp_from_json(const json_t *text);
/* By kind. */
json_t *waits_json(const double *wait_seconds);
json_t *sentences_json(const GPtrArray *sentences);
json_t *subject_json(const struct subject *subject);
/* Its pid, its names, its runtime and its pod. */
json_t *process_identity_json(const struct process_snapshot *process);
json_t *stack_json(const struct stack *stack, const struct json_extent *extent);

/* Adds the fields that a process has in a pod. */
void add_container_json(json_t *object, const struct process_facts *facts);
/* Consumes `root`. */
void write_json(json_t *root, size_t indent, GString *out);

/* Adds `verdict` and `unsure_because` to the object, and returns it. */
json_t *with_verdict(json_t *object, const struct judgement *judgement);
