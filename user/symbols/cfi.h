/*
 * Call frame information, from .eh_frame. libdw would read it too, but a few crafted bytes make it
 * allocate gigabytes, and every sample needs it, so it cannot wait for a child. This allocates
 * only its index.
 */
#pragma once

#include "processor.h"
#include "symbols/byte_reader.h"

enum rule_kind {
	RULE_SAME,
	RULE_UNDEFINED,
	RULE_OFFSET,	 /* the frame's address plus `offset` */
	RULE_REGISTER,	 /* the register `number` plus `offset` */
	RULE_EXPRESSION, /* what `expression` gives */
};

struct unwind_rule {
	enum rule_kind kind;
	bool is_saved; /* the result is where the value lies, and not the value */
	uint64_t number;
	uint64_t offset;
	struct byte_reader expression;
};

/* How to get the caller's registers, at one address. */
struct unwind_rules {
	struct unwind_rule frame_address;
	struct unwind_rule registers[USER_REG_COUNT];
	uint64_t return_register; /* below USER_REG_COUNT */
	bool is_signal_frame;
};

struct cfi;

/* Takes `bytes`, which the file has at `address`. They are under 4 GiB, and the index is smaller.
 */
struct cfi *cfi_new(uint8_t *bytes, size_t size, uint64_t address);
void cfi_free(struct cfi *cfi);

/* False if there are none, or they are damaged. Any thread may call it. */
bool cfi_rules_at(const struct cfi *cfi, uint64_t address, struct unwind_rules *out);
