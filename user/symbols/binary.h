/*
 * One ELF file, shared by every process that maps it. Addresses are the file's own.
 * Any thread may call; a file that blocks delays only those who use it.
 */
#pragma once

#include "model/stack.h"
#include "process/process.h"
#include "symbols/symbol_table.h"
#include "symbols/unread_runtimes.h"
#include "symbols/unwind_step.h"

struct binary;
struct binary_cache;

enum libc_family {
	LIBC_UNKNOWN,
	LIBC_GLIBC,
	LIBC_MUSL,
};

/* How much may be spent on a frame's source line and inlined functions. */
enum line_effort {
	LINES_NONE,
	LINES_IF_CHEAP, /* not from a large file's DWARF, which takes seconds to open */
	LINES_ALWAYS,
};

/* True for a managed runtime's own file. */
typedef bool runtime_file_test(const struct binary *binary, const char *path);

struct binary_cache *binary_cache_new(runtime_file_test *is_runtime);
void binary_cache_free(struct binary_cache *cache);

/* Closes the files that no process uses: an open one keeps its mount busy and its space taken. */
void binary_cache_trim(struct binary_cache *cache);

/* Ends the idle children that have parsed DWARF. It never blocks. */
void binary_cache_end_idle_children(struct binary_cache *cache);

/* The sum of binary_table_bytes. */
uint64_t binary_cache_table_bytes(const struct binary_cache *cache);

/*
 * The file behind `mapping`, or NULL if it cannot be opened or is no ELF file for this processor.
 * Sets `may_pass` if it lacked only a descriptor or memory.
 */
struct binary *binary_open(struct binary_cache *cache, const struct process *process,
			   const struct mapping *mapping, bool *may_pass);
void binary_unref(struct binary *binary);

/* What to add to the file's addresses to get those of the process that has `mapping`. */
bool binary_load_bias(const struct binary *binary, const struct mapping *mapping, uint64_t *bias);

/* True if the address is in one of the file's segments, its zeroed data included. */
bool binary_covers(const struct binary *binary, uint64_t address);

/* The address of a writable section, or 0. */
uint64_t binary_section(const struct binary *binary, const char *name);

/* The range of the file's writable data. */
bool binary_data_range(const struct binary *binary, uint64_t *start, uint64_t *size);

/* About what it costs in memory. */
uint64_t binary_table_bytes(const struct binary *binary);

/* Which C library the file is or contains. */
enum libc_family binary_libc(const struct binary *binary);
bool binary_is_static(const struct binary *binary);

/* May be NULL. */
const struct unread_runtime *binary_unread_runtime(const struct binary *binary);

/* Whether debug information that a frame needed could not be read. */
bool binary_lacks_lines(const struct binary *binary);

/* True for the C library, an interpreter and their like. */
bool binary_is_runtime(const struct binary *binary);

/* Each is a GArray of struct symbol. The second is as thread_variables_of, or NULL unless Rust's.
 */
const GArray *binary_symbols(const struct binary *binary);
const GArray *binary_thread_variables(const struct binary *binary);

const struct symbol *binary_symbol_at(const struct binary *binary, uint64_t address);
const struct symbol *binary_find_symbol(const struct binary *binary, const char *name);

/* The name of the function that its PLT calls through the pointer at `slot`, or NULL. */
char *binary_import_at(const struct binary *binary, uint64_t slot);

/* Where the function around `address` starts, by symbol or by unwind table. 0 if unknown. */
uint64_t binary_function_start(const struct binary *binary, uint64_t address);

/* Reads from the file, not from any process. Returns the number of bytes read. */
size_t binary_read(const struct binary *binary, uint64_t address, void *out, size_t size);

/* ".hits": the part of `variable` at `address`, as the code at `user` declares it. Or NULL. */
char *binary_member(struct binary *binary, enum line_effort effort, const struct symbol *variable,
		    uint64_t address, uint64_t user);

/* Appends the frames at `address`: several where functions were inlined. */
void binary_add_frames(struct binary *binary, enum line_effort effort, uint64_t address,
		       GPtrArray *frames);

/* Appends the frame of a function that left the stack by a tail call, at its first line. */
void binary_add_departed_frame(struct binary *binary, enum line_effort effort, uint64_t start,
			       GPtrArray *frames);

/* Steps from a frame at `address` to its caller, by the file's unwind tables. */
enum step_result binary_unwind(const struct binary *binary, uint64_t address,
			       const struct stack_copy *stack, struct unwind_state *state);
