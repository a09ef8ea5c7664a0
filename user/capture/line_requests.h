/* What a search wants of the kernel. The engine's thread passes it on. */
#pragma once

#include "base/base.h"
#include "lines.h"

/* A processor has four debug registers. The rest are left to a debugger. */
#define MAX_WATCHED_WORDS 2
#define MAX_WATCHED_THREADS 32
#define KNOWN_LINE_NS 5000000000ULL

struct site_request {
	remote_addr pc;
	struct line_site site;
};

struct watch_request {
	remote_addr words[MAX_WATCHED_WORDS]; /* 0 after the last, like `tids` */
	pid_t tids[MAX_WATCHED_THREADS];
};

struct line_requests {
	GArray *sites;	     /* struct site_request */
	GArray *known_lines; /* remote_addr: for KNOWN_LINE_NS, every tick at these is wanted */
	struct watch_request watch;
};
