#include "aggregate/quiet.h"

/* A younger process is still being identified. */
static const double MIN_AGE_SECONDS = 10;

bool is_quiet(const struct process_snapshot *recent)
{
	const struct server_facts *servers = recent->facts.servers;
	const double *waited = recent->wait_seconds;
	double quiet_seconds = seconds_from_ns(QUIET_NS) * recent->watched_seconds;

	if (recent->exited || recent->is_hidden || recent->open_waits->len ||
	    recent->blocked_times || recent->age_seconds < MIN_AGE_SECONDS ||
	    has_waiting_clients(recent->facts.clients) ||
	    (servers && (servers->thread_pools->len || servers->has_new_waits)))
		return false;
	return recent->running_seconds + waited[WAIT_CPU] < quiet_seconds &&
	       waited[WAIT_LOCK] + waited[WAIT_GVL] + waited[WAIT_POOL] < quiet_seconds;
}
