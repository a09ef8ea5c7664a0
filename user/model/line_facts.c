#include "model/line_facts.h"

#include <string.h>

#define MAX_FIELDS 64
#define MAX_WRITES 128
#define MAX_INTERFACES 8

const char *sharing_name(enum sharing sharing)
{
	return sharing == SHARING_TRUE ? "true" : "false";
}

void place_clear(struct data_place *place)
{
	g_free(place->variable);
	g_free(place->name);
}

static void field_clear(void *field)
{
	place_clear(&((struct line_field *)field)->place);
}

void line_facts_init(struct line_facts *facts, remote_addr key)
{
	*facts = (struct line_facts){
		.key = key,
		.address = key,
		.fields = array_new(sizeof(struct line_field), field_clear),
		.writes = array_new(sizeof(struct line_write), NULL),
		.interfaces = g_ptr_array_new_with_free_func(g_free),
	};
}

void line_facts_clear(struct line_facts *facts)
{
	g_array_unref(facts->fields);
	g_array_unref(facts->writes);
	g_ptr_array_unref(facts->interfaces);
}

static int by_offset(const void *a, const void *b)
{
	return descending(((const struct line_field *)b)->offset,
			  ((const struct line_field *)a)->offset);
}

/* By offset too, since two objects of one class can share a line. */
static struct line_field *find_field(const struct line_facts *facts, const struct line_field *like)
{
	for_each_element(struct line_field, field, facts->fields)
		if (field->offset == like->offset && (!field->place.name || !like->place.name ||
						      !strcmp(field->place.name, like->place.name)))
			return field;
	return NULL;
}

void line_facts_add_field(struct line_facts *facts, const struct line_field *field)
{
	struct line_field *known = find_field(facts, field);
	bool is_new = !known;

	if (is_new && facts->fields->len >= MAX_FIELDS)
		return;
	known = known ?: array_add(facts->fields);
	if (!known->place.name)
		known->place = (struct data_place){g_strdup(field->place.variable),
						   g_strdup(field->place.name),
						   field->place.has_common_name};
	known->offset = field->offset;
	known->size = MAX(known->size, field->size);
	known->is_written |= field->is_written;
	known->stalled_ns += field->stalled_ns;
	if (is_new)
		g_array_sort(facts->fields, by_offset);
}

void line_facts_add_write(struct line_facts *facts, struct line_write write)
{
	for_each_element(const struct line_write, known, facts->writes)
		if (known->thread == write.thread && known->offset == write.offset)
			return;
	if (facts->writes->len < MAX_WRITES)
		g_array_append_val(facts->writes, write);
}

void line_facts_add_interface(struct line_facts *facts, const char *name)
{
	guint place = 0;

	for_each_pointer(const char, known, facts->interfaces) {
		if (!strcmp(known, name))
			return;
		place += strcmp(known, name) < 0;
	}
	if (facts->interfaces->len < MAX_INTERFACES)
		g_ptr_array_insert(facts->interfaces, (gint)place, g_strdup(name));
}

void line_facts_add(struct line_facts *facts, const struct line_facts *more)
{
	facts->address = more->address;
	facts->changes += more->changes;
	facts->observed_ns += more->observed_ns;
	facts->proofs |= more->proofs;
	facts->is_type_cache |= more->is_type_cache;
	for (enum sharing sharing = 0; sharing < SHARING_COUNT; sharing++)
		facts->stalled_ns[sharing] += more->stalled_ns[sharing];
	for_each_element(const struct line_field, field, more->fields)
		line_facts_add_field(facts, field);
	for_each_element(const struct line_write, write, more->writes)
		line_facts_add_write(facts, *write);
	for_each_pointer(const char, name, more->interfaces)
		line_facts_add_interface(facts, name);
}
