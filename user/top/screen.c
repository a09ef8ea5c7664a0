#include "top/screen.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/words.h"

/* For a terminal that does not know its size, as on a serial line. */
#define DEFAULT_ROWS 24
#define DEFAULT_COLUMNS 80

/* The alternate screen, with no cursor and no wrapping. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[m\033[?7h\033[?25h\033[999H\033[2K\033[?1049l"

/* Global, since a signal handler has no other way to it. */
static struct {
	struct termios cooked;
	struct keyboard keyboard;
	bool has_colour;
	int rows, columns;
	/* For each row, its text with its escapes, or NULL. */
	GPtrArray *wanted, *shown;
	volatile sig_atomic_t was_stopped;
} screen;

bool screen_check(GError **error)
{
	const char *type = g_getenv("TERM") ?: "";

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return fail(error, "top needs a terminal\nGive ssh or kubectl exec a -t. For a "
				   "script, use `waitwho findings` or `waitwho profile`.");
	return (*type && strcmp(type, "dumb") != 0) ||
	       fail(error,
		    "the terminal type \"%s\" cannot draw a screen\nSet another, as in TERM=xterm.",
		    type);
}

static void put(const char *text)
{
	while (*text) {
		ssize_t count = write(STDOUT_FILENO, text, strlen(text));

		if (count >= 0)
			text += count;
		else if (errno == EAGAIN || errno == EINTR)
			poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, -1);
		else
			return;
	}
}

static void take_terminal(void)
{
	struct termios raw = screen.cooked;

	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG | IEXTEN);
	raw.c_iflag &= ~(tcflag_t)(IXON | BRKINT);
	raw.c_cc[VMIN] = 1;
	raw.c_cc[VTIME] = 0;
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	put(ENTER);
}

void screen_close(void)
{
	put(LEAVE);
	tcsetattr(STDIN_FILENO, TCSANOW, &screen.cooked);
}

static void on_signal(int number)
{
	int problem = errno;

	if (number == SIGCONT) {
		take_terminal();
		screen.was_stopped = true;
	} else if (number == SIGTSTP) {
		screen_close();
		(void)raise(SIGSTOP);
	} else {
		screen_close();
		(void)signal(number, SIG_DFL);
		(void)raise(number);
	}
	errno = problem;
}

/* Returns true if all must be drawn anew. */
static bool follow_size(void)
{
	struct winsize size = {0};

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);

	int rows = size.ws_row ?: DEFAULT_ROWS, columns = size.ws_col ?: DEFAULT_COLUMNS;

	if (rows == screen.rows && columns == screen.columns && !screen.was_stopped)
		return false;
	screen.was_stopped = false;
	screen.rows = rows;
	screen.columns = columns;
	g_ptr_array_set_size(screen.shown, 0);
	g_ptr_array_set_size(screen.shown, rows);
	put("\033[2J");
	return true;
}

void screen_open(bool has_colour)
{
	static const int signals[] = {SIGHUP, SIGINT, SIGTERM, SIGQUIT, SIGABRT, SIGTSTP, SIGCONT};

	screen.keyboard.descriptor = STDIN_FILENO;
	screen.has_colour = has_colour;
	screen.wanted = g_ptr_array_new_with_free_func(g_free);
	screen.shown = g_ptr_array_new_with_free_func(g_free);
	tcgetattr(STDIN_FILENO, &screen.cooked);
	for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
		sigaction(signals[i],
			  &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
			  NULL);
	take_terminal();
	follow_size();
}

int screen_rows(void)
{
	return screen.rows;
}

int screen_columns(void)
{
	return screen.columns;
}

int screen_key(int descriptor)
{
	int key = follow_size() ? PRESSED_OTHER : keyboard_read(&screen.keyboard, descriptor);

	/* To the whole job, as the terminal would, so that the shell sees a sudo stop too. */
	if (key == screen.cooked.c_cc[VSUSP] && key != _POSIX_VDISABLE)
		kill(0, SIGTSTP);
	return key;
}

void screen_erase(void)
{
	g_ptr_array_set_size(screen.wanted, 0);
	g_ptr_array_set_size(screen.wanted, screen.rows);
}

static const char *style_of(enum ink ink)
{
	static const char *const colours[] = {
		[INK_RED] = "1;31", [INK_YELLOW] = "1;33", [INK_GREEN] = "1;32"};

	if (ink == INK_PLAIN || ink == INK_DIM)
		return ink == INK_DIM ? "2" : "0";
	return screen.has_colour && ink >= INK_RED && ink <= INK_GREEN ? colours[ink] : "1";
}

void screen_line(int row, const char *text, enum ink ink, bool is_reversed)
{
	if (row < 0 || row >= screen.rows)
		return;
	g_free(screen.wanted->pdata[row]);
	/* A reversed line is a bar across the screen, with the text on it. */
	screen.wanted->pdata[row] =
		g_strdup_printf("\033[%s%sm%*s\r%.*s\033[m", style_of(ink), is_reversed ? ";7" : "",
				is_reversed ? screen.columns : 0, "",
				(int)(words_fit(text, screen.columns) - text), text);
}

void screen_show(void)
{
	g_autoptr(GString) changes = g_string_new("");
	GPtrArray *wanted = screen.wanted;

	for (int row = 0; row < screen.rows; row++)
		if (g_strcmp0(wanted->pdata[row], screen.shown->pdata[row]) != 0)
			g_string_append_printf(changes, "\033[%dH\033[2K%s", row + 1,
					       (const char *)wanted->pdata[row] ?: "");
	put(changes->str);
	screen.wanted = screen.shown;
	screen.shown = wanted;
}
