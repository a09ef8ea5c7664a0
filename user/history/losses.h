/* The time that all processes lost to contention, every few seconds, for a chart. */
#pragma once

#include "history/store.h"
#include "report/overview.h"

/* The time since the last line. */
struct loss_sums {
	double seconds;
	struct lost_time lost;
};

/* `snapshot` is an interval's. It writes a line when one is due. */
void losses_add(struct loss_sums *sums, struct store *store, const struct snapshot *snapshot);

/* The answer to /losses. It may block. */
void write_losses(struct store *store, int64_t from, int64_t until, GString *out);
