/* A request that takes more than a moment. It passes from thread to thread, and has one at a time.
 */
#pragma once

#include "analyze/detect.h"
#include "history/past.h"
#include "report/report.h"

#define MAX_PROFILE_SECONDS 600
/* On the answer to /profile: the worst finding's severity, or "none". */
#define SEVERITY_HEADER "Waitwho-Severity"
/* A proxy may drop Content-Length, and then a cut looks like the end. */
#define BYTES_HEADER "Waitwho-Bytes"
#define VERDICT_HEADER "Waitwho-Verdict"
/* How many it watched. */
#define PROCESSES_HEADER "Waitwho-Processes"
/* The sizes of its reports, which follow each other, between spaces. */
#define LENGTHS_HEADER "Waitwho-Lengths"
/* One for each part of the query that does not hold as it was given. */
#define NOTE_HEADER "Waitwho-Note"
#define MAX_REPORTS 8
/* Each waits in memory for its end. */
#define MAX_RECORDING_MIB 32
/*
 * Sent after the request, it ends a profile early: that is how Ctrl-C works. HTTP allows it there.
 * Shutting the sending side would not do, since the library may then drop the answer.
 */
#define FINISH_NOW "\r\n"

enum http_status {
	HTTP_OK = 200,
	HTTP_BAD_REQUEST = 400,
	HTTP_UNAUTHORIZED = 401,
	HTTP_FORBIDDEN = 403,
	HTTP_NOT_FOUND = 404,
	HTTP_METHOD_NOT_ALLOWED = 405,
	HTTP_TOO_MANY_REQUESTS = 429,
	HTTP_BAD_GATEWAY = 502,
	HTTP_UNAVAILABLE = 503,
	HTTP_GATEWAY_TIMEOUT = 504,
};

enum request_type {
	REQUEST_FINDINGS,
	REQUEST_OVERVIEW,
	REQUEST_LOSSES,
	REQUEST_PROFILE,
	REQUEST_BLOCK,
	REQUEST_MUTEX,
};

struct request {
	enum request_type type;
	GPtrArray *query; /* names and values in turn */
	int socket;	  /* the client's, to notice it hanging up */
	void *exchange;	  /* the server's */

	/* What the query asks for. */
	GArray *pids; /* pid_t; empty for all that the daemon watches */
	char *cgroup;
	char *pod;		   /* NAMESPACE/NAME */
	struct selector *selector; /* or NULL */
	int64_t since;		   /* in microseconds since 1970; 0 unless it is about the past */
	double seconds;		   /* 0 for the cumulative stacks, or until now */
	const struct report_format *format; /* NULL if none is named */
	GPtrArray *files;		    /* names; they point into the query */
	GPtrArray *formats;		    /* struct report_format, one for each report */
	enum view view;
	bool colour; /* for the first report */
	int columns;
	struct detect_options detect;
	GPtrArray *notes;     /* sentences on what does not hold as it was asked */
	GPtrArray *omissions; /* on the pids that are no process to watch */
	GPtrArray *unwatched; /* on those that are, but that the daemon does not watch */

	/* What was found: a refusal, a profile, cumulative samples, or a finished body. */
	enum http_status status; /* 0 until then */
	GError *refusal;
	struct snapshot *snapshot;
	GPtrArray *findings;
	struct timeline *timeline; /* if a format has one */
	GString *recording;	   /* empty unless a format is one */
	GArray *samples;
	GString *body;
	struct past *past; /* that the profile points into */
};

/* The daemon's own `defaults` hold unless the query says otherwise. */
struct request *request_new(enum request_type type, const struct detect_options *defaults);
void request_free(struct request *request);

/* Sets `type`, or returns false if there is no such route. */
bool request_type_of(const char *path, enum request_type *type);

/* True if the latest status answers it. */
bool request_is_for_status(const struct request *request);

/* Keeps the results, which must be complete, and ends the recording if `recorder` is not NULL. */
void request_take_profile(struct request *request, const struct profile *profile,
			  struct recorder *recorder);

/* The reports that it asks for, one after the other. `lengths` gets their sizes, between spaces. */
enum verdict request_write_reports(const struct request *request, GString *out, GString *lengths);

/* Reads the query and finds its targets, or refuses the request. */
void request_read_query(struct request *request);
