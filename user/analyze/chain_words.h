/* A chain, in sentences. Each returns a new string. */
#pragma once

#include "analyze/blocker.h"

/* Whom the steps from `first` on are, and what each is doing. It is empty if there is none. */
char *describe_steps(const struct chain *chain, guint first);

/* Who waits, for what, and behind whom. */
char *describe_blocker(const struct blocker *blocker);

char *advise_on_blocker(const struct blocker *blocker);
