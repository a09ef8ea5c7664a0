/* The commands. Each takes the arguments from its own name on, and returns the exit status. */
#pragma once

#include <signal.h>

#include "base/base.h"

enum exit_status {
	EXIT_DONE = 0,
	EXIT_CANNOT_PROFILE = 1,
	EXIT_WRONG_CALL = 2,
	EXIT_FINDING = 3,
};

int run_profile(char **arguments);
int run_dump(char **arguments);
int run_report(char **arguments);
int run_diff(char **arguments);
int run_top(char **arguments);
int run_findings(char **arguments);
int run_daemon(char **arguments);
int run_doctor(char **arguments);

/* Prints the error, each line made harmless, and returns `status`. */
int complain(enum exit_status status, const GError *error);

/* Prints each of these sentences on standard error, and removes it. */
void print_notes(GPtrArray *notes);

/* True for a terminal that takes colour and that the user has not asked to do without. */
bool wants_colour(int descriptor);

/* Each process that is watched takes a few. */
void raise_descriptor_limit(void);

/* Those that ask waitwho to finish. */
sigset_t ending_signals(void);

/* The --format of a command that has only these two. NULL is text. `what` is for the error. */
bool read_text_or_json(const char *text, const char *what, bool *is_json, GError **error);
