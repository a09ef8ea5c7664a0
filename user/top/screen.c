#include "top/screen.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <termcap.h>
#include <unistd.h>

#include "base/words.h"

#define KEY_MILLISECONDS 100
#define ESCAPE_MILLISECONDS 50
#define CONTROL_C 3
#define ESCAPE 27
#define DELETE 127

bool screen_check(GError **error)
{
	const char *type = g_getenv("TERM") ?: "";

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return fail(error, "top needs a terminal\nGive ssh or kubectl exec a -t. For a "
				   "script, use `waitwho findings` or `waitwho profile`.");
	return (tgetent(NULL, type) == 1 && tgetstr("cm", NULL)) ||
	       fail(error,
		    "the terminal type \"%s\" is unknown here, or cannot draw a screen\nSet "
		    "another, as in TERM=xterm.",
		    type);
}

void screen_open(bool has_colour)
{
	static const short colours[] = {
		[INK_RED] = COLOR_RED, [INK_YELLOW] = COLOR_YELLOW, [INK_GREEN] = COLOR_GREEN};

	/* The reports are UTF-8 too, whatever the locale. */
	(void)setlocale(LC_CTYPE, "C.UTF-8");
	initscr();
	raw();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	curs_set(0);
	set_escdelay(ESCAPE_MILLISECONDS);
	if (!has_colour || start_color() == ERR || use_default_colors() == ERR)
		return;
	for (int ink = INK_RED; ink <= INK_GREEN; ink++)
		init_pair((short)ink, colours[ink], -1);
}

void screen_close(void)
{
	endwin();
}

int screen_rows(void)
{
	return LINES;
}

int screen_columns(void)
{
	return COLS;
}

static int function_key(wint_t key)
{
	static const int keys[][2] = {
		{KEY_UP, PRESSED_UP},	      {KEY_DOWN, PRESSED_DOWN},
		{KEY_PPAGE, PRESSED_PAGE_UP}, {KEY_NPAGE, PRESSED_PAGE_DOWN},
		{KEY_HOME, PRESSED_HOME},     {KEY_END, PRESSED_END},
		{KEY_ENTER, PRESSED_ENTER},   {KEY_BACKSPACE, PRESSED_BACKSPACE}};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if ((int)key == keys[i][0])
			return keys[i][1];
	return PRESSED_OTHER;
}

int screen_key(int descriptor)
{
	struct pollfd waited[] = {{STDIN_FILENO, POLLIN, 0}, {descriptor, POLLIN, 0}};
	wint_t key;
	int kind = get_wch(&key);

	if (kind == ERR) {
		poll(waited, G_N_ELEMENTS(waited), KEY_MILLISECONDS);
		return waited[0].revents & (POLLHUP | POLLERR | POLLNVAL) ? PRESSED_QUIT
									  : PRESSED_NOTHING;
	}
	if (kind == KEY_CODE_YES)
		return function_key(key);
	if (key == CONTROL_C)
		return PRESSED_QUIT;
	if (key == '\n' || key == '\r')
		return PRESSED_ENTER;
	if (key == '\b' || key == DELETE)
		return PRESSED_BACKSPACE;
	return key == ESCAPE ? PRESSED_ESCAPE : (int)key;
}

void screen_erase(void)
{
	erase();
}

void screen_line(int row, const char *text, enum ink ink, bool is_reversed)
{
	attr_t style = (ink == INK_DIM	   ? A_DIM
			: ink == INK_PLAIN ? A_NORMAL
					   : A_BOLD) |
		       (is_reversed ? A_REVERSE : A_NORMAL);

	if (move(row, 0) == ERR)
		return;
	addnstr(text, (int)(words_fit(text, COLS) - text));
	mvchgat(row, 0, -1, style, (short)(ink >= INK_RED && COLOR_PAIRS > INK_GREEN ? ink : 0),
		NULL);
}

void screen_show(void)
{
	refresh();
}
