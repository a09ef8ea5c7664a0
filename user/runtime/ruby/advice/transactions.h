/* A thread that is stuck inside an ActiveRecord transaction holds up the database too. */
#pragma once

#include "analyze/finding.h"

/* Points out the stuck waiters of a finished finding that are inside one. */
void note_transactions(struct finding *finding);
