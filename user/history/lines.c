#include "history/lines.h"

#include <string.h>

#include "report/json.h"

#define LINE_VERSION 1

struct line_visitor {
	void (*visit)(void *context, const json_t *object);
	void *context;
};

void append_line(struct store *store, enum file_kind kind, json_t *object, int64_t now)
{
	g_autoptr(GString) line = g_string_new("");

	json_object_set_new(object, "version", json_integer(LINE_VERSION));
	write_json(object, 0, line);
	store_append(store, kind, line->str, line->len, now);
}

static bool read_file(void *context, GBytes *bytes)
{
	const struct line_visitor *visitor = context;
	gsize left = 0;
	const char *line = bytes ? g_bytes_get_data(bytes, &left) : NULL;

	for (const char *end; left && (end = memchr(line, '\n', left)); line = end + 1) {
		json_auto_t *object = json_loadb(line, (size_t)(end - line), 0, NULL);

		if (json_integer_value(json_object_get(object, "version")) == LINE_VERSION)
			visitor->visit(visitor->context, object);
		left -= (size_t)(end + 1 - line);
	}
	return true;
}

void read_lines(struct store *store, enum file_kind kind, int64_t from, int64_t until,
		void (*visit)(void *context, const json_t *object), void *context)
{
	store_read(store, kind, from, until, read_file, &(struct line_visitor){visit, context});
}
