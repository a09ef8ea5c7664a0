/* A thread that waits inside a database transaction holds up the database too. */
#pragma once

#include "analyze/finding.h"

/* Points out the threads of a finished finding that wait inside one, for anything but a query. */
void note_transactions(struct finding *finding);
