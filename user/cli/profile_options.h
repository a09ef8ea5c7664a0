/* The command line of `waitwho profile`. */
#pragma once

#include "cli/output_options.h"
#include "cli/shared_options.h"

struct profile_options {
	struct shared_options shared;
	char **command;		 /* points into the arguments; NULL if there is none */
	double duration_seconds; /* INFINITY for a command's whole life, or until now */
	char *since;		 /* as a query has it; NULL unless it is about the past */
	struct output_options output;
	GUri *daemon; /* NULL to attach here */
	char *token_file;
	bool wants_help;
};

/* Checks the call only, not the machine or the target. Clear `options` whatever it returns. */
bool parse_profile_options(char **arguments, struct profile_options *options, GError **error);
void profile_options_clear(struct profile_options *options);

extern const char PROFILE_HELP[];
