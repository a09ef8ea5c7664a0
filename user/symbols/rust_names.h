/* What a Rust function's name and source file say of it. Pure functions. */
#pragma once

#include "model/stack.h"

/* True for a symbol in either of rustc's manglings. */
bool is_rust_symbol(const char *mangled);

/* A demangled name less its generic arguments, and the same from both manglings. */
char *rust_plain_name(const char *demangled);

/* By its plain name, and by its source if that is known. FRAME_OWN unless it is a known library's.
 */
enum frame_role rust_role(const char *function, const char *path);

/* The first of the program's own closures among a demangled name's generic arguments, or NULL. */
char *rust_own_argument(const char *demangled);
