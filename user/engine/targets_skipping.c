/* Chooses the processes whose switches the kernel does not look into, to keep the budget. */
#include "engine/targets_private.h"

/* A process with fewer costs about a thousandth of a CPU. */
static const double MIN_BLOCKS_PER_SECOND = 500;

void targets_find_busiest(struct targets *targets, double seconds)
{
	for_each_value(struct target, target, targets->images) {
		/* A skipped block is in no kernel counter. */
		if (!target->is_skipped)
			target->is_worth_skipping =
				(double)target->blocks > MIN_BLOCKS_PER_SECOND * seconds;
		else
			target->skipped_at = monotonic_seconds();
		target->blocks = 0;
	}
}

void targets_skip_busiest(struct targets *targets, struct capture *capture, bool skips)
{
	if (!skips && !targets->is_skipping)
		return;
	targets->is_skipping = skips;
	for_each_value(struct target, target, targets->images) {
		/* A skipped block would not end a backoff. */
		target->is_skipped = skips && target->is_worth_skipping && !target->backoff;
		capture_skip(capture, target->image, target->is_skipped);
	}
}
