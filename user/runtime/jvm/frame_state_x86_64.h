/* How much of its frame compiled code has on the stack, at an instruction that is no safepoint. */
#pragma once

#include "runtime/jvm/code_cache.h"

/* Enough for any prologue or epilogue. */
#define FRAME_STATE_BYTES 128

enum frame_state {
	FRAME_STATE_UNKNOWN,
	FRAME_STATE_ABSENT,  /* only the return address */
	FRAME_STATE_LINKED,  /* and the caller's frame pointer */
	FRAME_STATE_UNSAVED, /* all of the space, but the caller's frame pointer is in its register
			      */
	FRAME_STATE_COMPLETE,
};

/* `code` is a copy of what is at `pc`. */
enum frame_state frame_state_at(const struct code_blob *blob, remote_addr pc, const uint8_t *code,
				size_t size);
