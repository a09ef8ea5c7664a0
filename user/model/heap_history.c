#include "model/heap_history.h"

#include <math.h>
#include <string.h>

/* A point may span this part of its age. A year then takes about 300. */
static const double MAX_RELATIVE_WIDTH = 1.0 / 12;

static void join(struct heap_point *earlier, const struct heap_point *later)
{
	for (enum heap_series series = 0; series < SERIES_COUNT; series++) {
		earlier->least[series] = fminf(earlier->least[series], later->least[series]);
		earlier->most[series] = fmaxf(earlier->most[series], later->most[series]);
	}
}

static void copy_points(struct heap_history *history, const struct heap_history *before, double now)
{
	history->count = 0;
	for (size_t i = 0; i < before->count; i++) {
		struct heap_point *last =
			history->count ? &history->points[history->count - 1] : NULL;
		double end = i + 1 < before->count ? before->points[i + 1].time : now;

		if (last && end - last->time < MAX_RELATIVE_WIDTH * (now - end))
			join(last, &before->points[i]);
		else
			history->points[history->count++] = before->points[i];
	}
}

/* Returns true if one has finished since the last sample. */
static bool note_collections(struct heap_history *history, const struct heap_sample *sample)
{
	const uint64_t *runs = sample->counters.runs;
	uint64_t *finished = history->finished_runs;

	if (sample->counters.is_marking || !memcmp(runs, finished, sizeof(history->finished_runs)))
		return false;
	history->collected_at = sample->time;
	if (runs[GENERATION_MAJOR] != finished[GENERATION_MAJOR])
		history->fully_collected_at = sample->time;
	memcpy(finished, runs, sizeof(history->finished_runs));
	return true;
}

struct heap_history *heap_history_new(size_t count)
{
	struct heap_history *history =
		g_atomic_rc_box_alloc0(sizeof(*history) + count * sizeof(struct heap_point));

	history->count = count;
	return history;
}

struct heap_history *heap_history_add(const struct heap_history *before,
				      const struct heap_sample *sample)
{
	const struct heap_counters *counters = &sample->counters;
	struct heap_history *history = heap_history_new((before ? before->count : 0) + 1);

	if (before) {
		*history = *before;
		copy_points(history, before, sample->time);
	} else {
		history->count = 0;
		history->collected_at = history->fully_collected_at = -INFINITY;
		memcpy(history->finished_runs, counters->runs, sizeof(counters->runs));
	}
	if (sample->has_cgroup) {
		history->limit_bytes = sample->limit_bytes;
		history->room_bytes = MAX(sample->limit_bytes - sample->in_cgroup_bytes, 0);
	}

	const double values[SERIES_COUNT] = {
		[SERIES_SURVIVORS] =
			note_collections(history, sample) ? (double)counters->marked_slots : NAN,
		[SERIES_LIVE] = (double)counters->live_slots,
		[SERIES_MEMORY] = sample->memory_bytes,
		[SERIES_SLOTS] = (double)counters->slots,
		[SERIES_PAGE_BYTES] = (double)counters->pages * (double)counters->page_bytes,
		[SERIES_UNCHECKED] = (double)counters->old_malloc_increase,
		[SERIES_ALLOWANCE] =
			(double)counters->malloc_limit + (double)counters->old_malloc_limit,
		[SERIES_MAJOR_RUNS] = (double)counters->runs[GENERATION_MAJOR],
		[SERIES_IN_CGROUP] = sample->limit_bytes > 0 ? sample->in_cgroup_bytes : NAN,
	};
	struct heap_point *point = &history->points[history->count++];

	point->time = sample->time;
	for (enum heap_series series = 0; series < SERIES_COUNT; series++)
		point->least[series] = point->most[series] = (float)values[series];
	return history;
}

struct heap_history *heap_history_ref(struct heap_history *history)
{
	return history ? g_atomic_rc_box_acquire(history) : NULL;
}

void heap_history_unref(struct heap_history *history)
{
	if (history)
		g_atomic_rc_box_release(history);
}

double heap_floor(const struct heap_history *history, enum heap_series series, double time)
{
	double later = NAN, later_time = 0;

	for (size_t i = history->count; i-- > 0;) {
		const struct heap_point *point = &history->points[i];

		if (isnan(point->least[series]))
			continue;

		double level = later < point->least[series] ? later : point->least[series];

		if (point->time <= time)
			return isnan(later) ? level
					    : level + (later - level) * (time - point->time) /
							      (later_time - point->time);
		later = level;
		later_time = point->time;
	}
	return later;
}

double heap_peak(const struct heap_history *history, enum heap_series series, double time)
{
	double peak = 0;

	for (size_t i = 0; i + 1 < history->count && history->points[i + 1].time <= time; i++)
		peak = fmax(peak, history->points[i].most[series]);
	return peak;
}

double heap_first_known(const struct heap_history *history, enum heap_series series, double time)
{
	for (size_t i = 0; i < history->count; i++)
		if (history->points[i].time >= time && !isnan(history->points[i].least[series]))
			return history->points[i].time;
	return INFINITY;
}
