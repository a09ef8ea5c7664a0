/*
 * A target seen from outside, through /proc. Nothing here stops it or writes to it.
 *
 * Any call may block for as long as the target's memory or files do, so only workers make them.
 */
#pragma once

#include "base/base.h"
#include "processor.h"

struct process;

struct mapping {
	remote_addr start;
	remote_addr end;
	uint64_t offset;
	uint64_t inode;
	char *path; /* as the target sees it, without " (deleted)" */
};

/*
 * Opens the process that has `pid` and started `start_ns` after boot, or whichever has it if that
 * is 0. The handle stays bound to that process and its present image.
 */
struct process *process_open(pid_t pid, uint64_t start_ns, GError **error);
void process_close(struct process *process);

/* Tries to open it, and reads none of its memory. */
bool process_is_readable(pid_t pid, GError **error);

/*
 * Every walk has a bound, but those of nested walks multiply. So from now until the next call, only
 * this many reads of its memory succeed. Each page that is copied counts as one more.
 */
void process_allow_reads(struct process *process, uint64_t reads);

/* True if a read has ever been refused for that reason. */
bool process_has_run_out(const struct process *process);

/* Reads all of `size` bytes or returns false. */
bool process_read(const struct process *process, remote_addr address, void *out, size_t size);

/* Reads as far as the memory goes, and returns how far that was. */
size_t process_read_some(const struct process *process, remote_addr address, void *out,
			 size_t size);

/* Gives 0 for memory that cannot be read. */
uint64_t process_word(const struct process *process, remote_addr address);

/* The executable mappings of files, and the vDSO, by address. Empty once the process is gone. */
GArray *process_code_mappings(struct process *process);

/* True if any listing of its mappings has had device memory, where even a read can act. */
bool process_maps_device(const struct process *process);
/* The same by a new listing, for before a read at an address that may be anything. */
bool process_maps_device_now(const struct process *process);

#define MAX_CODE_MAPPINGS 8192

/* Whether process_code_mappings has had to leave out some, past that many. */
bool process_maps_too_much_code(const struct process *process);

/* Opens the very file that is mapped, even if it was deleted or replaced. Returns -1 if not. */
int process_open_mapped(const struct process *process, const struct mapping *mapping);

/* Opens a regular file, resolving `path` and its links inside the target's root. */
int process_open_path(const struct process *process, const char *path);

/* The base name of the executable, or NULL. */
char *process_executable_name(const struct process *process);

/* At most `count`, from the command's own name on. They must not be shown: see resolve/title.c. */
char **process_first_arguments(const struct process *process, unsigned int count);

/* True if the thread is still blocked where `regs` had it, so that its stack stood still. */
bool process_thread_is_at(const struct process *process, pid_t tid, const struct user_regs *regs);

#define SYSCALL_ARGUMENTS 6

struct blocked_call {
	int number;
	uint64_t arguments[SYSCALL_ARGUMENTS];
	remote_addr sp, pc;
};

/* False unless the thread is blocked in a system call. */
bool process_thread_call(const struct process *process, pid_t tid, struct blocked_call *out);

/* How often the thread has blocked in its life; 0 if it has gone. */
uint64_t process_thread_blocks(const struct process *process, pid_t tid);

/* The system call in which a thread is blocked, given by the id that `process` knows it by; or -1.
 */
int process_neighbour_syscall(const struct process *process, pid_t tid);

struct memory_use {
	uint64_t resident_bytes;
	uint64_t anonymous_bytes; /* that are no file's: resident, or swapped out */
};

/* Returns false once the process has gone. */
bool process_memory_use(const struct process *process, struct memory_use *out);

/* The contents of one of the process's files in /proc, or NULL. */
char *process_read_proc(const struct process *process, const char *name);

/* Where one of its links in /proc leads, or NULL. */
char *process_read_link(const struct process *process, const char *name);

bool process_descriptor_is_fifo(const struct process *process, int descriptor);

/* `descriptor` must be a socket. */
bool process_socket_is_tcp(const struct process *process, int descriptor);
