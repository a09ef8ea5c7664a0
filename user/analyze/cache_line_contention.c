/* CPUs fight over one cache line, by false sharing or by true. */
#include "analyze/advice.h"
#include "analyze/cache_lines.h"
#include "analyze/detector.h"
#include "analyze/line_advice.h"

#include <math.h>

#define MAX_NAMED_FIELDS 3
#define MAX_NAMED_USERS 2

/* "stats.hits (offset 0) and stats.misses (offset 8)". With true sharing, only what is written. */
static char *describe_fields(const struct line_snapshot *line)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	const char *previous = NULL;

	for_each_element(const struct line_field, field, line->facts.fields) {
		if (line_main_sharing(line) == SHARING_TRUE && !field->is_written)
			continue;
		if (field->place.name && (line_main_sharing(line) == SHARING_FALSE ||
					  g_strcmp0(previous, field->place.name)))
			g_ptr_array_add(names, g_strdup_printf("%s (offset %u)", field->place.name,
							       field->offset));
		else if (!field->place.name)
			g_ptr_array_add(names,
					g_strdup_printf("the data at offset %u", field->offset));
		previous = field->place.name;
	}
	return words_list(names, MAX_NAMED_FIELDS);
}

static json_t *fields_json(const struct line_snapshot *line)
{
	double sampled_ns = (double)(line->facts.stalled_ns[SHARING_FALSE] +
				     line->facts.stalled_ns[SHARING_TRUE]);
	json_t *list = json_array();

	for_each_element(const struct line_field, field, line->facts.fields)
		json_array_append_new(list,
				      json_pack("{ss? si so? sb sf}", "name", field->place.name,
						"offset", field->offset, "size",
						field->size ? json_integer(field->size) : NULL,
						"written", field->is_written, "seconds",
						round(1000 * line->seconds *
						      (double)field->stalled_ns / sampled_ns) /
							1000));
	return list;
}

/* " in count_hits and count_misses", or an empty string. */
static char *describe_users(const struct line_snapshot *line)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for_each_element(const struct cost, cost, line->stalled) {
		const struct frame *user = stack_culprit(cost->stack);

		if (user && (!user->unnamed || !names->len) &&
		    !g_ptr_array_find_with_equal_func(names, user->function, g_str_equal, NULL))
			g_ptr_array_add(names, user->function);
	}

	g_autofree char *list = words_list(names, MAX_NAMED_USERS);

	return g_strconcat(names->len ? " in " : "", list, NULL);
}

static char *summarise(const struct finding *finding, const struct line_snapshot *line)
{
	g_autofree char *stalls = describe_stalls(finding, line);
	g_autofree char *users = describe_users(line);
	g_autofree char *fields = describe_fields(line);
	g_autofree char *readers = describe_readers(finding);

	if (line_main_sharing(line) == SHARING_FALSE)
		return g_strdup_printf("%s%s on false sharing: one cache line holds %s.%s", stalls,
				       users, fields, readers);
	return g_strdup_printf("%s%s on true sharing: other CPUs keep writing %s.%s", stalls, users,
			       fields, readers);
}

static struct finding *report(const struct graph *graph, const struct resource *root)
{
	const struct line_snapshot *line = root->line;
	const struct line_field *field = line_main_field(line);
	const struct frame *user = line_main_user(line);
	struct finding *finding = report_line(
		root, (struct subject){
			      "cache_line",
			      field  ? field->place.variable
			      : user ? user->function
				     : "(unnamed)",
			      line->facts.address,
			      field && field->place.has_common_name && user ? user->name_hash : 0});

	(void)graph;
	json_object_update_new(finding->evidence, json_pack("{ss so}", "sharing",
							    sharing_name(line_main_sharing(line)),
							    "fields", fields_json(line)));
	finding->summary = summarise(finding, line);
	finding->advice =
		g_strdup(fix_for(finding, root, advise_on_line(finding, line_main_sharing(line))));
	return finding;
}

static bool is_fought_over(const struct graph *graph, const struct resource *resource)
{
	(void)graph;
	return !resource->line->facts.is_type_cache &&
	       is_costly_line(resource->process, resource->line);
}

const struct detector cache_line_detector = {FINDING_CACHE_LINE_CONTENTION,
					     KIND_BIT(RESOURCE_CACHE_LINE),
					     {[VIEW_WINDOW] = is_fought_over},
					     report};
