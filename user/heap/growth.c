#include "heap/growth.h"

#include <math.h>

#define MIB 1048576.0

/* The least growth of any kind: less is what a server gains as it meets new requests. */
static const double MIN_OBJECTS = 50000, MIN_BYTES = 10 * MIB;
static const double MIN_SHARE = 0.05;
/* Less, within a few seconds, is one step of the allocator. */
static const double MIN_EARLY_BYTES = 2 * MIB;
/* Long enough for most warm-ups to show that they slow down, and within a profile of 20 s. */
static const double MIN_PROFILED_SECONDS = 14;
/* Unasked, growth must last, since a server warms up for many minutes; or else be dangerous. */
static const double LASTING_SECONDS = 3600, MIN_LASTING_SHARE = 0.25, MIN_UNASKED_BYTES = 16 * MIB;
static const double MIN_UNASKED_SECONDS = 15, MIN_DANGEROUS_SECONDS = 60;
static const double DANGEROUS_BYTES = 256 * MIB, DANGEROUS_SHARE = 0.5;
/* Each stretch that is tried is this much longer than the last. */
static const double STRETCH_STEP = 1.25;
/* Of a typical quarter's growth, what each quarter must have; and the last, which a warm-up lacks.
 */
static const double MIN_QUARTER = 0.25, MIN_LAST_PROFILED_QUARTER = 0.5, MIN_LAST_QUARTER = 0.7;
/* The floor under the latest samples still has their garbage in it. */
static const double UNSETTLED_PART = 0.08;
/* The collections of a stretch must span this much of it, and the last must fall in its last
 * quarter. */
static const double MIN_COLLECTED_SPAN = 0.6;
/* The part of the new objects that growing collections must be seen to hold. A Proc hides some. */
static const double MIN_HELD_OF_SURVIVORS = 0.1, MIN_HELD_OF_LIVE = 0.3;
static const double MIN_HELD_BYTES = 0.25, MIN_PROVEN_BYTES = 0.25;
/* After so many, garbage has piled as high as the collector lets it. */
static const double SETTLING_MAJOR_RUNS = 4;
/* What a dead object may hold, unseen by a walk. */
static const double BYTES_BEHIND_GARBAGE = 4096;
/* A part of the growth that is large enough to be its cause. */
static const double MAIN_PART = 0.4;
/* A growing heap is 60% full or more, unless it is fragmented. */
static const double MAX_FRAGMENTED_FILL = 0.2;
/* A collector gives back the empty pages of a heap that is less full than this. */
static const double MIN_COMPACT_FILL = 0.35;
/* Of the pace that would give a finding, and over how long a profile looks for it. */
static const double SUSPECT = 0.5, SUSPECT_PROFILE_SECONDS = 20, RECENT_SECONDS = 6;

struct stretch {
	const struct heap_history *history;
	const struct heap_survey *survey;
	double start, end;
	bool is_profiled;
	double strictness; /* scales the thresholds; under 1, nothing needs proof */
};

static double rise(const struct stretch *stretch, enum heap_series series, double from, double to)
{
	return heap_floor(stretch->history, series, to) -
	       heap_floor(stretch->history, series, from);
}

static double whole_rise(const struct stretch *stretch, enum heap_series series)
{
	return rise(stretch, series, stretch->start, stretch->end);
}

static double length(const struct stretch *stretch)
{
	return stretch->end - stretch->start;
}

static double time_at(const struct stretch *stretch, double part)
{
	return stretch->start + part * length(stretch);
}

/* By the middle two of four quarters, so that one jump counts for nothing. 0 if unsteady. */
static double steady_rate(const struct stretch *whole, enum heap_series series)
{
	struct stretch settled = *whole;
	const struct stretch *stretch = &settled;
	double sum = 0, least = INFINITY, most = 0, quarter = 0;

	if (!whole->is_profiled)
		settled.end = time_at(whole, 1 - UNSETTLED_PART);
	for (int i = 0; i < 4; i++) {
		quarter = rise(stretch, series, time_at(stretch, i / 4.0),
			       time_at(stretch, (i + 1) / 4.0));
		sum += quarter;
		least = MIN(least, quarter);
		most = MAX(most, quarter);
	}

	double typical = (sum - least - most) / 2;
	double min_last = stretch->is_profiled ? MIN_LAST_PROFILED_QUARTER : MIN_LAST_QUARTER;

	if (least < MIN_QUARTER * typical || quarter < stretch->strictness * min_last * typical)
		return 0;
	return 4 * typical / length(stretch);
}

static bool is_collected_throughout(const struct stretch *stretch)
{
	double first = heap_first_known(stretch->history, SERIES_SURVIVORS, stretch->start);
	double last = stretch->history->collected_at;

	return last - first >= MIN_COLLECTED_SPAN * length(stretch) &&
	       last >= time_at(stretch, 0.75);
}

static double survivors_rate(const struct stretch *stretch)
{
	const struct heap_history *history = stretch->history;
	struct stretch collected = *stretch;

	if (!is_collected_throughout(stretch))
		return 0;
	collected.start = heap_first_known(history, SERIES_SURVIVORS, stretch->start);
	collected.end = history->collected_at;

	double rate = steady_rate(&collected, SERIES_SURVIVORS);
	double since = heap_floor(history, SERIES_LIVE, stretch->end) -
		       heap_floor(history, SERIES_SURVIVORS, stretch->end);

	/* A program that has stopped allocating has stopped collecting too. */
	return 2 * since >= rate * (stretch->end - collected.end) ? rate : 0;
}

/* The other workers of a server share its limit, and its leak. */
static double seconds_left(const struct stretch *stretch, double bytes)
{
	const struct heap_history *history = stretch->history;

	if (history->limit_bytes <= 0)
		return NAN;
	return history->room_bytes /
	       fmax(bytes / length(stretch), steady_rate(stretch, SERIES_IN_CGROUP));
}

static bool is_enough(const struct stretch *stretch, enum heap_series series, double amount)
{
	const struct heap_history *history = stretch->history;
	double scale = stretch->strictness, level = heap_floor(history, series, stretch->start);
	bool counts_objects = series != SERIES_MEMORY;

	if (!(amount >= scale * MAX(counts_objects ? MIN_OBJECTS : MIN_BYTES, MIN_SHARE * level)))
		return false;
	if (stretch->is_profiled)
		return true;

	double bytes = counts_objects ? MAX(amount * SLOT_BYTES, whole_rise(stretch, SERIES_MEMORY))
				      : amount;

	/* A job that comes round again reaches no new height. */
	if (bytes < scale * MIN_UNASKED_BYTES ||
	    level + amount < (1 + scale * MIN_SHARE) * heap_peak(history, series, stretch->start))
		return false;
	return (length(stretch) >= scale * LASTING_SECONDS &&
		amount >= scale * MIN_LASTING_SHARE * level) ||
	       (length(stretch) >= scale * MIN_DANGEROUS_SECONDS &&
		bytes >= scale * DANGEROUS_BYTES && amount >= scale * DANGEROUS_SHARE * level) ||
	       scale * seconds_left(stretch, bytes) <= length(stretch);
}

/*
 * Garbage is live until a collection, and old garbage until a major one. So it takes an Array or a
 * Hash that keeps growing, or such a collection, to prove that objects are retained.
 */
static bool are_retained(const struct stretch *stretch, enum heap_series series, double rate)
{
	const struct heap_survey *survey = stretch->survey;
	const struct heap_history *history = stretch->history;
	double major_at = history->fully_collected_at;
	bool have_survived = series == SERIES_SURVIVORS;
	double min_held = rate * (have_survived ? MIN_HELD_OF_SURVIVORS : MIN_HELD_OF_LIVE);

	if (survey && survey->held.objects >= min_held)
		return true;
	if (survey && survey->levelled.objects >= rate * MIN_HELD_OF_SURVIVORS)
		return false;
	/* Only walks can show a cache that has filled since. */
	if (major_at < time_at(stretch, survey && survey->walks >= 3 ? 0.35 : 2.0 / 3))
		return false;
	if (have_survived)
		return true;

	double survived = heap_floor(history, SERIES_SURVIVORS, major_at) -
			  heap_floor(history, SERIES_LIVE, stretch->start);

	/* Where the survivors are known all along, they alone decide. */
	return !is_collected_throughout(stretch) &&
	       survived >= MAIN_PART * rate * (major_at - stretch->start);
}

static double retained_objects(const struct stretch *stretch)
{
	for (enum heap_series series = SERIES_SURVIVORS; series <= SERIES_LIVE; series++) {
		/* Most heaps stop here. */
		if (!(2 * whole_rise(stretch, series) >= stretch->strictness * MIN_OBJECTS))
			continue;

		double rate = series == SERIES_LIVE ? steady_rate(stretch, series)
						    : survivors_rate(stretch);

		if (is_enough(stretch, series, rate * length(stretch)) &&
		    (stretch->strictness < 1 || are_retained(stretch, series, rate)))
			return rate * length(stretch);
	}
	return 0;
}

static bool is_surveyed(const struct stretch *stretch)
{
	return stretch->survey && stretch->survey->seconds > 0;
}

static bool do_objects_hold(const struct stretch *stretch, double bytes)
{
	const struct heap_survey *survey = stretch->survey;

	return survey && survey->seconds > 0 &&
	       survey->more_bytes / survey->seconds >= MAIN_PART * bytes / length(stretch);
}

static bool do_collections_hold(const struct stretch *stretch, double bytes)
{
	const struct heap_survey *survey = stretch->survey;

	if (!survey)
		return false;
	/* What is behind a Proc or a C object is not weighed, but shows in its class. */
	return survey->held.bytes >= MIN_HELD_BYTES * bytes / length(stretch) ||
	       (survey->held.objects > 0 && do_objects_hold(stretch, bytes) &&
		stretch->history->collected_at >= stretch->start);
}

/* The last quarter is left out, since its floor may be the top of a burst. */
static bool is_fragmenting(const struct stretch *stretch, double bytes)
{
	const struct heap_history *history = stretch->history;
	double until = time_at(stretch, 0.75);

	/* With a collection only at each end, the new pages may have been for one round of garbage.
	 */
	return is_collected_throughout(stretch) &&
	       heap_first_known(history, SERIES_SURVIVORS, time_at(stretch, 0.25)) <= until &&
	       heap_floor(history, SERIES_SURVIVORS, until) <
		       MIN_COMPACT_FILL * heap_floor(history, SERIES_SLOTS, until) &&
	       !do_collections_hold(stretch, bytes) &&
	       whole_rise(stretch, SERIES_PAGE_BYTES) >= MAIN_PART * bytes &&
	       rise(stretch, SERIES_SURVIVORS, stretch->start, until) <
		       MAX_FRAGMENTED_FILL * rise(stretch, SERIES_SLOTS, stretch->start, until);
}

/* How much more garbage malloc may hold than at the start. The collector is in no hurry. */
static double malloc_garbage(const struct stretch *stretch, double bytes)
{
	const struct heap_history *history = stretch->history;
	double allowance = heap_floor(history, SERIES_ALLOWANCE, stretch->end);
	bool is_unswept = !is_collected_throughout(stretch) &&
			  whole_rise(stretch, SERIES_LIVE) * BYTES_BEHIND_GARBAGE >= bytes;
	bool is_outside = is_surveyed(stretch) && !do_objects_hold(stretch, bytes) && !is_unswept;

	/* The counters may subtract what a lazy sweep frees, so only the limits are a bound. */
	if (!is_outside && whole_rise(stretch, SERIES_MAJOR_RUNS) < SETTLING_MAJOR_RUNS)
		return 2 * allowance;

	/* While the limits still rise, the garbage has yet to fill what they allow. */
	double allowed = MIN(3 * whole_rise(stretch, SERIES_ALLOWANCE), allowance);
	/* malloc keeps what the largest pile took, after it has been collected. */
	double piled = (heap_peak(history, SERIES_UNCHECKED, INFINITY) -
			heap_peak(history, SERIES_UNCHECKED, time_at(stretch, 0.25))) /
		       0.75;

	return fmax(whole_rise(stretch, SERIES_UNCHECKED), fmax(allowed, piled));
}

/* New pages that are full may be full of dead old objects: only retained_objects() can tell. */
static double uncollected_bytes(const struct stretch *stretch, double bytes)
{
	double since = is_fragmenting(stretch, bytes)
			       ? MAX(stretch->history->collected_at, stretch->start)
			       : stretch->start;

	return malloc_garbage(stretch, bytes) +
	       rise(stretch, SERIES_PAGE_BYTES, since, stretch->end);
}

static double lost_bytes(const struct stretch *stretch)
{
	if (whole_rise(stretch, SERIES_MEMORY) < stretch->strictness * MIN_BYTES)
		return 0;

	double bytes = steady_rate(stretch, SERIES_MEMORY) * length(stretch);
	bool is_held = do_collections_hold(stretch, bytes);
	double proven = is_held || stretch->strictness < 1
				? bytes
				: bytes - uncollected_bytes(stretch, bytes);

	return is_enough(stretch, SERIES_MEMORY, bytes) &&
			       proven >= MAX(stretch->strictness * MIN_BYTES,
					     MIN_PROVEN_BYTES * bytes)
		       ? bytes
		       : 0;
}

static enum growth_cause cause_of(const struct stretch *stretch, double objects, double bytes)
{
	if (bytes > 0 && is_fragmenting(stretch, bytes))
		return GROWTH_FRAGMENTED;
	if (objects > 0 || do_objects_hold(stretch, bytes) || do_collections_hold(stretch, bytes) ||
	    whole_rise(stretch, SERIES_PAGE_BYTES) >= MAIN_PART * bytes)
		return GROWTH_RETAINED;
	return is_surveyed(stretch) ? GROWTH_OUTSIDE : GROWTH_UNKNOWN;
}

static bool grows_in(const struct stretch *stretch, struct growth *out)
{
	double objects = retained_objects(stretch), bytes = lost_bytes(stretch);

	if (objects <= 0 && bytes <= 0)
		return false;
	*out = (struct growth){
		.cause = cause_of(stretch, objects, bytes),
		.since = stretch->start,
		.seconds = length(stretch),
		.bytes = bytes > 0 ? bytes
				   : MAX(objects * SLOT_BYTES, whole_rise(stretch, SERIES_MEMORY)),
		.objects = objects,
	};
	out->seconds_left = seconds_left(stretch, out->bytes);
	return true;
}

/* Tries ever shorter stretches up to now, since the start of a long one may be a warm-up. */
static bool grows_lately(struct stretch stretch, double longest, double shortest,
			 struct growth *out)
{
	stretch.end = heap_history_end(stretch.history);
	stretch.start = MAX(stretch.end - longest, stretch.history->points[0].time);
	for (; length(&stretch) >= shortest;
	     stretch.start = stretch.end - length(&stretch) / STRETCH_STEP)
		if (grows_in(&stretch, out))
			return true;
	return false;
}

bool find_growth(const struct heap_history *history, const struct heap_survey *survey,
		 double profiled_seconds, struct growth *out)
{
	const struct stretch unasked = {history, survey, .strictness = 1};
	const struct stretch profiled = {history, survey, .is_profiled = true, .strictness = 1};

	return grows_lately(unasked, INFINITY, MIN_UNASKED_SECONDS, out) ||
	       grows_lately(profiled, profiled_seconds,
			    MAX(MIN_PROFILED_SECONDS, profiled_seconds / 2), out);
}

bool is_growth_suspected(const struct heap_history *history, bool is_profiled)
{
	struct stretch stretch = {history, .strictness = SUSPECT};
	struct growth growth;

	if (grows_lately(stretch, INFINITY, SUSPECT * MIN_UNASKED_SECONDS, &growth))
		return true;
	if (!is_profiled)
		return false;
	stretch.is_profiled = true;
	if (grows_lately(stretch, INFINITY, MIN_PROFILED_SECONDS, &growth))
		return true;
	stretch.end = heap_history_end(history);
	stretch.start = MAX(stretch.end - RECENT_SECONDS, history->points[0].time);

	double part = SUSPECT * length(&stretch) / SUSPECT_PROFILE_SECONDS;

	return length(&stretch) >= RECENT_SECONDS / 4 &&
	       (whole_rise(&stretch, SERIES_MEMORY) >= part * MIN_BYTES ||
		fmax(whole_rise(&stretch, SERIES_SURVIVORS), whole_rise(&stretch, SERIES_LIVE)) >=
			part * MIN_OBJECTS);
}

/* By its pace alone: a few seconds are too few to show whether it is steady. */
static bool grows_fast(const struct stretch *stretch)
{
	double bytes = whole_rise(stretch, SERIES_MEMORY);

	return bytes >= MAX(MIN_EARLY_BYTES,
			    MIN_BYTES * length(stretch) / SUSPECT_PROFILE_SECONDS) &&
	       rise(stretch, SERIES_MEMORY, time_at(stretch, 0.4), stretch->end) >=
		       MIN_QUARTER * bytes / 2;
}

bool is_too_early_to_tell(const struct heap_history *history, double profiled_seconds)
{
	struct stretch stretch = {history, .end = heap_history_end(history), .is_profiled = true,
				  .strictness = SUSPECT};
	struct growth growth;

	stretch.start = MAX(stretch.end - MIN_PROFILED_SECONDS, history->points[0].time);
	if (MIN(profiled_seconds, stretch.end - history->points[0].time) >= MIN_PROFILED_SECONDS)
		return false;
	return grows_fast(&stretch) ||
	       grows_lately(stretch, MIN_PROFILED_SECONDS, RECENT_SECONDS, &growth);
}
