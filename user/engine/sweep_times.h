/* When the regular sweeps come. */
#pragma once

/* By this much, at most, a gap differs from the period. */
static const double SWEEP_JITTER_SECONDS = 0.2;

/*
 * Each second has one sweep, so a count of sweeps is a count of seconds. Its place in that second
 * wanders, or a periodic program could be at the same point of its round at every sweep.
 */
struct sweep_times {
	double next_at; /* in seconds since the start */
	double offset;	/* from 0 to 1 */
};

struct sweep_times sweep_times_start(void);

/* Moves `next_at` past `now`. */
void sweep_times_advance(struct sweep_times *times, double now, double period);
