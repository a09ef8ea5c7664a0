/* The names of the functions that a binary calls in other files. */
#include "symbols/binary_private.h"

#include <string.h>

#define MAX_DYNAMIC_ENTRIES 256
#define MAX_IMPORTS 65536
#define MAX_NAME_BYTES 256

/* Gives 0 for a tag that it lacks. */
static uint64_t dynamic_value(const Elf64_Dyn *entries, size_t count, int64_t tag)
{
	for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++)
		if (entries[i].d_tag == tag)
			return entries[i].d_un.d_val;
	return 0;
}

/* Gives 0, which is no symbol, for a slot that is no function's. */
static uint64_t symbol_for(const struct binary *binary, uint64_t table, uint64_t size,
			   uint64_t slot)
{
	size_t room = MIN(size, MAX_IMPORTS * sizeof(Elf64_Rela));
	g_autofree Elf64_Rela *relocations = g_malloc(room + 1);
	size_t count = binary_read(binary, table, relocations, room) / sizeof(*relocations);

	for (size_t i = 0; i < count; i++)
		if (relocations[i].r_offset == slot)
			return ELF64_R_SYM(relocations[i].r_info);
	return 0;
}

char *binary_import_at(const struct binary *binary, uint64_t slot)
{
	Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
	size_t count = binary->dynamic
			       ? binary_read(binary, binary->dynamic, entries, sizeof(entries)) /
					 sizeof(*entries)
			       : 0;
	uint64_t index = symbol_for(binary, dynamic_value(entries, count, DT_JMPREL),
				    dynamic_value(entries, count, DT_PLTRELSZ), slot);
	char name[MAX_NAME_BYTES];
	Elf64_Sym symbol;

	if (!index ||
	    binary_read(binary, dynamic_value(entries, count, DT_SYMTAB) + index * sizeof(symbol),
			&symbol, sizeof(symbol)) != sizeof(symbol))
		return NULL;
	return g_strndup(
		name, binary_read(binary, dynamic_value(entries, count, DT_STRTAB) + symbol.st_name,
				  name, sizeof(name)));
}
