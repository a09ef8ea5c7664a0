/* The terminal, by way of ncurses. */
#pragma once

#include "report/printer.h"

/* Any other key is its character. */
enum {
	PRESSED_NOTHING = -100,
	PRESSED_UP,
	PRESSED_DOWN,
	PRESSED_PAGE_UP,
	PRESSED_PAGE_DOWN,
	PRESSED_HOME,
	PRESSED_END,
	PRESSED_ENTER,
	PRESSED_ESCAPE,
	PRESSED_BACKSPACE,
	PRESSED_OTHER, /* or the terminal has a new size */
	PRESSED_QUIT,  /* Ctrl-C, or the terminal is gone */
};

/* Says now whether screen_open can work, and draws nothing. */
bool screen_check(GError **error);
void screen_open(bool has_colour);
void screen_close(void);

int screen_rows(void);
int screen_columns(void);

/* Waits for a key, for `descriptor` to be readable, or for a moment. */
int screen_key(int descriptor);

void screen_erase(void);
/* `text` is printable. It is cut to fit. */
void screen_line(int row, const char *text, enum ink ink, bool is_reversed);
void screen_show(void);
