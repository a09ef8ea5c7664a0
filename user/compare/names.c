#include "compare/names.h"

#include <string.h>

#define DIGITS "0123456789"
/* The ports that the kernel picks have five. */
#define MAX_SERVICE_PORT_DIGITS 4

static size_t hex_length(const char *text)
{
	return g_str_has_prefix(text, "0x") ? 2 + strspn(text + 2, DIGITS "abcdefABCDEF") : 0;
}

/* The ":12" of "Report#build (report.rb:12)". */
static size_t line_length(const char *text)
{
	size_t length = *text == ':' ? 1 + strspn(text + 1, DIGITS) : 0;

	return length > 1 && text[length] == ')' ? length : 0;
}

static size_t suffix_length(const char *text)
{
	static const char *const suffixes[] = {".constprop.", ".isra.",	   ".part.", ".lto_priv.",
					       ".llvm.",      "$$Lambda$", NULL};

	for (const char *const *suffix = suffixes; *suffix; suffix++)
		if (g_str_has_prefix(text, *suffix))
			return strlen(*suffix) + strspn(text + strlen(*suffix), DIGITS);
	return 0;
}

char *stable_symbol(const char *name)
{
	GString *stable = g_string_new("");

	while (*name) {
		size_t skipped = hex_length(name) ?: line_length(name) ?: suffix_length(name);

		if (!skipped)
			g_string_append_c(stable, *name++);
		name += skipped;
	}
	return g_string_free(stable, false);
}

char *stable_label(const char *name)
{
	GString *stable = g_string_new("");

	while (*name) {
		size_t skipped = hex_length(name) ?: strspn(name, DIGITS);

		if (*name == ':' && strlen(name + 1) <= MAX_SERVICE_PORT_DIGITS) {
			g_string_append(stable, name);
			break;
		}
		if (!skipped)
			g_string_append_c(stable, *name++);
		name += skipped;
	}
	return g_string_free(stable, false);
}
