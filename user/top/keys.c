#include "top/keys.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/base.h"

#define KEY_MILLISECONDS 100
/* The bytes of one key come closer together than this. */
#define SEQUENCE_MILLISECONDS 50
#define MAX_SEQUENCE_BYTES 16
#define CONTROL_C 3
#define ESCAPE 27
#define DELETE 127

/* Returns a byte, PRESSED_NOTHING or PRESSED_QUIT. */
static int read_byte(const struct keyboard *keyboard, int other, int milliseconds)
{
	struct pollfd waited[] = {{keyboard->descriptor, POLLIN, 0}, {other, POLLIN, 0}};
	unsigned char byte;

	if (poll(waited, G_N_ELEMENTS(waited), milliseconds) <= 0 || !waited[0].revents)
		return PRESSED_NOTHING;
	return read(keyboard->descriptor, &byte, 1) == 1 ? byte : PRESSED_QUIT;
}

/* What follows "Esc [" or "Esc O", on xterm, rxvt, tmux and Linux's console. */
static int key_named(const char *sequence)
{
	static const struct {
		const char *sequence;
		int key;
	} keys[] = {{"A", PRESSED_UP},	       {"B", PRESSED_DOWN}, {"5~", PRESSED_PAGE_UP},
		    {"6~", PRESSED_PAGE_DOWN}, {"H", PRESSED_HOME}, {"1~", PRESSED_HOME},
		    {"7~", PRESSED_HOME},      {"F", PRESSED_END},  {"4~", PRESSED_END},
		    {"8~", PRESSED_END},       {"M", PRESSED_ENTER}};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if (!strcmp(sequence, keys[i].sequence))
			return keys[i].key;
	return PRESSED_OTHER;
}

static int read_after_escape(struct keyboard *keyboard)
{
	char sequence[MAX_SEQUENCE_BYTES + 1] = "";
	int byte = read_byte(keyboard, -1, SEQUENCE_MILLISECONDS);

	if (byte != '[' && byte != 'O') {
		keyboard->next_byte = MAX(byte, 0);
		return PRESSED_ESCAPE;
	}
	for (int i = 0; i < MAX_SEQUENCE_BYTES; i++) {
		byte = read_byte(keyboard, -1, SEQUENCE_MILLISECONDS);
		sequence[i] = (char)MAX(byte, 0);
		/* Linux's console starts a function key with a second bracket. */
		if (byte < 0 || (byte >= '@' && byte != '['))
			break;
	}
	return key_named(sequence);
}

static int read_character(const struct keyboard *keyboard, int first)
{
	char bytes[4] = {(char)first};

	for (int size = 1;; size++) {
		int character = (int)g_utf8_get_char_validated(bytes, size);
		bool is_partial = character == -2 && size < (int)sizeof(bytes);
		int next = is_partial ? read_byte(keyboard, -1, SEQUENCE_MILLISECONDS) : -1;

		if (next < 0)
			return character > 0 ? character : PRESSED_OTHER;
		bytes[size] = (char)next;
	}
}

int keyboard_read(struct keyboard *keyboard, int other)
{
	int byte = keyboard->next_byte ?: read_byte(keyboard, other, KEY_MILLISECONDS);

	keyboard->next_byte = 0;
	switch (byte) {
	case CONTROL_C:
		return PRESSED_QUIT;
	case '\n':
	case '\r':
		return PRESSED_ENTER;
	case '\b':
	case DELETE:
		return PRESSED_BACKSPACE;
	case ESCAPE:
		return read_after_escape(keyboard);
	default:
		return byte < 0 ? byte : read_character(keyboard, byte);
	}
}
