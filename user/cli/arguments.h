/* Splits a command's arguments into options, leftovers, and a command to run. */
#pragma once

#include "base/base.h"

/* GLib's "filename" is its type for bytes that it should not convert. */
#define TEXT_OPTION(name, letter, out)                                  \
	{                                                               \
		name, letter, 0, G_OPTION_ARG_FILENAME, out, NULL, NULL \
	}
#define TEXT_LIST_OPTION(name, letter, out)                                   \
	{                                                                     \
		name, letter, 0, G_OPTION_ARG_FILENAME_ARRAY, out, NULL, NULL \
	}
#define FLAG_OPTION(name, letter, out)                              \
	{                                                           \
		name, letter, 0, G_OPTION_ARG_NONE, out, NULL, NULL \
	}

struct call {
	char **extra;	  /* the words that are no options */
	char **command;	  /* what follows "--", in the arguments; NULL if nothing does */
	GPtrArray *typed; /* the names of the options that got a value on the command line */
};

void call_clear(struct call *call);
#define auto_call __attribute__((cleanup(call_clear)))

/*
 * `arguments` begin with the command's name. An option that takes a value, and is not given, is
 * read from the environment: --long-wait from WAITWHO_LONG_WAIT. Of several values for an option
 * that takes one, the last holds, and `notes` gets a sentence. `call` must be zeroed.
 */
bool parse_arguments(char **arguments, const GOptionEntry *entries, struct call *call,
		     GPtrArray *notes, GError **error);

/* False for an option that is not given, or comes from the environment. */
bool was_typed(const struct call *call, const char *option);

/*
 * For an option that has a value which cannot take effect, `because` of the others. Fails if it was
 * typed. A variable may be meant for other calls, so it only gets a note.
 */
bool refuse_unused(const struct call *call, const char *option, const char *because,
		   const char *fix, GPtrArray *notes, GError **error);

/* Adds to `error` which variables are set, since a bad value may be nowhere on the command line. */
void mention_environment(const GOptionEntry *entries, GError **error);
