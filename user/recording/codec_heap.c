/* What resolved events say of a heap and its collector. */
#include "recording/codec.h"

#include <math.h>
#include <string.h>

/* A year takes about 300. */
#define MAX_POINTS 4096

#define COPY_SIGNED(value, field) COPY_REAL(value, field, -(double)MAX_AMOUNT, (double)MAX_AMOUNT)
#define COPY_DIFFERENCE(value, field) \
	COPY_AS(value, field, CLAMP(saved->field, -(int64_t)MAX_AMOUNT, (int64_t)MAX_AMOUNT))

static float bounded_or_unknown(float value)
{
	return isnan(value) ? value : (float)bounded(value, 0, (double)MAX_AMOUNT);
}

static void copy_point(struct codec *codec, struct heap_point *own, Saved__HeapPoint *saved)
{
	COPY_SECONDS(own->time, time);
	COPY_NUMBERS(own->least, least);
	COPY_NUMBERS(own->most, most);
	for (enum heap_series series = 0; !codec->is_saving && series < SERIES_COUNT; series++) {
		own->least[series] = bounded_or_unknown(own->least[series]);
		own->most[series] = bounded_or_unknown(own->most[series]);
	}
}

static bool is_same_point(const struct heap_point *a, const struct heap_point *b)
{
	// NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): NaNs must match too
	return !memcmp(a, b, sizeof(*a));
}

/* Most points stay as they are from one sweep to the next. */
static void save_points(struct codec *codec, struct heap_history *own,
			const struct heap_history *before, Saved__HeapHistory *saved)
{
	size_t old = 0, new_count = 0;

	saved->n_points = own->count;
	saved->points = codec_alloc(codec, own->count * sizeof(*saved->points));
	for (size_t i = 0; i < own->count; i++) {
		while (before && old < before->count &&
		       before->points[old].time < own->points[i].time)
			old++;
		if (before && old < before->count &&
		    is_same_point(&before->points[old], &own->points[i]))
			saved->points[i] = old + 1;
		new_count += !saved->points[i];
	}
	MESSAGES(new_points, new_count);
	for (size_t i = 0, next = 0; i < own->count; i++)
		if (!saved->points[i])
			copy_point(codec, &own->points[i], saved->new_points[next++]);
}

static void load_points(struct codec *codec, struct heap_history *own,
			const struct heap_history *before, const Saved__HeapHistory *saved)
{
	for (size_t i = 0, next = 0; i < own->count; i++) {
		size_t place = saved->points[i];

		if (!place && next < saved->n_new_points)
			copy_point(codec, &own->points[i], saved->new_points[next++]);
		else if (place && before && place <= before->count)
			own->points[i] = before->points[place - 1];
		else
			codec->is_invalid = true;
		codec->is_invalid |= i && own->points[i].time < own->points[i - 1].time;
	}
}

static void copy_history(struct codec *codec, struct heap_history **history,
			 Saved__HeapHistory *saved)
{
	const struct heap_history *before =
		g_hash_table_lookup(codec->heap_histories, NUMBER_KEY(codec->process));

	if (!codec->is_saving && (!saved->n_points || saved->n_points > MAX_POINTS)) {
		codec->is_invalid = true;
		return;
	}

	struct heap_history *own = *history = *history ?: heap_history_new(saved->n_points);

	COPY_REAL(own->collected_at, collected_at, -INFINITY, MAX_SECONDS);
	COPY_REAL(own->fully_collected_at, fully_collected_at, -INFINITY, MAX_SECONDS);
	COPY_WEIGHT(own->limit_bytes, limit_bytes);
	COPY_WEIGHT(own->room_bytes, room_bytes);
	if (codec->is_saving)
		save_points(codec, own, before, saved);
	else
		load_points(codec, own, before, saved);
	g_hash_table_insert(codec->heap_histories, NUMBER_KEY(codec->process),
			    heap_history_ref(own));
}

static void copy_class(struct codec *codec, struct class_row *own, Saved__HeapClass *saved)
{
	copy_required_text(codec, &own->name, &saved->name);
	COPY_AMOUNT(own->objects, objects);
	COPY_DIFFERENCE(own->more_objects, more_objects);
	COPY_DIFFERENCE(own->more_bytes, more_bytes);
}

static void copy_fastest(struct codec *codec, struct heap_survey *survey, Saved__Collection *saved)
{
	struct collection *own = &survey->fastest;

	COPY(own->address, address);
	copy_static_text(codec, &own->type, &saved->type);
	copy_text(codec, &survey->names.owner, &saved->owner);
	copy_text(codec, &survey->names.element_class, &saved->element_class);
	COPY_AMOUNT(own->size, size);
	COPY_SECONDS(own->seen_at, seen_at);
	COPY_AMOUNT(own->first_size, first_size);
	COPY_SECONDS(own->first_seen_at, first_seen_at);
	COPY(own->times_seen, times_seen);
	COPY_SIGNED(own->recent_per_second, recent_per_second);
	COPY_SIGNED(own->element.objects, element_objects);
	COPY_SIGNED(own->element.bytes, element_bytes);
	codec->is_invalid |= own->type && own->seen_at <= own->first_seen_at;
}

static void copy_survey(struct codec *codec, struct heap_survey **survey, Saved__HeapSurvey *saved)
{
	struct heap_survey *own = *survey = *survey ?: heap_survey_new_empty();

	COPY(own->walks, walks);
	COPY_SECONDS(own->seconds, seconds);
	COPY_SECONDS(own->walk_seconds, walk_seconds);
	COPY_AMOUNT(own->objects, objects);
	COPY_LIST(copy_class, own->largest, largest);
	COPY_LIST(copy_class, own->grown, grown);
	COPY_SIGNED(own->more_bytes, more_bytes);
	COPY_SIGNED(own->held.objects, held_objects);
	COPY_SIGNED(own->held.bytes, held_bytes);
	COPY_SIGNED(own->levelled.objects, levelled_objects);
	COPY_SIGNED(own->levelled.bytes, levelled_bytes);
	copy_fastest(codec, own, MESSAGE(fastest));
}

static void copy_sums(struct codec *codec, struct gc_sums *own, Saved__Heap *saved)
{
	COPY_NUMBERS(own->runs, runs);
	COPY_SECONDS(own->seconds, seconds);
	COPY(own->is_sampled, is_sampled);
	COPY_NUMBERS(own->weights[GENERATION_MINOR], minor_weights);
	COPY_NUMBERS(own->weights[GENERATION_MAJOR], major_weights);
	for (enum generation age = 0; !codec->is_saving && age < GENERATION_COUNT; age++)
		for (enum gc_trigger trigger = 0; trigger < TRIGGER_COUNT; trigger++)
			own->weights[age][trigger] =
				bounded(own->weights[age][trigger], 0, (double)MAX_AMOUNT);
}

void copy_heap(struct codec *codec, struct heap_facts *own, Saved__Heap *saved)
{
	struct heap_counters *counters = &own->counters;

	COPY(own->is_read, is_read);
	COPY_NUMBERS(counters->runs, total_runs);
	COPY_AMOUNT(counters->live_slots, live_slots);
	COPY_AMOUNT(counters->slots, slots);
	COPY_AMOUNT(counters->old_objects, old_objects);
	COPY_AMOUNT(counters->pages, pages);
	COPY_AMOUNT(counters->page_bytes, page_bytes);
	COPY_AMOUNT(counters->malloc_increase, malloc_increase);
	COPY_AMOUNT(counters->malloc_limit, malloc_limit);
	COPY_AMOUNT(counters->old_malloc_increase, old_malloc_increase);
	COPY_AMOUNT(counters->old_malloc_limit, old_malloc_limit);
	copy_sums(codec, &own->sums, saved);
	if (own->history || saved->history)
		copy_history(codec, &own->history, MESSAGE(history));
	if (own->survey || saved->survey)
		copy_survey(codec, &own->survey, MESSAGE(survey));
}
