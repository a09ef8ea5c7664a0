#include "runtime/python/tables.h"

#define MORE_BIT 64
#define ENTRY_BIT 128
/* Of an entry in a line table from 3.11. */
#define FORM_ONE_LINE 10
#define FORM_NO_COLUMNS 13
#define FORM_NO_LINE 15
#define NO_LINE_3_10 (-128)
#define SETUP_WITH_3_10 143

struct cursor {
	const uint8_t *bytes;
	size_t size, at;
};

static struct cursor cursor_of(GBytes *table)
{
	struct cursor cursor = {0};

	if (table)
		cursor.bytes = g_bytes_get_data(table, &cursor.size);
	return cursor;
}

static uint8_t next_byte(struct cursor *cursor)
{
	return cursor->at < cursor->size ? cursor->bytes[cursor->at++] : 0;
}

/* A line table has the low bits first, and the sign in the lowest. */
static int64_t line_change(struct cursor *cursor)
{
	uint32_t number = 0;

	for (uint8_t byte = MORE_BIT, shift = 0; byte & MORE_BIT && shift < 30; shift += 6) {
		byte = next_byte(cursor);
		number |= (uint32_t)(byte % MORE_BIT) << shift;
	}
	return number % 2 ? -(int64_t)(number / 2) : number / 2;
}

static int64_t line_from_3_11(struct cursor table, int64_t line, uint32_t position)
{
	for (uint64_t end = 0; table.at < table.size;) {
		uint8_t first = next_byte(&table), form = first >> 3 & 15;

		if (form >= FORM_ONE_LINE && form < FORM_NO_LINE)
			line += form < FORM_NO_COLUMNS ? form - FORM_ONE_LINE : line_change(&table);
		end += (first & 7) + 1;
		if (position < end)
			return form == FORM_NO_LINE ? 0 : line;
		while (table.at < table.size && !(table.bytes[table.at] & ENTRY_BIT))
			table.at++;
	}
	return 0;
}

/* Pairs of bytes. In 3.9 each says where a line begins, and in 3.10 how far it reaches. */
static int64_t line_up_to_3_10(unsigned int minor, struct cursor table, int64_t line,
			       uint32_t position)
{
	for (uint64_t bytes = 0; table.at + 1 < table.size;) {
		bytes += next_byte(&table);

		int change = (next_byte(&table) ^ 128) - 128;
		bool is_past = bytes > 2ULL * position;

		if (minor == 9 && is_past)
			return line;
		line += minor == 10 && change == NO_LINE_3_10 ? 0 : change;
		if (is_past)
			return change == NO_LINE_3_10 ? 0 : line;
	}
	return line;
}

int python_line_at(unsigned int minor, GBytes *table, int first_line, uint32_t position)
{
	int64_t line = minor >= 11 ? line_from_3_11(cursor_of(table), first_line, position)
				   : line_up_to_3_10(minor, cursor_of(table), first_line, position);

	return table && line > 0 && line <= G_MAXINT ? (int)line : 0;
}

/* An exception table has the high bits first. */
static uint32_t handler_number(struct cursor *cursor)
{
	uint32_t number = 0;

	for (uint8_t byte = MORE_BIT, count = 0; byte & MORE_BIT && count < 5; count++) {
		byte = next_byte(cursor);
		number = number << 6 | byte % MORE_BIT;
	}
	return number;
}

GArray *python_handlers(GBytes *table)
{
	GArray *handlers = array_new(sizeof(struct python_handler), NULL);
	struct cursor cursor = cursor_of(table);

	for (uint32_t end = 0; cursor.at < cursor.size;) {
		struct python_handler handler = {.start = handler_number(&cursor)};

		handler.end = handler.start + handler_number(&cursor);
		handler.target = handler_number(&cursor);
		handler.depth = handler_number(&cursor) / 2;
		if (handler.start < end)
			break;
		end = handler.end;
		g_array_append_val(handlers, handler);
	}
	return handlers;
}

/* Where a code unit can lead. Each is a position plus one, or 0. */
struct exits {
	uint32_t to[3];
};

static struct exits exits_of(const struct python_layout *layout, uint8_t opcode, uint32_t argument,
			     uint32_t next)
{
	char flow = layout->flows[opcode], jump = g_ascii_tolower(flow);
	uint32_t units = layout->minor == 9 ? argument / 2 : argument;
	struct exits exits = {{flow == jump && flow != FLOW_END ? next + 1 : 0}};

	if (jump == FLOW_FORWARD || jump == FLOW_BACKWARD || jump == FLOW_ABSOLUTE)
		exits.to[1] = 1 + (jump == FLOW_FORWARD	   ? next + units
				   : jump == FLOW_BACKWARD ? next - units
							   : units);
	return exits;
}

static uint32_t next_instruction(const struct python_layout *layout, const uint8_t *bytecode,
				 size_t position)
{
	return (uint32_t)position + 1 + layout->caches[bytecode[2 * position]] - '0';
}

/* Moves `position` from a cache, where a caller's may be, to the instruction before that. */
static struct exits *list_exits(const struct python_layout *layout, struct cursor code,
				const GArray *handlers, uint32_t *position)
{
	size_t length = code.size / 2;
	struct exits *exits = g_new0(struct exits, length);
	uint32_t argument = 0;

	for (size_t at = 0, next; at < length; at = next) {
		uint8_t opcode = code.bytes[2 * at];

		next = next_instruction(layout, code.bytes, at);
		argument = argument << 8 | code.bytes[2 * at + 1];
		exits[at] = exits_of(layout, opcode, argument, next);
		argument = layout->flows[opcode] == FLOW_EXTENDS_ARGUMENT ? argument : 0;
		*position = *position > at && *position < next ? at : *position;
	}
	for_each_element(const struct python_handler, handler, handlers)
		for (size_t at = handler->start; at < MIN(handler->end, length); at++)
			exits[at].to[2] = handler->target + 1;
	return exits;
}

bool python_is_in_loop(const struct python_layout *layout, GBytes *bytecode, const GArray *handlers,
		       uint32_t position)
{
	const struct cursor code = cursor_of(bytecode);
	size_t length = code.size / 2;

	if (position >= length)
		return false;

	g_autofree struct exits *exits = list_exits(layout, code, handlers, &position);
	g_autofree bool *is_reached = g_new0(bool, length);
	g_autoptr(GArray) reached = array_new(sizeof(uint32_t), NULL);

	g_array_append_val(reached, position);
	for (guint i = 0; i < reached->len && !is_reached[position]; i++) {
		for (size_t exit = 0; exit < G_N_ELEMENTS(exits->to); exit++) {
			uint32_t to = exits[g_array_index(reached, uint32_t, i)].to[exit] - 1;

			if (to < length && !is_reached[to]) {
				is_reached[to] = true;
				g_array_append_val(reached, to);
			}
		}
	}
	return is_reached[position];
}

bool python_has_with(const struct python_layout *layout, GBytes *bytecode)
{
	const struct cursor code = cursor_of(bytecode);

	for (size_t at = 0; at < code.size / 2; at = next_instruction(layout, code.bytes, at))
		if (layout->flows[code.bytes[2 * at]] == FLOW_WITH)
			return true;
	return false;
}

/* From 3.11, the statement's body begins right after that instruction, under its handler. */
bool python_enters_with(const struct python_layout *layout, GBytes *bytecode,
			const GArray *handlers, uint32_t position)
{
	const struct cursor code = cursor_of(bytecode);
	size_t length = code.size / 2, next = 0;

	if (position >= length)
		return false;
	if (layout->minor <= 10)
		return code.bytes[2ULL * position] == SETUP_WITH_3_10;
	while (next <= position)
		next = next_instruction(layout, code.bytes, next);
	for_each_element(const struct python_handler, handler, handlers)
		if (handler->start == next && handler->target < length - 1)
			return layout->flows[code.bytes[2 * (handler->target + 1ULL)]] == FLOW_WITH;
	return false;
}
