#include "ruby_objects.h"

#define FIRST_SERIAL ('+' + 1)
#define MAX_SERIALS 128
#define MAX_SHAPES 96
#define OUTER_STRING 0x2000
#define LARGE_HASH 0x8000

static struct maker {
	const struct ruby_layout *layout;
	remote_addr next_slot, names, shapes;
	const char *serials[MAX_SERIALS];
	uint32_t shape_count;
	ruby_value plain_class;
} maker;

ruby_value new_slot(uint64_t flags, uint64_t first, uint64_t second, uint64_t third)
{
	maker.next_slot += sizeof(struct ruby_slot);
	g_assert_cmpuint(maker.next_slot, <=, MEMORY_START + HEAP_SLOTS * sizeof(struct ruby_slot));
	return PUT_WORDS(maker.next_slot, flags, maker.plain_class, first, second, third);
}

ruby_value new_string(const char *text)
{
	return new_slot(RUBY_STRING | OUTER_STRING, strlen(text), text_block(text), 0);
}

ruby_value new_array(remote_addr elements, uint64_t length)
{
	return new_slot(RUBY_ARRAY, length, length, elements);
}

ruby_value new_data(remote_addr pointer)
{
	return new_slot(RUBY_DATA, 0, 0, pointer);
}

uint64_t id_for(const char *name)
{
	uint64_t serial = FIRST_SERIAL;

	while (maker.serials[serial] && strcmp(maker.serials[serial], name) != 0)
		serial++;
	g_assert_cmpuint(serial, <, MAX_SERIALS - 1);
	if (!maker.serials[serial])
		put(maker.names + serial * 16, new_string(name));
	maker.serials[serial] = name;
	return serial << ID_SCOPE_BITS;
}

static size_t count_of(const struct binding *bindings)
{
	size_t count = 0;

	while (bindings[count].name)
		count++;
	return count;
}

remote_addr new_st_table(const struct binding *entries)
{
	size_t count = count_of(entries);
	remote_addr rows = block(count * 24);

	for (size_t i = 0; entries[i].name; i++)
		PUT_WORDS(rows + i * 24, 0, id_for(entries[i].name), entries[i].value);
	return WORDS(0, 0, count, 0, 0, count, rows);
}

remote_addr new_id_table(const struct binding *entries)
{
	size_t count = count_of(entries);
	remote_addr rows = block(count * 16);

	for (size_t i = 0; entries[i].name; i++)
		PUT_WORDS(rows + i * 16, id_for(entries[i].name) >> ID_SCOPE_BITS,
			  entries[i].value);
	return WORDS(count, 0, rows);
}

ruby_value new_hash(ruby_value key, ruby_value value, uint64_t size)
{
	/* From 3.3 the table is inside the Hash, which takes two slots. */
	remote_addr entries = WORDS(0, key, value);
	ruby_value hash =
		new_slot(RUBY_HASH | LARGE_HASH, WORDS(0, 0, size, 0, 0, 1, entries), 0, 0);

	PUT_WORDS(new_slot(0, 0, 0, 0), size * 32, 0, 0, 1, entries);
	return hash;
}

static remote_addr values_of(const struct binding *variables)
{
	remote_addr values = block(count_of(variables) * 8);

	for (size_t i = 0; variables[i].name; i++)
		put(values + i * 8, variables[i].value);
	return values;
}

/* Returns the bits for an object's flags. */
static uint64_t new_shape(const struct binding *variables)
{
	const struct ruby_layout *layout = maker.layout;
	uint64_t parent = 0;

	for (size_t i = 0; variables[i].name; i++) {
		remote_addr shape =
			maker.shapes + (uint64_t)++maker.shape_count * layout->shape_size;

		g_assert_cmpuint(maker.shape_count, <, MAX_SHAPES);
		put(shape + layout->shape_name, id_for(variables[i].name));
		put_sized(shape + layout->shape_parent, parent, 4);
		put_sized(shape + layout->shape_type, 1, 1);
		put_sized(shape + layout->shape_count, i + 1, layout->shape_count_size);
		parent = maker.shape_count;
	}
	return parent << 32;
}

static remote_addr extension_of(ruby_value class)
{
	remote_addr field = class + maker.layout->class_extension;

	return maker.layout->extension_is_inline ? field : word_at(field);
}

ruby_value new_class(const char *name)
{
	const struct ruby_layout *layout = maker.layout;
	const struct binding *hidden = BINDINGS({"__classpath__", new_string(name)});
	ruby_value class = PUT_WORDS(block(192), RUBY_CLASS, 0);

	put(class + layout->class_super, 0);
	if (!layout->extension_is_inline)
		put(class + layout->class_extension, block(128));
	if (layout->extension_name) {
		put(extension_of(class) + layout->extension_name, hidden->value);
	} else if (layout->shape_size) {
		put(class, RUBY_CLASS | new_shape(hidden));
		put(extension_of(class) + layout->extension_ivars, values_of(hidden));
	} else {
		put(extension_of(class) + layout->extension_ivars, new_st_table(hidden));
	}
	return class;
}

void set_constant(ruby_value class, const char *name, ruby_value value)
{
	put(extension_of(class) + maker.layout->extension_constants,
	    new_id_table(BINDINGS({name, WORDS(0, value)}, {"Object", WORDS(0, class)})));
}

ruby_value new_object(const char *class_name, const struct binding *variables)
{
	const struct ruby_layout *layout = maker.layout;
	ruby_value class = new_class(class_name), object;
	remote_addr values = values_of(variables);
	struct binding indexes[8] = {0};

	if (layout->shape_size) {
		object = new_slot(RUBY_OBJECT | layout->object_heap_flag | new_shape(variables),
				  values, 0, 0);
	} else {
		for (size_t i = 0; variables[i].name; i++)
			indexes[i] = (struct binding){variables[i].name,
						      layout->ivar_index_is_boxed ? WORDS(i) : i};
		put(extension_of(class) + layout->extension_ivar_indexes, new_st_table(indexes));
		object = new_slot(RUBY_OBJECT, count_of(variables), values, 0);
	}
	put(object + offsetof(struct ruby_slot, class), class);
	return object;
}

void start_objects(const struct ruby_layout *layout)
{
	maker = (struct maker){layout,
			       .next_slot = block((HEAP_SLOTS + 1) * sizeof(struct ruby_slot))};

	remote_addr symbol_table = block(24);

	maker.names = block((size_t)MAX_SERIALS * 16);
	put(maker.names + '+' * 16UL, new_string("+"));
	PUT_WORDS(symbol_table, 1000, 1,
		  new_array(WORDS(new_array(maker.names, MAX_SERIALS * 2UL)), 1));
	if (layout->shape_size) {
		maker.shapes = block((size_t)MAX_SHAPES * layout->shape_size);
		put_sized(maker.shapes + layout->shape_parent, UINT32_MAX, 4);
		export_symbol("rb_shape_tree", WORDS(maker.shapes));
	}
	maker.plain_class = new_class("Plain");
}
