/* HotSpot's description of itself, for a world. Every field takes a word. */
#pragma once

#include "world.h"

/* Describes the types that `jdk` has, and exports the tables. */
void start_tables(int jdk);

int offset_of(const char *field);
int size_of(const char *type);
remote_addr new_struct(const char *type);

/* Does nothing if this JDK lacks the field. */
void set_field(remote_addr base, const char *field, uint64_t value);

void add_static(const char *field, uint64_t value);
void add_flag(const char *name, uint64_t value);
