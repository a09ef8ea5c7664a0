#include "symbols/scopes.h"

#include <dwarf.h>
#include <stdbool.h>

#define MAX_ENTRIES (1 << 20)
#define MAX_NAMESPACE_DEPTH 16

/* Rust's methods are inside their types. */
static bool may_hold_functions(Dwarf_Die *entry)
{
	int tag = dwarf_tag(entry);

	return tag == DW_TAG_namespace || tag == DW_TAG_structure_type;
}

static bool find_inside(Dwarf_Die *outer, Dwarf_Addr address, int *entries_left, Dwarf_Die *out)
{
	Dwarf_Die path[MAX_NAMESPACE_DEPTH];
	int depth = dwarf_child(outer, &path[0]) ? -1 : 0;

	for (; depth >= 0 && *entries_left > 0; --*entries_left) {
		if (dwarf_haspc(&path[depth], address) == 1) {
			*out = path[depth];
			return true;
		}
		if (may_hold_functions(&path[depth]) && depth + 1 < MAX_NAMESPACE_DEPTH &&
		    !dwarf_child(&path[depth], &path[depth + 1])) {
			depth++;
			continue;
		}
		while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]))
			depth--;
	}
	return false;
}

size_t scopes_at(Dwarf_Die *unit, Dwarf_Addr address, Dwarf_Die *out, size_t capacity)
{
	int entries_left = MAX_ENTRIES;
	size_t count = 0;

	while (count < capacity &&
	       find_inside(count ? &out[count - 1] : unit, address, &entries_left, &out[count]))
		count++;
	return count;
}
