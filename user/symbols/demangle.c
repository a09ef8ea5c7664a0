#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "base/base.h"

#define MAX_NAME_BYTES 16384
#define MAX_PARTS 16384

struct printer {
	GString *name;
	jmp_buf give_up;
};

/* libiberty has no other way to stop. */
static void append(const char *text, size_t size, void *data)
{
	struct printer *printer = data;

	if (printer->name->len + size > MAX_NAME_BYTES)
		longjmp(printer->give_up, 1);
	g_string_append_len(printer->name, text, (gssize)size);
}

/* These set only the first word of the union. */
static bool is_short_leaf(enum demangle_component_type type)
{
	return type == DEMANGLE_COMPONENT_OPERATOR || type == DEMANGLE_COMPONENT_BUILTIN_TYPE ||
	       type == DEMANGLE_COMPONENT_TEMPLATE_PARAM ||
	       type == DEMANGLE_COMPONENT_FUNCTION_PARAM ||
	       type == DEMANGLE_COMPONENT_UNNAMED_TYPE || type == DEMANGLE_COMPONENT_CHARACTER ||
	       type == DEMANGLE_COMPONENT_NUMBER;
}

/*
 * To expand a pack, libiberty visits a shared part once for each use, and prints nothing meanwhile.
 * Each version has more kinds of part, so a child is known by lying in the array of them all.
 */
static bool is_small(struct demangle_component *root, const void *parts, size_t capacity)
{
	g_autoptr(GPtrArray) visits = g_ptr_array_new();

	g_ptr_array_add(visits, root);
	for (guint i = 0; i < visits->len && visits->len <= MAX_PARTS; i++) {
		const struct demangle_component *part = visits->pdata[i];
		void *children[] = {part->u.s_binary.left, part->u.s_binary.right};

		for (size_t side = 0; side < 2 && !is_short_leaf(part->type); side++) {
			uintptr_t offset = (uintptr_t)children[side] - (uintptr_t)parts;

			if (offset < capacity * sizeof(*part) && offset % sizeof(*part) == 0)
				g_ptr_array_add(visits, children[side]);
		}
	}
	return visits->len <= MAX_PARTS;
}

/* In Rust's, FG or DG begins a count of lifetimes, which libiberty may go through in silence. */
static bool has_countless_lifetimes(const char *mangled)
{
	for (const char *at = mangled + 1; (at = strchr(at, 'G')); at++) {
		size_t digits = 0;

		while (g_ascii_isalnum(at[digits + 1]))
			digits++;
		if ((at[-1] == 'F' || at[-1] == 'D') && digits > 2 && at[digits + 1] == '_')
			return true;
	}
	return false;
}

/* Rust's older names are valid C++ too, so it goes first. `tree` may be NULL. */
static bool print(struct printer *printer, const char *mangled, struct demangle_component *tree)
{
	if (setjmp(printer->give_up))
		return false;
	if (rust_demangle_callback(mangled, DMGL_AUTO, append, printer))
		return true;
	g_string_truncate(printer->name, 0);
	return tree && cplus_demangle_print_callback(DMGL_AUTO, tree, append, printer);
}

char *demangle(const char *mangled)
{
	if (g_str_has_prefix(mangled, "_R") && has_countless_lifetimes(mangled))
		return NULL;

	struct printer printer = {.name = g_string_new("")};
	void *parts = NULL;
	struct demangle_component *tree = cplus_demangle_v3_components(mangled, DMGL_AUTO, &parts);
	/* It makes room for two parts to a byte. */
	bool is_printed = print(&printer, mangled,
				tree && is_small(tree, parts, 2 * strlen(mangled)) ? tree : NULL);

	free(parts);
	return g_string_free(printer.name, !is_printed);
}
