/* A Java class is checked against several interfaces in turn, and each check rewrites its cache. */
#include "analyze/cache_lines.h"
#include "runtime/jvm/advice/detectors.h"

#define UNKNOWN_CLASS "(unknown)"
#define MAX_NAMED_CLASSES 2
#define MAX_NAMED_INTERFACES 4
#define MAX_NAMED_SITES 3
#define MAX_LISTED_SITES 16

/* Where the checks are: the program's own frame of each writer, or failing that of each stall. */
static GPtrArray *call_sites(const struct finding *finding)
{
	GPtrArray *sites = g_ptr_array_new_with_free_func(g_free);

	for_each_element(const struct participant, one,
			 finding->holders->len ? finding->holders : finding->waiters) {
		const struct frame *frame = stack_own_frame(one->stack);
		g_autofree char *place = frame_describe(frame);
		g_autofree char *site =
			place ? g_strconcat(frame->guessed ? "probably " : "", place, NULL) : NULL;

		if (site && sites->len < MAX_LISTED_SITES &&
		    !g_ptr_array_find_with_equal_func(sites, site, g_str_equal, NULL))
			g_ptr_array_add(sites, g_steal_pointer(&site));
	}
	return sites;
}

static int costliest_first(const void *a, const void *b)
{
	return descending((double)(*(struct line_field *const *)a)->stalled_ns,
			  (double)(*(struct line_field *const *)b)->stalled_ns);
}

/* Their names, which the line owns. */
static GPtrArray *classes_of(const struct line_snapshot *line)
{
	GPtrArray *classes = g_ptr_array_new();

	for_each_element(struct line_field, field, line->facts.fields)
		g_ptr_array_add(classes, field);
	g_ptr_array_sort(classes, costliest_first);
	for (guint i = 0; i < classes->len; i++)
		classes->pdata[i] =
			((struct line_field *)classes->pdata[i])->place.name ?: UNKNOWN_CLASS;
	if (!classes->len)
		g_ptr_array_add(classes, UNKNOWN_CLASS);
	return classes;
}

static json_t *texts_json(const GPtrArray *texts)
{
	json_t *list = json_array();

	for_each_pointer(const char, text, texts)
		json_array_append_new(list, json_string(text));
	return list;
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const struct line_snapshot *line = root->line;
	g_autoptr(GPtrArray) classes = classes_of(line);
	const char *class = classes->pdata[0];
	struct finding *finding =
		report_line(root, (struct subject){"class", class, line->facts.key, 0});
	g_autoptr(GPtrArray) sites = call_sites(finding);
	g_autofree char *stalls = describe_stalls(finding, line);
	g_autofree char *checked = words_list(classes, MAX_NAMED_CLASSES);
	g_autofree char *interfaces = words_list(line->facts.interfaces, MAX_NAMED_INTERFACES);
	g_autofree char *where = words_list(sites, MAX_NAMED_SITES);
	g_autofree char *readers = describe_readers(finding);

	(void)graph;
	finding->summary = g_strdup_printf(
		"%s on type checks of %s, which %s checked against %s in turn%s%s.%s", stalls,
		checked, classes->len > 1 ? "are" : "is", interfaces, sites->len ? ": " : "", where,
		readers);
	finding->advice = g_strdup_printf(
		"A class remembers only the last interface that it was checked against, so each "
		"check rewrites that (JDK-8180450). Test for the class itself first, as in `x "
		"instanceof %s`, or keep to one interface on the hot path; casts and generics "
		"count "
		"too. JDK 23 and later mend it in optimised code, as do the latest updates of 21; "
		"JDK "
		"25 mends it everywhere.",
		class);
	json_object_update_new(finding->evidence,
			       json_pack("{so so so}", "classes", texts_json(classes), "interfaces",
					 texts_json(line->facts.interfaces), "call_sites",
					 texts_json(sites)));
	return finding;
}

static bool keeps_flipping(const struct graph *graph, const struct resource *resource)
{
	(void)graph;
	return resource->line->facts.is_type_cache &&
	       is_costly_line(resource->process, resource->line);
}

const struct detector jvm_type_cache_detector = {FINDING_SECONDARY_SUPER_CACHE,
						 KIND_BIT(RESOURCE_CACHE_LINE),
						 {[VIEW_WINDOW] = keeps_flipping},
						 report};
