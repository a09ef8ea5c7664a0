/* The file around a recording's messages: a header, then compressed and checked blocks. */
#pragma once

#include <stdio.h>

#include "base/base.h"

#define RECORDING_VERSION 1

void append_file_header(GString *out);

/* Returns false, and appends nothing, if `message` is too large for a block. */
bool append_block(GString *out, const GByteArray *message);

/* Fails for another kind of file, and for a newer format. `name` is for the error. */
bool read_file_header(FILE *file, const char *name, GError **error);

enum block_status {
	BLOCK_READ,
	BLOCK_CUT, /* the file ends before it does, or before it starts */
	BLOCK_DAMAGED,
};

enum block_status read_block(FILE *file, GByteArray *message);
