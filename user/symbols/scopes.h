/*
 * The scopes of DWARF that hold an address. libdw's own search recurses as deep as the file nests,
 * and finds no function that lies in a namespace or has its origin in another unit.
 */
#pragma once

#include <elfutils/libdw.h>

/* Fills `out` with the function, then its blocks and inlined calls, inwards. Returns how many. */
size_t scopes_at(Dwarf_Die *unit, Dwarf_Addr address, Dwarf_Die *out, size_t capacity);
