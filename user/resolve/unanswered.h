/* Threads that look idle, but blocked just after a request was read that has had no answer. */
#pragma once

#include "resolve/survey.h"

/* Adds to the facts' `lasting_waits`, so call it after list_lasting_waits. */
void list_unanswering_threads(const struct survey *survey);
