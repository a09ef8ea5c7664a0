/* Runtimes and databases that queue their own work, where a hang can look like an idle thread. */
#pragma once

#include <libelf.h>

#include "base/base.h"

struct unread_runtime {
	const char *name;
	const char *waits; /* what is not read */
	const char *advice;
	/* Any one of these shows it. */
	const char *symbol;
	const char *section;
	const char *executable;
	const char *reader; /* the managed runtime that reads it, unless the process has another */
	bool is_in_libraries_too; /* so only an executable counts */
};

/* The one that the file is or contains, or NULL. `symbols` is its table of struct symbol. */
const struct unread_runtime *unread_runtime_in(Elf *elf, const GArray *symbols, const char *name,
					       int descriptor);

/* For a Rust program, the row that fits `symbols`, which may have come from another file. */
const struct unread_runtime *with_rusts_symbols(const struct unread_runtime *runtime,
						const GArray *symbols);
bool is_rust_with_symbols(const struct unread_runtime *runtime);

/* True for such a runtime's own code, where that is linked into the program's file. */
bool is_unread_runtime_function(const char *function);
