/* Lines for a terminal. All text passes through here, and comes out wrapped and harmless. */
#pragma once

#include "model/stack.h"

#define PRINTER_WIDTH 100
#define MIN_PRINTER_WIDTH 40
#define MAX_PRINTER_WIDTH 400

enum ink {
	INK_PLAIN,
	INK_BOLD,
	INK_DIM,
	INK_RED,
	INK_YELLOW,
	INK_GREEN,
};

struct printer {
	GString *out;
	bool colour;
	int width; /* from MIN_PRINTER_WIDTH on; 0 for PRINTER_WIDTH */
};

void print_blank(struct printer *printer);

/* A paragraph, wrapped at spaces. */
void print_text(struct printer *printer, int indent, enum ink ink, const char *format, ...)
	G_GNUC_PRINTF(4, 5);

/* A paragraph that hangs from a label. */
void print_labelled(struct printer *printer, enum ink ink, const char *label, const char *text);

/* The call that the thread is in, then the program's own frames, in at most `room` lines. */
void print_stack(struct printer *printer, int indent, const struct stack *stack, size_t room);

/* One line of a table: a function, and its source beside it. */
void print_frame(struct printer *printer, int indent, const char *prefix,
		 const struct frame *frame);
