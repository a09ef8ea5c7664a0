#include "model/heap_census.h"

#include <string.h>

#define MAX_LARGEST 20
#define MAX_GROWN 10
#define MAX_GAINERS 12
/* A class with less of the growth than this is noise. */
static const double MIN_GROWN_SHARE = 0.01;
/* After this many collections most of what was added is old, and the young are mostly garbage. */
#define RUNS_FOR_AGEING 8
/* A full cache wobbles. One that shrinks by more was emptied, or is another at the same address. */
static const double MIN_KEPT_SIZE = 0.9;

static void names_copy(struct collection_names *to, const struct collection_names *from)
{
	*to = (struct collection_names){from->address, g_strdup(from->owner),
					g_strdup(from->element_class)};
}

static void names_clear(struct collection_names *names)
{
	g_free(names->owner);
	g_free(names->element_class);
}

struct census *census_new(void)
{
	struct census *census = g_rc_box_new0(struct census);

	census->classes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	census->collections = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return census;
}

struct census *census_ref(struct census *census)
{
	return g_rc_box_acquire(census);
}

static void census_clear(void *data)
{
	struct census *census = data;

	g_hash_table_unref(census->classes);
	g_hash_table_unref(census->collections);
	names_clear(&census->names);
}

void census_unref(struct census *census)
{
	g_rc_box_release_full(census, census_clear);
}

void census_add_class(struct census *census, const char *name, const struct class_count *count)
{
	struct class_count *sum = g_hash_table_lookup(census->classes, name);

	if (!sum) {
		sum = g_new0(struct class_count, 1);
		g_hash_table_insert(census->classes, g_strdup(name), sum);
	}
	for (enum age_group age = 0; age < AGE_GROUP_COUNT; age++) {
		sum->objects[age] += count->objects[age];
		sum->bytes[age] += count->bytes[age];
	}
}

void census_follow(struct census *census, const struct census *previous)
{
	for_each_value(struct collection, now, census->collections) {
		const struct collection *before =
			previous ? g_hash_table_lookup(previous->collections,
						       NUMBER_KEY(now->address))
				 : NULL;
		bool goes_on = before && !strcmp(before->type, now->type) &&
			       now->seen_at > before->seen_at &&
			       (double)now->size >= MIN_KEPT_SIZE * (double)before->size;

		now->first_size = goes_on ? before->first_size : now->size;
		now->first_seen_at = goes_on ? before->first_seen_at : now->seen_at;
		now->times_seen = goes_on ? before->times_seen + 1 : 1;
		now->previous_size = goes_on ? before->size : now->size;
		now->previous_seen_at = goes_on ? before->seen_at : now->seen_at;
		if (goes_on)
			now->recent_per_second =
				((double)now->size - (double)before->previous_size) /
				(now->seen_at - before->previous_seen_at);
	}
	if (previous && !census->names.address)
		names_copy(&census->names, &previous->names);
}

static double gained(const struct collection *collection)
{
	return (double)collection->size - (double)collection->first_size;
}

static int most_gained_first(const void *a, const void *b)
{
	return descending(gained(*(const struct collection *const *)a),
			  gained(*(const struct collection *const *)b));
}

GPtrArray *census_gainers(const struct census *census)
{
	GPtrArray *gainers = g_ptr_array_new();

	for_each_value(struct collection, one, census->collections)
		if (gained(one) > 0)
			g_ptr_array_add(gainers, one);
	g_ptr_array_sort(gainers, most_gained_first);
	g_ptr_array_set_size(gainers, (int)MIN(gainers->len, MAX_GAINERS));
	return gainers;
}

const struct collection *census_fastest(const struct census *census)
{
	const struct collection *fastest = NULL;
	double most = 0;

	for_each_value(const struct collection, one, census->collections)
		if (gained(one) * one->element.bytes > most) {
			most = gained(one) * one->element.bytes;
			fastest = one;
		}
	return fastest;
}

double collection_rate(const struct collection *collection)
{
	if (!collection->type)
		return 0;
	return (double)(collection->size - collection->first_size) /
	       (collection->seen_at - collection->first_seen_at);
}

static void row_clear(void *row)
{
	g_free(((struct class_row *)row)->name);
}

static int most_numerous_first(const void *a, const void *b)
{
	return descending((double)((const struct class_row *)a)->objects,
			  (double)((const struct class_row *)b)->objects);
}

static int most_grown_first(const void *a, const void *b)
{
	return descending((double)((const struct class_row *)a)->more_bytes,
			  (double)((const struct class_row *)b)->more_bytes);
}

/* Their names stay the census's. */
static GArray *compare_classes(const struct census *first, const struct census *latest,
			       enum age_group age)
{
	static const struct class_count none;
	GArray *rows = array_new(sizeof(struct class_row), NULL);
	GHashTableIter classes;
	void *name, *value;

	g_hash_table_iter_init(&classes, latest->classes);
	while (g_hash_table_iter_next(&classes, &name, &value)) {
		const struct class_count *now = value;
		const struct class_count *before =
			g_hash_table_lookup(first->classes, name) ?: &none;

		*(struct class_row *)array_add(rows) =
			(struct class_row){name, now->objects[AGE_ANY],
					   (int64_t)(now->objects[age] - before->objects[age]),
					   (int64_t)(now->bytes[age] - before->bytes[age])};
	}
	return rows;
}

static void add_top_rows(GArray *top, GArray *rows, GCompareFunc order, guint most)
{
	g_array_sort(rows, order);
	g_array_append_vals(top, rows->data, MIN(rows->len, most));
	for_each_element(struct class_row, row, top)
		row->name = g_strdup(row->name);
}

/* One that came late may be a job's scratch space, and proves nothing. */
static void sum_collections(struct heap_survey *survey, const struct census *latest)
{
	for_each_value(const struct collection, one, latest->collections) {
		if (one->times_seen < 3 || one->size <= one->first_size ||
		    2 * (one->seen_at - one->first_seen_at) < survey->seconds)
			continue;

		double rate = collection_rate(one);
		struct weight *sum =
			2 * one->recent_per_second >= rate ? &survey->held : &survey->levelled;

		sum->objects += rate * one->element.objects;
		sum->bytes += rate * one->element.bytes;
	}
}

struct heap_survey *heap_survey_new_empty(void)
{
	struct heap_survey *survey = g_atomic_rc_box_new0(struct heap_survey);

	survey->largest = array_new(sizeof(struct class_row), row_clear);
	survey->grown = array_new(sizeof(struct class_row), row_clear);
	return survey;
}

struct heap_survey *heap_survey_new(const struct census *first, const struct census *latest,
				    unsigned int walks)
{
	struct heap_survey *survey = heap_survey_new_empty();
	g_autoptr(GArray) rows = compare_classes(
		first, latest, latest->runs - first->runs >= RUNS_FOR_AGEING ? AGE_OLD : AGE_ANY);
	const struct collection *fastest = census_fastest(latest);
	double gains = 0;
	guint grown = 0;

	survey->walks = walks;
	survey->seconds = latest->started_at - first->started_at;
	survey->walk_seconds = latest->ended_at - latest->started_at;
	for_each_element(const struct class_row, row, rows) {
		survey->objects += row->objects;
		survey->more_bytes += (double)row->more_bytes;
		gains += (double)MAX(row->more_bytes, 0);
	}
	for_each_element(const struct class_row, row, rows)
		grown += (double)row->more_bytes > MIN_GROWN_SHARE * gains;
	add_top_rows(survey->largest, rows, most_numerous_first, MAX_LARGEST);
	add_top_rows(survey->grown, rows, most_grown_first, MIN(grown, MAX_GROWN));
	sum_collections(survey, latest);
	if (fastest)
		survey->fastest = *fastest;
	if (fastest && fastest->address == latest->names.address)
		names_copy(&survey->names, &latest->names);
	return survey;
}

struct heap_survey *heap_survey_ref(struct heap_survey *survey)
{
	return survey ? g_atomic_rc_box_acquire(survey) : NULL;
}

static void survey_clear(void *data)
{
	struct heap_survey *survey = data;

	g_array_unref(survey->largest);
	g_array_unref(survey->grown);
	names_clear(&survey->names);
}

void heap_survey_unref(struct heap_survey *survey)
{
	if (survey)
		g_atomic_rc_box_release_full(survey, survey_clear);
}
