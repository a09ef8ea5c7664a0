/* Reads keys from a terminal in raw mode. */
#pragma once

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

struct keyboard {
	int descriptor;
	int next_byte; /* one that followed Esc, or 0 */
};

/* Waits for a key, for `other` to be readable, or for a moment. */
int keyboard_read(struct keyboard *keyboard, int other);
