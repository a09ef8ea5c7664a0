#pragma once

/*
 * A C++ or Rust name as its source has it, without parameters. NULL for any other, and for one that
 * is too large: a name can refer to its own parts, so a few hundred bytes can stand for terabytes.
 */
char *demangle(const char *mangled);
