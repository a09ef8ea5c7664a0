/* An ELF file's function and data symbols, sorted for look-up by address. */
#pragma once

#include <libelf.h>

#include "base/base.h"

struct symbol {
	uint64_t address;
	uint64_t size;
	const char *name; /* owned by the Elf that it came from */
	bool is_function;
	uint8_t rank; /* among aliases, the lowest is shown */
};

/* Adds the symbols of `elf`, which must outlive `table`, a GArray of struct symbol. */
void symbol_table_add(GArray *table, Elf *elf);

/* An executable's thread-local ones. Each address is what to add to the thread pointer. */
GArray *thread_variables_of(Elf *elf);

/* The symbol that covers `address`, or NULL. */
const struct symbol *symbol_table_at(const GArray *table, uint64_t address);
const struct symbol *symbol_table_find(const GArray *table, const char *name);

/* A symbol's name as a person wrote it: demangled, without version or optimiser suffixes. */
char *symbol_display_name(const char *name);
