#include "symbols/rust_names.h"

#include <string.h>

#define MAX_SYMBOL_BYTES 1024
/* The older mangling ends with "17h", a hash and "E". */
#define HASH_DIGITS 16
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

bool is_rust_symbol(const char *mangled)
{
	if (g_str_has_prefix(mangled, "_R"))
		return g_ascii_isupper(mangled[2]) && strchr("NCIMXY", mangled[2]);
	if (!g_str_has_prefix(mangled, "_ZN"))
		return false;

	const char *end = mangled + strnlen(mangled, MAX_SYMBOL_BYTES);

	for (const char *at = mangled; (at = memmem(at, end - at, "17h", 3)); at++)
		if (end - at > 3 + HASH_DIGITS && at[3 + HASH_DIGITS] == 'E')
			return true;
	return false;
}

/* Just past the bracket that closes the one at `at`. The older mangling has ".>" for "->". */
static const char *skip_brackets(const char *at)
{
	for (int depth = 0; *at; at++) {
		depth += (*at == '<') - (*at == '>' && at[-1] != '-' && at[-1] != '.');
		if (!depth)
			return at + 1;
	}
	return at;
}

char *rust_plain_name(const char *demangled)
{
	GString *name = g_string_new("");

	for (const char *at = demangled; *at;) {
		bool follows_name = at > demangled && (g_ascii_isalnum(at[-1]) || at[-1] == '_');

		if (g_str_has_prefix(at, "::<"))
			at = skip_brackets(at + 2);
		else if (*at == '<' && follows_name)
			at = skip_brackets(at);
		else
			g_string_append_c(name, *at++);
	}

	const char *end = strstr(name->str, ">::");

	/* The newer mangling has <Type>::method. */
	if (name->str[0] == '<' && end && !strstr(name->str, " as ")) {
		g_string_erase(name, end - name->str, 1);
		g_string_erase(name, 0, 1);
	}
	return g_string_free(name, false);
}

static bool is_one_of(const char *text, const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (g_pattern_match_simple(*patterns, text))
			return true;
	return false;
}

/* A primitive type or a type parameter has no crate, and counts as the language's own. */
static enum frame_role role_of_path(const char *path)
{
	static const char *const language[] = {
		"std", "core", "alloc", "hashbrown", "parking_lot*", "lock_api", "__rustc", NULL,
	};
	/* Without debug information, only its name tells a dependency from the program. */
	static const char *const libraries[] = {
		"tokio", "tokio_util", "tokio_stream", "mio",	  "futures",   "futures_*",
		"rayon", "rayon_core", "crossbeam*",   "dashmap", "once_cell", "threadpool",
		"hyper", "hyper_util", "h2",	       "tower*",  "axum*",     "actix*",
		"tonic", "tracing*",   "serde*",       "reqwest", NULL,
	};

	path += strspn(path, "<&*[( ");
	for (int i = 0; i < 2; i++)
		if (has_any_prefix(path, (const char *const[]){"mut ", "const ", "dyn ", NULL}))
			path = strchr(path, ' ') + 1;

	g_autofree char *crate = g_strndup(path, strspn(path, NAME_CHARACTERS));

	if (!g_str_has_prefix(path + strlen(crate), "::") || is_one_of(crate, language))
		return FRAME_RUNTIME;
	return is_one_of(crate, libraries) ? FRAME_LIBRARY : FRAME_OWN;
}

static enum frame_role role_of_source(const char *path)
{
	static const char *const language[] = {
		"/rustc/*",
		"/rust/deps/*",
		"library/*",
		"*/library/std/src/*",
		"*/library/core/src/*",
		"*/library/alloc/src/*",
		"*/parking_lot-*",
		"*/parking_lot_core-*",
		"*/lock_api-*",
		NULL,
	};
	static const char *const libraries[] = {"*cargo/registry/*", "*cargo/git/*", "*/vendor/*",
						NULL};

	if (is_one_of(path, language))
		return FRAME_RUNTIME;
	return is_one_of(path, libraries) ? FRAME_LIBRARY : FRAME_OWN;
}

enum frame_role rust_role(const char *function, const char *path)
{
	const char *trait = function[0] == '<' ? strstr(function, " as ") : NULL;

	/* With only line tables, an inlined function has no more than the last part of its name. */
	if (!strstr(function, "::"))
		return path ? role_of_source(path) : FRAME_RUNTIME;

	/* A method is in the crate of its type or of its trait, whichever depends on the other. */
	enum frame_role role =
		MIN(role_of_path(function), trait ? role_of_path(trait + 4) : FRAME_RUNTIME);

	/* Without inlined frames, a function's line may be that of other code inside it. */
	return role == FRAME_OWN && path && role_of_source(path) == FRAME_LIBRARY ? FRAME_LIBRARY
										  : role;
}

char *rust_own_argument(const char *demangled)
{
	for (const char *at = demangled; (at = strpbrk(at, "<,"));) {
		at += 1 + (at[1] == ' ');

		g_autofree char *argument = g_strndup(at, strcspn(at, "<>, "));

		if (strstr(argument, "::{") && role_of_path(argument) == FRAME_OWN)
			return g_steal_pointer(&argument);
	}
	return NULL;
}
