/* The command line of `waitwho daemon`. */
#pragma once

#include "cli/shared_options.h"
#include "history/store.h"

struct daemon_options {
	struct shared_options shared;
	GUri *listen;
	char *token_file;
	enum probe_mode finding_names;
	double cpu_budget;	      /* in CPUs */
	struct store_options history; /* it owns the directory's name */
	bool wants_help;
};

/* Checks the call only, not the machine or the target. Clear `options` whatever it returns. */
bool parse_daemon_options(char **arguments, struct daemon_options *options, GError **error);
void daemon_options_clear(struct daemon_options *options);

extern const char DAEMON_HELP[];
