/*
 * A target that is only bytes. The linker sends the product's reads and opens here, so that no
 * input can lead it to a real process, file or host.
 */
#pragma once

#include "symbols/address_space.h"

/* Low enough for a compressed reference, or for an instruction's absolute address. */
#define MEMORY_START 0x10000000ULL

struct target {
	/* It repeats for 1 GiB, so that a wild pointer or a huge table can still be read. */
	const uint8_t *memory;
	size_t memory_size;
	GHashTable
		*files;	  /* texts by their names in /proc, and the links "exe" and "fd"; or NULL */
	const char *text; /* of every other file and link there, and in a cgroup; may be NULL */
	int file;	  /* behind every mapping and every path */
	uint64_t skipped_ns; /* by which monotonic_ns is ahead */
	unsigned int reads;  /* since `target_ask` */
};

extern struct target target;

struct process *target_process(void);

/* Comes before each question. One that takes a real process over a second ends the run. */
void target_ask(void);

/* A file in memory. */
int file_of(const void *bytes, size_t size);

/* The line of /proc/PID/maps that puts 64 KiB of a file at MEMORY_START. */
char *target_mapping(uint64_t offset, const char *path);

/* An address space of that one line. */
struct address_space *target_map(struct binary_cache *cache, int file, uint64_t offset,
				 const char *path);
