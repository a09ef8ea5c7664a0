/* Code objects, remembered: their names, and a frame for each place in them. */
#pragma once

#include "model/frame_rules.h"
#include "runtime/python/vm.h"

struct python_codes;

struct python_code {
	python_ref address;
	char *name;
	char *path;
	enum frame_role role;
	const struct frame_rule *rule;
	uint32_t local_count;
	bool is_coroutine;
	bool is_routing_known, is_endpoint; /* endpoints.c sets these */

	/* The rest is for codes.c. */
	uint64_t fingerprint;
	unsigned int checked_at; /* the sweep */
	int first_line;
	remote_addr instructions;
	uint32_t length;
	enum {
		USE_UNKNOWN,
		USE_EXCLUSION,
		USE_SIGNAL
	} lock_use;
	GHashTable *places;
};

struct python_codes *python_codes_new(const struct python_vm *vm);
void python_codes_free(struct python_codes *codes);

/* An address may come to hold other code, so each is checked again after this. */
void python_codes_begin_sweep(struct python_codes *codes);

/* NULL for what is no code object. It lasts until the next call here, like a frame. */
struct python_code *python_code_at(struct python_codes *codes, python_ref address);
struct frame *python_name_frame(struct python_codes *codes, const struct python_raw_frame *raw);

/* `file` is the end of its path, and `name` the last part of its name. `code` may be NULL. */
bool python_code_is(const struct python_code *code, const char *file, const char *name);

/* True if it takes a plain Lock only to be woken: it is a library's, and only acquires it. */
bool python_awaits_signal(struct python_codes *codes, struct python_code *code);

/* How many values a frame keeps for the `with`, `try` and `for` statements that it is in. */
uint32_t python_kept_values(struct python_codes *codes, const struct python_raw_frame *raw);

/* True if the frame is calling a context manager's `__enter__`. */
bool python_is_entering_with(struct python_codes *codes, const struct python_raw_frame *raw);
