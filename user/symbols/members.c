#include "symbols/members.h"

#include <dwarf.h>
#include <inttypes.h>

#define MAX_ENTRIES 200000
#define MAX_DEPTH 8
#define MAX_NAME_BYTES 100

static bool is_the_variable(Dwarf_Die *entry, const char *symbol, uint64_t address)
{
	Dwarf_Attribute attribute, indexed;
	Dwarf_Addr found;
	Dwarf_Op *steps;
	size_t count;

	if (dwarf_tag(entry) != DW_TAG_variable)
		return false;
	if (!dwarf_attr(entry, DW_AT_location, &attribute))
		return dwarf_hasattr(entry, DW_AT_external) &&
		       !g_strcmp0(dwarf_diename(entry), symbol);
	if (dwarf_getlocation(&attribute, &steps, &count) || count != 1)
		return false;
	if (steps->atom == DW_OP_addrx)
		return !dwarf_getlocation_attr(&attribute, steps, &indexed) &&
		       !dwarf_formaddr(&indexed, &found) && found == address;
	return steps->atom == DW_OP_addr && steps->number == address;
}

/* A static variable may be inside a function or a namespace. */
static bool find_variable(Dwarf_Die *unit, const char *symbol, uint64_t address, Dwarf_Die *out)
{
	Dwarf_Die path[MAX_DEPTH];
	int depth = dwarf_child(unit, &path[0]) ? -1 : 0;

	for (int seen = 0; depth >= 0 && seen < MAX_ENTRIES; seen++) {
		int tag = dwarf_tag(&path[depth]);

		if (is_the_variable(&path[depth], symbol, address)) {
			*out = path[depth];
			return true;
		}
		if ((tag == DW_TAG_subprogram || tag == DW_TAG_namespace ||
		     tag == DW_TAG_lexical_block) &&
		    depth + 1 < MAX_DEPTH && !dwarf_child(&path[depth], &path[depth + 1])) {
			depth++;
			continue;
		}
		while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]))
			depth--;
	}
	return false;
}

/* Replaces an entry by its type, less typedefs and qualifiers. */
static bool go_to_type(Dwarf_Die *entry)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), entry) &&
	       !dwarf_peel_type(entry, entry);
}

static bool enter_element(Dwarf_Die *type, uint64_t *offset, GString *path)
{
	Dwarf_Die range;
	Dwarf_Word size;
	/* An array of arrays has one entry, and a range for each dimension. */
	bool is_flat = !dwarf_child(type, &range) && dwarf_siblingof(&range, &range);

	if (!is_flat || !go_to_type(type) || dwarf_aggregate_size(type, &size) || !size)
		return false;
	g_string_append_printf(path, "[%" PRIu64 "]", *offset / size);
	*offset %= size;
	return true;
}

static bool enter_member(Dwarf_Die *type, uint64_t *offset, GString *path)
{
	Dwarf_Die member;
	int status = dwarf_child(type, &member);

	for (int seen = 0; !status && seen < MAX_ENTRIES;
	     seen++, status = dwarf_siblingof(&member, &member)) {
		const char *name = dwarf_diename(&member);
		Dwarf_Attribute attribute;
		Dwarf_Word start, size;

		*type = member;
		if (dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &attribute),
				    &start) ||
		    !go_to_type(type) || dwarf_aggregate_size(type, &size) ||
		    *offset - start >= size)
			continue;
		/* The insides of std::atomic, std::array and the C library's locks say nothing. */
		if (name && *name != '_')
			g_string_append_printf(path, ".%.*s", MAX_NAME_BYTES, name);
		*offset -= start;
		return true;
	}
	return false;
}

char *members_path(Dwarf_Die *unit, const char *symbol, uint64_t address, uint64_t offset)
{
	g_autoptr(GString) path = g_string_new("");
	Dwarf_Die type;
	bool goes_on = true;

	if (!find_variable(unit, symbol, address, &type) || !go_to_type(&type))
		return NULL;
	for (int depth = 0; goes_on && depth < MAX_DEPTH; depth++) {
		int tag = dwarf_tag(&type);

		if (tag == DW_TAG_array_type)
			goes_on = enter_element(&type, &offset, path);
		else
			goes_on = (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) &&
				  enter_member(&type, &offset, path);
	}
	if (offset)
		g_string_append_printf(path, "+0x%" PRIx64, offset);
	return g_strdup(path->str);
}
