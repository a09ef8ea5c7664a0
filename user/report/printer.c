#include "report/printer.h"

#include <string.h>

#include "base/words.h"

#define FUNCTION_COLUMNS 52
#define SOURCE_COLUMNS 32
#define ELLIPSIS "..."

static void put(struct printer *printer, enum ink ink, const char *text, gssize length)
{
	static const char *const codes[] = {[INK_BOLD] = "1",
					    [INK_DIM] = "2",
					    [INK_RED] = "1;31",
					    [INK_YELLOW] = "1;33",
					    [INK_GREEN] = "1;32"};
	bool coloured = printer->colour && ink != INK_PLAIN;

	if (coloured)
		g_string_append_printf(printer->out, "\x1b[%sm", codes[ink]);
	g_string_append_len(printer->out, text, length);
	if (coloured)
		g_string_append(printer->out, "\x1b[0m");
}

/* `usual` is a part of PRINTER_WIDTH. */
static long scaled(const struct printer *printer, long usual)
{
	return usual * (printer->width ?: PRINTER_WIDTH) / PRINTER_WIDTH;
}

static void pad(struct printer *printer, long columns)
{
	g_string_append_printf(printer->out, "%*s", (int)MAX(columns, 0), "");
}

void print_blank(struct printer *printer)
{
	g_string_append_c(printer->out, '\n');
}

/* The line has been filled up to `indent` already. */
static void wrap(struct printer *printer, int indent, enum ink ink, const char *raw)
{
	g_autofree char *text = words_printable(raw);
	long room = scaled(printer, PRINTER_WIDTH) - indent;

	for (const char *line = text;;) {
		const char *end = words_fit(line, room);
		const char *space = *end ? memrchr(line, ' ', end - line + 1) : NULL;

		end = space && space > line ? space : end;
		put(printer, ink, line, end - line);
		print_blank(printer);
		line = end + strspn(end, " ");
		if (!*line)
			return;
		pad(printer, indent);
	}
}

void print_text(struct printer *printer, int indent, enum ink ink, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	pad(printer, indent);
	wrap(printer, indent, ink, text);
}

void print_labelled(struct printer *printer, enum ink ink, const char *label, const char *text)
{
	put(printer, ink, label, -1);
	pad(printer, 2);
	wrap(printer, (int)strlen(label) + 2, INK_BOLD, text);
}

/* Keeps the end, where a long name differs from its neighbours. */
static char *shorten(const char *raw, long columns)
{
	g_autofree char *text = words_printable(raw);
	long excess = words_columns(text) - columns;

	if (excess <= 0)
		return g_steal_pointer(&text);
	return g_strconcat(ELLIPSIS, words_fit(text, excess + (long)strlen(ELLIPSIS) + 1), NULL);
}

void print_frame(struct printer *printer, int indent, const char *prefix, const struct frame *frame)
{
	enum ink ink = frame->role == FRAME_OWN ? INK_PLAIN : INK_DIM;
	/* A long name loses its start. */
	bool is_creator = !g_strcmp0(frame->nesting, CREATED_BY);
	const char *lead = is_creator ? CREATED_BY : prefix;
	long room = scaled(printer, FUNCTION_COLUMNS) - (long)strlen(lead);
	g_autofree char *name = g_strconcat(is_creator ? "" : frame->nesting ?: "", frame->function,
					    frame->guessed ? " (guess)" : "", NULL);
	g_autofree char *function =
		shorten(name, frame->path ? room : room + scaled(printer, SOURCE_COLUMNS));

	pad(printer, indent);
	put(printer, is_creator ? ink : INK_PLAIN, lead, -1);
	put(printer, ink, function, -1);
	if (frame->path) {
		g_autofree char *source = g_strdup_printf(frame->line ? "%s:%d" : "%s",
							  frame_file(frame), frame->line);
		g_autofree char *shown = shorten(source, scaled(printer, SOURCE_COLUMNS));

		pad(printer, room - words_columns(function) + 2);
		put(printer, ink, shown, -1);
	}
	print_blank(printer);
}

/*
 * Of the innermost built-in frames, the one whose name says the most: the outermost that is a C
 * function, and not one of the templates or helpers between it and the program.
 */
static size_t called_frame(const struct stack *stack)
{
	size_t called = 0;
	int best = 0;

	for (size_t i = 0; i < stack->depth && stack->frames[i]->role == FRAME_RUNTIME; i++) {
		int worth = stack->frames[i]->unnamed ? 0 : stack->frames[i]->path ? 1 : 2;

		/* Beyond a helper, a C function is one that calls blocks, like
		 * Thread.handle_interrupt. */
		if (worth == 1 && best == 2)
			break;
		if (worth >= best) {
			best = worth;
			called = i;
		}
	}
	return called;
}

void print_stack(struct printer *printer, int indent, const struct stack *stack, size_t room)
{
	if (!stack) {
		print_text(printer, indent, INK_DIM, "(no stack was caught)");
		return;
	}

	const struct frame *best = stack_own_frame(stack), *last = NULL;
	size_t first = best->role == FRAME_RUNTIME ? 0 : called_frame(stack), shown = 0;
	bool seen_code = false, skipped = false;

	/* An offset into the C library tells a reader nothing. */
	if (stack->frames[first]->unnamed && stack->frames[first]->role == FRAME_RUNTIME &&
	    best->role != FRAME_RUNTIME)
		first++;

	for (size_t i = first; i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];
		/* The first frame of a gem or a library says what the program's call was doing. */
		bool is_wanted = i == first || frame->role == best->role ||
				 (!seen_code && frame->role != FRAME_RUNTIME);

		seen_code |= frame->role != FRAME_RUNTIME;
		/* A block's method follows it, and would only repeat its name. */
		if (!is_wanted || (last && frame_method(last) == frame_method(frame))) {
			skipped |= !is_wanted && frame->role != FRAME_RUNTIME && shown <= 2;
			continue;
		}
		if (skipped || shown == room)
			print_text(printer, indent, INK_DIM, ELLIPSIS);
		if (shown++ == room)
			return;
		print_frame(printer, indent, "", frame);
		skipped = false;
		last = frame;
	}
}
