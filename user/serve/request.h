/* A request that takes more than a moment. It passes from thread to thread, and has one at a time.
 */
#pragma once

#include "analyze/detect.h"
#include "report/report.h"

#define MAX_PROFILE_SECONDS 600
/* On the answer to /profile: the worst finding's severity, or "none". */
#define SEVERITY_HEADER "Waitwho-Severity"
#define VERDICT_HEADER "Waitwho-Verdict"
/* How many it watched. */
#define PROCESSES_HEADER "Waitwho-Processes"
/* The sizes of its reports, which follow each other, between spaces. */
#define LENGTHS_HEADER "Waitwho-Lengths"
/* One for each part of the query that does not hold as it was given. */
#define NOTE_HEADER "Waitwho-Note"
#define MAX_REPORTS 8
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
	HTTP_UNAVAILABLE = 503,
};

enum request_type {
	REQUEST_FINDINGS,
	REQUEST_OVERVIEW,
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
	char *pod;			    /* NAMESPACE/NAME */
	double seconds;			    /* 0 for the cumulative stacks */
	const struct report_format *format; /* NULL if none is named */
	GPtrArray *files;		    /* names; they point into the query */
	GPtrArray *formats;		    /* struct report_format, one for each report */
	enum view view;
	bool colour; /* for the first report */
	struct detect_options detect;
	GPtrArray *notes;     /* sentences on what does not hold as it was asked */
	GPtrArray *omissions; /* on the pids that are no process to watch */
	GPtrArray *unwatched; /* on those that are, but that the daemon does not watch */

	/* What the engine found: a refusal, a profile, or cumulative samples. */
	enum http_status status; /* 0 until then */
	GError *refusal;
	struct snapshot *snapshot;
	GPtrArray *findings;
	struct timeline *timeline; /* if a format has one */
	GString *recording;	   /* empty unless a format is one */
	GArray *samples;
};

/* The daemon's own `defaults` hold unless the query says otherwise. */
struct request *request_new(enum request_type type, const struct detect_options *defaults);
void request_free(struct request *request);

/* True if the latest status answers it. */
bool request_is_for_status(const struct request *request);

/* Reads the query and finds its targets, or refuses the request. */
void request_read_query(struct request *request);
