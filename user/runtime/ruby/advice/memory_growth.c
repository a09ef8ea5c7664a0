/* What survives collection keeps growing, and no hang explains it. heap/growth.c decides that it
 * does. */
#include "runtime/ruby/advice/detectors.h"

#include <math.h>
#include <string.h>

#include "heap/growth.h"

#define CLASSES_IN_SUMMARY 3
#define CURVE_POINTS 24
/* A collection that holds less of the growth than this is beside the point. */
static const double MIN_HELD_SHARE = 0.03;

static const struct {
	const char *name, *what, *advice;
} CAUSES[] = {
	[GROWTH_RETAINED] =
		{"retained_objects", "The program keeps ever more in its objects",
		 "Give it a limit or an expiry, or stop adding to it. No GC setting will help."},
	[GROWTH_FRAGMENTED] = {"fragmented_heap",
			       "Ruby's heap keeps gaining pages that are mostly empty",
			       "This is no leak: a few survivors of each burst of objects keep its "
			       "pages from being freed. Work in smaller batches, or call "
			       "GC.compact between them (from Ruby 2.7)."},
	[GROWTH_OUTSIDE] = {"outside_heap", "Memory keeps growing outside Ruby's objects",
			    "With many threads this is usually malloc's arenas: set "
			    "MALLOC_ARENA_MAX=2, or use jemalloc. If it goes on, a C extension "
			    "leaks: upgrade it, and close what it opens."},
	[GROWTH_UNKNOWN] =
		{"unknown", "Memory keeps growing, but not the number of Ruby's objects",
		 "Either strings and arrays are getting larger, or malloc or a C extension keeps "
		 "it. Profile for 20 s with --heap-walk auto to tell which."},
};

/* Work piles up behind a stuck lock, and goes away with it. */
static bool is_behind_hang(const struct graph *graph, const struct process_snapshot *process,
			   const struct growth *growth)
{
	for_each_pointer(const struct resource, resource, graph->resources) {
		const struct resource *root = resource->root;

		if (resource->process != process || !root || resource->view != VIEW_NOW)
			continue;
		if (finding_severity(root->trouble) == SEVERITY_CRITICAL ||
		    (root->trouble == FINDING_LONG_WAIT && resource->lock &&
		     resource->lock->oldest_wait &&
		     4 * resource->lock->oldest_wait->age_seconds >= growth->seconds))
			return true;
	}
	return false;
}

/* NULL unless the survey has one that goes with this growth. */
static const struct collection *growing_collection(const struct heap_survey *survey,
						   const struct growth *growth)
{
	bool is_related = survey && growth->cause == GROWTH_RETAINED &&
			  survey->fastest.recent_per_second > 0 &&
			  collection_rate(&survey->fastest) * survey->fastest.element.bytes >=
				  MIN_HELD_SHARE * growth->bytes / growth->seconds;

	return is_related ? &survey->fastest : NULL;
}

/* "the Array Cache::ENTRIES", "an Array of Order objects", "a Hash". */
static char *name_collection(const struct heap_survey *survey)
{
	const char *type = survey->fastest.type;

	if (survey->names.owner)
		return g_strdup_printf("the %s %s", type, survey->names.owner);
	if (!strcmp(type, INTERNAL_ARRAY))
		type = "Queue or internal Array";

	const char *article = type[0] == 'A' ? "an" : "a";

	if (survey->names.element_class)
		return g_strdup_printf("%s %s of %s objects", article, type,
				       survey->names.element_class);
	return g_strdup_printf("%s %s", article, type);
}

static void append_rate(GString *text, const struct growth *growth)
{
	bool is_slow = growth->seconds >= 600;
	double unit = is_slow ? 3600 : 60;
	g_autofree char *bytes = words_bytes(growth->bytes / growth->seconds * unit);
	g_autofree char *objects = words_amount(growth->objects / growth->seconds * unit);
	g_autofree char *span = words_duration(growth->seconds);

	g_string_append_printf(text, ": %s", bytes);
	if (growth->objects > 0 && growth->cause == GROWTH_RETAINED)
		g_string_append_printf(text, " and %s objects", objects);
	g_string_append_printf(text, " %s, for the last %s.", is_slow ? "an hour" : "a minute",
			       span);
}

static void append_culprits(GString *text, const struct heap_survey *survey,
			    const struct growth *growth)
{
	const struct collection *collection = growing_collection(survey, growth);
	g_autoptr(GPtrArray) classes = g_ptr_array_new();

	for_each_element(const struct class_row, row, survey->grown)
		if (classes->len < CLASSES_IN_SUMMARY &&
		    (double)row->more_bytes >= survey->more_bytes / 20)
			g_ptr_array_add(classes, row->name);
	if (classes->len) {
		g_autofree char *list = words_list(classes, CLASSES_IN_SUMMARY);

		g_string_append_printf(text, " Most of it is %s.", list);
	}
	if (collection) {
		g_autofree char *name = name_collection(survey);
		g_autofree char *size = words_amount((double)collection->size);

		g_string_append_printf(
			text, " The fastest-growing collection is %s, now with %s %s.", name, size,
			strcmp(collection->type, "String") ? "entries" : "bytes");
	}
}

static char *summarise(const struct heap_facts *heap, const struct growth *growth)
{
	GString *text = g_string_new(CAUSES[growth->cause].what);

	append_rate(text, growth);
	if (growth->cause == GROWTH_RETAINED && heap->survey)
		append_culprits(text, heap->survey, growth);
	if (!isnan(growth->seconds_left)) {
		g_autofree char *limit = words_bytes(heap->history->limit_bytes);
		g_autofree char *left = words_duration(growth->seconds_left);

		g_string_append_printf(text,
				       " At this rate it reaches its memory limit of %s in %s.",
				       limit, left);
	}
	return g_string_free(text, false);
}

static char *advise(const struct heap_survey *survey, const struct growth *growth)
{
	const char *advice = CAUSES[growth->cause].advice;
	g_autofree char *collection =
		growing_collection(survey, growth) ? name_collection(survey) : NULL;

	if (growth->cause != GROWTH_RETAINED)
		return g_strdup(advice);
	if (collection)
		return g_strdup_printf("Find the code that adds to %s. %s", collection, advice);
	return g_strdup_printf("Find the cache, list or callback that refers to them. %s", advice);
}

static json_t *whole_json(double number)
{
	return isnan(number) ? json_null() : json_integer(llround(number));
}

static json_t *curve_json(const struct heap_history *history, const struct growth *growth)
{
	json_t *curve = json_array();

	for (int i = 0; i <= CURVE_POINTS; i++) {
		double seconds = growth->seconds * i / CURVE_POINTS, time = growth->since + seconds;

		json_array_append_new(
			curve,
			json_pack("{sf so so}", "seconds", round(seconds * 10) / 10, "bytes",
				  whole_json(heap_floor(history, SERIES_MEMORY, time)), "objects",
				  whole_json(
					  fmin(heap_floor(history, SERIES_LIVE, time),
					       time <= history->collected_at
						       ? heap_floor(history, SERIES_SURVIVORS, time)
						       : NAN))));
	}
	return curve;
}

static json_t *classes_json(const struct heap_survey *survey)
{
	json_t *classes = json_array();

	for (guint i = 0; survey && i < survey->grown->len; i++) {
		const struct class_row *row = &g_array_index(survey->grown, struct class_row, i);

		json_array_append_new(classes,
				      json_pack("{ss sI sI sI}", "name", row->name, "count",
						(json_int_t)row->objects, "growth",
						(json_int_t)row->more_objects, "growth_bytes",
						(json_int_t)row->more_bytes));
	}
	return classes;
}

static void add_evidence(json_t *evidence, const struct heap_facts *heap,
			 const struct growth *growth)
{
	const struct heap_survey *survey = heap->survey;
	const struct collection *collection = growing_collection(survey, growth);

	json_object_update_new(evidence,
			       json_pack("{ss sf sf sf so so}", "cause", CAUSES[growth->cause].name,
					 "bytes_per_second", growth->bytes / growth->seconds,
					 "objects_per_second", growth->objects / growth->seconds,
					 "growing_seconds", growth->seconds, "classes",
					 classes_json(survey), "curve",
					 curve_json(heap->history, growth)));
	if (survey)
		json_object_set_new(evidence, "classes_seconds", json_real(survey->seconds));
	if (collection)
		json_object_set_new(evidence, "collection",
				    json_pack("{ss ss? ss? sI sf}", "type", collection->type,
					      "name", survey->names.owner, "element_class",
					      survey->names.element_class, "size",
					      (json_int_t)collection->size, "growth_per_second",
					      collection_rate(collection)));
	if (!isnan(growth->seconds_left))
		json_object_update_new(evidence,
				       json_pack("{so so}", "limit_bytes",
						 whole_json(heap->history->limit_bytes),
						 "seconds_left", whole_json(growth->seconds_left)));
}

static bool measure(const struct graph *graph, const struct process_snapshot *process,
		    struct growth *growth)
{
	return find_growth(process->facts.heap.history, process->facts.heap.survey,
			   graph->options->is_unasked ? 0 : process->watched_seconds, growth);
}

static bool keeps_growing(const struct graph *graph, const struct resource *resource)
{
	struct growth growth;

	return measure(graph, resource->process, &growth) &&
	       !is_behind_hang(graph, resource->process, &growth);
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const struct heap_facts *heap = &root->process->facts.heap;
	struct finding *finding = finding_of(root, (struct subject){"heap", "heap", 0, 0});
	struct growth growth;

	measure(graph, root->process, &growth);
	finding->summary = summarise(heap, &growth);
	finding->advice = advise(heap->survey, &growth);
	add_evidence(finding->evidence, heap, &growth);
	return finding;
}

const struct detector ruby_memory_growth_detector = {
	FINDING_MEMORY_GROWTH, KIND_BIT(RESOURCE_MEMORY), {[VIEW_WINDOW] = keeps_growing}, report};
