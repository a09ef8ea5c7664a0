/* The terminal, by ANSI escapes and in UTF-8, so that it needs no terminfo and no locale. */
#pragma once

#include "report/printer.h"
#include "top/keys.h"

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
