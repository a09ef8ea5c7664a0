/*
 * The memory of a small, healthy program, which the fuzzer's bytes then damage.
 *
 * Random bytes would never pass the checks at attach, let alone spell "java/lang/Thread" behind
 * three pointers. So an input is a list of edits, made before the attach and between sweeps.
 */
#pragma once

#include <elf.h>

#include "fuzz.h"
#include "runtime/runtime.h"
#include "target.h"

#define MAX_ACTORS 16
/* Of the memory, in the library's file. */
#define MEMORY_OFFSET 4096

/* Edits come before the attach, before each sweep, and in the middle of the last. */
enum phase {
	BEFORE_ATTACH,
	FIRST_SWEEP,
	SECOND_SWEEP,
	MID_SWEEP,
};

/* What the kernel says of a thread. It lies in the memory, so that edits reach it too. */
struct actor {
	struct user_regs regs;
	uint64_t is_running;
	uint64_t is_hand_over;
	remote_addr checked_type;
	remote_addr touched; /* an object that its hot code uses */
};

struct world {
	GByteArray *memory;
	GArray *blocks; /* remote_addr: what edits make pointers to */
	GArray *fields; /* remote_addr: what most edits change */
	GArray *symbols;
	GString *symbol_names;
	Elf64_Shdr section; /* a writable one, or zeros */
	remote_addr actors[MAX_ACTORS];
	remote_addr causes[MAX_ACTORS]; /* 0 for a futex that is no C library's lock */
	size_t actor_count;
	size_t thread_bytes; /* of thread-local variables */
	const char *path;    /* of the library */
	int library;
	struct binary_cache *cache;
	struct address_space *space; /* has one library, with the exports */
};

/* `build` calls the functions below. */
struct world *world_new(void (*build)(unsigned int variant), unsigned int variant);

/* Zeroed. The first is at MEMORY_START. */
remote_addr block(size_t size);
void put_bytes(remote_addr address, const void *bytes, size_t size);
void put_sized(remote_addr address, uint64_t value, size_t size);
void put(remote_addr address, uint64_t word);
uint64_t word_at(remote_addr address);
remote_addr put_text(remote_addr address, const char *text);
remote_addr text_block(const char *text);
void export_symbol(const char *name, remote_addr address);
void export_function(const char *name, remote_addr address, size_t size);
void export_section(const char *name, remote_addr address);
/* There is room for one. It ends at the thread pointer. */
void export_thread_variable(const char *name, size_t size);
void name_library(const char *path);
void add_actor(struct actor actor);
void add_blocked_actor(struct actor actor, struct wait_cause cause);

/* Both return `address`. */
remote_addr put_words(remote_addr address, const uint64_t *words, size_t size);
#define PUT_WORDS(address, ...) \
	put_words(address, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))
#define WORDS(...) PUT_WORDS(block(sizeof((uint64_t[]){__VA_ARGS__})), __VA_ARGS__)

/* Makes those of the input's edits that belong to `phase`, in a copy of the world's memory. */
void world_edit(const struct world *world, struct input edits, enum phase phase, uint8_t *memory);

/*
 * Attaches, and asks all that a worker would. With no edits, the attach must succeed, and a runtime
 * that has only carriers must find the holder of a task's lock.
 */
void question_world(const struct world *world, const struct runtime_ops *ops, struct input edits);

/*
 * Runs a worker's whole resolver. The input has a `struct script` before its edits. If it is empty,
 * the resolver must find a lock's holder, or a suspect.
 */
void read_world(const struct world *world, struct input input);
