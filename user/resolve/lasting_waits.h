/* Lists the threads that stay in a wait which is not for work. One of them may be a hang. */
#pragma once

#include "resolve/survey.h"

struct lasting_waits;

struct lasting_waits *lasting_waits_new(void);
void lasting_waits_free(struct lasting_waits *waits);

/* Sets the facts' `lasting_waits`. */
void list_lasting_waits(struct lasting_waits *waits, const struct survey *survey);

/* Sets the process's `all_threads`. It reads every stack. */
void list_all_threads(const struct survey *survey);
