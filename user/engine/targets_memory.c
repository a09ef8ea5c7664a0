/*
 * Keeps waitwho alive when many processes together cost more memory than it has. Each table has a
 * cap, but their sum has none, so it stops reading the processes that cost most.
 */
#include <malloc.h>
#include <math.h>

#include "engine/targets_private.h"
#include "process/status.h"

/* As in the systemd unit and the chart. */
static const double USUAL_LIMIT_BYTES = 1 << 30;
/* The rest is for the BPF maps, the children that read DWARF, and a second's growth. */
static const double MAX_SHARE = 0.6;
/* An ordinary process costs less, and giving it up would gain nothing. */
static const double MIN_COST_BYTES = 2 << 20;
static const double COST_HALF_LIFE_SECONDS = 300;
static const double UNREAD_SECONDS = 600;

double memory_allowance(const struct node *node)
{
	g_autofree char *membership = read_text_file("/proc/self", "cgroup");
	double limit = membership ? node_memory_limit(node, membership).bytes : 0;

	return MAX_SHARE * (limit > 0 ? limit : USUAL_LIMIT_BYTES);
}

void note_memory_cost(struct target *target, const struct job *job)
{
	double seconds = target->job_started - target->cost_noted_at;

	target->cost_bytes =
		target->cost_bytes * exp2(-seconds / COST_HALF_LIFE_SECONDS) + job->touched_bytes;
	target->cost_noted_at = target->job_started;
}

static void replace_resolver(struct targets *targets, struct target *target, double unread_until)
{
	struct resolver *old = target->resolver;

	target->resolver = resolver_successor(old, unread_until > 0);
	target->unread_until = unread_until;
	target->cost_bytes = 0;
	workers_retire(targets->workers, old);
}

void limit_memory(struct targets *targets)
{
	double now = monotonic_seconds(), most = MIN_COST_BYTES;
	bool is_over = own_resident_bytes() > targets->allowed_bytes;

	/* What the last ones gave back may be enough. */
	if (is_over && malloc_trim(0))
		is_over = own_resident_bytes() > targets->allowed_bytes;
	for_each_value(const struct target, target, targets->images)
		most = MAX(most, target->cost_bytes);
	for_each_value(struct target, target, targets->images) {
		if (target->job)
			continue;
		if (is_over && target->cost_bytes >= MAX(most / 2, MIN_COST_BYTES))
			replace_resolver(targets, target, now + UNREAD_SECONDS);
		else if (!is_over && target->unread_until > 0 && now > target->unread_until)
			replace_resolver(targets, target, 0);
	}
}
