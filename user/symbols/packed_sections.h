/*
 * Unpacks compressed debug sections a piece at a time, as they are touched. libdw would unpack
 * them whole, which takes 400 MiB for a large C++ program, to read a few of its units.
 */
#pragma once

#include <libelf.h>

/* Call first, in a process with one thread. It takes over SIGSEGV. */
void catch_section_faults(void);

/* `elf` must be mapped. The process exits on touching a damaged section. */
void unpack_on_demand(Elf *elf, int descriptor);
